"""What a run leaves for the checker: what went in, what partners saw, what staff did, and how it all ended."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Published:
    key: str
    targets: list[str]
    at_ms: int
    data: int
    occurred_us: int
    resource: str | None
    days: range | None
    valid: bool
    text: str
    """The bus event."""
    taken_ms: int = 0
    """By when it had surely been recorded or ignored."""


@dataclass
class Seen:
    """A request, as its receiver saw it."""

    start_ms: int
    end_ms: int
    headers: dict[str, str]
    body: bytes
    status: int | None
    """None if it got no answer."""
    retry_after: str | None
    sender: object
    """Its `failed` says whether the invocation that sent it crashed or gave up."""


@dataclass
class Action:
    name: str
    sequence: int | None
    start_ms: int
    end_ms: int = 0
    confirmed: bool = False
    """An action that crashed or was refused may or may not have taken effect."""


@dataclass
class FeedHistory:
    id: str
    policy: dict
    secret: str
    seen: list[Seen] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    events: dict[int, dict] = field(default_factory=dict)
    """By sequence: the last `status`, with `body`, `key` and whether it `expired`."""
    stalled: list[int] = field(default_factory=list)
    """Still pending when all was quiet, though staff were not holding the feed."""
    most_wakeups: int = 0
    most_timers: int = 0


@dataclass
class History:
    seed: int
    feeds: dict[str, FeedHistory] = field(default_factory=dict)
    published: list[Published] = field(default_factory=list)
    rejected: set[str] = field(default_factory=set)
    faults: Counter = field(default_factory=Counter)
    came_to_rest: bool = True
    surprises: list[Exception] = field(default_factory=list)
    """Errors in the handlers that no injected fault explains."""
