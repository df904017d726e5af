"""What a repair must do: which entries to record again, in what order, and which to drop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import pairwise

from hookline.model.state.index import Entry, Outline
from hookline.model.window import ALL, Dates, Window

_MAX_ROUNDS = 8
"""The most links of a chain of overwrites that one plan follows. Each may need a read, and any arrival voids a plan."""


@dataclass(frozen=True, slots=True)
class Plan:
    drops: Sequence[Entry] = ()
    """The entries to drop, because a newer entry with a higher sequence covers each of them."""
    copies: Sequence[Entry] = ()
    """The entries to record again, lowest rank first, since a copy may overwrite entries that rank above it."""
    later: Sequence[Window] = ()
    """The windows to plan for again, once the copies are made."""

    def __bool__(self) -> bool:
        return bool(self.drops or self.copies)

    @property
    def doubted(self) -> Dates:
        return Dates.of([*self.later, *(entry.window for entry in (*self.drops, *self.copies))])

    def after(self, done: Iterable[Entry]) -> "Plan":
        gone = {entry.origin for entry in done}
        drops, copies = ([e for e in entries if e.origin not in gone] for entries in (self.drops, self.copies))
        return replace(self, drops=drops, copies=copies)


def for_dates(doubted: Dates, overlapping: Callable[[Dates], Sequence[Entry]]) -> Plan:
    """Returns the plan for the doubted dates, taking all others as right. `overlapping` reads some dates' entries."""
    entries = overlapping(doubted)
    copies = found = {owner for run, owner, shown in _runs(entries) if owner is not shown and doubted.overlaps(run)}
    met, overwritten = set(entries), Dates()
    for _ in range(_MAX_ROUNDS):
        if not found:
            break
        fresh = Dates.of(entry.window for entry in found) - overwritten
        entries, overwritten = overlapping(fresh), overwritten | fresh
        found = {owner for run, owner, _ in _runs(entries) if fresh.overlaps(run)} - copies
        copies = copies | found
        met.update(entries)
    # The last round's entries may overwrite higher ones not yet read, so only entries ranked below them are copied now.
    ranked = sorted(copies, key=lambda entry: entry.rank)
    sure = next((place for place, entry in enumerate(ranked) if entry in found), len(ranked))
    drops, outdated = _outdated(list(met))
    return Plan(drops, ranked[:sure], [entry.window for entry in (*ranked[sure:], *outdated)] if copies else [])


def outline_of(entries: Sequence[Entry]) -> Outline:
    """Returns the outline of a whole topic, which doubts the dates that need a repair."""
    whole = for_dates(Dates((ALL,)), lambda dates: [entry for entry in entries if dates.overlaps(entry.window)])
    return Outline().with_entries(entries).doubting(whole.doubted)


def _runs(entries: Sequence[Entry]) -> Iterator[tuple[Window, Entry, Entry]]:
    """Yields each run of dates between window ends, with its entries of the highest rank and the highest sequence."""
    waiting = sorted(entries, key=lambda entry: entry.window.first, reverse=True)
    edges = sorted({edge for entry in entries for edge in (entry.window.first, entry.window.last + 1)})
    by_rank: list[tuple[tuple[int, ...], Entry]] = []
    by_sequence: list[tuple[tuple[int, ...], Entry]] = []
    for first, end in pairwise(edges):
        while waiting and waiting[-1].window.first == first:
            entry = waiting.pop()
            heappush(by_rank, ((-entry.occurred_us, -entry.origin, len(waiting)), entry))
            heappush(by_sequence, ((-entry.sequence, len(waiting)), entry))
        for heap in (by_rank, by_sequence):
            while heap and heap[0][1].window.last < first:
                heappop(heap)
        if by_rank:
            yield Window(first, end - 1), by_rank[0][1], by_sequence[0][1]


def _outdated(entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Returns the entries that a newer one covers, in two lists: with a cover of a higher sequence, and without."""
    owners = {owner.origin for _, owner, _ in _runs(entries)}
    followed: list[Entry] = []
    others: list[Entry] = []
    begun: list[Entry] = []
    for entry in sorted(entries, key=lambda e: (e.window.first, -e.window.last, -e.occurred_us, -e.origin)):
        if entry.origin not in owners:
            begun = [other for other in begun if other.window.last >= entry.window.first]
            covers = [other for other in begun if other.outdates(entry)]
            if any(cover.sequence > entry.sequence for cover in covers):
                followed.append(entry)
                continue  # This entry is not needed in `begun`, because its own cover outdates all that it does.
            if covers:
                others.append(entry)
        begun.append(entry)
    return followed, others
