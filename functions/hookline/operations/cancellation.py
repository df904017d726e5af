"""Stamps the events that a disconnect has cancelled, so that they expire."""

from dataclasses import replace
from itertools import islice

from hookline.background.jobs import Cancel
from hookline.feed.event import EventStatus
from hookline.feed.feed import Feed
from hookline.log import endings
from hookline.runtime import Runtime

_ITEMS_PER_PAGE = 100


def cancel(rt: Runtime, job: Cancel) -> Cancel | None:
    if job.after < job.through:
        reached = min(job.after + _ITEMS_PER_PAGE, job.through)
        sequences = list(range(job.after + 1, reached + 1))
    else:
        reached, sequences = job.through, _cancelled_retries(rt, job)
    events = rt.log.get_many(job.integration, sequences, payloads=False)
    # After the events were read, so that they cannot be those of a namesake which has not cancelled them.
    if not sequences or _cancelling(rt, job) is None:
        return None
    for event in events.values():
        endings.stamp(rt, event, EventStatus.CANCELLED)
    return replace(job, after=reached)


def _cancelled_retries(rt: Runtime, job: Cancel) -> list[int]:
    if (feed := _cancelling(rt, job)) is None:
        return []
    rt.log.await_touched(feed)
    retries = (retry.sequence for retry in rt.log.all_retries(job.integration) if retry.sequence <= job.through)
    return list(islice(retries, _ITEMS_PER_PAGE))


def _cancelling(rt: Runtime, job: Cancel) -> Feed | None:
    """The feed, if the job is its own. One that is being deleted needs no stamps."""
    snapshot = rt.integrations.landed_snapshot(job.integration)
    if snapshot is None or snapshot.integration.deleting or snapshot.feed.cancelled_through < job.through:
        return None
    return snapshot.feed
