"""The schedule of a feed that is ordered by resource.

The events about one resource form a *line* (see `model/feed/lines.py`). Each line has at most one request in flight,
and different lines go in parallel. While all goes well, lines exist only here, as queues in memory.

When an event fails, its line is stored in the table with the time of its retry. Every event that is read from the log
is therefore first *sorted*: if its line is stored, it is parked there, and otherwise it is queued here. The cursor may
pass a parked event, so one failing resource does not hold up the rest.

A stored line that is due is *visited*: its first event goes, and then up to a page of its parked events. The line is
then stored again, or removed if it is empty. Whenever an event does not simply succeed, the schedule forgets its line
and reads it from the table again, so that memory never has to mirror the table.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hookline.model.event import Event, EventStatus
from hookline.model.feed.feed import Feed, Snapshot
from hookline.model.feed.lines import Line, line_of
from hookline.model.schedules.base import PAGE, Delivery, Schedule
from hookline.model.schedules.wants import (
    DueLinesWanted,
    EventsWanted,
    LinesWanted,
    Park,
    ParkedWanted,
    StoreLine,
    Wanted,
)

WINDOW = 500
"""A line that holds the cursor this far back is stored even without a failure, since each turn reads from there."""


@dataclass(slots=True)
class _Queue:
    """The part of a line that is at hand. Only its first event's payload is kept."""

    sequences: deque[int] = field(default_factory=deque)
    first: Event | None = None
    visiting: Line | None = None
    reached: int = 0
    """The last sequence that has left the queue."""
    needs_read_to: int = 0
    """A parked event may not go until the log has been read up to it: a crash may have left earlier ones unparked."""

    @property
    def due_ms(self) -> int:
        return self.visiting.wait.due_ms if self.visiting else 0

    def pop(self) -> None:
        self.reached, self.first = self.sequences.popleft(), None


class ByResource(Schedule):
    """`_queues` holds the lines at hand, and `_busy` names those that have a request in flight."""

    def __init__(self, snapshot: Snapshot, earlier: Schedule | None) -> None:
        super().__init__(snapshot, earlier)
        self._queues: dict[str, _Queue] = {}
        self._busy = {line_of(event): sequence for sequence, event in self._out.items()}
        self._unsorted: dict[str, list[int]] = {}
        """By line: the owed events that are neither queued nor out."""
        self._stored: set[str] | None = None
        """A set that includes the name of every stored line, or None if those are too many or not yet listed."""
        self._listed = False
        self._next: Line | None = None
        """Once `_listed`, the first stored line that is not being visited."""
        self._visit_turn = False

    def room(self, feed: Feed, now_ms: int) -> int:
        if (brake := feed.braking.brake) is None:
            # A line that has failed keeps its room until a 2xx, so a dead endpoint gets `parallel` attempts in all.
            return max(self._policy.parallel - len(feed.braking.failing), 1) - self._in_flight
        if _between_rounds(feed, now_ms):
            return brake.spare - len(self._out) if brake.spare else int(now_ms >= brake.probe_ms and not self._out)
        return super().room(feed, now_ms)

    def at_hand(self) -> int:
        return sum(queue.first is not None for queue in self._idle(untried=False).values())

    def next_due_ms(self, feed: Feed, now_ms: int) -> int | None:
        untried = self._has_unread or self._unsorted or not self._listed or self._idle(untried=True)
        if untried or (self._next and not self._next.has_failed):
            return max(feed.braking.opens_ms, now_ms)
        due_ms = 0 if self._idle(untried=False) else feed.retry_ms(self._next.wait) if self._next else None
        return None if due_ms is None else max(due_ms, feed.braking.round_ms, now_ms)

    def wants(self, feed: Feed, now_ms: int) -> Iterator[Wanted]:
        untried = _between_rounds(feed, now_ms)
        yield from self._sort()
        if not self._listed or not any(queue.visiting for queue in self._idle(untried).values()):
            yield from self._visit_due(feed, now_ms)
        if self._has_unread and all(queue.visiting for queue in self._idle(untried).values()):
            yield from self._store_the_hindmost() if self._is_far_ahead else self._read_page()
        for name, queue in self._idle(untried).items():
            if queue.visiting and not queue.sequences:
                yield from self._go_on(name, queue, queue.visiting)
                break
        yield from self._load(self._idle(untried))

    def take(self, feed: Feed, now_ms: int) -> Delivery | None:
        idle = self._idle(_between_rounds(feed, now_ms))
        ready = [(name, queue, queue.first) for name, queue in idle.items() if queue.first]
        if not ready:
            return None
        # Visits and new events take turns, so that neither starves the other.
        ready = [each for each in ready if bool(each[1].visiting) == self._visit_turn] or ready
        if feed.braking.brake:  # The longest overdue goes first, or a few bad resources could fill every round.
            name, queue, event = min(ready, key=lambda each: (each[1].due_ms, each[2].sequence))
        else:
            name, queue, event = min(ready, key=lambda each: each[2].sequence)
        self._visit_turn = not queue.visiting
        assert name not in self._busy, "a line has one request in flight"
        self._busy[name] = event.sequence
        self._advance(name, queue)
        return self._hand_out(event)

    def runs_low(self, feed: Feed) -> bool:
        return bool(self._unloaded(self._queues)) or self._may_read_ahead

    def wants_ahead(self, feed: Feed) -> Iterator[Wanted]:
        if self._may_read_ahead:
            yield from self._read_page()
        yield from self._load(self._queues)

    def likely_after(self, ending: Sequence[Event]) -> list[Event]:
        busy = self._busy.keys() - map(line_of, ending)
        firsts = [queue.first for name, queue in self._queues.items() if queue.first and name not in busy]
        return sorted(firsts, key=lambda event: event.sequence)[: len(ending)]

    def _done(self, event: Event) -> None:
        name = line_of(self._out.pop(event.sequence))  # An erasure may have removed the resource from `event`.
        del self._busy[name]
        if event.status is not EventStatus.PENDING:
            self._owed.discard(event.sequence)
        if event.status is EventStatus.PENDING or (event.attempts and event.status is not EventStatus.DELIVERED):
            self._forget(name, event.sequence)

    def _idle(self, untried: bool) -> dict[str, _Queue]:
        """Returns the queues that may send now. With `untried`, it leaves out those that are visited for a retry."""
        return {
            name: queue
            for name, queue in self._queues.items()
            if name not in self._busy
            and queue.needs_read_to <= self._read_to
            and not (untried and queue.visiting and queue.visiting.has_failed)
        }

    def _advance(self, name: str, queue: _Queue) -> None:
        queue.pop()
        if not queue.sequences and not queue.visiting:
            del self._queues[name]

    def _forget(self, name: str, *also: int) -> None:
        """Drops a line that may have changed in the table, and has the events that are owed of it sorted again."""
        known = {*self._queues.pop(name, _Queue()).sequences, *self._unsorted.get(name, ()), *also}
        self._unsorted[name], self._listed = sorted(known & self._owed - self._out.keys()), False
        if self._stored is not None:
            self._stored.add(name)

    # Events from the log

    @property
    def _is_far_ahead(self) -> bool:
        return self._read_to - self.cursor >= WINDOW

    @property
    def _may_read_ahead(self) -> bool:
        return self._has_unread and not self._is_far_ahead and len(self._idle(untried=True)) < self._policy.parallel

    def _read_page(self) -> Iterator[Wanted]:
        events = yield from self._read_on(PAGE)
        for event in events:
            self._unsorted.setdefault(line_of(event), []).append(event.sequence)
        yield from self._sort()
        self._hold(self._queues, {event.sequence: event for event in events})

    def _sort(self) -> Iterator[Wanted]:
        unsorted = self._unsorted
        yield (stored := LinesWanted([name for name in unsorted if self._stored is None or name in self._stored]))
        lines = stored.found
        yield Park([(name, n) for name, line in lines.items() for n in unsorted[name] if n > line.wait.sequence])
        for name, sequences in unsorted.items():
            if name in lines:
                self._owed.difference_update(sequences)
            elif sequences:
                self._queues.setdefault(name, _Queue()).sequences += sequences
        self._unsorted = {}

    def _store_the_hindmost(self) -> Iterator[Wanted]:
        """Stores the line that holds the cursor back, so that one resource's long run does not hide later events."""
        sequence = self.cursor + 1
        queued = {queue.sequences[0]: name for name, queue in self._queues.items() if queue.sequences}
        name = line_of(self._out[sequence]) if sequence in self._out else queued[sequence]
        yield StoreLine(None, Line.ready(name, sequence))
        self._owed.remove(sequence)
        self._forget(name)
        yield from self._sort()

    def _unloaded(self, queues: dict[str, _Queue]) -> dict[str, _Queue]:
        """Returns the queues whose first event must be read.

        A queue that begins with the event in flight is left out, since that copy would be stale before it could go.
        """
        return {
            name: queue
            for name, queue in queues.items()
            if queue.sequences and queue.first is None and queue.sequences[0] > self._busy.get(name, 0)
        }

    def _hold(self, queues: dict[str, _Queue], events: dict[int, Event]) -> None:
        for queue in self._unloaded(queues).values():
            queue.first = events.get(queue.sequences[0])

    def _load(self, queues: dict[str, _Queue]) -> Iterator[Wanted]:
        queues = dict(list(self._unloaded(queues).items())[:PAGE])
        yield (events := EventsWanted([queue.sequences[0] for queue in queues.values()]))
        self._hold(queues, {event.sequence: event for event in self._pending(events.found.values())})
        for name, queue in self._unloaded(queues).items():
            self._owed.discard(queue.sequences[0])
            self._advance(name, queue)

    # Stored lines

    def _visit_due(self, feed: Feed, now_ms: int) -> Iterator[Wanted]:
        def is_due(line: Line) -> bool:
            return feed.retry_ms(line.wait) <= now_ms and not (line.has_failed and _between_rounds(feed, now_ms))

        if self._listed and not (self._next and is_due(self._next)):
            return
        visits = sum(queue.visiting is not None for queue in self._queues.values())
        # The list must reach past the lines to be visited, even if each is in it twice.
        yield (listed := DueLinesWanted(2 * (PAGE + visits)))
        waiting = [line for line in listed.found if line.name not in self._queues]
        due = list(filter(is_due, waiting[: max(PAGE - len(self._idle(untried=False)), 1)]))
        yield (stored := LinesWanted([line.name for line in due]))
        for line in (line for line in due if stored.found.get(line.name) == line):
            self._queues[line.name] = _Queue(deque([line.wait.sequence]), visiting=line)
        self._listed, self._next = True, next((line for line in waiting if line not in due), None)
        self._stored = {line.name for line in listed.found} if len(listed.found) < listed.count else None

    def _go_on(self, name: str, queue: _Queue, line: Line) -> Iterator[Wanted]:
        """Continues a visit whose queue is empty: fills it after the line's first event, or ends it after a page."""
        yield (parked := ParkedWanted(name, 2 * PAGE))
        ended = [(name, sequence) for sequence in parked.found if sequence <= queue.reached]
        behind = parked.found[len(ended) :]
        if behind and behind[0] > self._read_to:
            queue.needs_read_to = behind[0]
        elif behind and queue.reached == line.wait.sequence:
            queue.sequences += (sequence for sequence in behind[:PAGE] if sequence <= self._read_to)
        else:
            more = behind or len(parked.found) == parked.count
            yield StoreLine(line, Line.ready(name, min(behind, default=queue.reached)) if more else None, ended)
            del self._queues[name]
            self._listed &= not more


def _between_rounds(feed: Feed, now_ms: int) -> bool:
    return now_ms < feed.braking.round_ms
