"""A replay sends each original once more, in order, and leaves each resource on its latest."""

import shlex
from datetime import timedelta

import pytest
import requests

from hookline.client import ApiError
from hookline.model.event import Label
from hookline.model.feed.replays import Scope
from hookline.operations import replay
from hookline.operations.erasure import Erasure
from tests.support import command_line
from tests.support.doubles import Crash
from tests.support.stored import stored_text
from tests.support.world import API, START

hookline, save = command_line.hookline, command_line.save


@pytest.fixture(autouse=True)
def acme(world):
    world.create()


def booking(world, what, resource="B-1", **fields):
    world.publish(type=f"booking.{what}", resource=resource, data=f"{resource} {what}", **fields)
    world.run_for(1)


def replayed(world, **options):
    """The data that the partner gets from it. The dry run must have foretold how much."""
    world.settle()
    world.received.clear()
    foretold = world.admin.replay("acme", **{"since": START, "dry_run": True} | options)
    assert world.admin.replay("acme", **{"since": START} | options) == foretold
    world.settle()
    assert foretold["replayed"] <= len(world.events)
    return [request.event["data"] for request in world.events]


def test_originals_go_again_in_order_and_copies_do_not(world):
    world.answer = lambda request: 400 if request.event["sequence"] == 2 else 200
    for what in ("created", "changed", "cancelled"):
        booking(world, what)
    world.admin.redeliver("acme", 1, same_data=True, force=True)
    for _ in range(2):
        assert replayed(world) == ["B-1 created", "B-1 changed", "B-1 cancelled"]
        assert [request.event["redelivery_of"] for request in world.events] == [1, 2, 3]
    assert (world.admin.show("acme")["dead"], world.admin.event("acme", 2)["redelivered_as"]) == (0, 6)


def test_pending_events_are_taken_and_cancelled_or_erased_ones_are_not(world):
    booking(world, "created")
    booking(world, "created", "erased")
    world.admin.erase("erased")
    world.admin.pause("acme")
    booking(world, "lost")
    world.admin.disconnect("acme")
    with pytest.raises(ApiError, match="disconnected"):
        world.admin.replay("acme", since=START)
    world.admin.resume("acme")
    world.admin.pause("acme")
    booking(world, "cancelled")
    assert world.admin.replay("acme", since=START)["replayed"] == 2
    world.admin.resume("acme")
    world.settle()
    assert [request.event["data"] for request in world.events[-2:]] == ["B-1 created", "B-1 cancelled"]


def test_each_state_goes_once_as_it_is_today_and_in_the_place_of_its_latest(world):
    for version in range(3):
        world.publish_state(version, at=version)
        world.settle()
        booking(world, f"step{version}", "room-1")
    assert replayed(world) == ["room-1 step0", "room-1 step1", 2, "room-1 step2"]
    assert replayed(world, until=START + timedelta(seconds=1), type="calendar.updated", force=True) == [2]


def test_a_state_that_only_its_own_copy_superseded_is_replayed(world):
    world.admin.pause("acme")
    world.publish_state("new", (5, 9), at=2)
    world.publish_state("late", (1, 6), at=1)
    world.settle()
    world.admin.resume("acme")
    assert world.statuses()[0] == "superseded"
    assert replayed(world)[-2:] == ["late", "new"]


def test_times_types_and_resources_narrow_it(world):
    for resource in ("B-1", "B-2"):
        for what in ("created", "cancelled"):
            booking(world, what, resource)
            world.run_for(299)
    minutes = {"since": START + timedelta(minutes=5), "until": START + timedelta(minutes=15)}
    assert replayed(world, **minutes, force=True) == ["B-1 cancelled", "B-2 created"]
    assert replayed(world, type="booking.cancelled") == ["B-1 cancelled", "B-2 cancelled"]
    assert replayed(world, resource="B-2") == ["B-2 created", "B-2 cancelled"]
    with pytest.raises(ApiError, match="later than since"):
        world.admin.replay("acme", since=START, until=START)


@pytest.mark.parametrize(
    "command",
    [
        ["redeliver", "acme", 1, "--same-data"],
        ["redeliver", "acme", "--dead", "--same-data"],
        ["replay", "acme", "--since", "1h", "--type", "booking.created"],
    ],
    ids=["one", "the dead", "replay"],
)
def test_overtaking_is_refused_with_a_command_that_would_not_and_can_be_forced(world, hookline, command):
    world.answer = lambda request: 400 if request.event["sequence"] == 1 else 200
    booking(world, "created", "-B 'one'")
    booking(world, "created", "B-2")
    booking(world, "cancelled", "-B 'one'")
    refused = hookline(*command)
    assert (refused.code, len(world.statuses())) == (1, 3)
    ran = hookline(*command, "--json", "--force")
    result = ran.json[0] if "--dead" in command else ran.json
    assert (result["overtakes"], result["instead"] in ran.err, result["instead"] in refused.err) == ([3], True, True)
    assert hookline(*shlex.split(result["instead"])[1:]).err == ""
    world.settle()
    assert world.events[-1].event["data"] == "-B 'one' cancelled"


def test_what_goes_again_too_is_not_overtaken(world):
    world.answer = lambda request: 400
    booking(world, "created")
    booking(world, "cancelled")
    assert [each["overtakes"] for each in world.admin.redeliver_dead("acme", same_data=True)] == [[], []]
    world.settle()
    assert world.admin.redeliver("acme", 3, same_data=True, force=True)["overtakes"] == [2]


def test_a_copy_of_a_copy_names_the_first_and_an_envelope_wins(world):
    world.publish()
    world.publish(envelope={"redelivery_of": "ours"})
    for sequence in (1, 3, 2):
        world.settle()
        world.admin.redeliver("acme", sequence, same_data=True)
    world.settle()
    assert [request.event.get("redelivery_of") for request in world.events] == [None, "ours", 1, 1, "ours"]
    assert world.events[-1].body.count(b"redelivery_of") == 1


@pytest.fixture
def interrupted(world, hookline, monkeypatch):
    monkeypatch.setattr("hookline.operations.replay._PAGE", 2)
    for number in range(5):
        booking(world, "created", f"B-{number}")
    world.received.clear()
    world.crash_when("TransactWriteItems", "REPLAY#", skip=1)
    with pytest.raises(Crash):
        hookline("replay", "acme", "--since", "1h")


def test_the_same_command_goes_on_and_after_that_starts_again(world, hookline, interrupted):
    world.run_for(14 * 60)
    assert hookline("replay", "acme", "--since", "1h", "--json").json["replayed"] == 5
    world.settle()
    assert [request.event["redelivery_of"] for request in world.events] == [1, 2, 3, 4, 5]
    assert [hookline("replay", "acme", "--since", "3h").out for _ in range(2)] == ["Replayed 5 events.\n"] * 2


def test_an_event_that_is_published_during_the_run_still_ends_its_resource(world, hookline, interrupted):
    booking(world, "cancelled", "B-4")
    hookline("replay", "acme", "--since", "1h")
    world.settle()
    about = [request.event["data"] for request in world.events if request.event["resource"] == "B-4"]
    assert about == ["B-4 cancelled", "B-4 created", "B-4 cancelled"]


def test_a_caller_who_read_the_feed_before_anothers_step_does_not_end_the_run_early(world, monkeypatch):
    def step():
        return replay.replay(world.rt, "acme", Scope(since_ms=0), "one run", "caller")

    def overtake():
        booking(world, "cancelled", "B-2")
        step()

    monkeypatch.setattr(replay, "_PAGE", 1)
    monkeypatch.setattr(replay, "_STRETCH_MS", 0)
    booking(world, "created", "B-1")
    booking(world, "created", "B-2")
    step()
    world.when(["GetItem", "REPLAY#"], overtake)
    while not step().done:
        pass
    world.settle()
    assert [request.event["data"] for request in world.events[-2:]] == ["B-2 created", "B-2 cancelled"]


def test_a_lost_last_answer_does_not_replay_twice(world):
    def lose_the_first(event, invoke):
        gateway.relay = lambda event, invoke: invoke(event)
        invoke(event)
        raise requests.ReadTimeout

    booking(world, "created")
    gateway = world.admin._api.http.adapters[API]
    gateway.relay = lose_the_first
    assert (world.admin.replay("acme", since=START)["replayed"], len(world.statuses())) == (1, 2)


def test_an_erasure_during_a_replay_leaves_no_copy(world):
    world.publish(data="Sensitive", subjects=["guest-7"])
    world.settle()
    world.when(["TransactWriteItems", "REPLAY#"], lambda: Erasure(world.rt, Label("guest-7", True), None).run(None))
    assert world.admin.replay("acme", since=START)["replayed"] == 0
    assert "Sensitive" not in stored_text(world)


def test_many_large_dead_events_fit_their_transactions(world):
    world.answer = lambda request: 200 if request.event["type"] == "ping" else 400
    world.publish(12, data="x" * 250_000, subjects=list("abcdefghij"))
    world.publish(60)
    world.settle()
    assert (world.admin.replay("acme", since=START)["replayed"], world.admin.show("acme")["dead"]) == (72, 0)
