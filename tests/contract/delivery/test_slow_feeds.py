"""Feeds whose endpoints hang wait in a queue of their own, and a killed sender's feed does not wait long."""

from dataclasses import replace
from statistics import median
from threading import Event

import pytest

from hookline.egress.guard import Guard
from hookline.handlers import sweeper
from hookline.model.event import Outcome
from hookline.model.feed.slow_feeds import is_slow, slow_senders
from tests.support.isolation import (
    HANGING,
    RELENTLESS,
    TIMED_OUT,
    beside_a_greedy_partner_ms,
    modelled_latencies_ms,
    wait_after_kill_ms,
)
from tests.support.modelled import MAX_SENDERS, Modelled


def time_out(world, times=1):
    """The next requests get no answer. It takes no time."""
    send, left = world.rt.courier.send, [TIMED_OUT] * times
    world.rt.courier.send = lambda request: left.pop() if left else send(request)


def queued(world):
    return world.queued(world.infrastructure.wakeups_url), world.queued(world.infrastructure.slow_wakeups_url)


def pass_on_a_retry(world):
    world.admin.retry_now("acme")
    world.run_relay()
    world.run_usual_sender()


@pytest.fixture
def waiting(world):
    """A world whose feed has timed out, is due, and waits in the slow queue."""
    world.create()
    world.publish()
    time_out(world)
    world.settle()
    pass_on_a_retry(world)
    assert (queued(world), world.sequences) == ((0, 1), [])
    return world


def test_partners_that_hang_do_not_delay_a_healthy_one():
    model = Modelled()
    quiet, busy = modelled_latencies_ms(Modelled(), 0), modelled_latencies_ms(model, HANGING)
    assert max(busy) <= 3 * median(quiet)
    starts = [each.start_ms for each in model.arrivals]
    assert max(sum(each.start_ms <= at < each.end_ms for each in model.arrivals) for at in starts) <= MAX_SENDERS


@pytest.mark.parametrize("hanging", [True, False], ids=["pinged while they hang", "answering in 9 seconds"])
def test_one_partners_endpoints_do_not_delay_a_healthy_one(hanging):
    model = Modelled()
    quiet, busy = modelled_latencies_ms(Modelled(), 0), beside_a_greedy_partner_ms(model, hanging=hanging)
    assert max(busy) <= 3 * median(quiet)
    model.run(for_ms=300_000)
    assert len({each.request.endpoint.host for each in model.arrivals}) == 12


def test_without_the_slow_queue_they_do():
    model = Modelled()
    model.rt.infrastructure = replace(model.rt.infrastructure, slow_wakeups_url="")
    assert median(modelled_latencies_ms(model, HANGING)) > 5000
    assert not model.cloud.queues["slow_wakeups"].most_queued


@pytest.mark.parametrize("slow", [False, True])
@pytest.mark.parametrize("timeout_seconds", [1, 10, 30])
def test_a_killed_senders_feed_waits_out_the_lease_and_under_90_seconds(timeout_seconds, slow):
    assert (44 + timeout_seconds) * 1000 < wait_after_kill_ms(timeout_seconds, slow=slow) <= 90_000


def test_the_senders_are_shared_out_so_that_each_queue_has_two_or_none():
    assert [slow_senders(most) for most in (2, 3, 4, 8, 11, 12, 1000)] == [0, 0, 2, 2, 2, 3, 250]


def test_a_feed_is_passed_on_again_within_the_deduplication_window(waiting):
    time_out(waiting)
    waiting.run_slow_sender()
    pass_on_a_retry(waiting)
    assert queued(waiting) == (0, 1)


def test_a_2xx_puts_a_feed_back_with_the_others(waiting):
    waiting.run_slow_sender()
    waiting.publish()
    waiting.run_relay()
    waiting.run_usual_sender()
    assert (waiting.sequences, queued(waiting)) == ([1, 2], (0, 0))


def test_a_resume_puts_a_feed_back_with_the_others(waiting):
    waiting.admin.resume("acme")
    waiting.run_relay()
    waiting.run_usual_sender()
    assert waiting.sequences == [1]


def test_a_test_ping_does_not_wait_in_the_slow_queue(waiting):
    waiting.run_slow_sender = lambda: False
    waiting.admin.ping("acme")
    assert len(waiting.pings) == 1


@pytest.mark.parametrize(("ping", "slow"), [(TIMED_OUT, True), (Outcome(500), False)])
def test_a_paused_feed_is_slow_while_its_pings_time_out(world, ping, slow):
    world.create()
    world.publish()
    outcomes = [ping, Outcome(410)]
    world.rt.courier.send = lambda request: outcomes.pop()
    world.run_for(1801)
    assert (outcomes, is_slow(world.rt.existing("acme").feed)) == ([], slow)


@pytest.mark.parametrize("silent", ["endpoint", "DNS"])
def test_the_couriers_own_words_for_no_answer_make_a_feed_slow(world, silent):
    over = Event()
    world.dns["partner.test"] = ["127.0.0.1"]
    world.create(url=world.url.replace("127.0.0.1", "partner.test"), policy={"timeout_seconds": 1})
    world.answer = lambda request: over.wait() and 200
    if silent == "DNS":
        world.rt.courier._guard = Guard(world.settings.networks(), lambda host: over.wait() and [])
    world.publish()
    try:
        world.settle()
    finally:
        over.set()
    assert is_slow(world.rt.existing("acme").feed)


def test_a_wakeup_that_meets_the_other_queues_sender_does_not_block_the_next(waiting):
    def answer(request):
        waiting.answer = lambda request: 200
        waiting.rt.dispatcher.wake("acme", "stray")
        waiting.run_usual_sender()
        return 200

    waiting.answer = answer
    waiting.run_slow_sender()
    waiting.publish()
    waiting.settle()
    assert (waiting.sequences, queued(waiting)) == ([1, 2], (0, 0))


def test_a_wakeup_is_not_passed_on_while_a_sender_from_its_own_queue_has_the_lease(world):
    world.create()
    world.publish()
    time_out(world)
    world.crash_when("UpdateItem", "FEED", "REMOVE #lease")
    world.settle()
    feed = world.rt.existing("acme").feed
    assert is_slow(feed)
    assert feed.lease
    assert (world.wake(), queued(world)) == (False, (1, 0))


def test_a_slow_wakeup_that_keeps_failing_is_dead_lettered_and_redriven(waiting):
    waiting.on_call = lambda operation, request: operation != "UpdateItem" or 1 / 0
    waiting.run_for(2)
    assert len(waiting.errors) == 2  # It was put off in its own queue.
    waiting.aws.stepfunctions.timers.clear()
    for _ in range(29):
        waiting.run_for(80)
    assert (queued(waiting), len(waiting.errors)) == ((0, 0), 30)
    waiting.on_call = None
    waiting.errors.clear()
    assert waiting.admin.redrive()["wakeups"] == 1
    waiting.settle()
    assert waiting.sequences == [1]


def test_the_sweepers_wakeups_do_not_pile_up_in_a_long_wait(world):
    world.create(policy={"extends": "unordered", **RELENTLESS})
    world.publish(50)
    world.rt.courier.send = lambda request: world.clock.sleep_ms(10_000) or TIMED_OUT
    world.run_relay()
    world.run_usual_sender()
    most = 0
    for _ in range(6):
        world.run_relay()
        world.run_usual_sender()
        world.clock.sleep_ms(6 * 60_000)
        world.invoke(sweeper, {})
        world.run_bulk_sender()
        most, attempts = max(most, queued(world)[1]), world.rt.existing("acme").feed.streak.failures
        while world.rt.existing("acme").feed.streak.failures == attempts:
            assert world.run_slow_sender()
    assert most == 3
