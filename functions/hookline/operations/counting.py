"""Counts a feed's events: for good, as the audit does, or on top of that up to this moment, as a report does."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from hookline.aws.clock import Budget
from hookline.model.event import Event
from hookline.model.feed import transitions
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.totals import KEPT_DAYS, Tally, Totals, may_yet_be_delivered
from hookline.model.times import DAY_MS
from hookline.runtime import Runtime

_PAGE = 1000
_OPEN_PER_AUDIT = 2000
"""How many open events one audit may find still pending. Reading a long outage's retries each time would be costly."""
_BEFORE_EXPIRY_MS = DAY_MS // 2
_MAX_OPEN = 200_000
"""A tally must fit in one item. With this many open events, no more are judged until some have ended."""
_UNCOUNTED_PER_REPORT = 20_000
"""The most events that a report reads of one feed. The audit leaves it a minute's worth of a busy one."""
_BACKLOG_PER_REPORT = 2000
"""How far a report looks past the cursor for ends. A sender is never further, so only superseding ends events there."""
_REPORT_MS = 10_000


@dataclass(frozen=True, slots=True)
class Counted:
    days: dict[int, Totals]
    whole_from_ms: int
    """The totals lack some events that were recorded before this time."""
    unseen: int
    """How many of the feed's latest events are in no figure yet."""
    unjudged: int
    """How many events were not looked at again, and may count as pending though they have ended."""


def add_up(rt: Runtime, snapshot: Snapshot, budget: Budget) -> int:
    """Adds to the stored totals. Returns the sequence up to which no event is waiting to be seen or judged."""
    (tally,) = rt.totals.tallies([snapshot])
    before, feed, last, now_ms = deepcopy(tally), snapshot.feed, snapshot.counter.last_sequence, rt.clock.now_ms()

    def has_settled(event: Event) -> bool:
        return not (may_yet_be_delivered(event, rt.settings.expiry_ms(now_ms)) or feed.has_delivered(event.sequence))

    turns = sorted(tally.open, key=lambda sequence: (sequence <= tally.rechecked, sequence))
    for start in range(0, len(turns), _PAGE):
        for event in filter(has_settled, _open_events(rt, snapshot, tally, turns[start : start + _PAGE])):
            tally.judge(event)
        if budget.spent or len(tally.open.intersection(turns[: start + _PAGE])) >= _OPEN_PER_AUDIT:
            tally.rechecked = turns[: start + _PAGE][-1]
            break

    def is_ripe(event: Event) -> bool:
        """A feed may stand still for so long that an event expires, erased or superseded, before it is passed."""
        return event.sequence <= feed.passed or rt.settings.expiry_ms(event.created_ms) <= now_ms + _BEFORE_EXPIRY_MS

    oldest_day = min((day for day, totals in tally.days.items() if totals.pending), default=0)
    judging = tally.judged < feed.passed or rt.settings.expiry_ms(oldest_day * DAY_MS) <= now_ms + _BEFORE_EXPIRY_MS
    while (low := (tally.judged if judging else tally.seen) + 1) <= last:
        events = _page(rt, snapshot, tally, low, now_ms)
        for event in events:
            tally.see(event)
            judging = judging and is_ripe(event) and has_settled(event) and len(tally.open) < _MAX_OPEN
            if judging:
                tally.judge(event)
        if not events:
            tally.judged = last if low == tally.judged + 1 else tally.judged
            break
        if budget.spent:
            break

    for day, totals in tally.take_closed(now_ms // DAY_MS if tally.seen >= last else None).items():
        rt.table.write(rt.totals.close_day(snapshot, day, totals))
    if tally != before:
        rt.table.write(rt.totals.save(snapshot, tally, rt.clock.token(), now_ms))
    return min([tally.judged, *(sequence - 1 for sequence in tally.open)])


def up_to_now(rt: Runtime, feeds: Sequence[Snapshot], days: range) -> list[Counted]:
    """Returns each feed's totals for those days, with what the audit has not counted yet."""
    tallies, budget = rt.totals.tallies(feeds), Budget(rt.clock, _REPORT_MS)
    return rt.threads.each(lambda each: _up_to_now(rt, days, budget, *each), zip(feeds, tallies, strict=True))


def _up_to_now(rt: Runtime, days: range, budget: Budget, snapshot: Snapshot, tally: Tally) -> Counted:
    now_ms, last = rt.clock.now_ms(), snapshot.counter.last_sequence
    oldest = now_ms // DAY_MS - KEPT_DAYS
    kept = range(max(days.start, oldest), days.stop)
    closed, unchecked = rt.totals.closed_days(snapshot, kept), sorted(tally.open)

    def judge_all(events: Sequence[Event]) -> None:
        covered = rt.states.covered(events)
        for event in events:
            tally.see(event)
            tally.judge(transitions.as_it_stands(event, snapshot.feed, covered=event.sequence in covered))

    while unchecked and not budget.spent:
        judge_all(_open_events(rt, snapshot, tally, unchecked[:_PAGE]))
        del unchecked[:_PAGE]
    near = min(snapshot.feed.passed + _BACKLOG_PER_REPORT, last)
    high, most_seen = min(tally.judged + _UNCOUNTED_PER_REPORT, near), min(tally.seen + _UNCOUNTED_PER_REPORT, last)
    while tally.judged < high and not budget.spent:
        judge_all(events := _page(rt, snapshot, tally, tally.judged + 1, now_ms))
        tally.judged = tally.judged if events else last
    while tally.seen < most_seen and not budget.spent:
        for event in _page(rt, snapshot, tally, tally.seen + 1, now_ms):
            tally.see(event)
    may_have_ended = tally.seen if snapshot.integration.policy.supersede else min(tally.seen, near)
    unjudged = len(unchecked) + max(may_have_ended - tally.judged, 0)
    found = {day: totals for day, totals in (closed | tally.days).items() if day in kept}
    return Counted(found, max(tally.whole_from_ms, oldest * DAY_MS), max(last - tally.seen, 0), unjudged)


def _open_events(rt: Runtime, snapshot: Snapshot, tally: Tally, sequences: Sequence[int]) -> list[Event]:
    """Returns those of the open events that are still stored, and forgets the others."""
    events = rt.log.get_many(snapshot.feed.id, sequences, payloads=False)
    tally.open -= {*sequences} - events.keys()
    return list(events.values())


def _page(rt: Runtime, snapshot: Snapshot, tally: Tally, low: int, now_ms: int) -> list[Event]:
    """Returns the next stored events from `low` on. If there is none, the rest of the log has expired."""
    last = snapshot.counter.last_sequence
    events = next(rt.log.pages(snapshot.feed.id, low, last, _PAGE, payloads=False), [])
    if not events:
        tally.see_none_until(last, min(snapshot.counter.recorded_ms or now_ms, now_ms) + 1)
    return events
