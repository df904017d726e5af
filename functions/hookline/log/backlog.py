"""What a feed has yet to deliver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hookline.feed import transitions
from hookline.feed.event import Event, EventStatus, Retry
from hookline.feed.feed import FeedStatus, Snapshot
from hookline.runtime import Runtime

_MAX_RETRIES_READ = 20_000


@dataclass(frozen=True, slots=True)
class Backlog:
    count: int
    first: Event | None
    """The pending event with the lowest sequence. Its payload is not loaded."""


def with_true_status(rt: Runtime, snapshot: Snapshot, events: Sequence[Event]) -> list[Event]:
    """The events with their true status, less those that have expired and that DynamoDB has yet to delete."""
    covered, now_ms = rt.states.covered(events), rt.clock.now_ms()
    return [
        replace(event, status=transitions.true_status(event, snapshot.feed, covered=event.sequence in covered))
        for event in events
        if not event.expired(now_ms)
    ]


def measure(rt: Runtime, snapshot: Snapshot, max_pages: int = 40) -> Backlog:
    """Exact for a backlog within `max_pages` megabytes. The events beyond are all taken to be pending."""
    retries = [retry.sequence for retry in _retries(rt, snapshot)]
    count, first = len(retries), rt.log.get(snapshot.feed.id, min(retries)) if retries else None
    for pages, (events, reached) in enumerate(_unsent_pages(rt, snapshot, 2000), 1):
        count += len(events)
        first = first or next(iter(events), None)
        if pages == max_pages:
            return Backlog(count + snapshot.counter.last_sequence - reached, first)
    return Backlog(count, first)


def at_most(rt: Runtime, snapshot: Snapshot) -> int:
    """A cheap count that includes superseded events which the sender has not passed yet."""
    return snapshot.counter.last_sequence - snapshot.feed.passed + len(_retries(rt, snapshot))


def first_in_line(rt: Runtime, snapshot: Snapshot) -> Event | None:
    return next((events[0] for events, _ in _unsent_pages(rt, snapshot, 100) if events), None)


def oldest_ms(rt: Runtime, snapshot: Snapshot) -> int | None:
    """When the oldest event that the feed has not dealt with was recorded."""
    feed = snapshot.feed
    if not snapshot.has_unsent and feed.due_ms is None and feed.lease is None:
        return None
    sequences = [retry.sequence for retry in _retries(rt, snapshot)] + [feed.passed + 1] * snapshot.has_unsent
    events = rt.log.get_many(feed.id, sorted(sequences)[:1], payloads=False)
    return next((event.created_ms for event in events.values()), None)


def next_attempt_ms(snapshot: Snapshot, event: Event, now_ms: int) -> int | None:
    """The earliest that a pending event will be tried. None if that waits on a ping or on staff."""
    feed = snapshot.feed
    if event.status is not EventStatus.PENDING or feed.status is not FeedStatus.ACTIVE:
        return None
    if event.retry:
        return max(feed.retry_ms(event.retry), now_ms)
    return now_ms if snapshot.may_send(now_ms) else feed.due_ms


def _retries(rt: Runtime, snapshot: Snapshot) -> list[Retry]:
    if not snapshot.lists_retries:
        return []
    listed = islice(rt.log.all_retries(snapshot.feed.id), _MAX_RETRIES_READ)
    return [retry for retry in listed if retry.sequence > snapshot.feed.cancelled_through]


def _unsent_pages(rt: Runtime, snapshot: Snapshot, size: int) -> Iterator[tuple[list[Event], int]]:
    """Pending events past the cursor that are not among the retries, each page with the last sequence it reached."""
    feed = snapshot.feed
    for events in rt.log.pages(feed.id, feed.passed + 1, snapshot.counter.last_sequence, size, payloads=False):
        pending = (event for event in with_true_status(rt, snapshot, events) if event.status is EventStatus.PENDING)
        yield [event for event in pending if not event.retry], events[-1].sequence
