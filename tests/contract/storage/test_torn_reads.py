"""A transaction's items land one by one. Whoever sees one of them must not act on the absence of another."""

import pytest

from hookline.client import ApiError
from hookline.store.states import StateStore
from tests.support import emulated
from tests.support.doubles import Crash
from tests.support.harsh_table import SlowLanding
from tests.support.stored import stored_text
from tests.support.world import START, START_MS


def test_the_sender_skips_no_event(world, monkeypatch):
    world.create()
    landing = SlowLanding(monkeypatch, "LOG#")
    world.publish()
    world.wake()
    landing.land()
    world.publish()
    world.settle()
    assert world.sequences == [1, 2]


def test_the_only_state_event_is_not_superseded(world, monkeypatch):
    world.create()
    SlowLanding(monkeypatch, "STATE#")
    world.publish_state({"price": 1}, at=1)
    world.settle()
    assert world.statuses() == ["delivered"]


def test_a_copy_is_not_superseded_by_the_event_that_it_copies(world, monkeypatch):
    world.create()
    world.publish_state("only", at=1)
    world.settle()
    SlowLanding(monkeypatch, "#9999999#")
    world.admin.redeliver("acme", 1)
    world.wake()
    assert world.statuses() == ["delivered", "delivered"]


def test_a_replay_leaves_out_no_state_whose_topic_is_still_landing(world, monkeypatch):
    world.create(held=True)
    world.publish(resource="room")
    SlowLanding(monkeypatch, "STATE#")
    world.publish(resource="room", window="all")
    monkeypatch.setattr(StateStore, "covered", lambda *_: set())  # That read would wait for the landing.
    assert world.admin.replay("acme", since=START)["replayed"] == 2


@pytest.mark.parametrize("late", ["LOG#acme 0000000000000001", "LOG#acme 0000000000000002", "LOG#", "STATE#"])
def test_a_partners_cursor_passes_no_event(world, monkeypatch, late):
    partner = world.partner(world.create(held=True)["api_key"])
    SlowLanding(monkeypatch, late)
    state = {"type": "t", "integration": "acme", "data": 1, "window": "all"}
    world.admin.publish([state | {"resource": str(n)} for n in range(2)])
    page = partner("/events").json()
    assert ([item["event"]["sequence"] for item in page["data"]], page["cursor"]["missed_expired"]) == ([1, 2], False)


def test_the_newest_delivery_is_listed(world, monkeypatch):
    partner = world.partner(world.create(held=True)["api_key"])
    world.publish()
    SlowLanding(monkeypatch, "LOG#")
    world.publish(30)
    assert [item["sequence"] for item in partner("/deliveries").json()["data"]] == list(range(31, 0, -1))


def test_a_key_is_recorded_once(world, monkeypatch):
    world.create()
    SlowLanding(monkeypatch, "KEY#")
    assert [each["sequence"] for each in world.publish(key="k") + world.publish(key="k")] == [1, 1]


@pytest.mark.parametrize(("late_window", "sent"), [((5, 6), ["new"]), ((5, 20), ["late", "new"])])
def test_a_late_event_meets_the_newer_one_whose_entry_is_still_landing(world, monkeypatch, late_window, sent):
    world.create(held=True)
    SlowLanding(monkeypatch, "#0739")
    world.publish_state("new", (1, 10), at=2)
    world.publish_state("late", late_window, at=1)
    world.settle()
    world.admin.resume("acme")
    world.settle()
    assert [request.event["data"] for request in world.events] == sent


@pytest.mark.parametrize("late", ["INTEGRATION#", "LOG#"])
def test_a_disconnect_stamps_every_event(world, monkeypatch, late):
    world.create(held=True)
    landing = SlowLanding(monkeypatch, late) if late == "LOG#" else None
    world.publish()
    landing = landing or SlowLanding(monkeypatch, late)
    world.admin.disconnect("acme")
    world.run_relay()
    world.run_worker()
    landing.land()
    assert [item["status"] for item in world.items() if item["pk"] == "LOG#acme"] == ["cancelled"]


def test_a_deletion_whose_job_lands_first_still_finishes(world, monkeypatch):
    world.create()
    landing = SlowLanding(monkeypatch, "INTEGRATION#")
    world.admin.delete("acme", wait_seconds=0)
    world.run_relay()
    world.run_worker()
    landing.land()
    assert list(world.admin.integrations()) == []


def test_a_skipped_event_is_not_sent_though_its_feed_landed_first(world, monkeypatch):
    world.create()
    world.publish(2)
    SlowLanding(monkeypatch, "LOG#")
    world.admin.skip("acme", 1)
    world.settle()
    assert world.sequences == [2]


@pytest.mark.parametrize(("then", "status"), [("resume", "delivered"), ("disconnect", "cancelled")])
def test_a_retry_that_is_still_landing_is_not_forgotten(world, monkeypatch, then, status):
    world.create(policy="unordered")
    world.answer = lambda request: 500 if len(world.received) < 3 else 200
    world.publish()
    world.settle()
    landing = SlowLanding(monkeypatch, f"#{START_MS + 360_000:014d}#")  # The first retry's entry is gone at once.
    world.crash_when("UpdateItem", "#lease", skip=1)  # The release.
    world.run_for(90)
    assert len(world.received) == 2
    getattr(world.admin, then)("acme")
    if then == "disconnect":
        world.run_relay()
        world.run_worker()
    world.run_for(300)
    landing.land()
    world.run_for(3600)
    assert [item["status"] for item in world.items() if item["pk"] == "LOG#acme"] == [status]


def test_a_failure_that_was_stored_unnoticed_keeps_its_wait_though_the_feed_lands_last(world, monkeypatch):
    """DynamoDB may judge a repeat by the event, which has landed, without waiting for the feed."""

    def refuse_after_storing(operation, body):
        answer = slow(operation, body)
        refused = operation == "TransactWriteItems" and len(world.received) == 1 and answer[0] == 200
        return (400, b'{"__type": "#ConditionalCheckFailedException"}') if refused else answer

    world.create()
    world.answer = lambda request: 500
    world.publish()
    SlowLanding(monkeypatch, "FEED")
    slow = emulated.dynamo_transport
    monkeypatch.setattr(emulated, "dynamo_transport", refuse_after_storing)
    world.run_for(70)
    assert world.seconds(world.received)[1] >= 60


def test_an_event_that_is_still_landing_is_not_said_to_have_expired(world, monkeypatch):
    world.create(held=True)
    SlowLanding(monkeypatch, "LOG#")
    world.publish()
    assert world.admin.event("acme", 1)["status"] == "pending"


def test_a_failure_that_commits_long_after_its_sender_died_keeps_its_retry(world):
    def die_with_the_write_on_its_way(operation, request):
        if operation == "TransactWriteItems":
            on_its_way.append(request.encode())
            raise Crash

    on_its_way = []
    world.create(policy={"extends": "unordered", "retry_waits_seconds": [600]})
    world.answer = lambda request: 500 if len(world.received) < 3 else 200
    world.publish()
    world.settle()
    world.on_call = die_with_the_write_on_its_way
    world.run_for(601)
    world.when(["BatchGetItem", "LOG#"], lambda: emulated.dynamo_transport("TransactWriteItems", *on_its_way))
    world.run_for(3600)
    assert world.statuses() == ["delivered"]


def test_an_event_that_lands_before_the_counter_cannot_be_redelivered_under_its_own_sequence(world, monkeypatch):
    world.create(held=True)
    world.publish_state("new", at=2)
    SlowLanding(monkeypatch, "COUNTER")
    world.publish_state("superseded on arrival", at=1)
    with pytest.raises(ApiError, match="does not exist"):
        world.admin.redeliver("acme", 2)


def test_an_erasure_that_is_run_again_finds_the_state_whose_event_it_had_erased(world, monkeypatch):
    world.create(held=True)
    SlowLanding(monkeypatch, "#topic#")
    world.publish(resource="room-1", window="all", subjects=["guest-7"])

    def crash():
        raise Crash

    world.when(["TransactWriteItems", "STATE#acme"], crash)
    with pytest.raises(Crash):
        world.admin.erase(subject="guest-7")
    world.admin.erase(subject="guest-7")
    assert "STATE#" not in stored_text(world)
