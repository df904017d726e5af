"""Stamps the events that a disconnect has cancelled, so that they expire."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from hookline.events import endings
from hookline.model.event import EventStatus
from hookline.model.feed.feed import Snapshot
from hookline.model.jobs import Cancel
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import MAX_WRITES, Write

_ITEMS_PER_PAGE = 100


def cancel(rt: Runtime, job: Cancel) -> Cancel | None:
    """First the events past the cursor, then those that the cursor had passed because they wait somewhere else."""
    reached = min(job.after + _ITEMS_PER_PAGE, job.through)
    sequences, removals = (list(range(job.after + 1, reached + 1)), []) if job.after < reached else _waiting(rt, job)
    events = rt.log.get_many(job.integration, sequences, payloads=False)
    # After the events were read, so that they cannot be those of a namesake which has not cancelled them.
    if not sequences or (snapshot := _cancelling(rt, job)) is None:
        return None
    for event in events.values():
        endings.stamp(rt, event, EventStatus.CANCELLED)
    with suppress(Refused):  # Staff have changed something meanwhile, and the next step looks again.
        rt.table.write(*removals, *[rt.integrations.unrevised(snapshot)] * bool(removals))
    return replace(job, after=reached)


def _waiting(rt: Runtime, job: Cancel) -> tuple[list[int], list[Write]]:
    """Some of the cancelled events among the retries or in lines, and what to remove once they are stamped."""
    if (snapshot := _cancelling(rt, job)) is None:
        return [], []
    rt.log.await_touched(snapshot.feed)
    retries = (retry.sequence for retry in rt.log.all_retries(job.integration) if retry.sequence <= job.through)
    if sequences := list(islice(retries, _ITEMS_PER_PAGE)):
        return sequences, []
    return rt.lines.cancelled(snapshot.feed, job.through, MAX_WRITES - 1)


def _cancelling(rt: Runtime, job: Cancel) -> Snapshot | None:
    """The integration, if the job is its own. One that is being deleted needs no stamps."""
    snapshot = rt.integrations.landed_snapshot(job.integration)
    if snapshot is None or snapshot.integration.deleting or snapshot.feed.cancelled_through < job.through:
        return None
    return snapshot
