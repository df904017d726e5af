"""The schedules are pure, so these hand them a log in a dictionary."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from hookline.model.event import Content, Event, EventStatus, Retry
from hookline.model.feed import transitions
from hookline.model.feed.feed import Counter, Snapshot
from hookline.model.http.dialects import Dialect
from hookline.model.partner.integration import Integration
from hookline.model.partner.policy import ORDERED, UNORDERED
from hookline.model.schedules import schedule_for
from hookline.model.schedules.wants import EventsWanted


class Table:
    def __init__(self, policy, count):
        integration = Integration("a", "a", 0, policy, Dialect.FULL, None, None, b"")
        self.snapshot = Snapshot(integration, transitions.new_feed("a", 1, 0, held=False), Counter(0, 1, count), 0)
        self.log = {n: Event("a", n, str(n), 0, Content("t", 0, b"{}")) for n in range(1, count + 1)}
        self.schedule = schedule_for(self.snapshot)

    def take(self, now_ms=0):
        for wanted in self.schedule.wants(self.snapshot.feed, now_ms):
            if isinstance(wanted, EventsWanted):
                wanted.found = {n: self.log[n] for n in wanted.sequences}
            else:
                wanted.found = sorted(event.retry for event in self.log.values() if event.retry)[: wanted.count]
        delivery = self.schedule.take(self.snapshot.feed, now_ms)
        return delivery and delivery[0].sequence

    def close(self, sequence, **changes):
        self.log[sequence] = replace(self.log[sequence], **changes)
        self.schedule.put_back([self.log[sequence]])


def test_in_sequence_nothing_passes_an_event_that_is_out_or_has_failed():
    table = Table(ORDERED, 2)
    assert (table.take(), table.take()) == (1, None)
    table.close(1)
    assert (table.take(), table.schedule.cursor) == (1, 0)
    table.close(1, status=EventStatus.DEAD)
    assert (table.take(), table.schedule.cursor) == (2, 1)


def test_unordered_a_failure_steps_aside_until_it_is_due_and_then_takes_turns_with_new_events():
    table = Table(UNORDERED, 6)
    for sequence in (1, 2):
        assert table.take() == sequence
        table.close(sequence, retry=Retry(0, 1000, sequence))
    assert (table.take(999), table.schedule.cursor) == (3, 2)
    assert [table.take(1000) for _ in range(6)] == [4, 1, 5, 2, 6, None]


@given(st.lists(st.tuples(st.sampled_from(["take", "take", "deliver", "fail", "return", "reload"]), st.integers(0, 7))))
def test_unordered_the_cursor_passes_nothing_that_is_owed_and_nothing_is_out_twice(steps):
    table, out = Table(UNORDERED, 30), []
    for step, pick in steps:
        if step == "take":
            out += filter(None, [table.take()])
        elif step == "reload":
            table.schedule = schedule_for(table.snapshot, table.schedule)
        elif out:
            n = out.pop(pick % len(out))
            ends = {"deliver": {"status": EventStatus.DEAD, "retry": None}, "fail": {"retry": Retry(0, 0, n)}}
            table.close(n, **ends.get(step, {}))
        owed = [n for n, event in table.log.items() if event.status is EventStatus.PENDING and not event.retry]
        assert table.schedule.cursor < min(owed, default=31)
        assert len(set(out)) == len(out)
