"""Which of a feed's events a sender takes next."""

from collections import deque
from collections.abc import Iterable

from hookline.feed.event import Event, EventStatus, Retry
from hookline.feed.feed import Snapshot
from hookline.runtime import Runtime

_PAGE = 25  # Of the largest events, about 6 MB.


class Line:
    """Hands out new events in sequence and, in an unordered feed, due retries in turn with them.

    What it has read is valid for one version of the feed: after a refused claim, `reset` it.
    """

    def __init__(self, rt: Runtime, snapshot: Snapshot) -> None:
        self._rt = rt
        self._integration = snapshot.integration.id
        self._out: dict[int, Event] = {}
        self._fresh: deque[Event] = deque()
        self._retries: deque[Event] = deque()
        self._read_to = snapshot.feed.passed
        self._retry_turn = False
        self.last_ok_ms = 0
        """The latest 2xx among the events that were passed over, which a crash may have kept from the feed."""
        self.reset(snapshot)

    def reset(self, snapshot: Snapshot) -> None:
        self._read_to = max(self.cursor, snapshot.feed.passed)
        self._fresh.clear()
        self._retries.clear()
        self._feed = snapshot.feed
        self._ordered = snapshot.integration.policy.ordered
        self._last_sequence = snapshot.counter.last_sequence
        self._next_retry_ms: int | None = None if self._ordered else 0

    def extend_to(self, last_sequence: int) -> None:
        self._last_sequence = last_sequence

    @property
    def cursor(self) -> int:
        """Every event up to here is finished, or among the retries."""
        unclosed = [event.sequence - 1 for event in (*self._out.values(), *self._fresh) if event.retry is None]
        return min([*unclosed, self._read_to])

    def take(self, now_ms: int) -> Event | None:
        """A pending event that is due, if one page more holds any. It is out until `done` or `put_back`."""
        if not self._fresh:
            self._read_fresh()
        if not self._retries and self._next_retry_ms is not None and self._next_retry_ms <= now_ms:
            self._read_retries(now_ms)
        # In turns, so that neither a flood of retries nor a long backlog starves the other.
        self._retry_turn = not self._retry_turn
        source = self._retries if self._retries and (self._retry_turn or not self._fresh) else self._fresh
        if not source:
            return None
        event = source.popleft()
        self._out[event.sequence] = event
        return event

    def done(self, event: Event) -> None:
        """Takes back an event as it is now stored."""
        if event.status is EventStatus.PENDING and event.retry is None:
            self.put_back([event])
            return
        del self._out[event.sequence]
        if event.retry is not None:
            due_ms = self._feed.retry_ms(event.retry)
            self._next_retry_ms = due_ms if self._next_retry_ms is None else min(due_ms, self._next_retry_ms)

    def put_back(self, events: Iterable[Event]) -> None:
        for event in reversed(list(events)):
            del self._out[event.sequence]
            (self._fresh if event.retry is None else self._retries).appendleft(event)

    def next_due_ms(self, now_ms: int) -> int | None:
        """When `take` may next have something."""
        if self._fresh or self._retries or self._read_to < self._last_sequence:
            return now_ms
        return None if self._next_retry_ms is None else max(self._next_retry_ms, now_ms)

    def _read_fresh(self) -> None:
        sequences = range(self._read_to + 1, min(self._read_to + _PAGE, self._last_sequence) + 1)
        for event in self._rt.log.get_many(self._integration, sequences).values():
            if event.status is EventStatus.DELIVERED:
                self.last_ok_ms = max(self.last_ok_ms, event.attempts[-1].ended_ms)
            elif event.status is EventStatus.PENDING and not event.retry and event.sequence not in self._out:
                self._fresh.append(event)
        self._read_to += len(sequences)

    def _read_retries(self, now_ms: int) -> None:
        listed = self._rt.log.retries(self._integration, _PAGE + len(self._out) + 1)
        waiting = [retry for retry in listed if retry.sequence not in self._out]
        due = [retry for retry in waiting[:_PAGE] if self._feed.retry_ms(retry) <= now_ms]
        found = self._rt.log.get_many(self._integration, [retry.sequence for retry in due])
        self._retries.extend(event for retry in due if (event := self._current(retry, found)))
        self._next_retry_ms = self._feed.retry_ms(waiting[len(due)]) if len(waiting) > len(due) else None

    def _current(self, retry: Retry, found: dict[int, Event]) -> Event | None:
        event = found.get(retry.sequence)
        return event if event and event.retry == retry else None
