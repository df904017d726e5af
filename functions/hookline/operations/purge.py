"""Removes what is stored for a deleted integration, and nothing of one that is made later under the same id."""

from dataclasses import replace
from functools import partial
from itertools import islice

from hookline.integrations import audiences, endpoints
from hookline.model.feed.feed import Snapshot
from hookline.model.jobs import Purge
from hookline.runtime import Runtime
from hookline.store.table import Write

_REJECTED_PER_STEP = 100
_LANDING_MS = 5000
"""The wait before the purge's last look, so that items which were being written at the deletion have landed."""


def purge(rt: Runtime, job: Purge) -> Purge | None:
    """Does one step, and returns what is left of the job."""
    if snapshot := _doomed(rt, job):
        endpoints.pass_on(rt, snapshot)  # The delete command may have stopped before it reached the endpoints.
    if rt.optimistically(partial(_delete_some, rt, job)):
        return job
    if reached := _drop_rejected(rt, job):
        return replace(job, after=reached)
    rt.clock.sleep_ms(_LANDING_MS)
    if rt.optimistically(partial(_delete_some, rt, job)) or _awaits_endpoints(rt, job):
        return job
    rt.optimistically(partial(_remove, rt, job))
    return None


def _doomed(rt: Runtime, job: Purge) -> Snapshot | None:
    """Returns the integration to purge, or None if it is gone or its id now belongs to a new one."""
    snapshot = rt.integrations.snapshot(job.integration)
    return snapshot if snapshot and snapshot.integration.created_ms == job.created_ms else None


def _awaits_endpoints(rt: Runtime, job: Purge) -> bool:
    """Returns whether any endpoint remains. Endpoints go first, so that a new integration with this id finds none."""
    return len(rt.integrations.family(job.integration)) > 1 and _doomed(rt, job) is not None


def _delete_some(rt: Runtime, job: Purge) -> bool:
    snapshot = _doomed(rt, job)
    if snapshot is None or not (deletes := _leave_some(rt, snapshot) or rt.integrations.delete_some_of(snapshot)):
        return False
    rt.table.write(*deletes)
    return True


def _leave_some(rt: Runtime, snapshot: Snapshot) -> list[Write]:
    some = rt.audiences.of(snapshot.feed.id)[: audiences.PER_STEP]
    return [rt.integrations.unrevised(snapshot), *rt.audiences.leave(snapshot.feed.id, some)] if some else []


def _drop_rejected(rt: Runtime, job: Purge) -> str | None:
    """Drops the integration's events from a page of rejected ones. Returns the page's last id, or None at the end."""
    reached, ours = None, []
    for rejected in islice(rt.rejected.each(job.after), _REJECTED_PER_STEP):
        reached = rejected.id
        if job.integration in rejected.integrations:
            ours.append(rejected.id)
    if _doomed(rt, job) is None:
        return None
    for rejected_id in ours:
        rt.rejected.drop(rejected_id)
    return reached


def _remove(rt: Runtime, job: Purge) -> None:
    if snapshot := _doomed(rt, job):
        rt.table.write(*rt.integrations.remove(snapshot))
