"""Superseding, late events and redelivery."""

import io
import json
from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from hookline.client import ApiError
from hookline.model.times import format_us
from hookline.operations import redelivery
from tests.support.world import START_MS


def data(world):
    return [request.event["data"] for request in world.events]


def resume(world):
    world.admin.resume("acme")
    world.settle()


def rolling(day, days=365):
    first = date(2027, 1, 1) + timedelta(day)
    window = {"from": str(first), "to": str(first + timedelta(days))}
    occurred_at = format_us((START_MS - 10**9 + day) * 1000)
    return {
        "type": "rates",
        "integration": "acme",
        "resource": "r",
        "window": window,
        "occurred_at": occurred_at,
        "data": day,
    }


def test_three_hundred_updates_during_an_outage_take_ten_requests(world):
    world.create()
    world.answer = lambda request: 503
    for version in range(30):
        for room in range(10):
            occurred_at = format_us((START_MS + version) * 1000)
            fields = {"resource": f"room-{room}", "window": "all", "occurred_at": occurred_at}
            world.put_on_bus({"integration": "acme", "data": [room, version], **fields}, "calendar.updated")
        world.run_for(1200)
    assert (world.admin.show("acme")["status"], world.admin.show("acme")["backlog"]) == ("paused", 10)
    world.received.clear()
    world.answer = lambda request: 200
    world.run_for(1800)
    assert data(world) == [[room, 29] for room in range(10)]
    assert world.statuses() == ["superseded"] * 290 + ["delivered"] * 10


@pytest.mark.parametrize(
    ("newer", "dropped"),
    [([(5, 10)], True), ([(1, 20)], True), (["all"], True), ([(6, 20)], False), ([(1, 7), (8, 20)], False)],
)
def test_only_whole_cover_by_one_event_supersedes(world, newer, dropped):
    world.create(held=True)
    world.publish_state("old", (5, 10), at=1)
    for at, window in enumerate(newer, 2):
        world.publish_state("new", window, at=at)
    assert world.admin.event("acme", 1)["superseded_by"] == (2 if dropped else None)
    resume(world)
    assert ("old" not in data(world)) == dropped


def test_other_types_resources_and_events_without_a_window_are_left_alone(world):
    world.create(held=True)
    world.publish(type="calendar.updated", resource="room-1")
    world.publish(type="rates.changed", resource="room-1", window="all", occurred_at="2026-01-01T00:00:00Z")
    world.publish_state(1, resource="room-2", at=1)
    world.publish_state(1, at=2)
    resume(world)
    assert world.sequences == [1, 2, 3, 4]


def test_an_event_superseded_under_retry_passes_on_its_wait_and_streak_but_not_its_attempts(world):
    world.create(policy={"pause_after_failures": 3, "pause_after_seconds": 0})
    world.answer = lambda request: 500
    world.publish_state("old", at=1)
    world.run_for(100)
    world.publish_state("new", at=2)
    world.run_for(300)
    assert (data(world), world.seconds(world.events)) == (["old", "old", "new"], [0, 60, 360])
    assert world.events[-1].headers["X-Hookline-Delivery-Attempt"] == "1"
    assert world.admin.show("acme")["status"] == "paused"


def test_a_2xx_in_flight_still_means_delivered(world):
    world.create()
    world.publish_state("old", at=1)
    world.answer = lambda request: (len(world.received) == 1 and world.publish_state("new", at=2) and 200) or 200
    world.settle()
    assert world.statuses() == ["delivered", "delivered"]


def test_equal_times_rank_by_sequence(world):
    world.create(held=True)
    world.publish_state("first", at=1)
    world.publish_state("second", at=1)
    resume(world)
    assert data(world) == ["second"]


@pytest.mark.parametrize(
    ("policy", "late_window", "sent"),
    [
        ("ordered", (6, 7), ["new"]),
        ("ordered", (1, 7), ["new", "late", "new"]),
        ("ordered", (1, 4), ["new", "late"]),
        ({"extends": "unordered", "parallel": 1}, (6, 7), ["new", "late", "new"]),
    ],
)
def test_a_late_event_is_dropped_or_followed_by_what_it_would_overwrite(world, policy, late_window, sent):
    world.create(policy=policy)
    world.publish_state("new", (5, 10), at=2)
    world.settle()
    world.publish_state("late", late_window, at=1)
    world.settle()
    assert data(world) == sent
    assert len({request.event["id"] for request in world.events}) == len(sent)
    assert len({r.event["occurred_at"] for r in world.events if r.event["data"] == "new"}) == 1


def test_a_copy_supersedes_its_own_pending_original(world):
    world.create(held=True)
    world.publish_state("new", (5, 10), at=2)
    world.publish_state("late", (1, 7), at=1)
    world.settle()
    resume(world)
    assert (data(world), world.admin.event("acme", 1)["superseded_by"]) == (["late", "new"], 3)


def test_a_rival_that_records_the_same_window_first_only_costs_a_second_try(world):
    world.create(held=True)
    world.when(["GetItem", "STATE#"], lambda: world.publish_state("older", at=1))
    state = {"resource": "room-1", "window": "all", "occurred_at": "2027-01-01T00:00:00Z"}
    world.put_on_bus({"integration": "acme", "data": "newer", **state}, "calendar.updated")
    world.settle()
    assert world.statuses() == ["superseded", "pending"]


def test_a_rolling_window_that_is_a_hundred_days_late_is_repaired_across_a_crash(world):
    world.create(held=True)
    world.admin.publish([*map(rolling, range(1, 101)), rolling(0)])
    world.crash_when("TransactWriteItems", skip=1)
    world.settle()
    assert world.admin.show("acme")["last_sequence"] == 101 + 49
    world.run_for(270)
    resume(world)
    assert data(world) == list(range(101))


def test_one_event_may_cover_more_entries_than_a_transaction_holds(world):
    world.create(held=True)
    world.admin.publish([*map(rolling, range(150)), rolling(150) | {"window": "all"}])
    world.settle()
    resume(world)
    assert data(world) == [150]
    assert len([item for item in world.items() if item["pk"].startswith("STATE#")]) == 2


def test_large_entries_are_removed_within_the_four_megabytes_of_a_transaction(world):
    removed = []
    world.create(held=True)
    world.admin.publish(rolling(day) | {"data": "x" * 250_000} for day in range(20))
    world.on_call = lambda operation, request: removed.append(request.count('"Delete"'))
    world.admin.publish([rolling(20) | {"window": "all"}])
    world.settle()
    assert (sum(removed) >= 20, max(removed) * 250_000 < 4_000_000) == (True, True)
    assert world.admin.show("acme")["backlog"] == 1


def test_an_in_order_state_event_costs_the_same_whatever_is_pending_or_indexed(world, size):
    def calls_for(event):
        world.calls.clear()
        world.admin.publish([event])
        return dict(world.calls)

    world.create(held=True)
    world.run_for(600)  # In its first minutes a feed also looks for erasures.
    world.admin.publish(map(rolling, range(10)))
    few = calls_for(rolling(10))
    world.admin.publish(map(rolling, range(11, 366)))
    a_year = calls_for(rolling(366))
    world.publish(size(1200, 10_000))
    assert (
        few
        == a_year
        == calls_for(rolling(367))
        == {"Query": 3, "BatchGetItem": 1, "GetItem": 1, "TransactGetItems": 1, "TransactWriteItems": 1}
    )


@pytest.mark.parametrize("window", [{}, {"window": "all"}], ids=["rolling", "each covering the last"])
def test_events_about_one_resource_share_their_transactions(world, window):
    world.create(held=True)
    world.calls.clear()
    world.admin.publish(rolling(day) | window for day in range(100))
    assert world.calls["TransactWriteItems"] <= 5
    resume(world)
    assert data(world) == ([99] if window else list(range(100)))


def dead_events(world, publish):
    world.answer = lambda request: 200 if request.event["type"] == "ping" else 400
    publish()
    world.settle()
    world.answer = lambda request: 200
    world.received.clear()


def test_a_state_event_is_redelivered_as_the_latest_published_state(world):
    world.create()
    dead_events(world, lambda: world.publish_state("old", (5, 10), at=1))
    world.publish_state("newer", (1, 20), at=2)
    world.publish_state("newest", (8, 25), at=3)
    world.settle()
    assert world.admin.redeliver("acme", 1, same_data=True)["redelivered_as"] == 4
    world.settle()
    assert data(world) == ["newer", "newest", "newer", "newest"]


def test_other_events_need_same_data_and_all_dead_ones_go_once(world):
    world.create()
    dead_events(world, lambda: world.publish(3))
    with pytest.raises(ApiError, match="--same-data"):
        world.admin.redeliver("acme", 1)
    assert all("--same-data" in result["error"] for result in world.admin.redeliver_dead("acme"))
    assert [result["redelivered_as"] for result in world.admin.redeliver_dead("acme", same_data=True)] == [4, 5, 6]
    assert world.admin.redeliver_dead("acme", same_data=True) == []
    world.settle()
    assert (world.sequences, data(world)) == ([4, 5, 6], [{"n": 1}, {"n": 2}, {"n": 3}])
    assert world.events[0].event["id"] != world.admin.event("acme", 1)["id"]


@pytest.mark.parametrize(("limit", "value"), [("_PAGE", 2), ("_PAGE_MS", 0)])
def test_dead_events_go_once_each_when_they_take_several_calls(world, monkeypatch, limit, value):
    monkeypatch.setattr(redelivery, limit, value)
    world.create()
    dead_events(world, lambda: world.publish(5))
    results = world.admin.redeliver_dead("acme", same_data=True)
    assert [(each["sequence"], each["redelivered_as"]) for each in results] == [(n, n + 5) for n in range(1, 6)]
    world.settle()
    assert data(world) == [{"n": n} for n in range(1, 6)]


def test_an_erased_event_is_not_redelivered(world):
    world.create()
    dead_events(world, lambda: world.publish(resource="r"))
    world.admin.erase("r")
    with pytest.raises(ApiError, match="was erased"):
        world.admin.redeliver("acme", 1, same_data=True)
    assert world.admin.redeliver_dead("acme", same_data=True) == []


def with_provider(world, answer, **response):
    asked = []

    def invoke(FunctionName, Payload):
        asked.append(json.loads(Payload))
        return {"Payload": io.BytesIO(answer.encode()), **response}

    world.aws.functions = SimpleNamespace(invoke=invoke)
    world.rt = world.runtime(replace(world.infrastructure, state_provider_arn="provider"))
    return asked


def test_a_state_provider_supplies_the_payload_and_outranks_what_was_published_before(world):
    world.create()
    ahead = {"occurred_at": "2027-01-01T00:04:00Z", "envelope": {"property_id": 7}}
    dead_events(world, lambda: world.publish(resource="r", window="all", **ahead))
    asked = with_provider(world, '{"data": {"price": 1.10}}')
    world.admin.redeliver("acme", 1)
    world.settle()
    about = {"integration": "acme", "type": "booking.created", "resource": "r", "window": "all"}
    assert asked == [about | {"data": {"n": 1}, "data_json": '{"n":1}'}]
    assert world.received[0].body.endswith(b'"property_id":7,"data":{"price": 1.10}}')


@pytest.mark.parametrize(
    ("answer", "response", "reason"),
    [
        ('{"errorMessage": "no such room"}', {"FunctionError": "Unhandled"}, "no such room"),
        ("null", {}, "must be an object"),
    ],
)
def test_if_the_provider_fails_nothing_is_recorded_and_staff_are_told_why(world, answer, response, reason):
    world.create()
    dead_events(world, world.publish)
    with_provider(world, answer, **response)
    with pytest.raises(ApiError, match=reason):
        world.admin.redeliver("acme", 1)
    assert world.statuses() == ["dead"]
