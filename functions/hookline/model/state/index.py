"""Which state events are still the truth.

A *topic* is one (type, resource) of a feed. Its index has an entry for each state event that no newer one covers.
A partner keeps, for each date, the event with the highest sequence; the truth is the one with the highest rank.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from hookline.model.event import Content, Event
from hookline.model.window import Dates, Window

Name = tuple[int, int, int]
"""Names an entry within its topic: the ends of its window, and its origin."""
Mark = tuple[int, int, int, int]
"""Names one writing of an entry: its name, and then its sequence."""

_MAX_LONG = 16
"""The most long windows that an outline names. With this many, a head still fits in one write unit."""
_MAX_DOUBTED = 128


@dataclass(frozen=True, slots=True)
class Entry:
    window: Window
    occurred_us: int
    origin: int
    sequence: int
    """The sequence of the latest copy. Any earlier copy that is still pending is superseded."""
    size: int
    """The payload's size in bytes."""
    received_ms: int = 0
    subjects: tuple[str, ...] = ()

    @classmethod
    def of(cls, event: Event) -> "Entry":
        content = event.content
        if content.window is None or event.origin is None:
            raise ValueError("not a state event")
        place = content.window, content.occurred_us, event.origin, event.sequence
        return cls(*place, len(content.payload), content.received_ms, content.subjects)

    @property
    def rank(self) -> tuple[int, int]:
        return self.occurred_us, self.origin

    @property
    def name(self) -> Name:
        return self.window.first, self.window.last, self.origin

    @property
    def mark(self) -> Mark:
        return *self.name, self.sequence

    def outdates(self, other: "Entry") -> bool:
        return self.rank > other.rank and self.window.covers(other.window)


@dataclass(frozen=True, slots=True)
class Outline:
    """A summary of a topic's entries, kept in its head so that nobody need read them all."""

    span: int = 0
    """No entry's window has a greater span, except those in `long`."""
    long: tuple[Name, ...] = ()
    doubted: Dates = field(default_factory=Dates)
    """The dates that may need repair. All other dates are right."""

    def with_entries(self, entries: Iterable[Entry]) -> "Outline":
        names = sorted({*self.long, *(entry.name for entry in entries)}, key=lambda name: (-_span(name), name))
        span = max([self.span, *map(_span, names[_MAX_LONG:])])
        return replace(self, span=span, long=tuple(name for name in names if _span(name) > span))

    def without(self, entries: Iterable[Entry]) -> "Outline":
        gone = {entry.name for entry in entries}
        return replace(self, long=tuple(name for name in self.long if name not in gone))

    def doubting(self, dates: Dates) -> "Outline":
        return replace(self, doubted=dates.in_at_most(_MAX_DOUBTED))

    def starts(self, dates: Dates) -> Dates:
        """Returns the dates on which an entry that includes any of `dates` can begin, unless it is in `long`."""
        return Dates.of(Window(max(window.first - self.span, 0), window.last) for window in dates)


@dataclass(frozen=True, slots=True)
class Topic:
    id: str
    resource: str
    newest_us: int
    """The latest `occurred_us` of any entry so far. An event that occurred before this is late."""
    token: str
    """A value that changes with every write to the topic's entries. Each such write is conditional on it."""
    latest: tuple[Mark, ...] = ()
    """The entries that were written last, in one transaction. A reader of this head must wait for them."""
    outline: Outline = field(default_factory=Outline)

    @property
    def landed_below(self) -> int:
        """Returns a sequence below which every entry has landed, since each writer waits for the entries before."""
        return min((sequence for *_, sequence in self.latest), default=0)

    def changed(self, token: str, written: Sequence[Entry], dropped: Sequence[Entry]) -> "Topic":
        """Returns the head to store in one transaction with these changes to its entries."""
        return replace(
            self,
            newest_us=max([self.newest_us, *(entry.occurred_us for entry in written)]),
            token=token,
            latest=tuple(entry.mark for entry in written) or self.latest,
            outline=self.outline.without(dropped).with_entries(written),
        )

    def doubting(self, dates: Dates) -> "Topic":
        return replace(self, outline=self.outline.doubting(dates))


def topic_id(content: Content) -> str:
    return hashlib.sha256(f"{content.type}\n{content.resource}".encode()).hexdigest()[:32]


def leading(entries: Sequence[Entry], max_count: int, max_bytes: int) -> list[Entry]:
    """Returns the first entries that fit both limits. DynamoDB counts even deleted items in a transaction's size."""
    totals = accumulate(entry.size for entry in entries[:max_count])
    return [entry for entry, total in zip(entries, totals, strict=False) if total <= max_bytes]


def newest_cover(entries: Collection[Entry], window: Window) -> Entry | None:
    return max((entry for entry in entries if entry.window.covers(window)), key=lambda e: e.rank, default=None)


def _span(name: Name) -> int:
    return name[1] - name[0]
