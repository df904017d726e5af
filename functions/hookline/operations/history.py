"""Reads a feed's log: one event, or a search in either direction."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import NamedTuple

from hookline.aws.clock import Budget
from hookline.events import labelled
from hookline.events.backlog import with_true_status
from hookline.integrations import registry
from hookline.model.errors import Invalid, NotFound
from hookline.model.event import Event, EventStatus, Label
from hookline.model.feed.feed import Snapshot
from hookline.model.partner.policy import Order
from hookline.model.partner.shape import IdFormat
from hookline.model.times import MINUTE_MS
from hookline.runtime import Runtime
from hookline.store.keys import KEY_LIFETIME_MS, KnownKeys, scope_of

SKEW_MS = MINUTE_MS
"""The most by which functions' clocks differ, and so by which the times in a log can be out of order."""

_SEARCH_MS = 10_000
_MAX_PASSED_OVER_BYTES = 3_800_000
"""The most unmatched payload that one search passes. With the page in hand, no partner's call reads over 5 MB more."""
_BYTES_BESIDE_PAYLOAD = 1000
_NEAR = 25

Place = tuple[str, int]
"""An integration and a sequence."""


@dataclass(frozen=True, slots=True)
class Search:
    status: EventStatus | None = None
    type: str | None = None
    resource: str | None = None
    key: str | None = None
    since_ms: int | None = None
    subject: str | None = None
    id: str | None = None
    until_ms: int | None = None
    missed: bool = False
    """Whether to take only the dead events that were neither redelivered nor erased. This needs their payloads."""
    for_catching_up: bool = False
    """Whether to leave out the events that are superseded, or whose body the partner may not read."""

    @property
    def label(self) -> Label | None:
        """Returns the label by which the events can be looked up, if the search has one."""
        if self.subject is not None:
            return Label(self.subject, is_subject=True)
        return None if self.resource is None else Label(self.resource)

    def matches(self, event: Event) -> bool:
        return (
            self.status in (None, event.status)
            and self.type in (None, event.content.type)
            and self.resource in (None, event.content.resource)
            and self.subject in (None, *event.content.subjects)
            and self.id in (None, event.id)
            and self.key in (None, event.key)
            and event.created_ms >= (self.since_ms or 0)
            and (self.until_ms is None or event.created_ms < self.until_ms)
            and not (self.missed and (event.status is not EventStatus.DEAD or event.redelivered_as or event.erased))
            and not (self.for_catching_up and (event.status is EventStatus.SUPERSEDED or not event.is_for_partner))
        )


class Found(NamedTuple):
    events: list[Event]
    reached: int | None
    """The sequence to go on from, or None if the search came to its end."""
    looked_at: int


def get(rt: Runtime, snapshot: Snapshot, sequence: int) -> Event:
    # An event may land before the counter. Until then it is not part of the feed that `snapshot` shows.
    recorded = snapshot.counter.first_sequence <= sequence <= snapshot.counter.last_sequence
    stored = rt.log.get(snapshot.feed.id, sequence) if recorded else None
    if stored is None or not (found := with_true_status(rt, snapshot, [stored])):
        raise NotFound(f"event {sequence} of {snapshot.feed.id} {'has expired' if recorded else 'does not exist'}")
    return found[0]


def _walk(
    rt: Runtime, snapshot: Snapshot, low: int, high: int, size: int, *, reverse: bool = False, payloads: bool = True
) -> Iterator[Event]:
    """Yields the stored events from `low` to `high` with their true status. The first page has `size` of them.

    Expired events are among them, since reading those costs a search as much as any other.
    """
    for events in rt.log.pages(snapshot.feed.id, low, high, size, reverse=reverse, payloads=payloads):
        kept = {event.sequence: event for event in with_true_status(rt, snapshot, events)}
        yield from (kept.get(event.sequence, event) for event in events)


def fetch(rt: Runtime, snapshot: Snapshot, sequences: Iterable[int], *, payloads: bool = False) -> Iterator[Event]:
    """Yields those of these events that are kept, in the order given and with their true status."""
    left = iter(sequences)
    while some := list(islice(left, _NEAR if payloads else 100)):
        events = rt.log.get_many(snapshot.feed.id, some, payloads=payloads)
        yield from with_true_status(rt, snapshot, [events[sequence] for sequence in some if sequence in events])


def search(
    rt: Runtime,
    snapshot: Snapshot,
    wanted: Search,
    start: int,
    limit: int,
    *,
    reverse: bool = False,
    fits: Callable[[Event], bool] | None = None,
) -> Found:
    """Returns up to `limit` matching events after `start`, or with `reverse` before it. It may stop early.

    Payloads are read only if there is a `fits`, which says whether the answer has room for one more event.
    """
    counter, budget, payloads = snapshot.counter, Budget(rt.clock, _SEARCH_MS), fits is not None
    low = counter.first_sequence if reverse else max(start + 1, counter.first_sequence)
    high = min(start - 1, counter.last_sequence) if reverse else counter.last_sequence
    found: list[Event] = []
    passed_over = looked_at = 0
    for event in _candidates(rt, snapshot, wanted, low, high, limit + 1, reverse=reverse, payloads=payloads):
        is_kept = not event.expired(rt.clock.now_ms())
        if not (is_kept and wanted.matches(event)):
            passed_over += (_BYTES_BESIDE_PAYLOAD + len(event.content.payload)) * payloads
        elif len(found) == limit or (fits and not fits(event)):
            return Found(found, start, looked_at)
        else:
            found.append(event)
        start, looked_at = event.sequence, looked_at + is_kept
        if wanted.id and found:
            break
        if passed_over > _MAX_PASSED_OVER_BYTES or budget.spent:
            return Found(found, start, looked_at)
    return Found(found, None, looked_at)


def catch_up(
    rt: Runtime, snapshot: Snapshot, after: int, limit: int, fits: Callable[[Event], bool], since_ms: int | None
) -> tuple[int, bool]:
    """Offers `fits` the events after a partner's cursor.

    Returns the sequence to go on from, and whether any event after the cursor is lost to the partner.
    """
    first, last = snapshot.counter.first_sequence, snapshot.counter.last_sequence
    if after > last:
        return last, True
    start = max(after, first - 1) if since_ms is None else recorded_from(rt, snapshot, since_ms, after) - 1
    found = search(rt, snapshot, Search(since_ms=since_ms, for_catching_up=True), start, limit, fits=fits)
    reached = last if found.reached is None else found.reached
    # If `since_ms` is within the retention, only unwanted events can have expired, so a gap is no loss.
    may_have_expired = since_ms is None or rt.settings.expiry_ms(since_ms) <= rt.clock.now_ms()
    expired = may_have_expired and found.looked_at < reached - start
    before_import = 0 < after < first - 1 and (since_ms or 0) < snapshot.integration.created_ms
    return reached, expired or before_import or snapshot.feed.has_gap_after(start, since_ms)


def search_everywhere(
    rt: Runtime, wanted: Search, after: Place, limit: int
) -> tuple[list[tuple[Snapshot, Event]], Place | None]:
    """Returns a page of matches from every feed, and where to go on. It needs a label, to avoid reading every log."""
    if wanted.label is None:
        raise Invalid("a search of every integration needs a resource or a subject")
    places = list(islice(labelled.places(rt, wanted.label, after), limit + 1))
    sequences = {owner: [n for _, n in group] for owner, group in groupby(places[:limit], itemgetter(0))}

    def matching(snapshot: Snapshot) -> list[tuple[Snapshot, Event]]:
        return [(snapshot, e) for e in fetch(rt, snapshot, sequences[snapshot.feed.id]) if wanted.matches(e)]

    found = list(chain.from_iterable(rt.threads.each(matching, registry.snapshots(rt, sequences))))
    return found, places[limit - 1] if len(places) > limit else None


def recorded_from(rt: Runtime, snapshot: Snapshot, at_ms: int, after: int = 0) -> int:
    """Returns a sequence such that no event between `after` and it was recorded at that time or later."""
    low = max(after + 1, snapshot.counter.first_sequence)
    return rt.log.first_recorded_from(snapshot.feed.id, low, snapshot.counter.last_sequence, at_ms - SKEW_MS)


def is_past(event: Event, at_ms: int) -> bool:
    """Returns whether this event and every later one were recorded after that time."""
    return event.created_ms > at_ms + SKEW_MS


def _candidates(
    rt: Runtime, snapshot: Snapshot, wanted: Search, low: int, high: int, size: int, *, reverse: bool, payloads: bool
) -> Iterator[Event]:
    """Yields every event that may match, in order. It walks the log only if no index or list narrows the search."""
    integration = snapshot.feed.id
    if wanted.since_ms:
        low = recorded_from(rt, snapshot, wanted.since_ms, low - 1)
    if wanted.until_ms is not None:
        high = rt.log.first_recorded_from(integration, low, high, wanted.until_ms + SKEW_MS) - 1
    if wanted.status is EventStatus.PENDING and snapshot.order is Order.FEED:
        low = max(low, snapshot.feed.passed + 1)
    if wanted.id:
        low, high = _around(rt, snapshot, wanted.id, low, high)
    latest_use: list[int] = []
    if wanted.key is not None:
        assert not reverse
        high, latest_use = _by_key(rt, snapshot, wanted.key, low)
    if wanted.label and low <= high:
        about = [n for n in labelled.events(rt, wanted.label, integration).get(integration, []) if low <= n <= high]
        yield from fetch(rt, snapshot, sorted(about, reverse=reverse), payloads=payloads)
    elif wanted.status is EventStatus.DEAD:
        yield from fetch(rt, snapshot, rt.log.maybe_dead(integration, low, high, reverse=reverse), payloads=payloads)
    else:
        yield from _walk(rt, snapshot, low, high, size, reverse=reverse, payloads=payloads)
    yield from fetch(rt, snapshot, latest_use, payloads=payloads)


def _by_key(rt: Runtime, snapshot: Snapshot, key: str, low: int) -> tuple[int, list[int]]:
    """Returns the last sequence that an earlier use of the key could have, and its latest use if that comes after.

    A key's item names only its latest use, so the earlier ones must be looked for in the log.
    """
    now_ms, last = rt.clock.now_ms(), snapshot.counter.last_sequence
    keys = KnownKeys(rt.keys, scope_of(snapshot.integration), now_ms)
    keys.look_up([key])
    use = keys.first_use(key)
    free_ms = use.until_ms - KEY_LIFETIME_MS if use else now_ms
    # Any other use had lapsed by `free_ms`. The skew counts twice: for judging that lapse, and for timing the log.
    alone_from = rt.log.first_recorded_from(snapshot.feed.id, low, last, free_ms - KEY_LIFETIME_MS + 2 * SKEW_MS)
    return alone_from - 1, [use.sequence] if use and alone_from <= use.sequence <= last else []


def _around(rt: Runtime, snapshot: Snapshot, event_id: str, low: int, high: int) -> tuple[int, int]:
    """Returns the range of sequences in which the event must lie, from the time of recording that its id holds."""
    if (at_ms := IdFormat.time_in(event_id)) is None:
        return 1, 0

    def reaching(time_ms: int) -> int:
        return rt.log.first_recorded_from(snapshot.feed.id, low, high, time_ms)

    first = reaching(at_ms)
    for event in _walk(rt, snapshot, first, min(first + _NEAR, high), _NEAR + 1, payloads=False):
        if event.id == event_id:
            return event.sequence, event.sequence
    return reaching(at_ms - SKEW_MS), reaching(at_ms + SKEW_MS) - 1
