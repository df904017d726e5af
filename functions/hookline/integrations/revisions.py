"""Commits staff's changes to integrations, and has the steps that several of those changes share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain

from hookline.events import claims, report
from hookline.model.errors import Conflict
from hookline.model.feed import transitions
from hookline.model.feed.feed import Snapshot
from hookline.model.jobs import Job, Purge, Stamp
from hookline.model.partner.integration import Integration
from hookline.runtime import Runtime
from hookline.store.table import Write


def revise(rt: Runtime, integration: str, change: Callable[[Snapshot], Snapshot]) -> Snapshot:
    """Commits `change` together with the jobs that it calls for, and returns the new snapshot."""

    def write() -> Snapshot:
        old = undeleted(rt.existing(integration))
        new = change(old)
        commit(rt, [(old, new)])
        return new

    return rt.optimistically(write)


def commit(rt: Runtime, changes: Iterable[tuple[Snapshot, Snapshot]], *also: Write) -> None:
    """Writes each (old, new) pair in one transaction. An unchanged pair adds the condition that `old` is current."""
    changes = list(changes)
    writes = list(chain.from_iterable(_writes(rt, old, new) for old, new in changes if new != old))
    if writes or also:
        rt.table.write(*writes, *also, *(rt.integrations.unrevised(old) for old, new in changes if new == old))
    for old, new in changes:
        report.status(rt.telemetry, old.feed, new.feed)
    claims.outwait(rt, *(old.feed for old, _ in changes))


def undeleted(snapshot: Snapshot) -> Snapshot:
    if snapshot.integration.deleting:
        raise Conflict(f"{snapshot.integration.id} is being deleted")
    return snapshot


def with_settings(old: Snapshot, integration: Integration) -> Snapshot:
    if integration == old.integration:
        return old
    return replace(old, integration=integration, feed=transitions.touch(old.feed))


def with_credentials(old: Snapshot, integration: Integration, now_ms: int) -> Snapshot:
    """Returns `with_settings`, and also tells the feed if the credentials of its requests have changed."""
    new = with_settings(old, integration)
    if integration.has_credentials_of(old.integration, now_ms):
        return new
    return replace(new, feed=transitions.credentials_changed(new.feed, integration.policy, now_ms))


def without_links(old: Snapshot) -> Snapshot:
    return with_settings(old, replace(old.integration, link_generation=old.integration.link_generation + 1))


def pinned(snapshot: Snapshot) -> Snapshot:
    """Returns the snapshot with its counter's version raised, so that its commit fails if an event was recorded."""
    return replace(snapshot, counter=replace(snapshot.counter, version=snapshot.counter.version + 1))


def disconnected(old: Snapshot, reason: str) -> Snapshot:
    return pinned(replace(old, feed=transitions.disconnect(old.feed, old.counter.last_sequence, reason)))


def deleted(old: Snapshot) -> Snapshot:
    emptied = replace(old.integration, api_key_hash=None, deleting=True)
    return disconnected(replace(old, integration=emptied), "it is being deleted")


def _writes(rt: Runtime, old: Snapshot, new: Snapshot) -> list[Write]:
    jobs = [rt.jobs.start(job, rt.clock.now_ms()) for job in _jobs(old, new)]
    return [*rt.integrations.revise(old, new), *jobs]


def _jobs(old: Snapshot, new: Snapshot) -> Sequence[Job]:
    if new.integration.deleting:
        return [Purge(new.integration.id, new.integration.created_ms)]
    if new.feed.cancelled_through > old.feed.cancelled_through:
        return [Stamp(new.integration.id, new.integration.created_ms, old.feed.passed, new.feed.cancelled_through)]
    return []
