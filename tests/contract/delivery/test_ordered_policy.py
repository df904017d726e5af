"""The status table, the ladder, pausing and resuming, with the default policy."""

from datetime import timedelta
from email.utils import format_datetime

import pytest

from hookline.client import ApiError
from tests.support.world import START

HOUR = 3600


def fail_events(world, status=500):
    world.answer = lambda request: 200 if request.event["type"] == "ping" else status


def test_an_outage_climbs_the_ladder_pauses_and_is_pinged(world):
    world.create()
    world.publish()
    world.settle()
    world.answer = lambda request: 500
    world.publish(2)
    world.run_for(28260 + 3 * 1800)
    assert world.seconds(world.events[1:]) == [0, 60, 360, 1260, 3060, 6660, 13860, 21060, 28260]
    assert set(world.sequences[1:]) == {2}
    assert world.seconds(world.pings) == [30060, 31860, 33660]
    assert (world.admin.show("acme")["status"], world.alerts) == ("paused", ["acme paused"])
    assert len({ping.event["id"] for ping in world.pings}) == 3
    assert {ping.event["sequence"] for ping in world.pings} == {0}

    world.answer = lambda request: 200
    world.run_for(1800)
    assert world.sequences[-2:] == [2, 3]
    assert world.events[-2].headers["X-Hookline-Delivery-Attempt"] == "10"
    assert world.alerts == ["acme paused", "acme resumed"]
    assert world.statuses() == ["delivered"] * 3


def test_an_event_that_always_fails_while_pings_succeed_is_dead_after_twelve_attempts(world):
    world.create()
    world.answer = lambda request: 500 if request.event["sequence"] == 1 else 200
    world.publish(2)
    world.run_for(24 * HOUR)
    assert world.sequences == [1] * 12 + [2]
    assert [r.headers["X-Hookline-Delivery-Attempt"] for r in world.events] == [*map(str, range(1, 13)), "1"]
    assert len({request.body for request in world.events[:12]}) == 1
    assert world.events[-1].at == world.events[-2].at
    assert world.statuses() == ["dead", "delivered"]


@pytest.mark.parametrize(
    ("status", "retry_after", "wait"),
    [
        (429, "5", 60),
        (429, "120", 120),
        (429, "9999", 300),
        (429, format_datetime(START + timedelta(seconds=200), usegmt=True), 200),
        (429, "soon", 60),
        (503, "120", 60),
    ],
)
def test_retry_after_is_clamped_and_counts_on_a_429_alone(world, status, retry_after, wait):
    world.create()
    world.answer = lambda request: (status, {"Retry-After": retry_after}) if len(world.received) == 1 else 200
    world.publish()
    world.run_for(HOUR)
    assert world.seconds(world.received) == [0, wait]


@pytest.mark.parametrize(
    ("status", "first", "feed"),
    [
        *((status, "delivered", "active") for status in (200, 202, 204, 299)),
        *((status, "pending", "active") for status in (301, 304, 408, 429, 500, 503)),
        *((status, "dead", "active") for status in (400, 401, 404, 422)),
        (410, "pending", "paused"),
    ],
)
def test_the_status_table(world, status, first, feed):
    world.create()
    world.answer = lambda request: status if request.event["sequence"] == 1 else 200
    world.publish(2)
    world.run_for(59)
    assert world.statuses() == [first, "pending" if first == "pending" else "delivered"]
    assert world.admin.show("acme")["status"] == feed
    assert world.admin.event("acme", 1)["attempts"] == 1


def test_an_older_status_that_fails_once_never_lands_after_a_newer_one(world):
    world.create()
    world.answer = lambda request: 500 if len(world.received) == 1 else 200
    for status in ("pending", "confirmed"):
        world.publish(data=status)
        world.run_for(30)
    assert [request.event["data"] for request in world.received] == ["pending", "pending", "confirmed"]


def test_a_410_on_the_last_attempt_both_pauses_and_kills(world):
    world.create(policy={"max_attempts": 1})
    fail_events(world, 410)
    world.publish(2)
    world.settle()
    assert (world.statuses(), world.admin.show("acme")["status"]) == (["dead", "pending"], "paused")
    assert world.alerts == ["acme has a dead event", "acme paused"]


def test_a_410_in_retry_statuses_is_an_ordinary_retry(world):
    world.create(policy={"retry_statuses": [410]})
    fail_events(world, 410)
    world.publish()
    world.run_for(60)
    assert (world.seconds(world.events), world.admin.show("acme")["status"]) == ([0, 60], "active")


def test_dead_events_alert_once_in_fifteen_minutes_and_name_the_next_command(world):
    world.create()
    fail_events(world, 400)
    for wait in (899, 1, 0):
        world.publish(2)
        world.run_for(wait)
    assert world.statuses() == ["dead"] * 6
    assert world.alerts == ["acme has a dead event"] * 2
    assert "Next: hookline events --status dead acme --stack Hookline" in world.aws.sns.published[0]["Message"]


def test_a_long_quiet_feed_pauses_at_the_fifth_failure_in_a_row_whatever_its_kind(world):
    world.create()
    world.run_for(6 * HOUR)
    fail_events(world, 404)
    world.publish(7)
    world.settle()
    assert world.statuses() == ["dead"] * 5 + ["pending"] * 2
    assert world.admin.show("acme")["status"] == "paused"


def test_a_held_feed_records_keeps_everything_and_is_never_pinged(world):
    world.create()
    world.admin.pause("acme")
    world.publish(3)
    world.run_for(90 * 24 * HOUR)
    assert (world.received, world.statuses()) == ([], ["pending"] * 3)
    assert not any("ttl" in item for item in world.items() if item["pk"].startswith("LOG#"))
    world.admin.resume("acme")
    world.settle()
    assert (world.sequences, world.alerts) == ([1, 2, 3], [])


def test_a_resume_clears_the_wait_and_the_streak_but_not_the_attempts(world):
    world.create(policy={"pause_after_failures": 2, "pause_after_seconds": 0})
    world.answer = lambda request: 500
    world.publish()
    world.run_for(100)
    assert world.admin.show("acme")["status"] == "paused"
    world.admin.resume("acme")
    world.settle()
    assert world.seconds(world.events) == [0, 60, 100]
    assert (world.admin.show("acme")["status"], world.admin.event("acme", 1)["attempts"]) == ("active", 3)


def test_a_new_url_keeps_the_backlog_and_is_tried_at_once_even_if_the_old_one_is_just_failing(world):
    world.create()

    def answer(request):
        if request.path == "/new":
            return 200
        world.admin.update("acme", url=f"{world.url}/new")
        return 410

    world.answer = answer
    world.publish(2)
    world.settle()
    assert [request.path for request in world.events] == ["/acme", "/new", "/new"]


def test_skip_frees_the_feed_and_takes_only_the_blocking_event(world):
    world.create()
    world.answer = lambda request: 500 if request.event["sequence"] == 1 else 200
    world.publish(2)
    world.settle()
    with pytest.raises(ApiError, match="not first in line; event 1 is"):
        world.admin.skip("acme", 2)
    world.admin.skip("acme", 1)
    world.settle()
    assert world.statuses() == ["dead", "delivered"]


def test_ordered_changes_only_while_the_backlog_is_empty(world):
    world.create(held=True)
    world.publish()
    with pytest.raises(ApiError, match="backlog is empty"):
        world.admin.update("acme", policy="unordered")
    world.admin.resume("acme")
    world.settle()
    assert world.admin.update("acme", policy="unordered")["policy_name"] == "unordered"
