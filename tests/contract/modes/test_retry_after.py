"""`Retry-After` speaks for the endpoint, so it holds the whole feed and not only the event that got it."""

import pytest

from hookline.console.receiver import Reply

HONOURED = {"retry_after_seconds": [60, 300]}
MODES = {
    "ordered": {},
    "at its last attempt": {"max_attempts": 1},
    "unordered": {"extends": "unordered", "parallel": 1},
    "by resource": {"extends": "per-resource"},
    "batches": {"batch_size": 10},
    "paced": {"extends": "unordered", "rate_per_second": 50},
}


def slow_down_once(world):
    answers = [Reply(429, {"Retry-After": "120"}, b"")]
    world.answer = lambda request: answers.pop() if answers else 200


@pytest.mark.parametrize("policy", MODES.values(), ids=MODES)
def test_no_event_goes_until_the_time_is_up(world, policy):
    world.create(policy=policy | HONOURED)
    slow_down_once(world)
    world.publish(resource="a")
    world.run_for(1)
    world.publish(3, resource="b")
    world.run_for(110)
    assert len(world.received) == 1
    assert "HTTP 429" in world.admin.show("acme")["why"]
    world.run_for(15)
    assert world.statuses()[1:] == ["delivered"] * 3


def test_a_policy_that_does_not_honour_it_goes_on(world):
    world.create(policy="unordered")
    slow_down_once(world)
    for _ in range(2):
        world.publish()
        world.settle()
    assert world.statuses() == ["pending", "delivered"]


def test_it_counts_on_a_check_too_and_staff_can_end_it(world):
    world.create()
    world.admin.update("acme", url=f"{world.url}/new")
    slow_down_once(world)
    world.publish()
    world.run_for(100)
    assert (world.statuses(), world.admin.show("acme")["why"]) == (["pending"], "The whole feed waits after HTTP 429.")
    world.admin.retry_now("acme")
    world.settle()
    assert world.statuses() == ["delivered"]


def test_a_paused_feed_is_not_pinged_sooner(world):
    world.create(policy={"ping_every_seconds": 10, "pause_after_failures": 1, "pause_after_seconds": 0})
    slow_down_once(world)
    world.publish()
    world.run_for(110)
    assert len(world.received) == 1
    world.run_for(15)
    assert world.statuses() == ["delivered"]
