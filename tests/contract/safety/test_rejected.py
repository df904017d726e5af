"""An event that a producer's slip keeps out of its feed is kept as rejected, and comes back in order."""

import json
from hashlib import sha256

import pytest

from hookline.api.staff.events import record_list
from hookline.model.observability import Metric
from tests.support import command_line
from tests.support.doubles import Crash, bus_event
from tests.support.world import START_MS

hookline = command_line.hookline

FIRST = {"type": "booking.created", "key": "booking-1", "resource": "B-1", "data": {"total": 1.10, "guests": [1, 2]}}
OTHERS = {
    "type": {"type": "booking.cancelled"},
    "resource": {"resource": "B-2"},
    "data": {"data": {"total": 1.10, "guests": [2, 1]}},
    "a number as text": {"data": {"total": "1.1", "guests": [1, 2]}},
    "window": {"window": "all", "occurred_at": "2026-12-31T00:00:00Z"},
}
TARGETS = [{"integration": "acme"}, {"audience": "all"}, {"audience": ["all", "none"]}]


def on_the_bus(world, event):
    return world.put_on_bus({name: value for name, value in event.items() if name != "type"}, event["type"])


def reasons(world):
    return [each["reason"] for each in world.admin.rejected()]


def data(world):
    return [request.event["data"] for request in world.events]


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize("other", OTHERS.values(), ids=OTHERS)
def test_a_key_that_is_used_for_another_event(world, target, other):
    world.create(audiences=["all"])
    _, second = world.admin.publish([FIRST | target, FIRST | target | other])
    assert (second["result"], second["sequence"]) == ("key_conflict", None)
    world.run_for(60)
    text = on_the_bus(world, FIRST | target | other)
    world.settle()
    through_api, from_bus = world.admin.rejected()
    assert (from_bus["event"], from_bus["reason"], len(world.events)) == (text, second["reason"], 1)
    assert json.loads(json.loads(through_api["event"])["detail"]["data_json"]) == (FIRST | other)["data"]
    assert [each["reason"] for each in world.admin.retry_rejected()] == reasons(world) == [second["reason"]] * 2


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_repeat_may_be_spelled_differently(world, target):
    world.create(audiences=["all"])
    world.admin.publish([FIRST | target])
    respelled = {"data_json": '{ "guests": [1.0, 2e0], "total": 1.100 }', "occurred_at": "2026-12-31T00:00:00Z"}
    world.admin.publish([{name: value for name, value in FIRST.items() if name != "data"} | target | respelled])
    world.settle()
    assert (len(world.events), reasons(world)) == (1, [])


def test_a_conflict_in_one_member_or_one_endpoint_keeps_that_feeds_copy(world):
    world.create(audiences=["all"])
    world.create("acme.b")
    world.create("other", audiences=["all"])
    world.admin.publish([FIRST | {"integration": "acme.b"}, FIRST | {"integration": "other"}])
    world.admin.publish([FIRST | {"audience": "all", "data": "new"}])
    world.settle()
    assert sorted(json.loads(each["event"])["detail"]["integration"] for each in world.admin.rejected()) == [
        "acme.b",
        "other",
    ]
    assert [request.path for request in world.events if request.event["data"] == "new"] == ["/acme"]


def test_the_command_fails_if_an_event_is_kept_as_rejected(world, hookline):
    world.create()
    runs = [hookline("publish", "t", "--integration", "acme", "--key", "k", "--data", each) for each in "112"]
    assert [run.code for run in runs] == [0, 0, 1]
    assert "1 event kept as rejected, the first because its key was used for another event" in runs[2].err


@pytest.mark.parametrize("target", TARGETS[:2], ids=str)
@pytest.mark.parametrize(
    "settings", [{"event_types": ["Booking.Created"]}, {"event_types": ["BOOKING.*"]}, {"allowed_types": ["Booking.*"]}]
)
def test_a_type_in_another_letter_case(world, target, settings):
    world.create(audiences=["all"], **settings)
    on_the_bus(world, FIRST | target)
    on_the_bus(world, {"type": "invoice.paid", "data": 1} | target)
    world.settle()
    (reason,) = reasons(world)
    assert "only in letter case" in reason
    world.admin.update("acme", event_types=["booking.created"], allowed_types=None)
    world.admin.retry_rejected()
    world.settle()
    assert (data(world), reasons(world)) == ([FIRST["data"]], [])


def test_an_intake_dead_letter_is_moved_by_the_next_sweep_and_keeps_the_alarm_on(world):
    world.create()
    for number in range(12):
        text = bus_event(f"id-{number}", "t", {"integration": "acme", "data": number}, world.clock.now_ms())
        world.aws.sqs.send_message(QueueUrl=world.infrastructure.intake_dead_url, MessageBody=text)
        world.run_for(1)
    world.sweep()
    assert (world.queued(world.infrastructure.intake_dead_url), len(reasons(world))) == (0, 12)
    world.run_for(20 * 86_400)
    world.sweep()
    world.admin.retry_rejected()
    world.sweep()
    assert (data(world), world.telemetry.measures[Metric.KEPT_REJECTED]) == (list(range(12)), [12, 12, 0])


@pytest.mark.parametrize("stretch_ms", [10_000, 0])
def test_a_retry_goes_in_order_of_receipt_also_for_what_an_earlier_release_kept(world, monkeypatch, stretch_ms):
    monkeypatch.setattr("hookline.api.staff.events._REJECTED_MS", stretch_ms)
    for number in range(6):
        text = bus_event(f"id-{number}", "t", {"integration": "acme", "data": number}, START_MS)
        kept = {"v": 1, "event": text, "reason": "r", "rejected_ms": START_MS, "received_ms": START_MS - 6 + number}
        key = f"rejected/{sha256(text.encode()).hexdigest()[:32]}"
        world.aws.s3.put_object(Bucket=world.infrastructure.rejected_bucket, Key=key, Body=json.dumps(kept))
    for number in range(6, 12):
        world.put_on_bus({"integration": "acme", "data": number})
        world.run_for(0.01)
    world.create()
    assert [each["reason"] for each in world.admin.retry_rejected()] == [None] * 12
    world.settle()
    assert (data(world), reasons(world)) == (list(range(12)), [])


def test_a_time_that_was_in_the_future_when_it_came_stays_refused(world):
    world.create()
    world.put_on_bus({"integration": "acme", "occurred_at": "2027-01-01T02:00:00Z", "data": 1})
    world.clock.sleep_ms(3 * 3_600_000)
    world.settle()
    assert ["5 minutes ahead" in each["reason"] for each in world.admin.retry_rejected()] == [True]


def test_discarding_asks_first_and_spares_what_came_meanwhile(world, hookline, monkeypatch):
    def reject(count):
        for _ in range(count):
            world.put_on_bus({"integration": "nobody", "data": 1})
        world.settle()
        return True

    reject(105)
    refused = hookline("rejected", "--discard", typed="n\n")
    assert (refused.code, "drops 105 rejected events" in refused.err, len(reasons(world))) == (1, True, 105)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: reject(1))
    assert hookline("rejected", "--discard", "--json").json == {"discarded": 105}
    assert len(reasons(world)) == 1
    assert hookline("rejected", "--discard", "--retry").code


@pytest.mark.parametrize("target", TARGETS[:2], ids=str)
def test_default_times_rise_within_a_request_and_from_one_to_the_next(world, target):
    world.create(audiences=["all"])
    state = {"type": "calendar.updated", "window": "all"} | target
    for versions in (range(1, 8), range(8, 11)):
        world.admin.publish(
            state | {"resource": f"room-{n}", "data": version} for n in range(5) for version in versions
        )
    world.run_for(60)
    assert {request.event["resource"]: request.event["data"] for request in world.events} == {
        f"room-{n}": 10 for n in range(5)
    }


@pytest.mark.parametrize("target", TARGETS[:2], ids=str)
def test_the_buss_whole_seconds_reorder_nothing_but_stated_times_do(world, target):
    world.create(audiences=["all"])
    for what, occurred_at in (("second", "00:00:00.150"), ("first", "00:00:00.100"), ("third", None)):
        world.clock.sleep_ms(200)
        world.put_on_bus({"data": what, "occurred_at": occurred_at and f"2027-01-01T{occurred_at}Z"} | target)
    world.settle()
    assert data(world) == ["first", "second", "third"]


def test_a_second_try_of_a_request_ranks_its_states_as_the_first_did(world):
    """The first try records the later state, which goes straight to the feed, and dies before it queues the earlier."""
    world.create(audiences=["all"])
    state = {"type": "t", "resource": "room-1", "window": "all"}
    body = json.dumps([state | {"audience": "all", "data": 1}, state | {"integration": "acme", "data": 2}])
    world.crash_when("TransactWriteItems", "JOBS")
    with pytest.raises(Crash):
        record_list(world.rt, body, "the request")
    world.run_for(5)
    record_list(world.rt, body, "the request")
    world.settle()
    assert data(world) == [2]
