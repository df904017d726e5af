"""Makes the changes that a partner asks for with a managing link. None of them decrypts anything.

Each change is one transaction, which also holds a note that counts towards the rate limit and alerts staff. It requires
the partner's main integration to be as it was read, so a link that was revoked meanwhile changes nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from hookline.aws.clock import Budget
from hookline.integrations import access, endpoints, registry, revisions, rotation, slips
from hookline.integrations.self_service.signing_in import Caller, manager
from hookline.integrations.specs import NewIntegration
from hookline.model import names
from hookline.model.errors import Conflict, RateLimited, quoted
from hookline.model.feed import transitions
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.http.addresses import parse_url
from hookline.model.observability import LogMessage
from hookline.model.partner import credentials
from hookline.model.partner.subscription import Types, check_allowed, read_types
from hookline.model.signals import Alert
from hookline.model.times import MINUTE_MS
from hookline.runtime import Runtime

CHANGES_PER_MINUTE = 30
_PATIENCE_MS = 15_000
"""How long a change is retried. A partner's changes commit one at a time, so a burst causes many refusals."""
_TYPES_TOLD = 20


@dataclass(frozen=True, slots=True)
class Change:
    action: str
    old: Snapshot | None
    new: Snapshot
    main: Snapshot
    """The partner's main integration after the change."""
    secret: str | None = field(default=None, repr=False)


def add(rt: Runtime, token: str, name: str, url: str, event_types: list[str] | None) -> Change:
    def plan(main: Snapshot) -> Change:
        integration = names.endpoint_id(main.integration.id, name)
        if main.feed.status in (FeedStatus.HELD, FeedStatus.DISCONNECTED):
            raise Conflict(f"no endpoint can be added while main is {main.feed.status}")
        if integration in (main.integration.id, *main.integration.endpoint_ids):
            raise Conflict(f"the endpoint {name} exists already")
        spec = NewIntegration.model_validate(
            {"id": integration, "url": url, "url_set_by": "partner", "event_types": event_types}
        )
        created = registry.plan_creation(rt, spec, main)
        # The endpoint is owed a check, since its receiver cannot know the secret until this change has been answered.
        new, types = created.snapshot, created.snapshot.integration.subscription
        new = replace(new, feed=transitions.owe_check(new.feed, new.integration.policy))
        if event_types is not None:
            new = replace(new, integration=replace(new.integration, subscription=replace(types, chosen=types.given)))
        return Change("added", None, new, endpoints.with_endpoint(main, new), created.secret)

    return _make(rt, token, plan)


def edit(rt: Runtime, token: str, name: str, url: str | None, event_types: list[str] | None) -> Change:
    def plan(main: Snapshot) -> Change:
        old = endpoints.named(rt, main, name)
        after = old.integration if url is None else access.with_partners_url(rt, old.integration, url)
        had, allowed = after.subscription, main.integration.subscription.allowed
        if event_types is not None and (types := read_types(event_types, had.types)) != had.types:
            check_allowed(types, allowed, had=had.types)
            after = replace(after, subscription=replace(had, chosen=types))
            slips.check_types(rt, had, after.subscription, allowed)
        new = revisions.with_settings(old, after)
        if not after.has_url_of(old.integration):
            new = replace(new, feed=transitions.url_changed(new.feed, after.policy, rt.clock.now_ms()))
        return Change("changed", old, new, new if name == names.MAIN else main)

    return _make(rt, token, plan)


def roll_secret(rt: Runtime, token: str, name: str, overlap_seconds: int) -> Change:
    secret, tried = credentials.make_secret(rt.clock.random(32)), set[bytes]()

    def plan(main: Snapshot) -> Change:
        old = new = endpoints.named(rt, main, name)
        # An earlier try may have committed though it was reported as refused, and must not be repeated.
        if tried.isdisjoint(old.integration.secrets(rt.clock.now_ms())):
            new = rotation.with_secret(rt, old, secret, overlap_seconds)
            tried.add(new.integration.sealed_secret)
        return Change("given a new secret", old, new, new if name == names.MAIN else main, secret)

    return _make(rt, token, plan)


def remove(rt: Runtime, token: str, name: str) -> Change:
    def plan(main: Snapshot) -> Change:
        if name == names.MAIN:
            raise Conflict(f"the endpoint {names.MAIN} cannot be removed")
        old = endpoints.named(rt, main, name)
        if FeedStatus.HELD in (old.feed.status, old.feed.returns_to, main.feed.status):
            raise Conflict(f"the endpoint {name} is held, so it cannot be removed")
        return Change("removed", old, revisions.deleted(old), endpoints.without_endpoint(main, old.integration.id))

    return _make(rt, token, plan)


def counted(times_ms: Sequence[int], now_ms: int) -> list[int]:
    """Returns the times of the last minute's changes with `now_ms` added, or raises `RateLimited`."""
    recent = [at_ms for at_ms in times_ms if at_ms > now_ms - MINUTE_MS]
    if len(recent) >= CHANGES_PER_MINUTE:
        raise RateLimited(f"{CHANGES_PER_MINUTE} changes are allowed in a minute; try again shortly")
    return [*recent, now_ms]


def _make(rt: Runtime, token: str, plan: Callable[[Snapshot], Change]) -> Change:
    return rt.optimistically(lambda: _commit(rt, manager(rt, token), plan), Budget(rt.clock, _PATIENCE_MS))


def _commit(rt: Runtime, caller: Caller, plan: Callable[[Snapshot], Change]) -> Change:
    main = caller.main
    partner = main.integration.id, main.integration.created_ms
    recent = rt.partners.recent_changes(*partner)
    times_ms = counted(recent.times_ms, rt.clock.now_ms())
    change = plan(main)
    old, new = change.old, change.new
    if new == old:
        return change
    further = [(old, new)] if old and names.is_endpoint(new.integration.id) else []
    creation = [] if old else rt.integrations.create(new)
    note = rt.partners.note_change(*partner, recent, times_ms, _alert(change))
    revisions.commit(rt, [(main, change.main), *further], *creation, note)
    rt.telemetry.log(
        LogMessage.PARTNER, integration=new.integration.id, action=change.action, host=_host(new), link=caller.link_id
    )
    return change


def _alert(change: Change) -> Alert:
    """Returns the alert that tells staff of a change. It names only the URL's host, since a URL may hold a secret."""
    old, new, integration = change.old, change.new, change.new.integration.id
    facts = []
    if old is None or not new.integration.has_url_of(old.integration):
        facts.append(f"Its new URL is at {_host(new)}.")
    if old is None or new.integration.subscription.types != old.integration.subscription.types:
        facts.append(f"Its event types are {_told(new.integration.subscription.types)}.")
    detail = " ".join([*facts, "If the partner did not mean this, end their links with `portal-link --revoke`."])
    shown = names.main_of(integration) if new.integration.deleting else integration
    return Alert(
        integration, f"{integration} was {change.action} by its partner", detail, f"integration show {shown}", "change"
    )


def _host(snapshot: Snapshot) -> str | None:
    return snapshot.integration.url and parse_url(snapshot.integration.url).host


def _told(types: Types) -> str:
    return ", ".join(map(quoted, types[:_TYPES_TOLD])) + ", and others" * (len(types) > _TYPES_TOLD) or "none"
