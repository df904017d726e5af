"""The order in which one target's bus events are recorded: as they arrived, but each after its predecessor.

An event whose predecessor has not come is *deferred* in the table, since the predecessor may be behind it in its lane.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

from hookline.model.intake.publication import Publication, Target
from hookline.model.times import MINUTE_MS

MAX_WAIT_MS = 5 * MINUTE_MS


@dataclass(frozen=True, slots=True)
class Arrival:
    """A bus event on its way to one target."""

    publication: Publication
    message_id: str
    """The message's id tells it from a repeat of the event and from another event with the same key."""
    lane: str
    position: int
    """A number that rises along its lane."""
    text: str | None = None
    """The bus event. A deferred event does not keep it."""
    deferred_ms: int | None = None
    is_overdue: bool = False

    @property
    def name(self) -> str:
        """A name that sorts by position. SQS's sequence numbers have up to 128 bits, which is 39 digits."""
        return f"{self.position:039d}#{self.message_id}"

    @property
    def target(self) -> Target:
        return self.publication.targets[0]

    @property
    def key(self) -> str:
        return self.publication.key

    @property
    def after(self) -> str:
        return self.publication.after or ""


@dataclass(frozen=True, slots=True)
class Reminder:
    """A message that has ingest look at a target's deferred events.

    It goes through their lane, so a predecessor that was held up there is dealt with before they are given up on.
    """

    target: Target
    deferred_by_ms: int = 0
    """The events that were deferred by this time are overdue."""

    def dump(self) -> dict[str, object]:
        return {"reminder": [*self.target, self.deferred_by_ms]}

    @classmethod
    def load(cls, text: str) -> "Reminder | None":
        """Returns None for a bus event, whose outer members are EventBridge's own."""
        if not text.startswith('{"reminder"'):
            return None
        name, is_audience, deferred_by_ms = json.loads(text)["reminder"]
        return cls(Target(name, is_audience), deferred_by_ms)


def by_stated_time(arrivals: Sequence[Arrival]) -> list[Arrival]:
    """Lets neighbours that each state a time change places by it. An event with a default time is never passed."""
    runs = groupby(sorted(arrivals, key=_position), lambda each: each.publication.is_timed)
    in_order = chain.from_iterable(sorted(run, key=_occurred) if timed else list(run) for timed, run in runs)
    return [replace(each, position=at) for each, at in zip(in_order, sorted(map(_position, arrivals)), strict=True)]


def arrange(
    arrivals: Iterable[Arrival],
    is_done: Callable[[str], bool],
    deferred_behind: Callable[[str], Iterable[Arrival]],
    most: int,
) -> tuple[list[Arrival], list[Arrival]]:
    """Returns up to `most` events that can be recorded now, in order, and the events that are left.

    `is_done` tells whether the event with a key has been dealt with, and `deferred_behind` gives those that name a key.
    """
    left = {each.name: each for each in arrivals}
    ready: dict[str, Arrival] = {}
    keys = {""}

    def may_go(each: Arrival) -> bool:
        return each.is_overdue or each.after in keys or is_done(each.after) or is_done(each.key)

    while len(ready) < most and (first := min(filter(may_go, left.values()), key=_position, default=None)):
        ready[first.name] = left.pop(first.name)
        if first.key not in keys:
            keys.add(first.key)
            left |= {each.name: each for each in deferred_behind(first.key) if each.name not in ready}
    return list(ready.values()), list(left.values())


def overdue(deferred: Sequence[Arrival], deferred_by_ms: int) -> set[str]:
    """Returns the names of the events that must go without their predecessors, so that all that are overdue can go.

    If an overdue event waits for another deferred one, the first of that chain goes, and the chain keeps its order.
    """
    by_key, visited, firsts = {each.key: each for each in reversed(deferred)}, set(), set()
    for last in (each for each in deferred if (each.deferred_ms or 0) <= deferred_by_ms):
        links: dict[str, Arrival] = {}
        link: Arrival | None = last
        while link and link.name not in visited:
            visited.add(link.name)
            links[link.name] = link
            link = by_key.get(link.after)
        if link is None:
            firsts.add(next(reversed(links)))
        elif link.name in links:  # The chain is a circle, which is cut before its earliest event.
            circle = list(links.values())[list(links).index(link.name) :]
            firsts.add(min(circle, key=lambda each: (_occurred(each), each.position)).name)
    return firsts


def _position(arrival: Arrival) -> int:
    return arrival.position


def _occurred(arrival: Arrival) -> int:
    return arrival.publication.content.occurred_us
