"""Manages a partner's further endpoints. Each is an integration, `ID.NAME`, which its main integration `ID` lists.

A hold, disconnect or deletion is written to the main integration first, and is then passed on to each endpoint.
"""

from dataclasses import replace
from functools import partial

from hookline.integrations import revisions
from hookline.model import names
from hookline.model.errors import Conflict, NotFound, quoted
from hookline.model.feed import transitions
from hookline.model.feed.feed import Snapshot
from hookline.model.partner.integration import Further, Integration
from hookline.model.partner.subscription import Subscription
from hookline.runtime import Runtime

MAX_ENDPOINTS = 10


def main_for(rt: Runtime, integration: str) -> Snapshot | None:
    """Returns a further endpoint's main integration, or None if `integration` is itself a main one."""
    return rt.existing(names.main_of(integration)) if names.is_endpoint(integration) else None


def named(rt: Runtime, main: Snapshot, name: str) -> Snapshot:
    if name == names.MAIN:
        return main
    integration = names.endpoint_id(main.integration.id, name)
    snapshot = listed(rt, integration) if integration in main.integration.endpoint_ids else None
    if snapshot is None:
        raise NotFound(f"there is no endpoint {quoted(name)}")
    return snapshot


def listed(rt: Runtime, integration: str) -> Snapshot | None:
    """Returns a listed endpoint, even if the list landed before it did, or None if it has been deleted since."""
    snapshot = rt.integrations.snapshot(integration) or rt.integrations.landed_snapshot(integration)
    return snapshot if snapshot and not snapshot.integration.deleting else None


def is_namesake(main: Integration, endpoint: Integration) -> bool:
    """Returns whether the endpoint was deleted and added again between the reads of `main` and `endpoint`."""
    name = names.name_of(endpoint.id)
    return any(each.name == name and each.created_ms != endpoint.created_ms for each in main.endpoints)


def like(main: Integration, blank: Integration) -> Integration:
    """Returns `blank` with the settings that a new endpoint inherits from `main`. It inherits no credential."""
    types = Subscription(main.subscription.allowed)
    return replace(blank, name=main.name, policy=main.policy, shape=main.shape, subscription=types)


def with_endpoint(main: Snapshot, new: Snapshot) -> Snapshot:
    old = revisions.undeleted(main).integration
    if len(old.endpoints) >= MAX_ENDPOINTS:
        raise Conflict(f"{old.id} has {MAX_ENDPOINTS} endpoints beside {names.MAIN}, which is the most")
    added = Further(names.name_of(new.integration.id), main.counter.last_sequence, new.integration.created_ms)
    return revisions.with_settings(main, replace(old, endpoints=(*old.endpoints, added)))


def without_endpoint(main: Snapshot, integration: str) -> Snapshot:
    rest = tuple(each for each in main.integration.endpoints if each.name != names.name_of(integration))
    changed = replace(main.integration, endpoints=rest)
    return main if main.integration.deleting else revisions.with_settings(main, changed)


def following(main: Snapshot, old: Snapshot, now_ms: int) -> Snapshot:
    if main.integration.deleting:
        return revisions.deleted(old)
    new = replace(old, feed=transitions.follow(old.feed, main.feed.status, old.counter.last_sequence, now_ms))
    return revisions.pinned(new) if new.feed.status is not old.feed.status and not new.is_connected else new


def pass_on(rt: Runtime, main: Snapshot) -> Snapshot:
    """Makes each endpoint follow `main`'s status, and returns `main`. Repeating it finishes an interrupted call."""

    def follow(integration: str) -> None:
        # The write depends on a fresh read of `main`, or a hold could be passed on after the resume that ended it.
        current, old = map(rt.integrations.landed_snapshot, (main.integration.id, integration))
        if current and old:
            new = old if old.integration.deleting else following(current, old, rt.clock.now_ms())
            revisions.commit(rt, [(old, new), (current, current)])

    for integration in main.integration.endpoint_ids:
        rt.optimistically(partial(follow, integration))
    return main
