"""Types with a wildcard, and filters, on each way in."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from hookline.client import ApiError
from hookline.store.table import Update

LARGE = {"data": {"total": [{"numeric": [">=", 100]}]}}


def results(world, *types):
    return [world.publish(type=each)[0]["result"] == "recorded" for each in types]


def test_a_trailing_star_matches_any_rest(world):
    world.create(event_types=["booking.*", "x"])
    assert results(world, "booking.created", "booking.a.b", "booking.", "x") == [True] * 4
    assert results(world, "booking", "rebooking.created", "xy", "bookingXcreated") == [False] * 4


@pytest.mark.parametrize(
    ("odd", "cause"), [("*.created", "not at its end"), ("a**", "not at its end"), ("a,b", "comma")]
)
def test_any_other_star_or_a_comma_is_refused_unless_the_integration_has_that_type(world, odd, cause):
    world.create()
    with pytest.raises(ApiError, match=cause):
        world.admin.update("acme", event_types=[odd])
    world.rt.table.write(Update(("INTEGRATION#acme", "SETTINGS"), {"event_types": [odd]}, {"sk": "SETTINGS"}))
    assert [each["result"] for each in world.admin.import_integrations(list(world.admin.export_integrations()))] == [
        "unchanged"
    ]
    world.admin.update("acme", event_types=[odd, "more"])
    assert results(world, odd, "more", "booking.created", "a") == [True, True, False, False]


def test_an_event_that_does_not_match_takes_no_sequence_however_it_comes(world):
    world.create(filter=LARGE, audiences=["all"])
    world.create("other", audiences=["all"])
    for total in (99, 100):
        (published,) = world.publish(data={"total": total})
        assert published["result"] == ("recorded" if total == 100 else "unsubscribed")
        world.put_on_bus({"integration": "acme", "data": {"total": total}})
        world.put_on_bus({"audience": "all", "data": {"total": total}})
        world.settle()
    assert [(each.event["sequence"], each.event["data"]) for each in world.events if each.path == "/acme"] == [
        (sequence, {"total": 100}) for sequence in (1, 2, 3)
    ]
    assert (len(world.statuses("other")), list(world.admin.rejected())) == (2, [])
    assert world.admin.ping("acme")["ok"]
    assert world.admin.show("acme")["why"] == "Nothing is pending. Events must also match a filter."


def test_a_filter_sees_the_envelope_and_the_resource_but_not_extra_and_can_be_removed(world):
    world.create(filter={"property_id": [7], "resource": [{"prefix": "room-"}]}, extra={"property_id": 7})
    fields = [{"resource": "room-1"}, {"envelope": {"property_id": 7}}]
    assert [world.publish(**each)[0]["sequence"] for each in (*fields, fields[0] | fields[1])] == [None, None, 1]
    assert world.admin.update("acme", name="Renamed")["filter"]
    assert world.admin.update("acme", filter=None)["filter"] is None
    assert world.publish()[0]["sequence"] == 2


def test_a_bad_filter_is_refused_when_it_is_given(world):
    for pattern, cause in [
        ({"type": [{"wildcard": "a*"}]}, "wildcard"),
        ({"type": ["x" * 4100]}, "at most 4,096"),
        ("{type}", "not valid JSON"),
        ('{"a": [1e999]}', "too large"),
    ]:
        with pytest.raises(ApiError, match=f"filter.*{cause}"):
            world.create(filter=pattern)


def test_a_providers_answer_must_match_the_filter_too(world):
    world.create(filter=LARGE)
    world.publish(data={"total": 100})
    world.settle()
    world.rt.provider = SimpleNamespace(current=lambda event: replace(event.content, payload=b'{"data":{"total":5}}'))
    with pytest.raises(ApiError, match="does not match the partner's filter"):
        world.admin.redeliver("acme", 1)
    assert world.admin.redeliver("acme", 1, same_data=True)["redelivered_as"] == 2
