"""Stamps the superseded events that a sender has passed over, so that they expire."""

from dataclasses import replace

from hookline.events import endings
from hookline.model.feed import transitions
from hookline.model.jobs import Stamp
from hookline.runtime import Runtime

_EVENTS_PER_PAGE = 250
_PAGE_MS = 1300
"""A page ends at 1 MB, so stamping all of it takes under 1,300 write units. A partition has 1,000 a second."""


def stamp(rt: Runtime, job: Stamp) -> Stamp | None:
    """Does one page, and returns what is left of the job."""
    began_ms = rt.clock.now_ms()
    events = next(rt.log.pages(job.integration, job.after + 1, job.through, _EVENTS_PER_PAGE, payloads=False), [])
    covered = rt.states.covered(events)
    # After the events and the index were read, so that neither can be a namesake's, or half deleted.
    snapshot = rt.integrations.landed_snapshot(job.integration)
    if snapshot is None or snapshot.integration.deleting or snapshot.integration.created_ms != job.created_ms:
        return None
    feed = snapshot.feed
    # One that a batch has delivered is the sender's to stamp.
    superseded = [event for event in events if event.sequence in covered and not feed.has_delivered(event.sequence)]
    endings.stamp_each(rt, [(event, transitions.true_status(event, feed, covered=True)) for event in superseded])
    if not events or events[-1].sequence == job.through:
        return None
    rt.clock.sleep_ms(began_ms + _PAGE_MS * len(superseded) // len(events) - rt.clock.now_ms())
    return replace(job, after=events[-1].sequence)
