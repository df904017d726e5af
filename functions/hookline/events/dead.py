"""Counts the dead events that still wait for someone: those that are kept, and have not been redelivered."""

from collections.abc import Iterator
from itertools import islice

from hookline.model.feed.feed import Snapshot
from hookline.model.feed.findings import Progress
from hookline.runtime import Runtime

_MAX_PAGES = 20


def count(rt: Runtime, snapshot: Snapshot) -> int:
    # The unlisted first, or the audit could list one between the two reads.
    unlisted = set(_unlisted(rt, snapshot))
    return len(unlisted | rt.log.unsettled_dead(snapshot.feed.id, rt.clock.now_ms()))


def _unlisted(rt: Runtime, snapshot: Snapshot) -> Iterator[int]:
    """An earlier release kept no list. The audit lists its dead, and until it has they are looked for in the log."""
    integration, last = snapshot.feed.id, snapshot.counter.last_sequence
    low = Progress.of(snapshot, rt.audits.progress(integration)).seen.sequence + 1
    if rt.log.lists_its_dead_from(integration, low, last):
        return
    for events in islice(rt.log.pages(integration, low, last, 2000, payloads=False), _MAX_PAGES):
        for event in rt.log.unlisted_dead(events):
            if event.redelivered_as is None and not event.erased and not event.expired(rt.clock.now_ms()):
                yield event.sequence
