"""Creates integrations and changes their settings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from hookline.events import backlog
from hookline.integrations import audiences, endpoints, settings, slips
from hookline.integrations.policies import read_policy
from hookline.integrations.revisions import commit, disconnected, pinned, revise, with_credentials
from hookline.integrations.rotation import free_key_hash
from hookline.integrations.specs import Changes, NewIntegration
from hookline.model.errors import Conflict
from hookline.model.feed import transitions
from hookline.model.feed.feed import Counter, Feed, FeedStatus, Snapshot
from hookline.model.http.dialects import signing_key
from hookline.model.partner import credentials
from hookline.model.partner.integration import Integration, default_dialect
from hookline.model.partner.policy import Order
from hookline.model.partner.shape import Body
from hookline.model.partner.subscription import EVERY_TYPE, Subscription, read_types
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused


@dataclass(frozen=True, slots=True)
class Created:
    """A new integration, with its secret and API key, which are shown only this once. An endpoint has no key."""

    snapshot: Snapshot
    secret: str = field(repr=False)
    api_key: str | None = field(repr=False)


def create(rt: Runtime, spec: NewIntegration) -> Created:
    wanted = sorted(set(spec.audiences or ()))
    first, rest = wanted[: audiences.WITH_CREATION], wanted[audiences.WITH_CREATION :]

    def write() -> Created:
        main = endpoints.main_for(rt, spec.id)
        created = plan_creation(rt, spec, main)
        listing = [(main, endpoints.with_endpoint(main, created.snapshot))] if main else []
        try:
            commit(rt, listing, *rt.integrations.create(created.snapshot), *rt.audiences.join(spec.id, first))
        except Refused:
            if main:
                raise
            raise Conflict(f"the integration {spec.id}, or its API key, exists already") from None
        return created

    created = rt.optimistically(write)
    if rest:
        audiences.change(rt, created.snapshot.integration, join=rest, leave=())
    return created


def plan_creation(rt: Runtime, spec: NewIntegration, main: Snapshot | None) -> Created:
    """Checks `spec` and returns the integration that it would create, storing nothing. An endpoint needs `main`."""
    if namesake := rt.integrations.snapshot(spec.id):
        going = "is still being deleted; try again in a moment"
        raise Conflict(f"the integration {spec.id} {going if namesake.integration.deleting else 'exists already'}")
    now_ms = rt.clock.now_ms()
    secret = credentials.make_secret(rt.clock.random(32)) if spec.secret is None else spec.secret
    api_key = credentials.make_api_key(rt.clock.random(32)) if spec.api_key is None and not main else spec.api_key
    policy = read_policy("ordered" if spec.policy is None else spec.policy)
    dialect = spec.given_dialect or (main.integration.dialect if main else default_dialect(policy))
    signing_key(secret, dialect)
    key_hash = None if api_key is None else free_key_hash(rt, api_key, spec.id)
    blank = Integration(spec.id, spec.id, now_ms, policy, dialect, None, key_hash, rt.vault.seal(spec.id, secret))
    if main:
        blank = endpoints.like(main.integration, blank)
        if spec.headers is None and (user_agent := main.integration.user_agent):
            spec = spec.model_copy(update={"headers": {"User-Agent": user_agent}})
    elif spec.allowed_types is not None:
        allowed = Subscription(read_types(spec.allowed_types, ()))
        slips.check_types(rt, blank.subscription, allowed, EVERY_TYPE)
        blank = replace(blank, subscription=allowed)
    retired = None if spec.gives("next_sequence") else rt.integrations.retired_sequence(spec.id)
    first = retired + 1 if retired else spec.next_sequence
    counter, feed = Counter(now_ms, first, first - 1), _first_feed(spec, main, first, now_ms)
    if retired:
        feed = transitions.continuing(feed, now_ms)
    integration = settings.changed(rt, blank, spec, main.integration if main else None)
    return Created(Snapshot(integration, feed, counter, revision=now_ms), secret, api_key)


def snapshots(rt: Runtime, integrations: Iterable[str]) -> list[Snapshot]:
    """Returns those of the integrations that still exist."""
    return list(filter(None, rt.threads.each(rt.integrations.snapshot, integrations)))


def update(rt: Runtime, integration: str, changes: Changes, *, force: bool = False) -> Snapshot:
    def change(old: Snapshot) -> Snapshot:
        if not force:
            slips.check_audiences_are_kept(rt, old.integration, changes.audiences)
        return plan_update(rt, old, changes, endpoints.main_for(rt, integration), force=force)

    revised = revise(rt, integration, change)
    if not revised.is_connected:
        endpoints.pass_on(rt, revised)
    audiences.replace_all(rt, revised.integration, changes.audiences)
    return revised


def plan_update(rt: Runtime, old: Snapshot, changes: Changes, main: Snapshot | None, *, force: bool) -> Snapshot:
    """Returns the integration with `changes` applied, or `old` itself if they change nothing. It stores nothing."""
    before, now_ms = old.integration, rt.clock.now_ms()
    after = settings.changed(rt, before, changes, main.integration if main else None)
    if after == before:
        return old
    if not force:
        slips.check_filter(rt, old, after.subscription)
        slips.check_endpoints_are_fed(rt, before, after.subscription)
    new = with_credentials(old, after, now_ms)
    if before.shape.body is Body.DATA and after.shape.body is not Body.DATA:
        new = pinned(replace(new, integration=replace(after, bare_through=old.counter.last_sequence)))
    if after.policy.batches and not before.policy.batches:
        _require_envelopes(rt, new)
    if after.policy.order is not before.policy.order:
        _require_rest(rt, old, "ordered" if after.policy.ordered != before.policy.ordered else "order_by")
        new = pinned(replace(new, feed=transitions.unblocked(new.feed, now_ms)))
    if after.whole_url(rt.vault.open) == before.whole_url(rt.vault.open):
        return new
    if after.url is None:
        return disconnected(new, "its URL was removed")
    return replace(new, feed=transitions.url_changed(new.feed, after.policy, now_ms))


def renumbered(old: Snapshot, next_sequence: int) -> Snapshot:
    """Returns the snapshot with its feed starting at `next_sequence`. The feed must have no events yet."""
    counter = Counter(old.counter.version + 1, next_sequence, next_sequence - 1)
    return replace(old, counter=counter, feed=transitions.advance(transitions.touch(old.feed), next_sequence - 1, None))


def _first_feed(spec: NewIntegration, main: Snapshot | None, first_sequence: int, now_ms: int) -> Feed:
    # An export marks a held integration's endpoints as held too. They only follow that hold, so one resume ends all.
    held = spec.held and not (main and main.feed.status is FeedStatus.HELD)
    feed = transitions.new_feed(spec.id, first_sequence, now_ms, held=held)
    if spec.url is None:
        return transitions.disconnect(feed, feed.cursor, "it has no URL")
    return transitions.follow(feed, main.feed.status, feed.cursor, now_ms) if main else feed


def _require_envelopes(rt: Runtime, snapshot: Snapshot) -> None:
    """Refuses batching while an event whose body is data alone is pending, since a batch cannot hold such a body."""
    through = snapshot.integration.bare_through
    if through and (first := backlog.measure(rt, snapshot).first) and first.sequence <= through:
        raise Conflict(f"batches can begin once the events up to {through}, which have body 'data', have been sent")


def _require_rest(rt: Runtime, old: Snapshot, key: str) -> None:
    """Refuses a change of order unless the feed is idle. A sender's progress keeps the version, so none may run."""
    if waiting := backlog.measure(rt, old).count:
        raise Conflict(f"{key} changes only while the backlog is empty, and {old.feed.id} has {waiting} pending")
    if old.feed.lease:
        raise Conflict(f"{key} changes only while no request is on its way to {old.feed.id}; try again in a moment")
    if old.order is Order.RESOURCE and any(rt.lines.by_due_time(old.feed, 1)):
        raise Conflict(f"{key} changes only once no resource of {old.feed.id} waits; `integration resume` ends that")
