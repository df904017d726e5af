"""What a write asks the relay to do once it has committed. Signals travel in the item, through the table's stream."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass


@dataclass(frozen=True, slots=True)
class Recorded:
    """A feed has new events."""

    integration: str


@dataclass(frozen=True, slots=True)
class RecordedInBulk(Recorded):
    """A feed has new events, as have many others, from one fan-out."""


@dataclass(frozen=True, slots=True)
class Due:
    """A feed needs a sender at this time."""

    integration: str
    name: str
    """A name unique among the feed's wake-ups, so that a repeat of the signal makes no second wake-up."""
    at_ms: int


@dataclass(frozen=True, slots=True)
class Work:
    """A background job has a step to run."""

    job: str
    group: str


@dataclass(frozen=True, slots=True)
class Alert:
    """Staff should know something, and `command` (the words after `hookline`) is what to run next."""

    integration: str
    headline: str
    detail: str
    command: str
    about: str = "other"
    """The kind of alert, for subscribers to filter by."""


Signal = Recorded | Due | Work | Alert
_KINDS: dict[str, type[Signal]] = {
    "recorded": Recorded,
    "bulk": RecordedInBulk,
    "due": Due,
    "work": Work,
    "alert": Alert,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def dump_signals(signals: Iterable[Signal]) -> str:
    return json.dumps([{"kind": _NAMES[type(signal)], **asdict(signal)} for signal in signals], separators=(",", ":"))


def load_signals(text: str) -> list[Signal]:
    return [_KINDS[values.pop("kind")](**values) for values in json.loads(text)]
