"""Fan-outs that wait together go together."""

import json
from collections import Counter
from dataclasses import replace
from string import ascii_lowercase

import pytest

from hookline.background.worker import SLICE_MS, work
from hookline.store.dynamo import DynamoError
from tests.support.modelled import Modelled


def join(world, *members, audience="all", **settings):
    for member in members:
        world.create(member, audiences=[audience], held=True, **settings)


def publish(world, *keys, audience="all", **fields):
    for key in keys:
        world.admin.publish([{"type": "t", "audience": audience, "data": 1, "key": key, **fields}])
        world.clock.sleep_ms(1)


def keys(world, member):
    events = sorted((item for item in world.items() if item["pk"] == f"LOG#{member}"), key=lambda item: item["sk"])
    return "".join(item.get("key", "-") for item in events)


def jobs(world):
    return [item for item in world.items() if item["sk"].startswith("fan-out/")]


@pytest.mark.parametrize("events", ["ab", "abcdefghijklmnopqrst"])
def test_a_member_gets_the_waiting_events_in_one_transaction_and_oldest_first(world, events):
    join(world, "p0", "p1", "p2")
    join(world, "other", audience="others")
    publish(world, *events)
    world.calls.clear()
    world.settle()
    assert world.calls["TransactWriteItems"] == 3
    assert ([keys(world, member) for member in ("p0", "p1", "p2", "other")], jobs(world)) == ([events] * 3 + [""], [])


def test_large_events_do_not_go_together(world):
    join(world, "p0")
    publish(world, *"ab", data="x" * 250_000)
    world.run_relay()
    world.run_worker()
    assert keys(world, "p0") == "a"


def fanned_out(members, events=1, units=2000, **fields):
    model = Modelled()
    model.rt.settings = replace(model.rt.settings, fan_out_write_units=units)
    for n in range(members):
        model.create(f"p{n}", audiences=["all"])
    model.record([json.dumps({"type": "t", "audience": "all", "data": n, **fields}) for n in range(events)])
    model.run()
    assert len(model.arrivals) == members * events
    return model


def busiest_second(model, weight):
    calls = [call for call in model.calls if call.operation == "TransactWriteItems"]
    seconds = Counter()
    for call in calls:
        seconds[(call.start_ms - calls[0].start_ms) // 1000] += weight(call.request["TransactItems"])
    return max(seconds.values())


@pytest.mark.parametrize("units", [500, 2000])
def test_a_fan_out_uses_most_of_its_write_units_and_no_more(units):
    model = fanned_out(120, events=10, units=units)
    assert 0.8 * units < busiest_second(model, lambda writes: 2 * len(writes)) <= units + 42


def test_the_copies_of_one_resource_stay_within_one_key_of_the_index():
    model = fanned_out(80, events=20, units=1_000_000, resource="r")
    assert 400 < busiest_second(model, lambda writes: sum("resource" in str(each) for each in writes[1:])) <= 520


@pytest.mark.parametrize(("members", "queue"), [(49, "wakeups"), (50, "bulk_wakeups")])
def test_a_large_audiences_members_are_woken_through_the_bulk_queue(members, queue):
    queues = fanned_out(members).cloud.queues
    assert {name: len(each.most_queued) for name, each in queues.items() if each.most_queued} == {queue: members}


def test_jobs_that_have_come_unequally_far_come_to_no_member_twice(world):
    join(world, "p0", "p1", "p2")
    publish(world, *"ab")
    world.run_relay()
    world.when(["TransactWriteItems", "LOG#p1"], lambda: world.clock.sleep_ms(SLICE_MS))
    world.run_worker()
    assert [job["after"] for job in jobs(world)] == ["p1", "p1"]
    publish(world, "c")
    world.settle()
    assert ([keys(world, member) for member in ("p0", "p1", "p2")], jobs(world)) == (["abc"] * 3, [])
    assert not [line for line in world.telemetry.lines if line["message"] == "ignored"]


def test_a_member_that_fails_gets_its_events_later_and_holds_up_no_other(world):
    def fail_p1(operation, request):
        if operation == "TransactWriteItems" and "LOG#p1" in request:
            raise DynamoError("denied")

    join(world, "p0", "p1", "p2")
    publish(world, *"ab")
    world.on_call = fail_p1
    world.settle()
    assert [keys(world, member) for member in ("p0", "p1", "p2")] == ["ab", "", "ab"]
    assert {type(error) for error in world.errors} == {DynamoError}
    world.errors.clear()
    world.on_call = None
    world.run_for(10)
    assert ([keys(world, member) for member in ("p0", "p1", "p2")], jobs(world)) == (["ab"] * 3, [])


def test_an_erasure_stops_a_companion_and_no_other(world, monkeypatch):
    monkeypatch.setattr("hookline.publishing.fan_out._MEMBERS_PER_PAGE", 2)
    join(world, "p0", "p1", "p2")
    publish(world, "a")
    publish(world, "b", resource="guest-7")
    world.when(["TransactWriteItems", "LOG#p1"], lambda: world.admin.erase("guest-7"))
    world.settle()
    assert ([keys(world, member) for member in ("p0", "p1", "p2")], jobs(world)) == (["a-", "a", "a"], [])


def test_a_companion_goes_to_the_members_of_its_own_time(world):
    def change_members_and_publish():
        join(world, "new")
        world.admin.update("old", audiences=[])
        publish(world, "b")

    join(world, "old", "steady")
    publish(world, "a")
    world.run_relay()
    world.when(["Query", "JOBS"], change_members_and_publish)
    world.settle()
    assert {member for member in ("old", "steady", "new") if "b" in keys(world, member)} == {"steady", "new"}
    assert jobs(world) == []


def test_each_member_gets_an_audiences_events_in_order_whichever_job_is_run_first(world):
    join(world, "p0", "p1")
    publish(world, *"dcba", data="x" * 250_000)  # These are too large to share a pass.
    for job in sorted(jobs(world), key=lambda job: job["key"]):
        work(world.rt, job["sk"])
    assert ([keys(world, member) for member in ("p0", "p1")], jobs(world)) == (["dcba"] * 2, [])


def test_an_audience_keeps_a_requests_order_whatever_times_its_events_state(world):
    join(world, "p0")
    fields = ({"key": key, "occurred_at": f"2026-12-{30 - n:02}T00:00:00Z"} for n, key in enumerate(ascii_lowercase))
    world.admin.publish([{"type": "t", "audience": "all", "data": 1} | each for each in fields])
    world.settle()
    assert keys(world, "p0") == ascii_lowercase


def test_an_event_that_a_member_fails_on_every_time_is_set_aside_after_a_minute(world):
    def fail_b_in_p1(operation, request):
        if operation == "TransactWriteItems" and "LOG#p1" in request and '"key":{"S":"b"}' in request.replace(" ", ""):
            raise DynamoError("invalid")

    join(world, "p0", "p1", "p2")
    publish(world, *"abc")
    world.on_call = fail_b_in_p1
    for _ in range(59):
        world.run_for(1)
    assert (keys(world, "p1"), list(world.admin.rejected())) == ("", [])
    publish(world, "d")
    world.run_for(10)
    assert [keys(world, member) for member in ("p0", "p1", "p2")] == ["abcd", "acd", "abcd"]
    world.on_call = None
    world.errors.clear()
    assert [each["reason"] for each in world.admin.retry_rejected()] == [None]
    assert keys(world, "p1") == "acdb"
