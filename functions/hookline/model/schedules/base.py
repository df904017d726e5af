"""What every kind of order does: it follows the log, and knows which events are out."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import islice

from hookline.model.event import Event, EventStatus
from hookline.model.feed.feed import Feed, Snapshot
from hookline.model.schedules.wants import EventsWanted, Wanted

PAGE = 25  # A page of the largest events is about 6 MB.

Delivery = tuple[Event, ...]
"""The events of one request, in sequence. A 2xx delivers them all, and a failure is an attempt of the first."""


class Schedule(ABC):
    """An event is *out* from `take` until `put_back`.

    The methods take the feed as an argument, because the sender's progress changes it without a new version.
    """

    def __init__(self, snapshot: Snapshot, earlier: "Schedule | None") -> None:
        self._policy = snapshot.integration.policy
        self._last_sequence = snapshot.counter.last_sequence
        self._read_to: int = max(snapshot.feed.passed, earlier.cursor if earlier else 0)
        self._out: dict[int, Event] = earlier._out if earlier else {}
        self._accepted: set[int] = earlier._accepted if earlier else set()
        """The events that are still out, but whose requests have succeeded and so take no room."""
        self._inherited = dict(self._out)
        self._owed: set[int] = earlier._owed & self._out.keys() if earlier else set()
        """Events that were read from the log, and that a later sender would find nowhere else."""
        self.skimmed_to: int = earlier.skimmed_to if earlier else 0
        self._passed_over: set[int] = earlier._passed_over if earlier else set()
        self.last_ok_ms: int = earlier.last_ok_ms if earlier else 0
        """The latest 2xx among the events that were passed over, which a crash may have kept from the feed."""
        assert earlier is None or self.cursor >= earlier.cursor, "the cursor never goes back"

    @property
    def cursor(self) -> int:
        """Every event up to here has ended, or is stored where a later sender will find it."""
        return min(min(self._owed) - 1, self._read_to) if self._owed else self._read_to

    @property
    def read_to(self) -> int:
        return self._read_to

    def pass_over(self, superseded: set[int], skimmed_to: int) -> None:
        """Notes superseded events that need not be read, and that the cursor may pass."""
        cursor = self.cursor
        self._passed_over = {sequence for sequence in self._passed_over if sequence > cursor} | superseded
        self.skimmed_to = skimmed_to

    def extend_to(self, last_sequence: int) -> None:
        self._last_sequence = last_sequence

    def is_out(self, event: Event) -> bool:
        return event.sequence in self._out

    def is_stale(self, event: Event) -> bool:
        """Returns whether this copy was read before the feed last changed, so that staff may have ended it since."""
        return self._inherited.get(event.sequence) is event

    def room(self, feed: Feed, now_ms: int) -> int:
        """Returns how many more deliveries may be in flight."""
        return self._policy.parallel - self._in_flight

    def accept(self, events: Iterable[Event]) -> None:
        """Frees the room of events that have had a 2xx. They stay out, and hold up their lines, until `put_back`."""
        self._accepted.update(event.sequence for event in events)

    def at_hand(self) -> int:
        """Returns how many deliveries could be taken while the events that are out stay so, without any reading."""
        return 0

    @abstractmethod
    def next_due_ms(self, feed: Feed, now_ms: int) -> int | None:
        """Returns when there may next be something to `take`, or None if nothing is waiting."""

    @abstractmethod
    def wants(self, feed: Feed, now_ms: int) -> Iterator[Wanted]:
        """Yields the few reads and writes that must precede `take`. Each must be done before the next is asked for."""

    @abstractmethod
    def take(self, feed: Feed, now_ms: int) -> Delivery | None:
        """Returns the next delivery, if one may go. Its events are out until `put_back`."""

    @abstractmethod
    def runs_low(self, feed: Feed) -> bool:
        """Returns whether `wants_ahead` has anything to read."""

    @abstractmethod
    def wants_ahead(self, feed: Feed) -> Iterator[Wanted]:
        """Yields what can be read while requests are in flight, so that the next request need not wait for it."""

    @abstractmethod
    def likely_after(self, ending: Sequence[Event]) -> list[Event]:
        """Returns the events at hand that will probably go once these have ended."""

    @abstractmethod
    def _done(self, event: Event) -> None:
        """Takes back an event as it is now stored."""

    def put_back(self, events: Iterable[Event]) -> None:
        for event in reversed(list(events)):
            self._accepted.discard(event.sequence)
            self._done(event)

    @property
    def _in_flight(self) -> int:
        return len(self._out) - len(self._accepted)

    @property
    def _has_unread(self) -> bool:
        return self._read_to < self._last_sequence

    def _read_on(self, count: int) -> Generator[Wanted, None, list[Event]]:
        """Reads the next page of the log. Returns its events that are to be sent, which are then owed."""
        # A page ends where skimming did, so that the sender may skim on from there.
        high = self.skimmed_to if self._read_to < self.skimmed_to else self._last_sequence
        unread = (sequence for sequence in range(self._read_to + 1, high + 1) if sequence not in self._passed_over)
        yield (page := EventsWanted(list(islice(unread, count))))
        known = self._owed | self._out.keys()  # An earlier schedule may have read them.
        unsent = [e for e in self._pending(page.found.values()) if not e.retry and e.sequence not in known]
        self._owed.update(event.sequence for event in unsent)
        read_to = page.sequences[-1] if len(page.sequences) == count else high
        assert read_to >= self._read_to, "the log is read forwards"
        self._read_to = read_to
        return unsent

    def _pending(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if event.status is EventStatus.DELIVERED:
                self.last_ok_ms = max(self.last_ok_ms, event.attempts[-1].ended_ms)
            elif event.status is EventStatus.PENDING:
                yield event

    def _hand_out(self, *events: Event) -> Delivery:
        assert not any(map(self.is_out, events)), "an event is in one request at a time"
        self._out.update((event.sequence, event) for event in events)
        return events
