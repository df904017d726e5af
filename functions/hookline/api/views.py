"""The shapes of the API's answers. Their fields are public: add to them, and never rename or remove."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field, WithJsonSchema

from hookline.events.backlog import next_attempt_ms
from hookline.integrations.policies import shown_schema
from hookline.integrations.specs import CustomDialect
from hookline.model.event import Attempt, Event, EventStatus
from hookline.model.feed.feed import Feed, FeedStatus, Snapshot
from hookline.model.feed.findings import Fault, Finding
from hookline.model.feed.verdicts import remedy
from hookline.model.http.addresses import parse_url
from hookline.model.http.templates import Template
from hookline.model.names import is_endpoint
from hookline.model.partner.shape import Body, IdFormat
from hookline.model.times import format_ms, format_us, parse_us

T = TypeVar("T")
DialectName = Literal["full", "compact", "standard", "custom"]


class One(BaseModel, Generic[T]):
    data: T


class Page(BaseModel, Generic[T]):
    data: list[T]
    next_after: int | str | None = Field(description="Pass as `after` for the next page; null at the end")


class AttemptView(BaseModel):
    at: str
    status: int | None
    error: str | None
    duration_ms: int
    host: str

    @classmethod
    def of(cls, attempt: Attempt) -> "AttemptView":
        status, error = attempt.outcome.status, attempt.outcome.error
        at = format_ms(attempt.started_ms)
        return cls(at=at, status=status, error=error, duration_ms=attempt.duration_ms, host=attempt.host)


class LoggedAttempt(AttemptView):
    response: str | None = Field(description="The start of the answer's body, if the policy keeps that")

    @classmethod
    def all_of(cls, event: Event) -> list["LoggedAttempt"]:
        kept, attempts = event.recent_responses, enumerate(event.attempts, 1)
        return [cls(**dict(AttemptView.of(attempt)), response=kept.get(number)) for number, attempt in attempts]


class EventView(BaseModel):
    id: str
    sequence: int
    type: str
    status: EventStatus
    attempts: int
    last_error: str | None
    next_attempt_at: str | None
    created_at: str
    occurred_at: str
    delivered_at: str | None
    resource: str | None

    @classmethod
    def of(cls, snapshot: Snapshot, event: Event, now_ms: int) -> "EventView":
        return cls(
            id=event.id,
            sequence=event.sequence,
            type=event.content.type,
            status=event.status,
            attempts=len(event.attempts),
            last_error=event.last_error,
            next_attempt_at=shown_time(next_attempt_ms(snapshot, event, now_ms)),
            created_at=format_ms(event.created_ms),
            occurred_at=format_us(event.content.occurred_us),
            delivered_at=shown_time(event.delivered_ms),
            resource=event.content.resource,
        )


class StaffEventView(EventView):
    key: str | None
    redelivered_as: int | None
    redelivery_of: int | None

    @classmethod
    def of(cls, snapshot: Snapshot, event: Event, now_ms: int) -> "StaffEventView":
        view = EventView.of(snapshot, event, now_ms)
        return cls(**dict(view), key=event.key, redelivered_as=event.redelivered_as, redelivery_of=event.redelivery_of)


class IntegrationView(BaseModel):
    id: str
    name: str
    contact: str | None
    status: FeedStatus
    url: str | None = Field(description="A password in it reads ***")
    url_set_by: Literal["staff", "partner"]
    host: str | None
    policy_name: str
    # The policy is described but not validated, since a stored one must be shown even if it is outside the limits.
    policy: Annotated[dict[str, Any], WithJsonSchema(shown_schema())]
    dialect: DialectName
    custom_dialect: CustomDialect | None
    event_types: list[str]
    allowed_types: list[str] | None = Field(description="The most that its partner may choose; null on ID.NAME")
    allowed_types_set: bool = Field(description="False while they follow the event types that staff last gave")
    filter: dict[str, Any] | None
    filter_json: str | None = Field(description="`filter`, with its numbers as they were spelled")
    audiences: list[str]
    header_names: list[str]
    user_agent: str | None = Field(description="null for Hookline's own")
    id_format: IdFormat
    body: Body
    extra: dict[str, Any] | None
    extra_json: str | None = Field(description="`extra` as it is spelled in each body")
    oauth: dict[str, str | dict[str, str]] | None = Field(
        description="The values of its OAuth file, but for `client_secret`"
    )
    ca_subjects: list[str] = Field(description="The authorities that it trusts; empty for the public ones")
    client_cert_subject: str | None
    client_cert_expires_at: str | None
    endpoints: list[str] = Field(description="The names of its further endpoints, each the integration ID.NAME")
    has_api_key: bool
    old_secret_until: str | None
    signs_from: str | None = Field(description="When the newest secret begins to sign, while it waits for that")
    deleting: bool
    created_at: str
    last_sequence: int
    last_error: str | None

    @classmethod
    def of(cls, snapshot: Snapshot, now_ms: int, audiences: Sequence[str] = ()) -> "IntegrationView":
        integration, shape = snapshot.integration, snapshot.integration.shape
        dialect, subscription, certificate = integration.dialect, integration.subscription, integration.certificate
        return cls(
            id=integration.id,
            name=integration.name,
            contact=integration.contact,
            status=snapshot.feed.status,
            url=integration.shown_url,
            url_set_by="partner" if integration.url_by_partner else "staff",
            host=integration.url and parse_url(integration.url).host,
            policy_name=integration.policy.name,
            policy=integration.policy.as_document(),
            dialect="custom" if isinstance(dialect, Template) else dialect.value,
            custom_dialect=CustomDialect(**dialect.as_document()) if isinstance(dialect, Template) else None,
            event_types=list(subscription.types),
            allowed_types=None if is_endpoint(integration.id) else list(subscription.allowed),
            allowed_types_set=subscription.limit is not None,
            filter=json.loads(subscription.filter or "null"),
            filter_json=subscription.filter,
            audiences=list(audiences),
            header_names=list(integration.header_names),
            user_agent=integration.user_agent,
            id_format=shape.id_format,
            body=shape.body,
            extra=json.loads(shape.extra or "null"),
            extra_json=shape.extra,
            oauth=integration.oauth.as_document() if integration.oauth else None,
            ca_subjects=list(integration.authorities.subjects) if integration.authorities else [],
            client_cert_subject=certificate.subject if certificate else None,
            client_cert_expires_at=shown_time(certificate.expires_ms if certificate else None),
            endpoints=[each.name for each in integration.endpoints],
            has_api_key=integration.api_key_hash is not None,
            old_secret_until=shown_time(integration.overlap_ends_ms(now_ms)),
            signs_from=shown_time(integration.signs_from_ms(now_ms)),
            deleting=integration.deleting,
            created_at=format_ms(integration.created_ms),
            last_sequence=snapshot.counter.last_sequence,
            last_error=snapshot.feed.last_error,
        )


class PingView(BaseModel):
    ok: bool | None = Field(description="null while the ping is still to go")
    attempt: LoggedAttempt | None
    advice: str = Field(description="What the partner can do about a failure")
    status: FeedStatus = Field(description="The integration's, after the ping")

    @classmethod
    def of(cls, feed: Feed, attempt: Attempt | None) -> "PingView":
        if attempt is None:
            return cls(ok=None, attempt=None, advice="", status=feed.status)
        outcome = attempt.outcome
        logged = LoggedAttempt(**dict(AttemptView.of(attempt)), response=outcome.response)
        return cls(ok=outcome.ok, attempt=logged, advice=remedy(str(outcome)), status=feed.status)


class FindingView(BaseModel):
    integration: str
    fault: Fault
    sequence: int
    through: int = Field(description="The last sequence of a hole, and otherwise the same as `sequence`")
    found_at: str
    detail: str
    needs_staff: bool = Field(description="False once it is mended or redelivered")

    @classmethod
    def of(cls, finding: Finding, *, needs_staff: bool) -> "FindingView":
        return cls(
            **asdict(finding), found_at=format_ms(finding.found_ms), detail=str(finding), needs_staff=needs_staff
        )


def shown_time(at_ms: int | None) -> str | None:
    return None if at_ms is None else format_ms(at_ms)


def read_since(since: str | None, name: str = "since") -> int | None:
    return None if since is None else parse_us(since, name) // 1000
