"""`id_format`, `extra` and `body`: what an event takes on when it is recorded, and keeps."""

from uuid import RFC_4122, UUID

import pytest
from ulid import ULID

from hookline.client import ApiError
from hookline.verify import verify
from tests.support.world import START_MS

AWKWARD = '{"rate": 1.10,\n "id":1234567890123456789012, "note":"{id} \\u00e9 🛏️"}'


def bodies(world):
    return [request.body.decode() for request in world.received]


def publish_text(world, text=AWKWARD, **fields):
    return world.admin.publish([{"type": "t", "integration": "acme", "data_json": text, **fields}])


def test_every_id_is_a_version_7_uuid_with_the_time_in_it(world):
    world.create(id_format="uuid", policy={"batch_size": 50})
    published = world.publish(40)
    world.settle()
    world.admin.ping("acme")
    batch, ping = world.received
    ids = [*(event["id"] for event in batch.events), batch.headers["X-Hookline-Event-Id"], ping.events[0]["id"]]
    assert ids[:40] == [each["id"] for each in published]
    assert len(set(ids)) == 42
    assert {(str(UUID(each)) == each, UUID(each).version, UUID(each).variant) for each in ids} == {(True, 7, RFC_4122)}
    assert UUID(ids[0]).int >> 80 == START_MS


def test_extra_members_are_in_every_body_as_spelled_and_an_envelope_wins(world):
    world.create(extra='{"property_id": 7, "rate": 1.10}')
    world.publish()
    world.publish(envelope={"property_id": 8})
    world.publish(envelope={"property_id": None, "rate": 2})
    world.settle()
    world.admin.ping("acme")
    assert [body.partition('"integration":"acme",')[2] for body in bodies(world)] == [
        '"property_id":7,"rate":1.10,"data":{"n":1}}',
        '"rate":1.10,"property_id":8,"data":{"n":1}}',
        '"property_id":null,"rate":2,"data":{"n":1}}',
        '"property_id":7,"rate":1.10,"data":{}}',
    ]


@pytest.mark.parametrize("envelope", [None, {"first": {"data": 0}}])
def test_body_data_sends_and_signs_the_data_alone(world, envelope):
    secret = world.create(body="data")["secret"]
    texts = [AWKWARD, "[1.0, 2]", '"text"', "null", '{"data":{"data":1}}']
    for text in texts:
        publish_text(world, text, envelope=envelope)
    world.settle()
    world.admin.ping("acme")
    assert bodies(world) == [*texts, "{}"]
    verify(world.received[0].body, world.received[0].headers, secret)
    assert world.admin.event("acme", 1)["body"] == AWKWARD


def test_a_partner_who_gets_data_alone_fetches_it_with_its_id_sequence_and_type(world):
    partner = world.partner(world.create(body="data")["api_key"])
    (published,) = publish_text(world)
    item = f'{{"event":{AWKWARD},"status":"pending","id":"{published["id"]}","sequence":1,"type":"t"}}'
    assert item in partner("/events").text


@pytest.mark.parametrize("first", [{}, {"extra": {"a": 1}, "id_format": "uuid"}, {"body": "data"}])
def test_a_change_leaves_the_bytes_of_recorded_events_as_they_were(world, first):
    world.create(**first)
    world.answer = lambda request: 503
    world.publish()
    world.settle()
    world.admin.update("acme", body="envelope", extra={"b": 2}, id_format="ulid")
    world.publish()
    world.answer = lambda request: 200
    world.run_for(60)
    failed, repeated, later = world.received
    assert len({(each.body, each.headers["X-Hookline-Event-Id"]) for each in (failed, repeated)}) == 1
    assert (later.event["b"], "a" in later.event, ULID.from_str(later.event["id"]).milliseconds) == (2, False, START_MS)


def test_copies_are_new_events_and_take_todays_shape(world):
    world.create(extra={"a": 1})
    world.publish_state("new", (1, 5), at=2)
    world.settle()
    world.admin.update("acme", extra={"b": 2})
    world.publish_state("late", (4, 9), at=1)
    world.settle()
    world.admin.redeliver("acme", 1)
    world.settle()
    assert [(each.event["data"], each.event.keys() & {"a", "b"}) for each in world.received] == [
        ("new", {"a"}),
        ("late", {"b"}),
        ("new", {"b"}),
        ("new", {"b"}),
    ]


def test_batches_wait_until_the_events_with_data_alone_have_gone(world):
    world.create(held=True)
    world.publish()
    world.admin.update("acme", body="data")
    world.publish()
    with pytest.raises(ApiError, match="events up to 2, which have body 'data'"):
        world.admin.update("acme", body="envelope", policy={"batch_size": 10})
    world.admin.update("acme", body="envelope")
    with pytest.raises(ApiError, match="events up to 2"):
        world.admin.update("acme", policy={"batch_size": 10})
    world.admin.resume("acme")
    world.settle()
    world.publish(2)
    world.admin.update("acme", policy={"batch_size": 10})
    world.settle()
    assert [event["sequence"] for event in world.received[-1].events] == [3, 4]


def test_what_cannot_be_sent_is_refused_with_its_cause(world):
    for settings, cause in [
        ({"body": "data", "policy": {"batch_size": 2}}, "cannot go with batches"),
        ({"body": "data", "extra": {"a": 1}}, "cannot go with extra"),
        ({"extra": {"sequence": 1}}, "extra cannot replace 'sequence'"),
        ({"extra": [1]}, "extra must be an object"),
        ({"extra": ""}, "extra must be an object"),
        ({"extra": "{a: 1}"}, "extra is not valid JSON"),
        ({"extra": '{"a": 1, "a": 2}'}, "extra has 'a' twice"),
        ({"extra": '{"a": 1e999}'}, "too large"),
        ({"extra": '{"a": "\\ud800"}'}, "half of a surrogate pair"),
        ({"extra": {"a": "é" * 2100}}, "larger than 4,096 bytes"),
        ({"id_format": "uuid4"}, "id_format: Input should be 'ulid' or 'uuid'"),
    ]:
        with pytest.raises(ApiError, match=cause):
            world.create(**settings)
