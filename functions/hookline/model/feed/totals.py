"""A feed's daily totals, and how its events are added to them exactly once.

An event is counted in two steps, each behind a cursor of its own. It is *seen* once it is recorded, and *judged* once
the feed has passed it, or it is old enough to expire soon. One that is then still pending stays *open* until it ends.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from math import ceil, log

from hookline.model.event import Event, EventStatus
from hookline.model.times import DAY_MS, MINUTE_MS

KEPT_DAYS = 400
ENDINGS = tuple(status.value for status in EventStatus if status is not EventStatus.PENDING)
_LATE_ANSWER_MS = 3 * MINUTE_MS
"""A 2xx that was in flight outweighs any other end. It is stored within this time, or never."""
_STEP = 1.15
"""Latencies are rounded to powers of this number, which moves none by more than a tenth."""


@dataclass(slots=True)
class Totals:
    counts: Counter[str] = field(default_factory=Counter)
    """By `recorded`, `resent`, `first_attempt` and each of `ENDINGS`."""
    latencies: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, parts: Iterable["Totals"]) -> "Totals":
        whole = cls()
        for part in parts:
            whole.counts.update(part.counts)
            whole.latencies.update(part.latencies)
        return whole

    @property
    def pending(self) -> int:
        return self.counts["recorded"] - sum(self.counts[ending] for ending in ENDINGS)

    def latency_ms(self, percent: int) -> int | None:
        """Returns the least latency that this share of the deliveries did not exceed."""
        rank, ascending = ceil(self.latencies.total() * percent / 100), sorted(self.latencies)
        reached = accumulate(self.latencies[each] for each in ascending)
        return next((each for each, count in zip(ascending, reached, strict=True) if count >= rank), None)


@dataclass(slots=True)
class Tally:
    """How far a feed is counted, with the totals of the days that may still change."""

    seen: int
    judged: int
    open: set[int] = field(default_factory=set)
    days: dict[int, Totals] = field(default_factory=dict)
    whole_from_ms: int = 0
    """Some events from before this time had expired when they were to be counted."""
    rechecked: int = 0
    """The last open event that was looked at again. The next look goes on from there, so that each has its turn."""
    token: str | None = None

    def see(self, event: Event) -> None:
        if event.sequence > self.seen:
            self.see_none_until(event.sequence - 1, event.created_ms)
            self._day_of(event).counts["resent" if event.is_copy else "recorded"] += 1
            self.seen = event.sequence

    def see_none_until(self, sequence: int, at_ms: int) -> None:
        """Notes that no event up to this sequence is left to see. Any that is missing was recorded before that time."""
        if sequence > self.seen:
            self.seen, self.whole_from_ms = sequence, at_ms

    def judge(self, event: Event) -> None:
        """Counts how a seen event has ended, or leaves it open."""
        assert event.sequence > self.judged or event.sequence in self.open, "an event's end is counted once"
        self.judged = max(self.judged, event.sequence)
        if event.is_copy:
            return
        if event.status is EventStatus.PENDING:
            self.open.add(event.sequence)
            return
        self.open.discard(event.sequence)
        day = self._day_of(event)
        day.counts[event.status.value] += 1
        if event.latency_ms is not None:
            day.counts["first_attempt"] += event.attempts[0].outcome.ok
            day.latencies[_rounded(event.latency_ms)] += 1

    def take_closed(self, today: int | None) -> dict[int, Totals]:
        """Removes and returns the days that cannot change any more. `today` is None unless every event is seen."""
        newest = max([*self.days, today or 0])
        is_all_judged = self.judged >= self.seen and not self.open
        # A day is left for one more, since the times in a log may waver around midnight.
        over = [day for day, each in self.days.items() if day < newest - 1 and (is_all_judged or not each.pending)]
        return {day: self.days.pop(day) for day in over}

    def _day_of(self, event: Event) -> Totals:
        return self.days.setdefault(event.created_ms // DAY_MS, Totals())


def may_yet_be_delivered(event: Event, expiry_ms: int) -> bool:
    """Returns whether the event ended so lately that a 2xx may follow. `expiry_ms` is that of one which ends now."""
    ended_otherwise = event.status not in (EventStatus.PENDING, EventStatus.DELIVERED)
    return ended_otherwise and abs(expiry_ms - (event.expires_ms or 0)) < _LATE_ANSWER_MS


def days_between(since_ms: int, until_ms: int) -> range:
    """Returns the UTC days that a period touches. It ends just before `until_ms`."""
    return range(since_ms // DAY_MS, (until_ms - 1) // DAY_MS + 1)


def _rounded(latency_ms: int) -> int:
    return latency_ms if latency_ms < 20 else round(_STEP ** round(log(latency_ms, _STEP)))
