"""Holds, resumes, disconnects and deletes an integration."""

from collections.abc import Callable
from dataclasses import replace

from hookline.feed import transitions
from hookline.feed.feed import Feed, Snapshot
from hookline.integrations.revisions import disconnected, revise, with_settings
from hookline.platform.errors import Conflict
from hookline.runtime import Runtime


def hold(rt: Runtime, integration: str) -> Snapshot:
    return _revise_feed(rt, integration, transitions.hold)


def resume(rt: Runtime, integration: str) -> Snapshot:
    def change(old: Snapshot) -> Snapshot:
        if old.integration.url is None:
            raise Conflict(f"{integration} has no URL: give it one with `integration update --url` first")
        if old.integration.api_key_hash is None:
            raise Conflict(f"{integration} has no API key: give it one with `integration rotate-key` first")
        return replace(old, feed=transitions.resume(old.feed, rt.clock.now_ms()))

    return revise(rt, integration, change)


def retry_now(rt: Runtime, integration: str) -> Snapshot:
    return _revise_feed(rt, integration, lambda feed: transitions.retry_now(feed, rt.clock.now_ms()))


def disconnect(rt: Runtime, integration: str) -> Snapshot:
    return revise(rt, integration, lambda old: disconnected(old, "staff disconnected it"))


def revoke_key(rt: Runtime, integration: str) -> Snapshot:
    def change(old: Snapshot) -> Snapshot:
        return disconnected(with_settings(old, replace(old.integration, api_key_hash=None)), "its key was revoked")

    return revise(rt, integration, change)


def delete(rt: Runtime, integration: str) -> Snapshot:
    """Stops the integration at once. A job then removes what is stored for it, and last the integration itself."""

    def change(old: Snapshot) -> Snapshot:
        emptied = replace(old.integration, api_key_hash=None, audiences=(), deleting=True)
        return disconnected(replace(old, integration=emptied), "it is being deleted")

    snapshot = rt.existing(integration)
    return snapshot if snapshot.integration.deleting else revise(rt, integration, change)


def _revise_feed(rt: Runtime, integration: str, change: Callable[[Feed], Feed]) -> Snapshot:
    return revise(rt, integration, lambda old: replace(old, feed=change(old.feed)))
