"""The sweeper leaves feeds at rest alone, and misses none that is not."""

from collections import Counter

import pytest

from hookline.background.sweeper import sweep
from hookline.background.watch import QUIET_MS, ROTA_MINUTES
from hookline.integrations import lifecycle
from hookline.model.feed.transitions import ask_for_ping
from hookline.model.observability import Metric
from hookline.store.dynamo import DynamoError
from hookline.store.integrations import MARKS
from hookline.store.table import Update
from tests.support.earlier import unmigrated


def come_to_rest(world):
    for wait_ms in (0, QUIET_MS):
        world.run_for(wait_ms // 1000)
        world.sweep()


def looked_at(world):
    """How often one sweep reads each feed."""
    reads = Counter()

    def note(operation, request):
        if operation == "Query" and "INTEGRATION#" in request and "IndexName" not in request:
            reads[request.partition("INTEGRATION#")[2].partition('"')[0]] += 1

    world.on_call = note
    world.sweep()
    world.on_call = None
    return reads


def lose_signals(world):
    world.keep_signal = lambda record: False


def as_an_earlier_release_left_it(world):
    for part in ("FEED", "COUNTER"):
        world.rt.table.write(Update(("INTEGRATION#acme", part), {"resource": None, "signal": None}, {"sk": part}))


@pytest.mark.parametrize("feeds", [2, 12])
def test_a_sweep_makes_the_same_calls_however_many_feeds_are_at_rest(world, feeds):
    for n in range(feeds):
        world.create(f"p{n}")
        world.publish(1, f"p{n}")
    come_to_rest(world)
    world.calls.clear()
    on_the_rota = looked_at(world).total()
    # The directory, the four marks and the jobs.
    assert (world.calls, on_the_rota <= 1) == ({"Query": 8 + on_the_rota}, True)


@pytest.mark.parametrize("policy", ["ordered", "unordered"])
def test_with_every_signal_lost_a_feed_at_rest_is_served_and_audited_and_rests_again(world, policy):
    world.create(policy=policy)
    come_to_rest(world)
    assert not looked_at(world)
    lose_signals(world)
    world.answer = lambda request: 500 if len(world.received) == 1 else 200
    world.publish()
    world.sweep()
    assert len(world.received) == 1
    world.run_for(120)
    world.sweep()
    assert (world.statuses(), world.telemetry.measures[Metric.BACKLOG_AGE][-1]) == (["delivered"], 120)
    world.run_for(300)
    come_to_rest(world)
    (audited,) = (each.audited for each in world.rt.audits.listings())
    assert (audited.ended.sequence, looked_at(world)) == (1, {})


def test_a_lost_request_for_a_ping_ends_the_rest(world):
    world.create()
    come_to_rest(world)
    lose_signals(world)
    feed = world.rt.existing("acme").feed
    world.rt.table.write(world.rt.integrations.save_feed(feed, ask_for_ping(feed, world.clock.now_ms(), limited=True)))
    world.sweep()
    assert len(world.pings) == 1


def test_a_paused_feed_never_rests(world):
    world.create(policy={"extends": "ordered", "max_attempts": 1})
    world.answer = lambda request: 410
    world.publish()
    come_to_rest(world)
    world.sweep()
    assert (world.statuses(), world.telemetry.measures[Metric.PAUSED_FEEDS]) == (["dead"], [1, 1, 1])


@pytest.mark.parametrize("part", ["COUNTER", "FEED"])
def test_an_event_that_comes_as_the_marks_are_taken_off_is_not_missed(world, part):
    world.create()
    lose_signals(world)
    world.when(["UpdateItem", part, "REMOVE #resource"], world.publish)
    come_to_rest(world)
    world.sweep()
    assert world.sequences == [1]


def test_a_backlog_that_an_earlier_release_stored_is_watched(world):
    world.create()
    lose_signals(world)
    world.publish()
    as_an_earlier_release_left_it(world)
    world.run_for(7200)
    world.sweep()
    assert world.sequences == [1]


def test_what_an_earlier_release_records_during_an_upgrade_stays_watched(world):
    world.create()
    come_to_rest(world)
    unmigrated(world.rt)
    lifecycle.hold(world.rt, "acme")
    world.publish()
    as_an_earlier_release_left_it(world)
    world.sweep()
    world.run_for(600)
    world.sweep()
    assert looked_at(world)


def test_a_feed_at_rest_is_looked_at_within_the_hour_even_with_no_mark(world):
    world.create()
    come_to_rest(world)
    lose_signals(world)
    world.publish()
    as_an_earlier_release_left_it(world)
    for _ in range(ROTA_MINUTES):
        world.clock.sleep_ms(60_000)
        sweep(world.rt)
    world.settle()
    assert world.sequences == [1]


def test_without_the_index_every_feed_is_looked_at(world):
    def refuse():
        raise DynamoError("denied")

    world.create()
    come_to_rest(world)
    lose_signals(world)
    world.publish()
    world.when(["IndexName"], refuse)
    world.sweep()
    assert (world.sequences, [type(error) for error in world.errors]) == ([1], [DynamoError])
    world.errors.clear()


def test_an_event_may_name_a_mark_as_its_resource(world):
    world.create()
    for mark in MARKS:
        world.publish(resource=mark)
    come_to_rest(world)
    assert not looked_at(world)
    lose_signals(world)
    world.publish()
    assert [world.admin.erase(mark) for mark in MARKS] == [1] * len(MARKS)
    world.sweep()
    assert world.sequences[-1] == len(MARKS) + 1
