"""What a schedule may ask its sender to read, and to store."""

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
    """The first of the feed's retries, in order of due time."""

    count: int
    found: list[Retry] = field(default_factory=list)


@dataclass(slots=True)
class DueLinesWanted:
    """The first of the stored lines, in order of due time. One may be out of date, and is then also there as it is."""

    count: int
    found: list[Line] = field(default_factory=list)


@dataclass(slots=True)
class LinesWanted:
    """Those of these lines that are stored."""

    names: Collection[str]
    found: dict[str, Line] = field(default_factory=dict)


@dataclass(slots=True)
class ParkedWanted:
    """The first of the sequences that are parked in a line."""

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
