"""What may go next, for each kind of order. A schedule reads nothing itself: it asks, and the sender answers.

What it has been told holds for one version of the feed. After a refused claim, make another with `schedule_for`.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from hookline.feed.event import Event, EventStatus, Retry
from hookline.feed.feed import Snapshot

PAGE = 25  # Of the largest events, about 6 MB.


@dataclass(frozen=True, slots=True)
class Delivery:
    """The events of one request, in sequence. A 2xx delivers them all, and a failure is an attempt of the first."""

    events: tuple[Event, ...]


@dataclass(slots=True)
class EventsWanted:
    sequences: Sequence[int]
    found: dict[int, Event] = field(default_factory=dict)


@dataclass(slots=True)
class RetriesWanted:
    """The first of the feed's retries, in order of due time."""

    count: int
    found: list[Retry] = field(default_factory=list)


Wanted = EventsWanted | RetriesWanted


class Schedule(ABC):
    """What every kind of order does: it follows the log, and knows which events are out."""

    def __init__(self, snapshot: Snapshot, earlier: "Schedule | None") -> None:
        self._feed = snapshot.feed
        self._last_sequence = snapshot.counter.last_sequence
        self._read_to: int = max(snapshot.feed.passed, earlier.cursor if earlier else 0)
        self._fresh: deque[Event] = deque()
        self._out: dict[int, Event] = earlier._out if earlier else {}
        self.last_ok_ms: int = earlier.last_ok_ms if earlier else 0
        """The latest 2xx among the events that were passed over, which a crash may have kept from the feed."""

    @property
    def cursor(self) -> int:
        """Every event up to here is finished, or among the retries."""
        unclosed = [event.sequence - 1 for event in (*self._out.values(), *self._fresh) if event.retry is None]
        return min([*unclosed, self._read_to])

    def extend_to(self, last_sequence: int) -> None:
        self._last_sequence = last_sequence

    def next_due_ms(self, now_ms: int) -> int | None:
        """When `take` may next have something."""
        return now_ms if self._fresh or self._read_to < self._last_sequence else None

    def wants(self, now_ms: int) -> Iterator[Wanted]:
        """What to read before `take`, which is at most a page of each kind. Fill each in before asking for the next."""
        if self._fresh:
            return
        yield (page := EventsWanted(range(self._read_to + 1, min(self._read_to + PAGE, self._last_sequence) + 1)))
        for event in page.found.values():
            if event.status is EventStatus.DELIVERED:
                self.last_ok_ms = max(self.last_ok_ms, event.attempts[-1].ended_ms)
            elif event.status is EventStatus.PENDING and not event.retry and not self.is_out(event):
                self._fresh.append(event)
        self._read_to += len(page.sequences)

    def take(self) -> Delivery | None:
        """Its events are out until `done` or `put_back`."""
        if not (source := self._source()):
            return None
        event = source.popleft()
        self._out[event.sequence] = event
        return Delivery((event,))

    def is_out(self, event: Event) -> bool:
        return event.sequence in self._out

    def done(self, event: Event) -> None:
        """Takes back an event as it is now stored."""
        if event.status is EventStatus.PENDING and event.retry is None:
            self.put_back([event])
        else:
            del self._out[event.sequence]

    def put_back(self, events: Iterable[Event]) -> None:
        for event in reversed(list(events)):
            del self._out[event.sequence]
            self._home_of(event).appendleft(event)

    @abstractmethod
    def _source(self) -> deque[Event] | None:
        """Where the next event comes from, or None if nothing may go yet."""

    def _home_of(self, event: Event) -> deque[Event]:
        return self._fresh


class InSequence(Schedule):
    """One delivery at a time. An event that fails stays first, and the feed's due time holds back all of it."""

    def _source(self) -> deque[Event] | None:
        return None if self._out else self._fresh


class Unordered(Schedule):
    """An event that fails steps aside into the feed's retries, and comes back when it is due."""

    def __init__(self, snapshot: Snapshot, earlier: Schedule | None) -> None:
        super().__init__(snapshot, earlier)
        self._due: deque[Event] = deque()
        self._next_retry_ms: int | None = 0
        self._retry_turn = False

    def next_due_ms(self, now_ms: int) -> int | None:
        if self._due or super().next_due_ms(now_ms) is not None:
            return now_ms
        return None if self._next_retry_ms is None else max(self._next_retry_ms, now_ms)

    def wants(self, now_ms: int) -> Iterator[Wanted]:
        yield from super().wants(now_ms)
        if self._due or self._next_retry_ms is None or now_ms < self._next_retry_ms:
            return
        yield (listed := RetriesWanted(PAGE + len(self._out) + 1))
        waiting = [retry for retry in listed.found if retry.sequence not in self._out]
        due = [retry for retry in waiting[:PAGE] if self._feed.retry_ms(retry) <= now_ms]
        yield (events := EventsWanted([retry.sequence for retry in due]))
        self._due.extend(event for retry in due if (event := events.found.get(retry.sequence)) and event.retry == retry)
        self._next_retry_ms = self._feed.retry_ms(waiting[len(due)]) if len(waiting) > len(due) else None

    def done(self, event: Event) -> None:
        super().done(event)
        if event.retry is not None:
            due_ms = self._feed.retry_ms(event.retry)
            self._next_retry_ms = due_ms if self._next_retry_ms is None else min(due_ms, self._next_retry_ms)

    def _source(self) -> deque[Event] | None:
        # In turns, so that neither a flood of retries nor a long backlog starves the other.
        self._retry_turn = not self._retry_turn
        return self._due if self._due and (self._retry_turn or not self._fresh) else self._fresh

    def _home_of(self, event: Event) -> deque[Event]:
        return self._fresh if event.retry is None else self._due


def schedule_for(snapshot: Snapshot, earlier: Schedule | None = None) -> Schedule:
    """It goes on from the cursor of an `earlier` one, and takes over the events that are out."""
    return (Unordered if snapshot.lists_retries else InSequence)(snapshot, earlier)
