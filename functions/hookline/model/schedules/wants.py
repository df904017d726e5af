"""What a schedule may ask its sender to read or to store. The sender puts the result of a read in `found`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from hookline.model.event import Event, Retry
from hookline.model.feed.lines import Line, Parked


@dataclass(slots=True)
class EventsWanted:
    sequences: Sequence[int]
    found: dict[int, Event] = field(default_factory=dict)


@dataclass(slots=True)
class RetriesWanted:
    """Asks for the feed's first retries, in order of due time."""

    count: int
    found: list[Retry] = field(default_factory=list)


@dataclass(slots=True)
class DueLinesWanted:
    """Asks for the first stored lines, in order of due time. A line may come twice, once with an outdated wait."""

    count: int
    found: list[Line] = field(default_factory=list)


@dataclass(slots=True)
class LinesWanted:
    """Asks which of these lines are stored."""

    names: Collection[str]
    found: dict[str, Line] = field(default_factory=dict)


@dataclass(slots=True)
class ParkedWanted:
    """Asks for the first sequences that are parked in a line."""

    name: str
    count: int
    found: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Park:
    events: Sequence[Parked]


@dataclass(frozen=True, slots=True)
class StoreLine:
    """Replaces `old` with `new`, of which one may be None, and unparks the events that have `ended`."""

    old: Line | None
    new: Line | None
    ended: Sequence[Parked] = ()


Wanted = EventsWanted | RetriesWanted | DueLinesWanted | LinesWanted | ParkedWanted | Park | StoreLine
