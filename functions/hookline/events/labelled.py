"""Finds the events that name a resource or a subject (a *label*), in one feed or in all."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, takewhile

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


def recorded_since(rt: Runtime, integration: str, low: int, high: int, since_ms: int) -> Iterator[Event]:
    """Yields the events from `high` back to `low`, without payloads, until one was recorded before `since_ms`."""
    pages = rt.log.pages(integration, low, high, 25, reverse=True, payloads=False)
    return takewhile(lambda event: event.created_ms >= since_ms, chain.from_iterable(pages))
