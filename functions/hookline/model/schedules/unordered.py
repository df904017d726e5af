"""The schedule of a feed that keeps no order."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from hookline.model.event import Event, EventStatus
from hookline.model.feed.feed import Feed, Snapshot
from hookline.model.schedules.base import PAGE, Delivery, Schedule
from hookline.model.schedules.wants import EventsWanted, RetriesWanted, Wanted


class Unordered(Schedule):
    """An event that fails steps aside into the feed's retries, and comes back when it is due."""

    def __init__(self, snapshot: Snapshot, earlier: Schedule | None) -> None:
        super().__init__(snapshot, earlier)
        self._retry_ms = snapshot.feed.retry_ms
        self._fresh: deque[Event] = deque()
        self._due: deque[Event] = deque()
        self._next_retry_ms: int | None = 0
        self._retry_turn = False

    def at_hand(self) -> int:
        return len(self._due) + len(self._fresh)

    def next_due_ms(self, feed: Feed, now_ms: int) -> int | None:
        if self._due or self._fresh or self._has_unread:
            return now_ms
        return None if self._next_retry_ms is None else max(self._next_retry_ms, now_ms)

    def wants(self, feed: Feed, now_ms: int) -> Iterator[Wanted]:
        if not self._fresh:
            yield from self.wants_ahead(feed)
        if self._due or self._next_retry_ms is None or now_ms < self._next_retry_ms:
            return
        yield (listed := RetriesWanted(PAGE + len(self._out) + 1))
        waiting = [retry for retry in listed.found if retry.sequence not in self._out]
        due = [retry for retry in waiting[:PAGE] if self._retry_ms(retry) <= now_ms]
        yield (events := EventsWanted([retry.sequence for retry in due]))
        self._due.extend(event for retry in due if (event := events.found.get(retry.sequence)) and event.retry == retry)
        self._next_retry_ms = self._retry_ms(waiting[len(due)]) if len(waiting) > len(due) else None

    def take(self, feed: Feed, now_ms: int) -> Delivery | None:
        if not (self._due or self._fresh):
            return None
        # Retries and new events take turns, so that neither starves the other.
        self._retry_turn = not self._retry_turn
        source = self._due if self._due and (self._retry_turn or not self._fresh) else self._fresh
        return self._hand_out(source.popleft())

    def runs_low(self, feed: Feed) -> bool:
        return self._has_unread and len(self._fresh) < self._policy.parallel

    def wants_ahead(self, feed: Feed) -> Iterator[Wanted]:
        if self.runs_low(feed):
            self._fresh += yield from self._read_on(PAGE)

    def likely_after(self, ending: Sequence[Event]) -> list[Event]:
        return [*islice(self._due, len(ending)), *islice(self._fresh, len(ending))]

    def _done(self, event: Event) -> None:
        was_due = self._out.pop(event.sequence).retry
        if event.status is EventStatus.PENDING and event.retry is None:
            self._fresh.appendleft(event)
            return
        self._owed.discard(event.sequence)
        if event.status is EventStatus.PENDING and event.retry == was_due:
            self._due.appendleft(event)  # The feed remembers only a few first 401s, so the repeat must come soon.
        elif event.retry is not None:
            due_ms = self._retry_ms(event.retry)
            self._next_retry_ms = due_ms if self._next_retry_ms is None else min(due_ms, self._next_retry_ms)
