"""Searches a feed backwards, for a partner. Anyone with a key may ask, so one call reads only so much."""

from collections.abc import Callable, Iterator, Sequence

from hookline.events import labelled
from hookline.model.event import Event, EventStatus
from hookline.model.feed.feed import Snapshot
from hookline.model.partner.policy import Order
from hookline.model.partner.shape import IdFormat
from hookline.operations import history
from hookline.operations.history import Search
from hookline.runtime import Runtime

_MAX_PASSED_OVER_BYTES = 5_000_000
_BYTES_BESIDE_PAYLOAD = 1000
_AT_ONCE = 25


def search(
    rt: Runtime, snapshot: Snapshot, wanted: Search, before: int, limit: int, take: Callable[[Event], bool]
) -> int | None:
    """Offers `take` the matching events, newest first, until it declines one. Returns the `before` to go on with."""
    passed_over = taken = 0
    for event in _candidates(rt, snapshot, wanted, min(before - 1, snapshot.counter.last_sequence), limit + 1):
        if not wanted.matches(event):
            passed_over += _BYTES_BESIDE_PAYLOAD + len(event.content.payload)
        elif taken == limit or not take(event):
            return before
        elif wanted.id:
            return None
        else:
            taken += 1
        before = event.sequence
        if passed_over > _MAX_PASSED_OVER_BYTES:
            return before
    return None


def _candidates(rt: Runtime, snapshot: Snapshot, wanted: Search, high: int, size: int) -> Iterator[Event]:
    integration, low = snapshot.feed.id, snapshot.counter.first_sequence
    if wanted.since_ms:
        low = history.recorded_from(rt, snapshot, wanted.since_ms)
    if wanted.status is EventStatus.PENDING and snapshot.order is Order.FEED:
        low = max(low, snapshot.feed.passed + 1)
    if wanted.id:
        low, high = _around(rt, snapshot, wanted.id, low, high)
    elif wanted.label:
        about = labelled.events(rt, wanted.label, integration).get(integration, [])
        yield from _fetch(rt, snapshot, [sequence for sequence in about[::-1] if low <= sequence <= high])
        return
    elif wanted.status is EventStatus.DEAD:
        listed_from = history.dead_listed_from(rt, snapshot, low)
        for sequences in rt.log.dead(integration, listed_from, high, reverse=True):
            yield from _fetch(rt, snapshot, sequences)
        high = min(high, listed_from - 1)
    yield from history.walk(rt, snapshot, low, high, size, reverse=True)


def _around(rt: Runtime, snapshot: Snapshot, event_id: str, low: int, high: int) -> tuple[int, int]:
    """An id holds the time of its event's recording, which is nearly always where the log reaches that time."""
    if (at_ms := IdFormat.time_in(event_id)) is None:
        return 1, 0

    def reaching(time_ms: int) -> int:
        return rt.log.first_recorded_from(snapshot.feed.id, low, high, time_ms)

    first = reaching(at_ms)
    for event in history.walk(rt, snapshot, first, min(first + _AT_ONCE, high), _AT_ONCE + 1, payloads=False):
        if event.id == event_id:
            return event.sequence, event.sequence
    return reaching(at_ms - history.SKEW_MS), reaching(at_ms + history.SKEW_MS) - 1


def _fetch(rt: Runtime, snapshot: Snapshot, descending: Sequence[int]) -> Iterator[Event]:
    for start in range(0, len(descending), _AT_ONCE):
        yield from list(history.fetch(rt, snapshot, descending[start : start + _AT_ONCE], payloads=True))[::-1]
