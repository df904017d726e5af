"""Holds, resumes, disconnects and deletes an integration, and with it its further endpoints."""

from collections.abc import Callable
from dataclasses import replace

from hookline.events import claims
from hookline.integrations import endpoints
from hookline.integrations.revisions import commit, deleted, disconnected, revise, without_links
from hookline.model.errors import Conflict
from hookline.model.feed import transitions
from hookline.model.feed.feed import Snapshot
from hookline.model.partner import credentials
from hookline.runtime import Runtime


def hold(rt: Runtime, integration: str) -> Snapshot:
    return _revise_all(rt, integration, lambda old: replace(old, feed=transitions.hold(old.feed)))


def resume(rt: Runtime, integration: str) -> Snapshot:
    def change(old: Snapshot) -> Snapshot:
        main = endpoints.main_for(rt, integration)
        if old.integration.url is None:
            raise Conflict(f"{integration} has no URL: give it one with `integration update --url` first")
        if main is None and old.integration.api_key_hash is None:
            raise Conflict(f"{integration} has no API key: give it one with `integration rotate-key` first")
        if main and not main.is_connected:
            raise Conflict(f"{main.integration.id} is disconnected, so its endpoints get no events: resume it first")
        if not old.is_connected:
            endpoints.pass_on(rt, old)  # An interrupted disconnect must reach every endpoint before this resume.
        return replace(old, feed=transitions.resume(old.feed, rt.clock.now_ms()))

    return _revise_all(rt, integration, change)


def retry_now(rt: Runtime, integration: str) -> Snapshot:
    return revise(rt, integration, lambda old: replace(old, feed=transitions.retry_now(old.feed, rt.clock.now_ms())))


def disconnect(rt: Runtime, integration: str) -> Snapshot:
    return _revise_all(rt, integration, lambda old: disconnected(old, "staff disconnected it"))


def revoke_key(rt: Runtime, integration: str) -> Snapshot:
    def change(old: Snapshot) -> Snapshot:
        keyless = replace(old, integration=replace(old.integration, api_key_hash=None))
        return disconnected(without_links(keyless), "its key was revoked")

    credentials.require_main(integration)
    return _revise_all(rt, integration, change)


def delete(rt: Runtime, integration: str) -> Snapshot:
    """Stops the integration at once. A job then removes what is stored for it, and finally the integration itself."""

    def write() -> Snapshot:
        old = rt.existing(integration)
        if old.integration.deleting:
            claims.outwait(rt, old.feed)  # The deletion may have been written only a moment ago.
            return old
        new, main = deleted(old), endpoints.main_for(rt, integration)
        commit(rt, [(old, new), *([(main, endpoints.without_endpoint(main, integration))] if main else [])])
        return new

    return endpoints.pass_on(rt, rt.optimistically(write))


def _revise_all(rt: Runtime, integration: str, change: Callable[[Snapshot], Snapshot]) -> Snapshot:
    return endpoints.pass_on(rt, revise(rt, integration, change))
