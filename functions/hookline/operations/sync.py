"""Records today's state in a feed: each state that the feed has stored, and each that its audiences have.

A further endpoint also gets those of its main feed and of that feed's audiences. A sync stores no progress. Its place
names the feed's last sequence when it began, and it passes over any state that has been recorded since, so a call may
be repeated.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from hookline.aws.clock import Budget
from hookline.events.gate import Gate
from hookline.events.state.arrival import IndexedAppend
from hookline.model.errors import Invalid
from hookline.model.event import Content
from hookline.model.feed.feed import Snapshot
from hookline.model.names import audience_id, is_audience, main_of
from hookline.model.state import adoption
from hookline.model.state.index import Entry
from hookline.model.window import Dates
from hookline.operations.copying import Copying
from hookline.operations.redelivery import connected
from hookline.runtime import Runtime

_STRETCH_MS = 3000
_PAGE = 100
_GLANCE = 10
"""How many items are first read from each source, since most audiences hold few states or none."""
_SOURCES_AT_ONCE = 32
_PER_STEP = 25
_PLACE = re.compile(r"([0-9]{1,16})/([@\w.-]{1,97})/((?:[0-9a-f]{32}[0-9#]{0,40})?)", re.ASCII)


@dataclass(frozen=True, slots=True)
class Stretch:
    synced: int
    left_out: int
    """The states that the partner may not have, or that are from before a disconnection."""
    progress: float
    """About how much of the whole sync is done, from 0 to 1."""
    next_after: str | None


class _State(NamedTuple):
    source: str
    """The id of the feed or the audience that has stored it."""
    entry: Entry
    content: Content


class Sync:
    def __init__(self, rt: Runtime, integration: str, after: str | None, *, dry_run: bool) -> None:
        self._rt = rt
        self._id = integration
        self._dry_run = dry_run
        self._copying = Copying(rt, integration)
        # The counter is read once it has landed, or a state from just before would pass for one that was synced.
        snapshot = rt.integrations.landed_snapshot(connected(rt, integration).feed.id) or rt.existing(integration)
        if (place := _PLACE.fullmatch(after or f"{snapshot.counter.last_sequence}/{integration}/")) is None:
            raise Invalid("after must be the next_after of the call before")
        self._through, self._after = int(place[1]), place[3] or None
        members = {integration, main_of(integration)}
        sources = members | {audience_id(label) for member in members for label in rt.audiences.of(member)}
        self._count = len(sources)
        self._sources = sorted((s for s in sources if self._order(s) >= self._order(place[2])), key=self._order)
        """The sources that are left to read. `_after` is the place in the first of them."""
        self._after = self._after if self._sources[:1] == [place[2]] else None
        self._synced = self._left_out = 0

    def run(self) -> Stretch:
        """Syncs for a few seconds."""
        budget = Budget(self._rt.clock, _STRETCH_MS)
        while self._sources:
            states = self._read()
            while states:
                states = states[self._copying.run(partial(self._step, states[:_PER_STEP])) :]
            if budget.spent:
                break
        # A place begins with a topic's id, which is a hash, and so shows how far through its source it is.
        done = self._count - len(self._sources) + int((self._after or "0")[:4], 16) / 0x10000
        place = f"{self._through}/{self._sources[0]}/{self._after or ''}" if self._sources else None
        return Stretch(self._synced, self._left_out, done / self._count, place)

    def _order(self, source: str) -> tuple[bool, str]:
        """The feed's own states come first, so that another source's can be passed over if they are the same."""
        return source != self._id, source

    def _read(self) -> list[_State]:
        """Returns the next states, each source's lowest rank first, and moves the place past them."""
        sources, size = (self._sources[:1], _PAGE) if self._after else (self._sources[:_SOURCES_AT_ONCE], _GLANCE)
        pages = self._rt.threads.each(partial(self._rt.states.page, after=self._after, size=size), sources)
        states = []
        for source, (stored, self._after) in zip(sources, pages, strict=True):
            states += sorted((_State(source, *each) for each in stored), key=lambda state: state.entry.rank)
            if self._after:
                break
            self._sources.remove(source)
        return states

    def _step(self, states: Sequence[_State]) -> int:
        """Records as many of the states as one transaction holds, and returns how many it has dealt with."""
        snapshot = connected(self._rt, self._id)
        append, barred = IndexedAppend(self._rt, snapshot), self._barred(snapshot, states)
        append.read_ahead(state.content for state in states)
        synced = left_out = taken = 0
        for state, is_barred in zip(states, barred, strict=True):
            if not append.fits(state.content, beside=1):
                break
            taken += 1
            left_out += is_barred
            if not is_barred:
                synced += (
                    self._add_own(append, state) if state.source == self._id else self._adopt(append, snapshot, state)
                )
        if not self._dry_run:
            self._copying.commit(append)
        self._synced, self._left_out = self._synced + synced, self._left_out + left_out
        return taken

    def _barred(self, snapshot: Snapshot, states: Sequence[_State]) -> list[bool]:
        """Nothing is recorded in a disconnected feed, so its states may be stale. An audience's never are."""
        feeds = {each.source for each in states if not is_audience(each.source)}
        stale = {id: (snapshot if id == self._id else self._rt.existing(id)).feed.cancelled_through for id in feeds}
        bars = Gate(self._rt, snapshot).bars([(each.content, None) for each in states])
        return [bool(bar) or s.entry.origin <= stale.get(s.source, 0) for s, bar in zip(states, bars, strict=True)]

    def _add_own(self, append: IndexedAppend, state: _State) -> bool:
        """Records one of the feed's own states again. Returns whether it has been recorded since the sync began."""
        overlapping = append.view(state.content).overlapping(Dates((state.entry.window,)))
        entry = next((each for each in overlapping if each.name == state.entry.name), None)
        if entry is None or entry.origin > self._through or any(each.outdates(entry) for each in overlapping):
            return False
        if entry.sequence <= self._through:
            append.add_again(entry, state.content, entry.origin)
        return True

    def _adopt(self, append: IndexedAppend, snapshot: Snapshot, state: _State) -> bool:
        """Records another source's state, unless the feed has that or a newer one. Returns whether it did."""
        overlapping = append.view(state.content).overlapping(Dates((state.entry.window,)))
        state = self._as_last_received(append, state, overlapping)
        entry = adoption.place(state.entry, overlapping, self._through)
        same = [own for own in overlapping if entry and any(adoption.is_same(own, it) for it in (entry, state.entry))]
        fresh = next((own for own in same if own.origin > snapshot.feed.cancelled_through), None)
        if fresh and fresh.sequence <= self._through and not self._dry_run:
            # The entry was still landing when the feed's own states were read.
            content = replace(state.content, occurred_us=fresh.occurred_us)
            return self._add_own(append, _State(self._id, fresh, content))
        if entry is None or fresh:
            return False
        content = replace(state.content, occurred_us=entry.occurred_us)
        if same:  # The feed has this very state from before a disconnection.
            append.add_in_place_of(max(same, key=lambda own: own.rank), content)
        else:
            append.add(content, None)
        return True

    def _as_last_received(self, append: IndexedAppend, state: _State, overlapping: Sequence[Entry]) -> _State:
        """A feed may have got a producer's repeat of the state, which must not pass for a newer one and hide it."""
        alike = [own for own in overlapping if adoption.may_repeat(own, state.entry)]
        stored = self._rt.states.contents(self._id, append.view(state.content).topic, alike)
        said = (state.content.type, state.content.payload)
        times = [own.received_ms for own, content in stored.items() if (content.type, content.payload) == said]
        return state._replace(entry=replace(state.entry, received_ms=max(times, default=state.entry.received_ms)))
