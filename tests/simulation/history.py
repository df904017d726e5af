"""What a run leaves for the checker: what went in, what partners saw, what staff did, and what the table held."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple

START_MS = 1_798_761_600_000


@dataclass(eq=False)
class Published:
    key: str | None
    """None if its producer gave none."""
    targets: list[str]
    at_ms: int
    data: int
    type: str
    occurred_us: int | None
    """None if its producer stated none."""
    resource: str | None
    days: range | None
    subjects: list[str]
    audiences: list[str]
    valid: bool
    text: str
    """The bus event, or its element of a request."""
    last_ms: int
    """When it reached Hookline for the last time: the bus may repeat it."""
    offers: list[tuple[int, int]] = field(default_factory=list)
    """From when to when Hookline dealt with it, for each time that it finished doing so."""
    provided: bool = False
    """It is a state provider's answer, and no event."""
    left_out: bool = False
    """Its producer took it out of a request, because its integration was unknown."""
    after: str | None = None
    source: str | None = None
    """None if it came through the API."""
    arrival: int = 0
    """A number that rises with the order in which the bus first handed events over."""
    taken_ms: float = inf
    """When an ingest or a request first reported that it had finished with it, be it only by deferring it."""
    deferred: bool = False
    poisoned: bool = False

    @property
    def target(self):
        """Its integration or its one audience, or None if it names several."""
        return None if self.audiences[1:] else (self.audiences or self.targets)[0]

    @property
    def content(self):
        return self.data, self.type, self.resource


@dataclass
class Kept:
    """A rejected event's stay in the bucket."""

    content: tuple
    integration: str | None
    """None for an audience."""
    reason: str
    from_ms: int
    until_ms: float


@dataclass
class Try:
    start_ms: int
    results: list | None = None
    """None if it got no answer."""


@dataclass(eq=False)
class Request:
    """A `POST /admin/events`."""

    key: str
    events: list[Published] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    tries: list[Try] = field(default_factory=list)
    answered: bool = False


@dataclass
class Seen:
    """A request, as its receiver saw it."""

    start_ms: int
    end_ms: int
    url: str
    headers: dict[str, str]
    body: bytes
    status: int | None
    """None if it got no answer."""
    retry_after: str | None
    sender: object
    """Its `helpless` says whether the invocation that sent it died, or lost the table twice."""
    leased_until_ms: int = 0
    """As the table had it when the request began."""
    timed_out: bool = False
    in_doubt: bool = False
    """A kept connection gave no answer that could be trusted, so the request is to be repeated and not counted."""
    arrived: bool = True
    """False for an attempt that ended at the token endpoint."""
    mistake: "Mistake | None" = None
    """The one for which it was refused."""

    @property
    def id(self):
        return self.headers["X-Hookline-Event-Id"]

    @property
    def token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ") or None

    @property
    def refused_token(self):
        return self.status in (401, 403) and self.token is not None

    @property
    def is_list(self):
        return self.headers["X-Hookline-Event-Type"] == "batch"

    @cached_property
    def events(self):
        return json.loads(self.body)["data"] if self.is_list else [json.loads(self.body)]

    @cached_property
    def members(self):
        return [event["sequence"] for event in self.events]


@dataclass(eq=False)
class Mistake:
    """A spell in which a receiver refuses every request, pings too."""

    status: int
    until_ms: int


@dataclass
class Fetch:
    """A request for a token."""

    start_ms: int
    end_ms: int
    client: str
    token: str | None
    """None if it failed."""
    sender: object


class Erasing(NamedTuple):
    label: str
    is_subject: bool
    integration: str | None
    """None for all."""


class Stretch(NamedTuple):
    """What a replay is asked for."""

    name: str
    since_ms: int
    until_ms: int | None
    type: str | None
    resource: str | None
    skip_overtaking: bool
    force: bool


class Resending(NamedTuple):
    sequence: int | None
    """None for all the dead."""
    same_data: bool
    force: bool


class Rotation(NamedTuple):
    number: int
    overlap_seconds: int


class Refit(NamedTuple):
    options: dict
    force: bool


class Row(NamedTuple):
    """A line of an import."""

    number: int
    """Its URL holds this."""
    options: dict
    force: bool


class Link(NamedTuple):
    token: str
    made_ms: int


@dataclass(eq=False)
class Action:
    integration: str
    name: str
    argument: object
    start_ms: int
    link: Link | None = None
    """Only if it is the partner's."""
    returned_ms: int = 0
    task: object = None
    confirmed: bool = False
    """An action that crashed or was refused may or may not have taken effect."""

    @property
    def forced(self):
        return getattr(self.argument, "force", False)

    def erases(self, published):
        if self.name != "erase":
            return False
        return self.argument.label in (published.subjects if self.argument.is_subject else [published.resource])

    @property
    def end_ms(self):
        """The last moment at which it can have taken effect."""
        return max(self.returned_ms, 0 if self.confirmed else self.task.writing_until_ms)


@dataclass
class Replay:
    """One run, which several commands may share."""

    action: Action
    """The one that began it."""
    copies: list[int] = field(default_factory=list)
    done_ms: int | None = None
    refused: bool = False


class CatchUp(NamedTuple):
    start_ms: int
    end_ms: int
    after: int
    reached: int
    missed: bool


class Attempt(NamedTuple):
    """As stored with its event."""

    start_ms: int
    duration_ms: int
    host: str
    answer: int | str


class Change(NamedTuple):
    """A write to a feed's own item. Until it has landed, a reader may still find the status before."""

    from_ms: int
    landed_ms: int
    status: str
    action: Action | None


@dataclass
class Settings:
    from_ms: int
    landed_ms: int
    action: Action | None
    policy: dict
    url: str
    id_format: str
    extra: str | None
    event_types: tuple[str, ...]
    allowed_types: tuple[str, ...]
    filter: str | None
    client: str | None
    """Its OAuth client's id."""
    audiences: tuple[str, ...]
    secret: str
    headers: bytes | None

    @property
    def subscription(self):
        return tuple(self.event_types), tuple(self.allowed_types), self.filter


@dataclass
class Stored:
    """One item's holding of a payload."""

    data: int
    feed: "FeedHistory | None"
    """None for what an audience holds, and for a deferred event."""
    kind: str
    """The kind of item: `LOG`, `STATE`, `JOBS` for a fan-out, or `DEFERRED`."""
    from_ms: int
    landed_ms: int
    until_ms: float = inf
    audience: str | None = None
    """The audience that holds it, if one does."""


@dataclass(eq=False)
class FeedHistory:
    """An integration from its creation to its removal. One made later under the same id has a history of its own."""

    id: str
    number: int
    """Its first URL holds this."""
    actions: list[Action]
    """Shared with its namesakes."""
    main: "FeedHistory | None"
    """For a further endpoint."""
    first_sequence: int = 1
    """The one after the last of its namesakes'."""
    settings: list[Settings] = field(default_factory=list)
    statuses: list[Change] = field(default_factory=list)
    """Each change of the feed's status."""
    touches: list[Change] = field(default_factory=list)
    """Each write that a command made to the feed."""
    last_sequences: list[tuple[int, int]] = field(default_factory=list)
    """Each value of its counter, with the time from which it could be read."""
    deleted_ms: float = inf
    removed_ms: float = inf
    seen: list[Seen] = field(default_factory=list)
    events: dict[int, dict] = field(default_factory=dict)
    """By sequence, as the `Journal` noted them."""
    receipted: set[int] = field(default_factory=set)
    """The events of each batch whose 2xx was stored on the feed. They read as delivered before they are stamped."""
    replays: list[Replay] = field(default_factory=list)
    dead_counts: list[tuple[int, int, list[dict]]] = field(default_factory=list)
    """When its dead were counted, how many Hookline found, and its events as they were then."""
    examples: list[Seen] = field(default_factory=list)
    """They are kept apart from the other requests, since no promise may rest on one."""
    reports: list[tuple[dict[int, dict], list[dict]]] = field(default_factory=list)
    """What a report gave for each day, and its events as they were then."""
    alerts: list[str] = field(default_factory=list)
    """The text of each that it raised about its dead."""
    leased_until_ms: int = 0
    cursor: int = 0
    fetched: set[int] = field(default_factory=set)
    """The sequences that its partner got by catching up."""
    catch_ups: list[CatchUp] = field(default_factory=list)
    stalled: list[int] = field(default_factory=list)
    """Still pending when all was quiet, though staff were not holding the feed."""
    lost_a_wakeup: bool = False
    """A sender failed after its wake-up's twin was acknowledged. Only the sweeper covers that."""
    most_wakeups: int = 0
    most_timers: int = 0

    @property
    def created_ms(self):
        return self.settings[0].from_ms

    def settings_at(self, at_ms):
        return next(each for each in reversed(self.settings) if each.from_ms <= at_ms)

    def settings_between(self, from_ms, to_ms):
        return _readable(self.settings, from_ms, to_ms)

    def statuses_between(self, from_ms, to_ms):
        return [each.status for each in _readable(self.statuses, from_ms, to_ms)]

    def last_sequence_at(self, at_ms):
        return max((last for from_ms, last in self.last_sequences if from_ms < at_ms), default=0)


@dataclass
class History:
    seed: int
    feeds: list[FeedHistory] = field(default_factory=list)
    actions: dict[str, list[Action]] = field(default_factory=dict)
    """By integration id. One that is to reach several is in the list of each."""
    changes: list[tuple[int, Action]] = field(default_factory=list)
    """Those of partners' actions that took effect, and when."""
    published: list[Published] = field(default_factory=list)
    twins: list[Published] = field(default_factory=list)
    """Events with the key and the data of a published one, and another type or resource."""
    requests: list[Request] = field(default_factory=list)
    fetches: list[Fetch] = field(default_factory=list)
    stored: list[Stored] = field(default_factory=list)
    deferrals: dict[str, float] = field(default_factory=dict)
    """By sort key, which ends in a message's id: when its event last stopped being deferred."""
    batches: list[set[str]] = field(default_factory=list)
    """The bus events that each ingest was given."""
    kept: list[Kept] = field(default_factory=list)
    dead_letters: set[str] = field(default_factory=set)
    litter: list[tuple[str, str]] = field(default_factory=list)
    """The keys of the items that name a deleted integration, and never expire."""
    findings: list[str] = field(default_factory=list)
    """What Hookline's own audit reported."""
    faults: Counter = field(default_factory=Counter)
    alerts: list[str] = field(default_factory=list)
    """The messages that reached staff."""
    came_to_rest: bool = True
    surprises: list[Exception] = field(default_factory=list)
    """Errors in the handlers that no injected fault explains."""

    @property
    def partners(self):
        return [integration for integration in self.actions if "." not in integration]

    def kept_of(self, published):
        return [each for each in self.kept if each.content == published.content]

    def latest(self, integration):
        return next(feed for feed in reversed(self.feeds) if feed.id == integration)


def _readable(values, from_ms, to_ms):
    """Those of an item's successive values that a reader could have found between the two times."""
    ends_ms = [*(each.landed_ms for each in values[1:]), inf]
    return [each for each, end_ms in zip(values, ends_ms, strict=True) if each.from_ms <= to_ms and end_ms >= from_ms]
