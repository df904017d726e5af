"""The rules that keep a feed moving and in order, from docs/architecture.md. The sweeper is off unless named."""

import json

import pytest

from hookline.aws.dispatch import Dispatcher
from hookline.background.relay import relay
from hookline.delivery.sender import SLICE_MS
from hookline.model.signals import Due
from tests.support.doubles import Crash

CLAIM = ["UpdateItem", '"FEED"', "#lease ="]
RELEASE = ["UpdateItem", '"FEED"', "REMOVE #lease"]
CLOSE = ["UpdateItem", "LOG#"]


def fail_first(world, count=1, status=500):
    world.answer = lambda request: status if len(world.received) <= count else 200


def writes(world):
    return sum(world.calls[operation] for operation in ("PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems"))


def test_wakeups_within_the_deduplication_window_all_arrive(world):
    world.create(policy={"retry_waits_seconds": [60]})
    fail_first(world, 3)
    world.publish()
    world.run_for(180)
    world.publish()
    world.settle()
    assert world.seconds(world.received) == [0, 60, 120, 180, 180]


def test_woken_under_two_seconds_early_the_sender_sleeps_and_sends_on_time(world):
    world.create()
    world.timer_early_ms = 1900
    fail_first(world)
    world.publish()
    world.run_for(100)
    assert world.seconds(world.received) == [0, 60]


def test_a_timer_is_named_by_version_and_rounded_up(world):
    world.create()
    world.clock.sleep_ms(300)
    fail_first(world, 2)
    world.publish()
    versions = []
    for seconds in (30, 60):  # Each ends while the feed waits for its latest timer.
        world.run_for(seconds)
        versions.append(world.rt.existing("acme").feed.version)
    assert [timer.name for timer in world.timers] == [f"acme-v{version}" for version in versions]
    assert json.loads(world.timers[0].input)["at"] == "2027-01-01T00:01:01Z"


def test_a_signal_that_is_already_due_wakes_directly_though_its_timer_has_closed(world):
    world.create()
    due = Due("acme", "v7", world.clock.now_ms() + 60_000)
    relay(world.rt, [due])
    world.run_for(400)
    relay(world.rt, [due])
    assert (len(world.timers), world.queued(world.infrastructure.wakeups_url)) == (1, 1)


def test_a_repeated_timer_name_is_taken_in_stride(world):
    for at_ms in (60_000, 70_000):
        world.rt.dispatcher.start_timer(Due("acme", "v7", world.clock.now_ms() + at_ms))
    assert len(world.timers) == 1


@pytest.mark.parametrize("state", ["empty", "waiting", "paused", "held", "unordered"])
def test_an_idle_wakeup_writes_nothing(world, state):
    world.create(held=state == "held", policy="unordered" if state == "unordered" else "ordered")
    world.answer = lambda request: {"empty": 200, "paused": 410}.get(state, 500)
    world.publish()
    world.settle()
    before = writes(world), len(world.timers), len(world.received)
    assert all(world.wake() for _ in range(5))
    world.settle()
    assert (writes(world), len(world.timers), len(world.received)) == before


def test_yielding_signals_and_gives_other_feeds_their_turn(world):
    world.create()
    world.create("other")
    world.answer = lambda request: world.clock.sleep_ms(SLICE_MS // 2) or 200
    world.publish(5)
    world.publish(integration="other")
    world.settle()
    assert [request.path for request in world.received] == ["/acme"] * 2 + ["/other"] + ["/acme"] * 3


def test_resuming_signals(world):
    world.create(held=True)
    world.publish()
    world.settle()
    world.admin.resume("acme")
    world.settle()
    assert world.sequences == [1]


def test_every_read_is_consistent(world):
    reads = []
    world.on_call = lambda operation, request: reads.append((operation, request))
    world.create(policy="unordered")
    fail_first(world)
    world.publish_state(1, at=2)
    world.publish_state(1, (1, 2), at=1)
    world.run_for(60)
    world.sweep()
    reads = [(operation, request) for operation, request in reads if operation in ("GetItem", "BatchGetItem", "Query")]
    assert len({operation for operation, _ in reads}) == 3
    assert all('"ConsistentRead":true' in request for _, request in reads)


def test_after_a_refused_claim_the_sender_reads_again_and_goes_on(world):
    world.create()
    world.publish()
    world.when(CLAIM, lambda: world.admin.update("acme", headers={"X-Added": "yes"}))
    world.settle()
    assert [request.headers["X-Added"] for request in world.events] == ["yes"]


def test_a_wakeup_is_not_acknowledged_while_another_holds_the_lease(world):
    """Also: ten slow answers and a wake-up that comes twice never put two in flight."""
    world.create()
    acknowledged = []

    def answer(request):
        world.clock.sleep_ms(9000)
        acknowledged.append(world.wake())
        return 200

    world.answer = answer
    world.publish(10)
    world.settle()
    assert (world.sequences, acknowledged) == (list(range(1, 11)), [False] * 10)


def test_the_lease_lasts_to_the_deadline_plus_one_attempt_and_staff_and_ingest_never_clear_it(world):
    world.create()
    world.publish()
    world.crash_when(*CLOSE)
    with pytest.raises(Crash):
        world.wake(remaining_ms=45_000)
    crashed_ms = world.clock.now_ms()
    for action in (world.admin.pause, world.admin.resume, world.admin.retry_now, world.admin.rotate_secret):
        action("acme")
    world.publish()
    world.run_for((crashed_ms + 54_900 - world.clock.now_ms()) / 1000)
    assert world.sequences == [1]
    world.run_for(2)
    assert world.sequences == [1, 1, 2]
    assert [request.headers["X-Hookline-Delivery-Attempt"] for request in world.received] == ["1"] * 3


@pytest.mark.parametrize(
    ("interfere", "sent"),
    [
        (lambda admin: admin.pause("acme"), [1]),
        (lambda admin: admin.disconnect("acme"), [1]),
        (lambda admin: admin.skip("acme", 2), [1, 3]),
        (lambda admin: admin.erase("r2"), [1, 3]),
    ],
)
@pytest.mark.parametrize("takes_ms", [0, 600], ids=["within one confirmation", "beyond it"])
def test_a_claim_is_refused_once_the_feed_or_the_event_has_changed(world, interfere, sent, takes_ms):
    world.answer = lambda request: world.clock.sleep_ms(takes_ms) or 200
    world.create()
    for n in (1, 2, 3):
        world.publish(resource=f"r{n}")

    def after_the_first_request(line, **fields):
        if line == "attempt" and fields["sequence"] == 1:
            interfere(world.admin)

    if takes_ms:
        world.when(["GetItem", '"FEED"'], lambda: interfere(world.admin))
    else:
        world.telemetry.log = after_the_first_request
    world.settle()
    assert world.sequences == sent


def test_a_stale_sender_cannot_retry_early(world):
    world.create()
    world.answer = lambda request: 500
    world.publish()
    world.when(CLAIM, world.wake)
    world.run_for(60)
    assert world.seconds(world.received) == [0, 60]


def test_a_failure_applies_its_wait_though_the_event_was_superseded_meanwhile(world):
    world.create()
    world.publish_state("old", at=1)
    world.answer = lambda request: world.publish_state("new", at=2) and 500 if len(world.received) == 1 else 200
    world.run_for(100)
    assert (world.seconds(world.received), world.statuses()) == ([0, 60], ["superseded", "delivered"])


def test_a_410_does_not_undo_a_hold(world):
    world.create()
    world.answer = lambda request: world.admin.pause("acme") and 410
    world.publish()
    world.run_for(7200)
    assert (world.admin.show("acme")["status"], len(world.received)) == ("held", 1)


def test_a_ping_does_not_undo_a_hold(world):
    world.create()
    world.answer = lambda request: world.admin.pause("acme") and 200 if request.event["type"] == "ping" else 410
    world.publish()
    world.run_for(7200)
    assert (world.admin.show("acme")["status"], len(world.pings), len(world.events)) == ("held", 1, 1)


def test_the_sweeper_covers_a_wakeup_that_was_dead_lettered(world):
    world.create()
    world.publish()
    world.on_call = lambda operation, request: operation != "BatchGetItem" or 1 / 0
    for _ in range(31):
        world.run_for(80)
    assert (world.queued(world.infrastructure.wakeups_dead_url), world.sequences) == (1, [])
    world.on_call = None
    world.errors.clear()
    world.sweep()
    assert world.sequences == [1]


def test_events_recorded_under_a_lease_are_found_after_the_release(world):
    world.create()
    world.publish()
    world.when(RELEASE, lambda: world.publish() and world.run_relay())
    world.settle()
    assert world.sequences == [1, 2]


@pytest.mark.parametrize("policy", ["ordered", "unordered"])
def test_queued_wakeups_do_not_grow_with_ingest(world, policy):
    world.create(policy=policy)
    world.answer = lambda request: world.clock.sleep_ms(SLICE_MS) or 200
    most = 0
    for round in range(60):
        world.publish(10)
        world.run_relay()
        most = max(most, world.queued(world.infrastructure.wakeups_url))
        if round > 20:
            world.run_sender()
    assert most == 1


def test_a_crash_after_a_delivery_neither_repeats_it_nor_forgets_the_2xx(world):
    world.create()
    fail_first(world)
    world.publish()
    world.settle()
    world.crash_when(*RELEASE)
    world.run_for(60)
    world.run_for(270)
    shown = world.admin.show("acme")
    assert (world.sequences, shown["last_error"], shown["last_success_at"]) == (
        [1, 1],
        None,
        "2027-01-01T00:01:00.000Z",
    )


def test_a_failing_alert_topic_delays_no_wakeup(world, monkeypatch):
    world.create()
    world.create("other")
    fail_first(world, status=400)
    world.publish()
    world.run_relay()
    world.run_sender()
    world.publish(integration="other")
    monkeypatch.setattr(Dispatcher, "alert", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        world.run_relay()
    world.settle()
    assert world.received[-1].path == "/other"
