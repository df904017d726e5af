"""Stamps the events that a disconnect has cancelled or a sender has passed over as superseded, so that they expire."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from hookline.events import endings
from hookline.model.event import Event, EventStatus
from hookline.model.feed import transitions
from hookline.model.feed.feed import Snapshot
from hookline.model.jobs import Stamp
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import MAX_WRITES, Write

_EVENTS_PER_PAGE = 250
_PAGE_MS = 1300
"""The least time for stamping a whole page, which takes under 1,300 write units. A partition has 1,000 a second."""


def stamp(rt: Runtime, job: Stamp) -> Stamp | None:
    """Does one page of the job's range, and returns what is left of the job.

    Once the range is done, it goes on to the cancelled events that the cursor had passed because they waited elsewhere.
    """
    began_ms = rt.clock.now_ms()
    events = next(rt.log.pages(job.integration, job.after + 1, job.through, _EVENTS_PER_PAGE, payloads=False), [])
    reached = events[-1].sequence if events else job.through
    stamped = _stamp_ended(rt, job, events) if events else 0
    if stamped is None:
        return None
    if reached < job.through:
        rt.clock.sleep_ms(began_ms + _PAGE_MS * stamped // len(events) - rt.clock.now_ms())
    elif not _stamp_waiting(rt, job):
        return None
    return replace(job, after=reached)


def _stamp_ended(rt: Runtime, job: Stamp, events: list[Event]) -> int | None:
    """Stamps the cancelled and superseded events. Returns how many, or None if the job's integration has gone."""
    covered = rt.states.covered(events)
    # The feed is read last, which proves that the events and entries are not a namesake's, nor half deleted.
    if (snapshot := _own(rt, job)) is None:
        return None
    statuses = (
        (event, transitions.true_status(event, snapshot.feed, covered=event.sequence in covered))
        for event in events
        if event.status is EventStatus.PENDING
    )
    # An event that a batch has delivered is the sender's to stamp.
    ended = [(event, status) for event, status in statuses if status in (EventStatus.CANCELLED, EventStatus.SUPERSEDED)]
    return len(endings.stamp_each(rt, ended))


def _stamp_waiting(rt: Runtime, job: Stamp) -> bool:
    """Stamps some of the cancelled events among the retries or in lines. Returns False if there were none."""
    if (snapshot := _own(rt, job)) is None or snapshot.feed.cancelled_through < job.through:
        return False
    sequences, removals = _waiting(rt, snapshot, job.through)
    events = list(rt.log.get_many(job.integration, sequences, payloads=False).values())
    if not sequences or _stamp_ended(rt, job, events) is None:
        return False
    with suppress(Refused):  # Staff have changed something meanwhile, and the next step looks again.
        rt.table.write(*removals, *[rt.integrations.unrevised(snapshot)] * bool(removals))
    return True


def _waiting(rt: Runtime, snapshot: Snapshot, through: int) -> tuple[list[int], list[Write]]:
    """Returns the sequences of some waiting events, and the writes that remove their lines once they are stamped."""
    rt.log.await_touched(snapshot.feed)
    retries = (retry.sequence for retry in rt.log.all_retries(snapshot.feed.id) if retry.sequence <= through)
    if sequences := list(islice(retries, MAX_WRITES)):
        return sequences, []
    return rt.lines.cancelled(snapshot.feed, through, MAX_WRITES - 1)


def _own(rt: Runtime, job: Stamp) -> Snapshot | None:
    """Returns the job's integration, unless it is being deleted or a namesake has taken its place."""
    snapshot = rt.integrations.landed_snapshot(job.integration)
    is_own = snapshot and snapshot.integration.created_ms == job.created_ms and not snapshot.integration.deleting
    return snapshot if is_own else None
