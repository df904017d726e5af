"""A feed's health as the API shows it, with the sentence that says why."""

from dataclasses import replace
from functools import partial

from pydantic import BaseModel, Field

from hookline.api.views import AttemptView, EventView, shown_time
from hookline.events import backlog
from hookline.events.backlog import MAX_BLOCKED_LISTED, Backlog
from hookline.model.event import Event
from hookline.model.feed.explanations import requests_for
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.feed.health import Condition, condition
from hookline.model.feed.slow_feeds import is_slow
from hookline.model.feed.verdicts import Findings, Tone, verdict
from hookline.model.partner.policy import Order
from hookline.model.partner.subscription import EVERY_TYPE
from hookline.model.times import SECOND_MS
from hookline.runtime import Runtime


class VerdictView(BaseModel):
    tone: Tone
    label: str
    headline: str
    advice: str = Field(description="What the partner can do; may be empty")


class Vitals(BaseModel):
    health: Condition = Field(description="The status, if that is not `active`. Otherwise how deliveries are going")
    verdict: VerdictView = Field(description="The health in words for the partner, which may change")
    dead: int = Field(description="Dead events that are still kept, and have not been redelivered")
    oldest_pending_seconds: int | None
    last_success_at: str | None

    @classmethod
    def take(cls, rt: Runtime, snapshot: Snapshot, given_up: int, oldest_ms: int | None) -> "Vitals":
        age_ms = None if oldest_ms is None else max(rt.clock.now_ms() - oldest_ms, 0)
        retrying = 0 if oldest_ms is None else backlog.retrying(rt, snapshot)
        found = Findings(condition(snapshot.feed, age_ms, retrying), given_up, age_ms, retrying)
        return cls(
            health=found.condition,
            verdict=VerdictView(**verdict(snapshot, found, rt.settings.company)._asdict()),
            dead=given_up,
            oldest_pending_seconds=None if age_ms is None else age_ms // SECOND_MS,
            last_success_at=shown_time(snapshot.feed.streak.last_ok_ms),
        )


class Glance(Vitals):
    backlog: int = Field(description="Pending events, and superseded ones that the sender has not passed yet")


class Health(Vitals):
    backlog: int = Field(description="Pending events")
    last_sequence: int
    state: str = Field(description="The state of the feed, in a sentence")
    why: str = Field(description="`state`, and how many dead events have not been redelivered")
    blocking_event: EventView | None = Field(description="The event that an ordered feed is waiting on")
    blocked_resources: list[EventView] = Field(
        description=f"By resource: the event that each blocked resource waits on, for the {MAX_BLOCKED_LISTED} oldest"
    )
    blocked_resource_count: int
    last_error: str | None
    next_attempt_at: str | None
    next_ping_at: str | None
    ping_pending: bool = Field(description="A test ping was asked for, and has yet to be answered")
    last_ping: AttemptView | None

    @classmethod
    def assess(cls, rt: Runtime, snapshot: Snapshot, pending: Backlog, given_up: int) -> "Health":
        feed, first, now_ms = snapshot.feed, pending.first, rt.clock.now_ms()
        state = _why(snapshot, pending, now_ms)
        active, waiting = feed.status is FeedStatus.ACTIVE, not (snapshot.may_send(now_ms) or _paced(snapshot, now_ms))
        blocked = snapshot.order is Order.FEED and (waiting or bool(first and first.attempts))
        next_ms = max(feed.due_ms or 0, feed.quiet_ms, now_ms) if active and first else None
        return cls(
            **dict(Vitals.take(rt, snapshot, given_up, first.created_ms if first else None)),
            backlog=pending.count,
            last_sequence=snapshot.counter.last_sequence,
            state=state,
            why=state + _not_redelivered(given_up),
            blocking_event=EventView.of(snapshot, first, now_ms) if first and blocked else None,
            blocked_resources=[EventView.of(snapshot, event, now_ms) for event in pending.blocked],
            blocked_resource_count=pending.blocked_count,
            last_error=feed.last_error or (first.last_error if first else None),
            next_attempt_at=shown_time(next_ms),
            next_ping_at=shown_time(snapshot.reopens_ms if feed.status is FeedStatus.PAUSED else None),
            ping_pending=feed.pings.is_asked,
            last_ping=AttemptView.of(feed.pings.last) if feed.pings.last else None,
        )


def glance(rt: Runtime, snapshot: Snapshot) -> Glance:
    """Returns a feed's vitals in a few reads, however long its backlog is."""
    given_up = rt.log.count_dead(snapshot, rt.clock.now_ms())
    vitals = Vitals.take(rt, snapshot, given_up, backlog.oldest_ms(rt, snapshot))
    return Glance(**dict(vitals), backlog=backlog.at_most(rt, snapshot))


def examine(rt: Runtime, snapshot: Snapshot, max_pages: int) -> Health:
    reads = partial(backlog.measure, rt, snapshot, max_pages), partial(rt.log.count_dead, snapshot, rt.clock.now_ms())
    pending, given_up = rt.threads.together(*reads)
    if (first := pending.first) and first.attempts and snapshot.integration.policy.batches:
        last = requests_for(first, rt.notes.failed_batches(snapshot.feed.id, [first.sequence]))[-1]
        pending = replace(pending, first_failed_in_company=last.batch is not None)
    return Health.assess(rt, snapshot, pending, given_up)


def _why(snapshot: Snapshot, pending: Backlog, now_ms: int) -> str:
    feed, first, subscription = snapshot.feed, pending.first, snapshot.integration.subscription
    match feed.status:
        case FeedStatus.DISCONNECTED:
            return f"Disconnected because {feed.reason}. No events are recorded or sent."
        case FeedStatus.HELD:
            return "Held by staff. Events are recorded, and go when staff resume it."
        case FeedStatus.PAUSED:
            return f"Paused because {feed.reason}. Events are recorded, and go once a ping is answered with 2xx."
    if feed.is_refusing:
        refused = f"The endpoint has refused the last {feed.streak.refusals} events, which were given up"
        return f"{refused} ({feed.last_error})." if feed.last_error else f"{refused}."
    if first:
        return _why_pending(snapshot, first, pending, now_ms)
    has_events = snapshot.counter.last_sequence >= snapshot.counter.first_sequence
    idle = "Nothing is pending." if has_events else "No events yet."
    if feed.last_error:
        idle += f" The last attempt failed with {feed.last_error}."
    if subscription.types != EVERY_TYPE:
        idle += f" Only these types are sent: {', '.join(subscription.types) or 'none'}."
    return f"{idle} Events must also match a filter." if subscription.filter else idle


def _not_redelivered(count: int) -> str:
    if not count:
        return ""
    return f" {'1 dead event has' if count == 1 else f'{count:,} dead events have'} not been redelivered."


def _why_pending(snapshot: Snapshot, first: Event, pending: Backlog, now_ms: int) -> str:
    feed, rate, blocked = snapshot.feed, snapshot.integration.policy.rate_per_second, pending.blocked_count
    sending = f"Sending, at no more than {rate:g} a second." if rate else "Sending."
    if now_ms < feed.quiet_ms and not (snapshot.order is Order.FEED and first.attempts):
        cause = feed.last_error or (feed.pings.last and feed.pings.last.outcome)
        return f"The whole feed waits after {cause}." if cause else "The whole feed waits, as the endpoint has asked."
    if feed.braking.brake:
        return (
            f"Many resources have failed in a row, the last with {feed.last_error}. "
            "The whole feed is tried in rounds, until a request is answered with 2xx."
        )
    if _paced(snapshot, now_ms):
        return sending
    if not snapshot.may_send(now_ms) and pending.first_failed_in_company:
        return f"A batch that began with event {first.sequence} failed with {feed.last_error}, and waits for a retry."
    if not snapshot.may_send(now_ms):
        return f"Event {first.sequence} is first in line and waits for a retry after {feed.last_error}."
    if is_slow(feed) and not feed.lease and feed.due_by(now_ms):
        return f"Its last attempt got no answer ({feed.last_error}), so it waits its turn with other slow feeds."
    if snapshot.is_unserved(first.created_ms, now_ms):
        return "Events are due, but no sender is at work on them. That mends itself, usually within two minutes."
    if first.retry and now_ms < feed.retry_ms(first.retry):
        return f"Some events wait for a retry; the oldest, event {first.sequence}, after {first.last_error}."
    if blocked:
        waiting = "One resource waits" if blocked == 1 else f"{blocked} resources wait"
        return f"{waiting} for a retry. Events about other resources are sent as usual."
    return sending


def _paced(snapshot: Snapshot, now_ms: int) -> bool:
    """Returns whether only the rate limit keeps the feed waiting."""
    feed = snapshot.feed
    lifted = feed.last_error is None and not snapshot.may_send(now_ms)  # A lifted limit may leave one last wait.
    return feed.status is FeedStatus.ACTIVE and not feed.braking.brake and (lifted or snapshot.is_held_back(now_ms))
