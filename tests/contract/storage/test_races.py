"""Staff, senders and jobs that overtake each other."""

from concurrent.futures import wait

import pytest

from hookline.client import ApiError
from hookline.model.errors import Unavailable
from tests.support import emulated


def stored_statuses(world):
    return [item["status"] for item in world.items() if item["pk"] == "LOG#acme"]


def test_an_event_that_is_redelivered_as_the_sender_passes_it_is_still_stamped(world):
    world.create()
    world.publish_state("old", at=1)
    world.publish_state("new", at=2)
    world.when(["UpdateItem", "superseded"], lambda: world.admin.redeliver("acme", 1))
    world.settle()
    assert stored_statuses(world) == ["superseded", "superseded", "delivered"]


@pytest.mark.parametrize("policy", ["ordered", "unordered"])
@pytest.mark.parametrize("status", [404, 410, 500])
def test_a_failure_from_the_old_url_counts_for_nothing(world, policy, status):
    def answer(request):
        if request.path != "/acme":
            return 200
        world.admin.update("acme", url=f"{world.url}/new")
        return status

    world.create(policy={"extends": policy, "parallel": 1, "max_attempts": 1})
    world.answer = answer
    world.publish(2)
    world.settle()
    assert [(request.path, request.event["sequence"]) for request in world.events] == [
        ("/acme", 1),
        ("/new", 1),
        ("/new", 2),
    ]
    assert [(each["status"], each["attempts"]) for each in world.admin.events("acme")] == [("delivered", 1)] * 2
    assert world.alerts == []


@pytest.mark.parametrize(
    ("policy", "failing"),
    [
        ("unordered", ["GetItem", '"FEED"']),
        ("unordered", ["BatchExecuteStatement"]),
        ("ordered", ["UpdateItem", "LOG#"]),
    ],
)
def test_one_failed_call_loses_no_outcome(world, policy, failing):
    def fail():
        raise Unavailable("throttled")

    world.answer = lambda request: world.clock.sleep_ms(100) or 200
    world.create(policy=policy)
    world.publish(16)
    world.when(failing, fail)
    world.run_for(30)
    assert (sorted(world.sequences), len(world.errors)) == (list(range(1, 17)), 1)
    world.errors.clear()


def test_a_claim_whose_answer_was_slow_is_made_again(world, monkeypatch):
    real = emulated.dynamo_transport

    def slow_claim(operation, body):
        answer = real(operation, body)
        if operation == "GetItem" and b'"FEED"' in body and world.admin.show("acme")["status"] == "active":
            world.admin.pause("acme")
            world.clock.sleep_ms(2001)
        return answer

    world.answer = lambda request: world.clock.sleep_ms(600) or 200
    world.create()
    world.publish(2)
    monkeypatch.setattr(emulated, "dynamo_transport", slow_claim)
    world.settle()
    assert world.sequences == [1]


def test_a_switch_to_ordered_cannot_be_outrun_by_a_failure(world, monkeypatch):
    """The failure moves the event among the retries after staff have looked there, and before they look at the log."""
    world.create(policy="unordered")
    world.answer = lambda request: 500 if len(world.received) == 1 else 200
    world.publish()
    world.crash_when("UpdateItem", "REMOVE #lease")
    world.settle()
    with monkeypatch.context() as patch:
        patch.setattr(world.rt.log, "all_retries", lambda integration: iter(()))
        with pytest.raises(ApiError, match="ordered changes only while"):
            world.admin.update("acme", policy="ordered")
    world.run_for(400)
    assert world.statuses() == ["delivered"]
    assert world.admin.update("acme", policy="ordered")["policy_name"] == "ordered"


def test_a_switch_of_order_is_refused_if_an_event_is_recorded_meanwhile(world):
    world.create(held=True)
    world.put_on_bus({"integration": "acme", "data": 1})
    world.when(["TransactWriteItems"], world.run_ingest)
    with pytest.raises(ApiError, match="has 1 pending"):
        world.admin.update("acme", policy="unordered")


def test_a_lane_is_not_refilled_before_a_failure_that_may_pause_the_feed_is_stored(world, monkeypatch):
    monkeypatch.setattr(world.rt.threads, "wait_for_any", lambda started, timeout_ms: wait(started))
    world.create(policy={"extends": "unordered", "parallel": 2, "retry_statuses": []})
    world.answer = lambda request: 410
    world.publish(6)
    world.settle()
    assert (sorted(world.sequences), world.admin.show("acme")["status"]) == ([1, 2], "paused")
