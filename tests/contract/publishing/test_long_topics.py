"""What a state event reads follows the windows that it overlaps, however many its topic has."""

import pytest

from hookline.events.state import truth
from hookline.model.state import plan
from hookline.operations import history, redelivery
from hookline.store.table import Update
from tests.support.earlier import migrate, unmigrated
from tests.support.harsh_table import SlowLanding
from tests.support.long_feeds import History, calendar, late_days, state

SIZES = (100, 400)


def assert_level(few, many):
    """Larger sequences take a byte or two more."""
    assert few.calls == many.calls
    assert many.bytes < 1.02 * few.bytes


@pytest.mark.parametrize("policy", ["ordered", "unordered"])
def test_late_events_and_their_repair(policy):
    assert_level(*(late_days(late_once(calendar(size, policy)), [10, 20, 30]) for size in SIZES))


def late_once(feed):
    """The first to write after a batch waits for its entries, which are as many as the last transaction held."""
    feed.record([state(0, at=0)])
    return feed


def test_a_few_long_windows_do_not_widen_the_read():
    def spent(size):
        feed = History()
        feed.record([state(None, at=-9), *(state(day, at=-5 + day, days=1000) for day in range(3))])
        feed.record([state(day, at=day + 1) for day in range(size)])
        return late_days(feed, [size - 50])

    assert_level(*map(spent, SIZES))


def test_the_read_narrows_again_once_an_event_for_all_dates_has_replaced_many_long_windows():
    def spent(size):
        feed = History()
        feed.record([*(state(day, at=-99 + day, days=1000) for day in range(18)), state(None, at=-9)])
        feed.record([state(day, at=day + 1) for day in range(size)])
        return late_days(feed, [size - 50])

    assert_level(*map(spent, SIZES))


def test_redelivery_and_superseded_by():
    def spent(size):
        feed = calendar(size)
        feed.record([state(50, at=size + 1)])
        rt, answers = feed.rt, []
        used = feed.spent(
            lambda: answers.append(truth.superseded_by(rt, history.get(rt, rt.existing("acme"), 51))),
            lambda: answers.append(redelivery.redeliver(rt, "acme", 51, same_data=False).redelivered_as),
        )
        assert answers == [size + 1, size + 2]
        return used

    assert_level(*map(spent, SIZES))


@pytest.mark.parametrize(
    ("days", "late"),
    [(1, state(None, at=0)), (2, state(-1, at=0, days=2)), (30, state(-1, at=0, days=30))],
    ids=["under all", "a chain", "rolling"],
)
def test_a_repair_that_copies_everything_reads_and_plans_in_step_with_the_copies(monkeypatch, days, late):
    def spent(size):
        feed = calendar(size, days=days)
        planned.clear()
        used = feed.spent(lambda: feed.record([late]))
        assert feed.rt.existing("acme").counter.last_sequence == 2 * size + 1
        return used.bytes, sum(planned)

    planned, runs = [], plan._runs
    monkeypatch.setattr(plan, "_runs", lambda entries: planned.append(len(entries)) or runs(entries))
    few, many = map(spent, SIZES)
    assert (many[0] < 4.4 * few[0], many[1] < 5.5 * few[1]) == (True, True)


@pytest.mark.parametrize("policy", ["ordered", "unordered"])
def test_a_topic_from_an_earlier_release_is_read_whole_only_until_it_is_migrated(policy):
    def spent(size):
        feed = calendar(size, policy)
        head = next(feed.rt.table.all("STATE#acme"))
        added = dict.fromkeys(("latest", "with_latest", "outlined", "span", "long", "doubted"))
        feed.rt.table.write(Update((head["pk"], head["sk"]), added, {"sk": head["sk"]}))
        unmigrated(feed.rt)
        assert late_days(feed, [size - 1]).bytes > 500 * size
        migrate(feed.rt)
        return late_days(feed, [20])

    assert_level(*map(spent, SIZES))


def test_a_repair_that_a_disconnect_cut_short_sends_no_state_from_before_it(world):
    world.create(held=True)
    world.publish_state("new", (5, 10), at=3)
    world.publish_state("late", (1, 7), at=2)
    world.admin.disconnect("acme")
    world.settle()
    world.admin.resume("acme")
    world.publish_state("elsewhere", (20, 21), at=1)
    world.settle()
    assert [request.event["data"] for request in world.events] == ["elsewhere"]


@pytest.mark.parametrize("between", [False, True], ids=["at once", "after another arrival"])
def test_a_late_event_meets_any_entry_of_a_shared_transaction_that_is_still_landing(world, monkeypatch, between):
    world.create(held=True)
    SlowLanding(monkeypatch, "#0739986#")  # The 5th of January.
    about = {"type": "calendar.updated", "integration": "acme", "resource": "room-1"}
    windows = [{"from": f"2027-01-{day:02}", "to": f"2027-01-{day:02}"} for day in (5, 9)]
    world.admin.publish(about | {"window": window, "data": "new"} for window in windows)
    if between:
        world.publish_state("elsewhere", (20, 20), at=2)
    late = world.publish_state("late", (5, 5), at=1)
    assert world.admin.event("acme", late["sequence"])["status"] == "superseded"
