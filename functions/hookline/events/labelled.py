"""Finds the events that name a resource or a subject (a *label*), in one feed or in all."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby, islice, takewhile
from operator import itemgetter

from hookline.aws.threads import MAX_CALLS
from hookline.model.event import Event, Label
from hookline.model.times import MINUTE_MS
from hookline.runtime import Runtime

INDEX_LAG_MS = 5 * MINUTE_MS
"""Events this recent are looked for in the log itself, because the index by resource may not have them yet."""


def events(rt: Runtime, label: Label, integration: str | None) -> dict[str, list[int]]:
    """Returns the sorted sequences of the label's events, by integration. The very latest may be missing."""
    found: dict[str, list[int]] = defaultdict(list)
    if label.is_subject:
        ids = [integration] if integration else list(rt.integrations.ids())
        found.update(zip(ids, rt.threads.each(lambda each: rt.subjects.events(each, label.text), ids), strict=True))
    else:
        for owner, sequence in rt.log.about(label.text, integration):
            found[owner].append(sequence)
    return {owner: sorted(sequences) for owner, sequences in found.items() if sequences}


def places(rt: Runtime, label: Label, after: tuple[str, int]) -> Iterator[tuple[str, int]]:
    """Yields the integration and sequence of the label's events in order. It reads feeds only as they are needed."""
    for owner, sequences in _by_feed(rt, label, after[0]):
        yield from (place for sequence in sequences if (place := (owner, sequence)) > after)


def _by_feed(rt: Runtime, label: Label, first: str) -> Iterator[tuple[str, list[int]]]:
    if not label.is_subject:
        for owner, found in groupby(rt.log.about(label.text, None, from_integration=first), itemgetter(0)):
            yield owner, sorted(sequence for _, sequence in found)
        return
    ids = chain([first] * bool(first), rt.integrations.ids(first or None, size=4 * MAX_CALLS))
    while some := list(islice(ids, MAX_CALLS)):
        yield from zip(some, rt.threads.each(lambda each: rt.subjects.events(each, label.text), some), strict=True)


def recorded_since(rt: Runtime, integration: str, low: int, high: int, since_ms: int) -> Iterator[Event]:
    """Yields the events from `high` back to `low`, without payloads, until one was recorded before `since_ms`."""
    pages = rt.log.pages(integration, low, high, 25, reverse=True, payloads=False)
    return takewhile(lambda event: event.created_ms >= since_ms, chain.from_iterable(pages))
