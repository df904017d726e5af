"""The signed request for one attempt, in each dialect."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hookline.model.event import Attempt, Event
from hookline.model.http.addresses import Endpoint
from hookline.model.http.dialects import Dialect, Facts, signed_headers
from hookline.model.http.templates import Template
from hookline.model.http.trust import Trust
from hookline.model.partner.shape import IdFormat
from hookline.model.settings import Settings

BATCH = "batch"
_LIST = b'{"data":[%b]}'
EMPTY_LIST_BYTES = len(_LIST % b"")


@dataclass(frozen=True, slots=True)
class Destination:
    """Where and how an integration's requests go, with its secrets in the clear."""

    endpoint: Endpoint
    dialect: Dialect | Template
    timeout_seconds: float
    secrets: Sequence[str] = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    takes_lists: bool = False
    keep_bytes: int = 0
    trust: Trust | None = None
    token: str | None = field(default=None, repr=False)
    failure: Attempt | None = None
    """Why nothing can be sent, such as a failure to fetch a token. It is recorded as the attempt."""


class _Message(NamedTuple):
    id: str
    type: str
    body: bytes


@dataclass(frozen=True, slots=True)
class Request:
    endpoint: Endpoint
    timeout_seconds: float
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    may_repeat: bool = True
    """False under a rate limit, where a repeat must wait for a place of its own."""
    may_reuse: bool = True
    """False for such a repeat, which needs a new connection."""
    trust: Trust | None = None
    """None for the public authorities and no certificate."""
    read_bytes: int = 0
    """How much of the answer's body to return, if it comes within the deadline."""
    reads_success: bool = True
    """False to return no body with a 2xx, and so not to wait for it."""


def build_request(events: Sequence[Event], to: Destination, settings: Settings, now_ms: int) -> Request:
    message = _as_list(events) if to.takes_lists else _alone(*events)
    attempt = len(events[0].attempts) + 1
    facts = Facts(message.id, message.type, events[-1].sequence, attempt, events[0].integration, now_ms // 1000)
    defaults = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": user_agent(settings)}
    if authorization := f"Bearer {to.token}" if to.token else to.endpoint.basic_auth:
        defaults["Authorization"] = authorization
    if not to.takes_lists and events[0].content.traceparent:
        defaults["traceparent"] = events[0].content.traceparent
    if events[0].is_example:
        defaults[f"{settings.brand}-Example"] = "true"
    own = {**signed_headers(to.dialect, to.secrets, facts, message.body, settings.brand), **to.headers}
    replaced = {name.lower() for name in own}
    headers = {name: value for name, value in defaults.items() if name.lower() not in replaced} | own
    return Request(to.endpoint, to.timeout_seconds, headers, message.body, trust=to.trust)


def user_agent(settings: Settings) -> str:
    return f"{settings.brand}-Webhooks/{settings.api_version}"


def _alone(event: Event) -> _Message:
    return _Message(event.id, event.content.type, event.body())


def _as_list(events: Sequence[Event]) -> _Message:
    """Returns a batch's message. Its id depends only on the events, so a repeat of the batch has the same id."""
    digest = hashlib.sha256(" ".join(event.id for event in events).encode()).digest()
    batch_id = IdFormat.of(events[0].id).make(events[0].created_ms, digest)
    return _Message(batch_id, BATCH, _LIST % b",".join(event.body() for event in events))
