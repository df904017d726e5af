"""What a feed has yet to deliver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from hookline.model.event import Event, EventStatus, Retry
from hookline.model.feed import transitions
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.feed.lines import line_of
from hookline.model.partner.policy import Order
from hookline.runtime import Runtime

_MAX_RETRIES_READ = 20_000
_PARKED_IN_A_PAGE = 5000
_CHECKED_IN_A_PAGE = 250
"""The parked events that count as a page. Each is a read of its own, so this many cost what 1 MB of the log does."""
_PAGES_TO_THE_FIRST = 3
MAX_BLOCKED_LISTED = 100


@dataclass(frozen=True, slots=True)
class Backlog:
    count: int
    first: Event | None
    """The pending event with the lowest sequence. No payload is loaded."""
    blocked: tuple[Event, ...] = ()
    """The first pending event of each of the oldest failed lines, if the feed is ordered by resource."""
    blocked_count: int = 0
    first_failed_in_company: bool = False
    """Whether the last request that carried the first event was a batch of several."""


def with_true_status(rt: Runtime, snapshot: Snapshot, events: Sequence[Event]) -> list[Event]:
    """Returns the events with their true statuses and their lines' waits. Expired events are left out."""
    events = _as_they_stand(rt, snapshot, events)
    if snapshot.order is not Order.RESOURCE:
        return events
    names = {event.sequence: line_of(event) for event in events if event.status is EventStatus.PENDING}
    waits = {name: line.wait for name, line in rt.lines.named(snapshot.feed, names.values()).items()}
    return [replace(event, line_wait=waits.get(names.get(event.sequence, ""))) for event in events]


def measure(rt: Runtime, snapshot: Snapshot, max_pages: int = 40) -> Backlog:
    """Returns the backlog, exact up to `max_pages` pages. Events beyond those are all counted as pending."""
    behind = (_in_lines if snapshot.order is Order.RESOURCE else _among_retries)(rt, snapshot, max_pages)
    count, first = behind.count, behind.first
    for pages, (events, reached) in enumerate(_unsent_pages(rt, snapshot, 2000), 1):
        count += len(events)
        first = first or next(iter(events), None)
        if pages == max_pages:
            count += snapshot.counter.last_sequence - reached
            break
    return replace(behind, count=count, first=first)


def at_most(rt: Runtime, snapshot: Snapshot) -> int:
    """Returns a cheap count of the backlog, which includes superseded events that the sender has yet to pass."""
    feed, unsent = snapshot.feed, snapshot.counter.last_sequence - snapshot.feed.passed
    if snapshot.order is Order.RESOURCE:
        return unsent + sum(n <= feed.passed for _, n in islice(rt.lines.contents(feed), _MAX_RETRIES_READ))
    return unsent + len(_waits(rt, snapshot))


def first_ahead_of(rt: Runtime, snapshot: Snapshot, event: Event) -> Event | None:
    """Returns the first pending event that must be sent before this one, if there is any."""
    if snapshot.order is Order.NONE:
        return None
    unsent = chain.from_iterable(events for events, _ in _unsent_pages(rt, snapshot, 100, event.sequence - 1))
    if snapshot.order is Order.FEED:
        return next(unsent, None)
    name = line_of(event)
    return next(chain(_parked_ahead_of(rt, snapshot, event), (each for each in unsent if line_of(each) == name)), None)


def blockers(rt: Runtime, snapshot: Snapshot, events: Sequence[Event]) -> dict[int, int]:
    """Returns, for those pending events that wait behind another, the first pending one of their feed or line."""
    pending = [event for event in events if event.status is EventStatus.PENDING]
    if pending and snapshot.order is Order.FEED:
        pages = islice(_unsent_pages(rt, snapshot, 10), _PAGES_TO_THE_FIRST)
        first = next((event.sequence for page, _ in pages for event in page), None)
        return {event.sequence: first for event in pending if first and first < event.sequence}
    heads = {e.sequence: e.line_wait.sequence for e in pending if e.line_wait and e.line_wait.sequence < e.sequence}
    unsettled = {event.sequence for event in _pending_of(rt, snapshot, sorted({*heads.values()}))}
    return {sequence: head for sequence, head in heads.items() if head in unsettled}


def retrying(rt: Runtime, snapshot: Snapshot) -> int:
    """Returns how many events of an unordered feed, or how many resources, have failed and await a retry."""
    is_idle = snapshot.feed.due_ms is None and snapshot.feed.lease is None
    return 0 if is_idle else sum(wait.due_ms > 0 for wait in _waits(rt, snapshot))


def oldest_ms(rt: Runtime, snapshot: Snapshot) -> int | None:
    """Returns when the oldest event that the feed has yet to deal with was recorded, or None if there is none."""
    feed = snapshot.feed
    if not snapshot.has_unsent and feed.due_ms is None and feed.lease is None:
        return None
    sequences = [wait.sequence for wait in _waits(rt, snapshot)] + [feed.passed + 1] * snapshot.has_unsent
    events = rt.log.get_many(feed.id, sorted(sequences)[:1], payloads=False)
    return next((event.created_ms for event in events.values()), None)


def _waits(rt: Runtime, snapshot: Snapshot) -> list[Retry]:
    """Returns the waits of an unordered feed's retries, or of the stored lines, in order of due time."""
    if snapshot.order is Order.RESOURCE:
        return [line.wait for line in islice(rt.lines.by_due_time(snapshot.feed), _MAX_RETRIES_READ)]
    listed = islice(rt.log.all_retries(snapshot.feed.id), _MAX_RETRIES_READ) if snapshot.order is Order.NONE else ()
    return [retry for retry in listed if retry.sequence > snapshot.feed.cancelled_through]


def next_attempt_ms(snapshot: Snapshot, event: Event, now_ms: int) -> int | None:
    """Returns the earliest time of the event's next attempt, or None if it has ended or awaits a ping or staff."""
    feed, wait = snapshot.feed, event.retry or event.line_wait
    if event.status is not EventStatus.PENDING or feed.status is not FeedStatus.ACTIVE:
        return None
    braked_ms = feed.braking.round_ms if wait and wait.due_ms else feed.braking.opens_ms
    return max(feed.retry_ms(wait) if wait else 0, braked_ms, snapshot.opens_ms, now_ms)


def _as_they_stand(rt: Runtime, snapshot: Snapshot, events: Sequence[Event]) -> list[Event]:
    covered, now_ms = rt.states.covered(events), rt.clock.now_ms()
    return [
        transitions.as_it_stands(event, snapshot.feed, covered=event.sequence in covered)
        for event in events
        if not event.expired(now_ms)
    ]


def _pending(rt: Runtime, snapshot: Snapshot, events: Sequence[Event]) -> list[Event]:
    return [event for event in _as_they_stand(rt, snapshot, events) if event.status is EventStatus.PENDING]


def _pending_of(rt: Runtime, snapshot: Snapshot, sequences: Sequence[int]) -> list[Event]:
    return _pending(rt, snapshot, list(rt.log.get_many(snapshot.feed.id, sequences, payloads=False).values()))


def _unsent_pages(
    rt: Runtime, snapshot: Snapshot, size: int, high: int | None = None
) -> Iterator[tuple[list[Event], int]]:
    """Yields each page of the pending events past the cursor, less retries, with the last sequence that it read."""
    feed, high = snapshot.feed, snapshot.counter.last_sequence if high is None else high
    for events in rt.log.pages(feed.id, feed.passed + 1, high, size, payloads=False):
        yield [event for event in _pending(rt, snapshot, events) if not event.retry], events[-1].sequence


def _among_retries(rt: Runtime, snapshot: Snapshot, max_pages: int) -> Backlog:
    sequences = [retry.sequence for retry in _waits(rt, snapshot)]
    return Backlog(len(sequences), rt.log.get(snapshot.feed.id, min(sequences)) if sequences else None)


def _in_lines(rt: Runtime, snapshot: Snapshot, max_pages: int) -> Backlog:
    feed, now_ms = snapshot.feed, rt.clock.now_ms()
    lines = {sequence: line for line, sequence in islice(rt.lines.contents(feed), max_pages * _PARKED_IN_A_PAGE)}
    sequences, enough = sorted(lines), max_pages * _CHECKED_IN_A_PAGE
    pending = [
        replace(event, line_wait=lines[event.sequence].wait) for event in _pending_of(rt, snapshot, sequences[:enough])
    ]
    firsts = {lines[event.sequence]: event for event in reversed(pending)}
    blocked = [event for line, event in firsts.items() if event.attempts or feed.retry_ms(line.wait) > now_ms]
    unchecked = {lines[sequence] for sequence in sequences[enough:]} - firsts.keys()
    # Events past the cursor are left out, because `measure` counts them from the log.
    counted = [n for n in (*(event.sequence for event in pending), *sequences[enough:]) if n <= feed.passed]
    return Backlog(
        len(counted),
        next((event for event in pending if event.sequence <= feed.passed), None),
        tuple(sorted(blocked, key=lambda event: event.sequence)[:MAX_BLOCKED_LISTED]),
        len(blocked) + sum(line.has_failed for line in unchecked),
    )


def _parked_ahead_of(rt: Runtime, snapshot: Snapshot, event: Event) -> Iterator[Event]:
    for line in rt.lines.named(snapshot.feed, [line_of(event)]).values():
        in_line = chain([line.wait.sequence], rt.lines.parked_in(snapshot.feed, line.name))
        ahead = (sequence for sequence in in_line if sequence < event.sequence)
        while sequences := list(islice(ahead, 100)):
            yield from _pending_of(rt, snapshot, sequences)
