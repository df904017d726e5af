"""Sending again never goes back in time, and never gives a partner more than they may have today."""

import re
import shlex
from dataclasses import replace
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest

from hookline.client import ApiError
from hookline.model.feed.replays import Scope
from hookline.operations import redelivery, replay
from hookline.operations.sync import Sync
from hookline.store.table import Delete
from tests.support import command_line
from tests.support.doubles import Crash
from tests.support.world import START

hookline = command_line.hookline
DAY = 86_400
REPLAY = ("replay", "acme", "--since", "1d")


@pytest.fixture(autouse=True)
def acme(world):
    world.create()


def booking(world, what, resource="B-1", **fields):
    world.publish(type=f"booking.{what}", resource=resource, data=what, **fields)
    world.run_for(1)


def sent_by(world, action):
    world.settle()
    world.received.clear()
    action()
    world.settle()
    return [request.event["data"] for request in world.events]


def instead(hookline, refused):
    assert (refused.code, "would overtake" in refused.err) == (1, True)
    return hookline(*shlex.split(re.search("overtakes nothing: hookline (.*)", refused.err)[1]))


def provide(world, data):
    asked = []

    def current(event):
        asked.append(event.sequence)
        return replace(event.content, payload=b'{"data":%b}' % data)

    world.rt.provider = SimpleNamespace(current=current)
    return asked


@pytest.mark.parametrize("command", [REPLAY, ("redeliver", "acme", 1, "--same-data")], ids=["replay", "redeliver"])
@pytest.mark.parametrize("how", ["erased", "no longer subscribed", "filtered out"])
def test_a_later_event_that_cannot_be_sent_again_is_not_overtaken(world, hookline, command, how):
    booking(world, "created")
    booking(world, "cancelled", subjects=["agent-2"])
    booking(world, "rebooked")
    world.run_for(600)
    if how == "erased":
        world.admin.erase(subject="agent-2")
    elif how == "filtered out":
        world.admin.update("acme", filter={"data": [{"anything-but": "cancelled"}]})
    else:
        world.admin.update("acme", event_types=["booking.created", "booking.rebooked"])
    refused = hookline(*command)
    assert len(world.statuses()) == 3
    assert sent_by(world, lambda: instead(hookline, refused)) == ["rebooked"]
    assert sent_by(world, lambda: hookline(*command, "--force"))[0] == "created"


def test_a_replay_is_refused_before_it_writes_however_far_on_the_cause_lies(world, hookline, monkeypatch):
    monkeypatch.setattr(replay, "_PAGE", 2)
    monkeypatch.setattr(replay, "_STRETCH_MS", 0)
    for number in range(9):
        booking(world, "created", f"B-{number}")
    booking(world, "cancelled", "B-8")
    narrowed = (*REPLAY, "--type", "booking.created")
    assert "needs --force" in hookline(*narrowed, "--dry-run").err
    assert [hookline(*narrowed).code for _ in range(2)] == [1, 1]
    assert len(world.statuses()) == 10
    skipping = hookline(*narrowed, "--skip-overtaking")
    assert (skipping.out, "leaves out 1 " in skipping.err) == ("Replayed 8 events.\n", True)


def test_an_event_that_the_index_does_not_have_yet_is_not_overtaken(world, monkeypatch):
    booking(world, "created")
    booking(world, "cancelled")
    monkeypatch.setattr(world.rt.table, "keys_about", lambda *_: iter(()))
    with pytest.raises(ApiError, match="would overtake"):
        world.admin.redeliver("acme", 1, same_data=True)
    with pytest.raises(ApiError, match="would overtake"):
        world.admin.replay("acme", since=START, type="booking.created")


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize(
    "command", [("redeliver", "acme", 1, "--same-data"), (*REPLAY, "--type", "booking.created")], ids=lambda c: c[0]
)
def test_a_state_that_went_only_as_a_copy_is_not_overtaken(world, hookline, monkeypatch, command, indexed):
    booking(world, "created", "room-1")
    world.admin.pause("acme")
    world.publish_state("free", (1, 20), at=1)
    world.settle()
    hookline(*REPLAY, "--type", "calendar.updated")
    world.admin.resume("acme")
    world.settle()
    assert world.statuses() == ["delivered", "superseded", "delivered"]
    if not indexed:
        monkeypatch.setattr(world.rt.table, "keys_about", lambda *_: iter(()))
    refused = hookline(*command)
    assert sent_by(world, lambda: instead(hookline, refused)) == ["created", "free"]


def test_an_event_that_comes_just_before_the_copy_is_not_overtaken(world):
    booking(world, "created")
    world.when(["TransactWriteItems", "redelivered_as"], lambda: booking(world, "cancelled"))
    with pytest.raises(ApiError, match="would overtake"):
        world.admin.redeliver("acme", 1, same_data=True)


def test_redelivering_the_dead_does_not_overtake_one_that_somebody_else_has_just_redelivered(world):
    world.answer = lambda request: 400
    booking(world, "created")
    booking(world, "cancelled")
    world.answer = lambda request: 200
    world.when(["TransactWriteItems", "redelivered_as"], lambda: world.admin.redeliver("acme", 2, same_data=True))
    redeliver_dead = partial(redelivery.redeliver_dead, world.rt, "acme", since_ms=None, same_data=True, after=0)
    assert sent_by(world, redeliver_dead) == ["cancelled"]


@pytest.mark.parametrize(("erased", "refused"), [((5, 10), True), ((21, 25), False)])
def test_an_old_state_does_not_overwrite_the_dates_of_an_erased_one(world, hookline, erased, refused):
    world.publish_state("free", (1, 20), at=1)
    window = {"from": f"2027-01-{erased[0]:02}", "to": f"2027-01-{erased[1]:02}"}
    world.publish(type="calendar.updated", resource="room-1", window=window, subjects=["guest-41"], data="booked")
    world.settle()
    world.admin.erase(subject="guest-41")
    assert [bool(hookline(*command).code) for command in (REPLAY, ("redeliver", "acme", 1))] == [refused] * 2


@pytest.mark.parametrize(
    "command", [("redeliver", "acme", 1, "--same-data"), (*REPLAY, "--type", "booking.created")], ids=lambda c: c[0]
)
def test_with_no_resource_it_warns(world, hookline, command):
    booking(world, "created", None)
    booking(world, "cancelled", None)
    ran = hookline(*command)
    assert (ran.code, "cannot tell" in ran.err) == (0, True)
    assert hookline(*REPLAY).err == ""


def test_a_providers_fresh_data_may_follow_a_later_event(world):
    booking(world, "created")
    booking(world, "cancelled")
    provide(world, b'"as it is today"')
    assert sent_by(world, lambda: world.admin.redeliver("acme", 1)) == ["as it is today"]


@pytest.mark.parametrize(
    "narrowed", [{}, {"type": "booking.created"}, {"until": START + timedelta(seconds=4)}], ids=str
)
@pytest.mark.parametrize(
    "live", [{"resource": "B-1"}, {"resource": None}, {"resource": "B-1", "window": "all"}], ids=str
)
def test_a_live_event_is_copied_if_a_copy_would_undo_it_and_only_then(world, monkeypatch, narrowed, live):
    def publish_meanwhile():
        about = {"integration": "acme", "occurred_at": "2027-01-01T00:00:00Z"}
        world.put_on_bus(about | live | {"data": "cancelled"}, "booking.cancelled")
        world.put_on_bus(about | {"resource": "B-9", "data": "unrelated"}, "booking.cancelled")
        world.run_ingest()

    monkeypatch.setattr(replay, "_PAGE", 1)
    booking(world, "created", "B-0")
    booking(world, "created", live["resource"])
    world.when(["TransactWriteItems", "REPLAY#"], publish_meanwhile, skip=1)
    sent = sent_by(world, lambda: world.admin.replay("acme", since=START, **narrowed))
    assert (sent[-2:], sent.count("unrelated")) == (["created", "cancelled"], 1)


NARROWINGS = [{"allowed_types": ["booking.*"]}, {"filter": {"type": [{"prefix": "booking."}]}}]


@pytest.mark.parametrize("feed", ["acme", "acme.b"])
@pytest.mark.parametrize("narrowing", NARROWINGS, ids=str)
@pytest.mark.parametrize("kind", [{}, {"resource": "guest-1", "window": "all"}], ids=["plain", "state"])
def test_no_copy_goes_past_the_partners_present_types_or_filter(world, feed, narrowing, kind):
    world.create("acme.b")
    world.publish(type="guest.passport", data="passport", **kind)
    booking(world, "created")
    world.admin.update("acme", **narrowing)
    with pytest.raises(ApiError, match=r"no longer gets|partner's filter"):
        world.admin.redeliver(feed, 1, same_data=True, force=True)
    results = []
    assert sent_by(world, lambda: results.append(world.admin.replay(feed, since=START, force=True))) == ["created"]
    assert "leaves out 1 " in results[0]["warnings"][0]


def test_a_provider_is_not_asked_for_a_type_that_is_gone_and_its_answer_must_pass_the_main_filter(world):
    world.create("acme.b")
    world.admin.update("acme", filter={"data": ["created", "passport"]})
    world.publish(type="guest.passport", data="passport")
    booking(world, "created")
    world.admin.update("acme", allowed_types=["booking.*"])
    asked = provide(world, b'"another partner\'s"')
    for sequence, message in ((1, "no longer gets"), (2, "provider's answer for event 2 does not match")):
        with pytest.raises(ApiError, match=message):
            world.admin.redeliver("acme.b", sequence)
    assert asked == [2]


def test_a_repair_passes_over_a_state_that_the_filter_now_bars_and_copies_the_rest(world):
    world.publish_state("private", (1, 5), at=5)
    world.publish_state("newer", (6, 10), at=6)
    world.settle()
    world.admin.update("acme", filter={"data": [{"anything-but": "private"}]})
    assert sent_by(world, lambda: world.publish_state("late", (1, 20), at=1)) == ["late", "newer"]
    assert not [item for item in world.items() if item["pk"] == "JOBS"]


def test_a_state_from_before_a_disconnection_goes_only_as_a_provider_has_it(world):
    world.publish_state("free", (1, 31), at=1)
    world.settle()
    world.admin.disconnect("acme")
    world.publish_state("booked", (1, 31), at=2)
    world.admin.resume("acme")
    with pytest.raises(ApiError, match="before the last disconnection"):
        world.admin.redeliver("acme", 1, force=True)
    assert sent_by(world, lambda: world.admin.replay("acme", since=START)) == []
    provide(world, b'"booked"')
    assert sent_by(world, lambda: world.admin.redeliver("acme", 1)) == ["booked"]


@pytest.mark.parametrize("deleted", [False, True], ids=["expired", "and deleted by DynamoDB"])
def test_a_replay_from_before_the_retention_says_what_is_missing(world, hookline, deleted):
    world.publish(3)
    world.run_for(31 * DAY)
    if deleted:
        world.rt.table.write(*(Delete((item["pk"], item["sk"])) for item in world.items() if item["pk"] == "LOG#acme"))
    world.publish()
    for options in ((), ("--dry-run",)):
        assert (
            "up to 3 of that time's events have expired" in hookline("replay", "acme", "--since", "60d", *options).err
        )
    assert hookline("replay", "acme", "--since", "29d").err == ""


def test_a_run_that_stopped_over_a_quarter_of_an_hour_ago_is_not_resumed(world, hookline, monkeypatch):
    monkeypatch.setattr(replay, "_PAGE", 2)
    world.publish(5)
    world.crash_when("TransactWriteItems", "REPLAY#", skip=1)
    with pytest.raises(Crash):
        hookline(*REPLAY)
    world.run_for(15 * 60 + 1)
    world.publish(data="since")
    assert sent_by(world, lambda: hookline(*REPLAY)) == [*({"n": n} for n in range(1, 6)), "since"]


def test_a_state_that_repair_sent_early_goes_again_behind_the_events_before_it(world, monkeypatch):
    def step():
        return replay.replay(world.rt, "acme", Scope(since_ms=0), "one run", "caller")

    monkeypatch.setattr(replay, "_PAGE", 1)
    monkeypatch.setattr(replay, "_STRETCH_MS", 0)
    world.publish_state("wide", (1, 31), at=1)
    booking(world, "between", "room-1")
    world.publish_state("latest", (5, 10), at=2)
    while not step().done:
        world.settle()
    world.settle()
    assert [request.event["data"] for request in world.events[-2:]] == ["between", "latest"]


def test_a_state_that_is_due_twice_fits_one_transaction(world):
    world.admin.update("acme", policy={"supersede": False})
    world.publish_state("latest", at=2)
    booking(world, "between", "room-1")
    world.publish_state("late", at=1)
    assert sent_by(world, lambda: world.admin.replay("acme", since=START))[-2:] == ["between", "latest"]


def test_a_resumed_replay_does_not_overtake_a_live_event_that_it_may_not_copy(world, hookline, monkeypatch):
    monkeypatch.setattr(replay, "_PAGE", 1)
    booking(world, "created", "B-0")
    booking(world, "created")
    world.crash_when("TransactWriteItems", "REPLAY#", skip=1)
    with pytest.raises(Crash):
        hookline(*REPLAY)
    booking(world, "cancelled")
    world.admin.update("acme", event_types=["booking.created"])
    assert sent_by(world, lambda: hookline(*REPLAY)) == []


def test_skipping_leaves_out_an_event_whose_later_state_an_erasure_keeps_back(world, hookline):
    booking(world, "opened", "room-1")
    world.publish_state("free", (1, 20), at=1)
    window = {"from": "2027-01-05", "to": "2027-01-10"}
    world.publish(type="calendar.updated", resource="room-1", window=window, subjects=["guest-41"], data="booked")
    world.settle()
    world.admin.erase(subject="guest-41")
    assert sent_by(world, lambda: hookline(*REPLAY, "--skip-overtaking")) == []


def test_a_state_that_is_copied_during_the_survey_is_not_overtaken(world):
    booking(world, "created", resource="room-1")
    world.admin.pause("acme")
    world.publish_state("free", at=1)
    world.when(["Query", "LOG#acme"], lambda: Sync(world.rt, "acme", None, dry_run=False).run())
    with pytest.raises(ApiError, match="would overtake"):
        world.admin.replay("acme", since=START, type="booking.created")
    assert world.statuses() == ["delivered", "superseded", "pending"]
