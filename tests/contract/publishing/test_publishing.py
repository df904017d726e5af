"""From the bus, or the staff route, to the feed."""

import json

import pytest

from hookline.client import ApiError
from hookline.model.observability import Metric

EXACT = '{"z":1.10,"a":1152921506151679042,"c":123456789012345.123456,"text":"café 🛏️"}'


def test_bus_events_get_gapless_sequences_and_arrive_in_order(world):
    world.create()
    for n in range(25):
        world.put_on_bus({"integration": "acme", "data": {"n": n}})
    world.settle()
    assert world.sequences == list(range(1, 26))
    assert world.statuses() == ["delivered"] * 25


def test_the_body_has_our_members_then_the_envelope_then_the_data(world):
    world.create()
    detail = {"integration": "acme", "data": [1], "resource": "7", "envelope": {"property_id": 7}}
    window = {"from": "2027-01-01", "to": "2027-01-31"}
    world.put_on_bus(detail | {"window": window, "occurred_at": "2027-01-01T00:59:59.000001+01:00"}, "rates.changed")
    world.settle()
    (request,) = world.received
    assert len(request.event["id"]) == 26
    assert request.body.decode() == (
        f'{{"id":"{request.event["id"]}","type":"rates.changed","sequence":1,"created_at":"2027-01-01T00:00:00.000Z",'
        '"occurred_at":"2026-12-31T23:59:59.000001Z","integration":"acme","resource":"7",'
        '"window":{"from":"2027-01-01","to":"2027-01-31"},"property_id":7,"data":[1]}'
    )


@pytest.mark.parametrize("field", [f'"data":{EXACT}', f'"data_json":{json.dumps(EXACT)}'])
def test_digits_key_order_and_text_survive_in_the_push_and_the_pull(world, field):
    partner = world.partner(world.create()["api_key"])
    world.put_on_bus(f'{{"integration":"acme",{field}}}')
    world.admin.publish([f'{{"type":"t","integration":"acme",{field}}}'])
    world.settle()
    assert len(world.received) == 2
    for request in world.received:
        assert request.body.endswith(f',"data":{EXACT}}}'.encode())
        assert int(request.headers["Content-Length"]) == len(request.body)
        assert request.body in partner("/events").content


def test_a_bus_batch_is_recorded_in_order_of_occurrence(world):
    world.create()
    for second in (3, 1, 2):
        world.put_on_bus({"integration": "acme", "data": second, "occurred_at": f"2026-12-31T00:00:0{second}Z"})
    world.settle()
    assert [request.event["data"] for request in world.received] == [1, 2, 3]


def test_a_key_records_once_for_seven_days_and_per_integration(world):
    world.create()
    world.create("other")
    first, again = world.publish(2, key="k", data={"n": 1})
    assert (first["result"], again["result"], again["sequence"], again["id"]) == (
        "recorded",
        "duplicate",
        1,
        first["id"],
    )
    assert world.publish(integration="other", key="k")[0]["result"] == "recorded"
    world.run_for(7 * 86400 - 1)
    assert world.publish(key="k")[0]["result"] == "duplicate"
    world.run_for(1)
    assert world.publish(key="k")[0]["sequence"] == 2


def test_a_repeated_bus_event_records_once(world):
    world.create()
    for _ in range(2):
        world.put_on_bus({"integration": "acme", "data": 1}, event_id="same")
        world.settle()
    assert world.sequences == [1]


def test_the_same_key_published_concurrently_leaves_one_event_and_no_gap(world):
    world.create()
    world.put_on_bus({"integration": "acme", "data": 1, "key": "k"})
    world.when(["TransactWriteItems"], lambda: world.publish(key="k"))
    world.settle()
    assert world.publish()[0]["sequence"] == 2
    assert world.sequences == [1]


@pytest.mark.parametrize(
    ("detail", "reason"),
    [
        ({"integration": "nobody", "data": 1}, "there is no integration 'nobody'"),
        ({"integration": "acme"}, "exactly one of data and data_json"),
        ({"integration": "acme", "data": "x" * 900_000}, "too large"),
        ('{"integration":"acme","data":' + "[" * 100_000 + "]" * 100_000 + "}", "nested too many levels"),
        ({"integration": "acme", "data_json": '{"a":NaN}'}, "NaN is not a JSON number"),
        ({"integration": "acme", "data": 1, "resource": "r", "window": "all"}, "needs occurred_at"),
        ("{broken", "not valid JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_event_is_kept_whole_and_holds_up_no_neighbour(world, detail, reason):
    world.create()
    world.put_on_bus({"integration": "acme", "data": "before"})
    text = world.put_on_bus(detail)
    world.put_on_bus({"integration": "acme", "data": "after"})
    world.settle()
    (rejected,) = world.admin.rejected()
    assert reason in rejected["reason"]
    assert rejected["event"] == text
    assert world.sequences == [1, 2]
    assert world.telemetry.counts[Metric.REJECTED] == 1


def test_rejected_events_can_be_retried_once_the_cause_is_gone(world):
    world.put_on_bus({"integration": "acme", "data": 1})
    world.put_on_bus({"integration": "acme"})
    world.settle()
    world.create()
    assert sorted(bool(each["reason"]) for each in world.admin.retry_rejected()) == [False, True]
    world.settle()
    assert world.sequences == [1]
    assert len(list(world.admin.rejected())) == 1


def test_large_rejected_events_are_listed_to_the_end(world):
    for n in range(8):
        world.put_on_bus({"integration": "acme", "data": str(n) * 900_000})
    world.settle()
    assert len({each["id"] for each in world.admin.rejected()}) == 8


def test_a_fault_on_one_feed_fails_only_its_own_messages(world):
    world.create()
    world.create("other")
    for integration in ("other", "acme"):
        world.put_on_bus({"integration": integration, "data": 1})
    world.when(["TransactWriteItems", "other"], lambda: 1 / 0)
    world.settle()
    assert [request.path for request in world.received] == ["/acme"]
    assert isinstance(world.errors.pop(), ZeroDivisionError)
    world.run_for(2)
    assert [request.path for request in world.received] == ["/acme", "/other"]


def test_unsubscribed_types_empty_audiences_and_disconnected_feeds_are_counted_not_rejected(world):
    world.create(event_types=["wanted"])
    world.create("gone")
    world.admin.disconnect("gone")
    world.put_on_bus({"integration": "acme", "data": 1}, "unwanted")
    world.put_on_bus({"integration": "gone", "data": 1})
    world.put_on_bus({"audience": "nobody", "data": 1})
    world.put_on_bus({"integration": "acme", "data": 1}, "wanted")
    world.settle()
    reasons = [line["reason"] for line in world.telemetry.lines if line["message"] == "ignored"]
    assert sorted(reasons) == ["disconnected", "empty audience", "unsubscribed"]
    assert (world.sequences, list(world.admin.rejected())) == ([1], [])


def test_the_largest_events_are_recorded_in_request_order_across_transactions(world):
    world.create(held=True)
    noise = world.clock.random(130_000).hex()
    published = world.admin.publish({"type": "t", "integration": "acme", "data": [n, noise]} for n in range(20))
    assert [each["sequence"] for each in published] == list(range(1, 21))
    assert json.loads(world.admin.event("acme", 20)["body"])["data"] == [19, noise]


@pytest.mark.parametrize(
    ("second", "message"),
    [({"integration": "nobody", "data": 1}, "no integration 'nobody'"), ({"integration": "acme"}, "event 2: give")],
)
def test_a_request_with_one_bad_event_records_none(world, second, message):
    world.create()
    with pytest.raises(ApiError, match=message):
        world.admin.publish([{"type": "t", "integration": "acme", "data": 1}, {"type": "t", **second}])
    assert world.statuses() == []


def test_a_bad_event_in_a_later_request_says_what_was_recorded_before_it(world):
    world.create(event_types=["other"])
    events = [{"type": "t", "integration": "acme", "data": 1}] * 501 + [{"type": "t", "integration": "acme"}]
    with pytest.raises(ApiError, match=r"event 2: .*1 to 500 recorded, events 501 to 502 not.*counts from event 501"):
        world.admin.publish(events)


def test_a_long_list_is_refused_by_a_route_that_takes_none_without_being_read(world):
    with pytest.raises(ApiError, match="the body must be an object"):
        world.admin._api.call("POST", "/erase", b"[1, 2, this is never reached")
