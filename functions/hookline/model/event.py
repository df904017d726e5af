"""An event in a feed, the attempts to deliver it, and the body that the partner gets."""

from dataclasses import dataclass, field
from enum import StrEnum

from hookline.model import rawjson
from hookline.model.times import format_ms, format_us
from hookline.model.window import Window

PING = "ping"
OUR_MEMBERS = {"id", "type", "sequence", "created_at", "occurred_at", "integration", "resource", "window", "data"}
REDELIVERY_OF = "redelivery_of"
"""This member is not in `OUR_MEMBERS`: a producer's envelope may use the name, and then takes precedence."""
_RESPONSES_KEPT = 5
_DATA_ALONE = b'{"data":'


class EventStatus(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    DEAD = "dead"
    SUPERSEDED = "superseded"
    CANCELLED = "cancelled"


class Timeout(StrEnum):
    """What a request was waiting for when its time ran out."""

    ENDPOINT = "endpoint"
    DNS = "dns"
    TOKEN = "token"


@dataclass(frozen=True, slots=True)
class Label:
    """A resource or a subject, by which events are found and erased. The two differ even if spelled alike."""

    text: str
    is_subject: bool = False


@dataclass(frozen=True, slots=True)
class Content:
    """What the producer said. Copies made by fan-out, repair and redelivery share it."""

    type: str
    occurred_us: int
    payload: bytes
    """The JSON object `{...envelope, "data": ...}` as the producer spelled it. Empty once erased."""
    resource: str | None = None
    window: Window | None = None
    received_ms: int = 0
    """When it reached Hookline, by our clock. An erasure covers what was received before the erasure began."""
    subjects: tuple[str, ...] = ()
    """The other people or things that the event names. Subjects are never sent."""
    traceparent: str | None = None

    @property
    def for_log(self) -> dict[str, str]:
        """What a log line may say of it. Erasure cannot reach a log, so that is no label."""
        return {"type": self.type} | ({"trace_id": self.traceparent[3:35]} if self.traceparent else {})

    @property
    def labels(self) -> list[Label]:
        subjects = [Label(subject, is_subject=True) for subject in self.subjects]
        return [Label(self.resource), *subjects] if self.resource else subjects

    @property
    def is_state(self) -> bool:
        return self.resource is not None and self.window is not None

    @property
    def erased(self) -> bool:
        return not self.payload

    def emptied(self) -> "Content":
        return Content(self.type, self.occurred_us, b"")

    @property
    def has_envelope(self) -> bool:
        return not self.payload.startswith(_DATA_ALONE)

    @property
    def envelope(self) -> dict[str, str]:
        """The JSON text of each member of the envelope, by its name."""
        members = rawjson.members(self.payload.decode(), "the payload") if self.has_envelope else {}
        return {name: text for name, text in members.items() if name != "data"}

    @property
    def data(self) -> bytes:
        if self.has_envelope:
            return rawjson.members(self.payload.decode(), "the payload")["data"].encode()
        return self.payload[len(_DATA_ALONE) : -1]


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a request ended: with a status, or with an error that names no part of the URL but the host."""

    status: int | None = None
    error: str | None = None
    retry_after: str | None = None
    in_doubt: bool = False
    """The outcome says nothing about the endpoint, as after a stale connection, so the request must be made again."""
    body: bytes = field(default=b"", repr=False)
    """As much of the answer's body as the request asked for."""
    response: str | None = field(default=None, repr=False)
    """The part of `body` that is to be stored, with any credentials blotted out."""
    timeout: Timeout | None = None
    """Set if the request ran out of time. The feed stores this kind, and an event's attempts keep only the text."""
    no_token: bool = False
    """Nothing was sent, because the token endpoint failed. This is not stored."""

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def refuses(self) -> bool:
        return self.status is not None and 400 <= self.status < 500

    def __str__(self) -> str:
        hint = " (redirects are not followed)" if self.status in (301, 302, 303, 307, 308) else ""
        return self.error or f"HTTP {self.status}{hint}"


@dataclass(frozen=True, slots=True)
class Attempt:
    started_ms: int
    duration_ms: int
    host: str
    outcome: Outcome

    @property
    def ended_ms(self) -> int:
        return self.started_ms + self.duration_ms


@dataclass(frozen=True, slots=True, order=True)
class Retry:
    """An event's place among the retries of an unordered feed, or the wait of its resource's line."""

    epoch: int
    due_ms: int
    sequence: int


@dataclass(frozen=True, slots=True)
class Event:
    integration: str
    sequence: int
    id: str
    created_ms: int
    content: Content
    key: str | None = None
    origin: int | None = None
    """For a state event, the sequence under which its content was first recorded."""
    supersedable: bool = False
    """Whether a later state may replace it. This is fixed on arrival, since it decides whether a repair is made."""
    status: EventStatus = EventStatus.PENDING
    """The stored status. `pending` may be out of date: see `transitions.true_status`."""
    attempts: tuple[Attempt, ...] = ()
    retry: Retry | None = None
    redelivered_as: int | None = None
    expires_ms: int | None = None
    stranded: bool = False
    """It is dead because the audit found it where no sender would."""
    skipped: bool = False
    """It is dead because staff gave it up."""
    line_wait: Retry | None = None
    """The wait of its resource's line. It is not stored with the event: see `backlog.with_true_status`."""
    extra: str | None = None
    """A JSON object: the integration's constant members, but for those that the event's own envelope has."""
    bare: bool = False
    """Its body is its data alone."""
    redelivery_of: int | None = None
    """For a redelivered or replayed event, the sequence of the first that it repeats."""
    responses: tuple[tuple[int, str], ...] = field(default=(), repr=False)
    """The answers that were kept, each with the number of its attempt. They are read only with the payload."""
    erased_copy: bool = False
    """It is a copy, though an erasure has removed what showed that."""

    @property
    def erased(self) -> bool:
        return self.content.erased

    @property
    def is_test(self) -> bool:
        """Whether it is a ping or an example, and so no part of a feed."""
        return self.sequence == 0

    @property
    def is_example(self) -> bool:
        return self.is_test and self.content.type != PING

    @property
    def is_for_partner(self) -> bool:
        """Whether the partner may read the body. An event that staff cancelled before any attempt is withheld."""
        return not self.erased and (self.status is not EventStatus.CANCELLED or bool(self.attempts))

    @property
    def is_original(self) -> bool:
        """Whether a producer published it and it has not been erased. Only such an event has a key."""
        return self.key is not None

    @property
    def is_copy(self) -> bool:
        """Whether a redelivery, a replay, a sync or a repair recorded it."""
        return self.key is None and bool(self.redelivery_of or self.origin or self.erased_copy)

    @property
    def delivered_ms(self) -> int | None:
        return next((each.ended_ms for each in self.attempts if each.outcome.ok), None)

    @property
    def latency_ms(self) -> int | None:
        """The time from its receipt to the 2xx. It runs from the recording for a copy, or if no receipt is stored."""
        began_ms = self.created_ms if self.is_copy else self.content.received_ms or self.created_ms
        return None if self.delivered_ms is None else max(self.delivered_ms - began_ms, 0)

    @property
    def first_sequence(self) -> int:
        return self.redelivery_of or self.origin or self.sequence

    @property
    def last_error(self) -> str | None:
        if self.stranded:
            return "Hookline lost track of this event, through no fault of the endpoint"
        return next((str(a.outcome) for a in reversed(self.attempts) if not a.outcome.ok), None)

    @property
    def recent_responses(self) -> dict[int, str]:
        return {number: text for number, text in self.responses if number > len(self.attempts) - _RESPONSES_KEPT}

    def expired(self, now_ms: int) -> bool:
        return self.expires_ms is not None and self.expires_ms <= now_ms

    def body(self) -> bytes:
        """Returns the request's body. Every attempt must send the same bytes, so this spelling can never change."""
        content = self.content
        if self.bare:
            return content.data
        head: dict[str, object] = {
            "id": self.id,
            "type": content.type,
            "sequence": self.sequence,
            "created_at": format_ms(self.created_ms),
            "occurred_at": format_us(content.occurred_us),
            "integration": self.integration,
        }
        if content.resource is not None:
            head["resource"] = content.resource
        if content.window is not None:
            head["window"] = content.window.as_json()
        if self.redelivery_of and REDELIVERY_OF not in content.envelope:
            head[REDELIVERY_OF] = self.redelivery_of
        extra = f"{self.extra[1:-1]}," if self.extra else ""
        return f"{rawjson.dump(head)[:-1]},{extra}".encode() + content.payload[1:]
