"""Reads a feed's log, for partners who catch up and staff who look something up."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter

from hookline.aws.clock import Budget
from hookline.events import labelled
from hookline.events.backlog import with_true_status
from hookline.integrations import registry
from hookline.model.errors import Invalid, NotFound
from hookline.model.event import Event, EventStatus, Label
from hookline.model.feed.feed import Snapshot
from hookline.model.times import MINUTE_MS
from hookline.runtime import Runtime
from hookline.store.keys import KEY_LIFETIME_MS, KnownKeys

_SEARCH_MS = 10_000
_SEARCH_PAGE = 1000
SKEW_MS = MINUTE_MS
"""An event is timed after the one before it has committed, so their times are out of order only as clocks differ."""
_UPGRADE_MS = 5 * MINUTE_MS
"""How long an earlier release's sender may go on giving up events, unlisted, once this one is recording."""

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

    @property
    def label(self) -> Label | None:
        """The one to look events up by."""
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
        )


def get(rt: Runtime, snapshot: Snapshot, sequence: int) -> Event:
    # An event may land before the counter. Until then it is not part of the feed that `snapshot` shows.
    recorded = snapshot.counter.first_sequence <= sequence <= snapshot.counter.last_sequence
    stored = rt.log.get(snapshot.feed.id, sequence) if recorded else None
    if stored is None or not (found := with_true_status(rt, snapshot, [stored])):
        raise NotFound(f"event {sequence} of {snapshot.feed.id} {'has expired' if recorded else 'does not exist'}")
    return found[0]


def walk(
    rt: Runtime, snapshot: Snapshot, low: int, high: int, size: int, *, reverse: bool = False, payloads: bool = True
) -> Iterator[Event]:
    """The retained events from `low` to `high`, with their true status, read `size` at first."""
    for events in rt.log.pages(snapshot.feed.id, low, high, size, reverse=reverse, payloads=payloads):
        yield from with_true_status(rt, snapshot, events)


def catch_up(
    rt: Runtime, snapshot: Snapshot, after: int, limit: int, take: Callable[[Event], bool], since_ms: int | None
) -> tuple[int, bool]:
    """Offers `take` the events that a partner may fetch, until it declines one.

    Returns the sequence to go on from, and whether any event after the cursor is lost to the partner.
    """
    budget, last = Budget(rt.clock, _SEARCH_MS), snapshot.counter.last_sequence
    if after > last:
        return last, True
    reached, taken = max(after, snapshot.counter.first_sequence - 1), 0
    missed = 0 < after < reached  # The feed was imported, and those events stayed with the sender before.
    # An event that was recorded within the retention cannot have expired, so a gap there is of earlier ones.
    may_miss = since_ms is None or rt.settings.expiry_ms(since_ms) <= rt.clock.now_ms()
    if since_ms is not None:
        reached = max(reached, recorded_from(rt, snapshot, since_ms, reached) - 1)
        missed = missed and since_ms < snapshot.integration.created_ms
    missed = missed or snapshot.feed.has_gap_after(reached, since_ms)
    for event in walk(rt, snapshot, reached + 1, last, max(limit, 100)):
        if event.status is not EventStatus.SUPERSEDED and event.is_for_partner and event.created_ms >= (since_ms or 0):
            if not take(event):
                return reached, missed
            taken += 1
        missed, reached = missed or (may_miss and event.sequence > reached + 1), event.sequence
        if taken == limit or budget.spent:
            return reached, missed
    return max(reached, last), missed or (may_miss and reached < last)


def search(rt: Runtime, snapshot: Snapshot, wanted: Search, after: int, limit: int) -> tuple[list[Event], int | None]:
    """Matching events without their payloads, and where to go on if the search stopped short of the end."""
    budget = Budget(rt.clock, _SEARCH_MS)
    found = []
    for event in _candidates(rt, snapshot, wanted, after):
        if wanted.matches(event):
            found.append(event)
        if len(found) == limit or budget.spent:
            return found, event.sequence
    return found, None


def search_everywhere(
    rt: Runtime, wanted: Search, after: Place, limit: int
) -> tuple[list[tuple[Snapshot, Event]], Place | None]:
    """`search` in every feed, in order of id. It takes a label, or it would read every log."""
    if wanted.label is None:
        raise Invalid("a search of every integration needs a resource or a subject")
    named = labelled.events(rt, wanted.label, None)
    places = sorted(place for owner, sequences in named.items() for n in sequences if (place := (owner, n)) > after)
    sequences = {owner: [n for _, n in group] for owner, group in groupby(places[:limit], itemgetter(0))}

    def matching(snapshot: Snapshot) -> list[tuple[Snapshot, Event]]:
        return [(snapshot, e) for e in fetch(rt, snapshot, sequences[snapshot.feed.id]) if wanted.matches(e)]

    found = list(chain.from_iterable(rt.threads.each(matching, registry.snapshots(rt, sequences))))
    return found, places[limit - 1] if len(places) > limit else None


def recorded_from(rt: Runtime, snapshot: Snapshot, at_ms: int, after: int = 0) -> int:
    """No event between `after` and this sequence was recorded at that time or later."""
    low = max(after + 1, snapshot.counter.first_sequence)
    return rt.log.first_recorded_from(snapshot.feed.id, low, snapshot.counter.last_sequence, at_ms - SKEW_MS)


def is_past(event: Event, at_ms: int) -> bool:
    """Whether it and every later event were recorded after that time."""
    return event.created_ms > at_ms + SKEW_MS


def _candidates(rt: Runtime, snapshot: Snapshot, wanted: Search, after: int) -> Iterator[Event]:
    """All that may match, in order: the log up to where a key or the list of the dead can name the rest."""
    integration, last = snapshot.feed.id, snapshot.counter.last_sequence
    low = max(after + 1, snapshot.counter.first_sequence)
    if wanted.since_ms:
        low = recorded_from(rt, snapshot, wanted.since_ms, after)
    named: Iterable[list[int]] = ()
    named_from = last + 1
    if wanted.key is not None:
        named_from, named = _by_key(rt, snapshot, wanted.key, low)
    elif wanted.status is EventStatus.DEAD and wanted.label is None:
        named_from = dead_listed_from(rt, snapshot, low)
        named = rt.log.dead(integration, named_from, last)
    if wanted.label is None:
        yield from walk(rt, snapshot, low, named_from - 1, _SEARCH_PAGE, payloads=False)
    elif low < named_from:
        about = labelled.events(rt, wanted.label, integration).get(integration, [])
        yield from fetch(rt, snapshot, [sequence for sequence in about if low <= sequence < named_from])
    for sequences in named:
        yield from fetch(rt, snapshot, sequences)


def _by_key(rt: Runtime, snapshot: Snapshot, key: str, low: int) -> tuple[int, list[list[int]]]:
    """From where the key's latest use is its only one, and that use if it lies there. Nothing names earlier ones."""
    now_ms, last = rt.clock.now_ms(), snapshot.counter.last_sequence
    keys = KnownKeys(rt.keys, snapshot.integration, now_ms)
    keys.look_up([key])
    use = keys.first_use(key)
    free_ms = use.until_ms - KEY_LIFETIME_MS if use else rt.clock.now_ms()
    # Any other use had lapsed by then. One clock timed it, another saw it lapse, and others timed its neighbours.
    alone_from = rt.log.first_recorded_from(snapshot.feed.id, low, last, free_ms - KEY_LIFETIME_MS + 2 * SKEW_MS)
    return alone_from, [[use.sequence]] if use and alone_from <= use.sequence <= last else []


def dead_listed_from(rt: Runtime, snapshot: Snapshot, low: int) -> int:
    integration, counter = snapshot.feed.id, snapshot.counter
    began_ms = rt.log.listing_began_ms(integration, counter.first_sequence, counter.last_sequence)
    if began_ms is None:
        return counter.last_sequence + 1
    if began_ms == 0:
        return low
    return rt.log.first_recorded_from(integration, low, counter.last_sequence, began_ms + _UPGRADE_MS)


def fetch(rt: Runtime, snapshot: Snapshot, sequences: Sequence[int], *, payloads: bool = False) -> Iterator[Event]:
    for start in range(0, len(sequences), 100):
        events = rt.log.get_many(snapshot.feed.id, sequences[start : start + 100], payloads=payloads)
        yield from with_true_status(rt, snapshot, list(events.values()))
