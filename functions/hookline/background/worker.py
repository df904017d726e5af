"""Runs background jobs, a page at a time. Progress is stored after each page, so a crash repeats at most one."""

from dataclasses import replace
from itertools import islice

from hookline.background.jobs import Cancel, FanOut, Job, Purge, Repair
from hookline.feed.event import EventStatus
from hookline.feed.feed import Feed
from hookline.log import endings
from hookline.operations.purge import purge
from hookline.platform.clock import Budget
from hookline.platform.errors import NotFound, TooNew
from hookline.publishing import intake, recording
from hookline.publishing.publication import Publication
from hookline.runtime import Runtime
from hookline.state.repair import TopicRepair
from hookline.store.dynamo import Refused

SLICE_MS = 15_000
_MEMBERS_PER_PAGE = 50
_ITEMS_PER_PAGE = 100


def work(rt: Runtime, job_id: str) -> None:
    budget = Budget(rt.clock, SLICE_MS)
    try:
        job = rt.jobs.get(job_id)
    except TooNew as error:
        rt.telemetry.error(error, job=job_id)  # It stays in the table, for the release that knows it.
        return
    while job and (job := _step(rt, job, budget)):
        out_of_time = budget.spent
        try:
            rt.table.write(rt.jobs.save_progress(job, rt.clock.now_ms(), signal=out_of_time))
        except Refused:
            return  # Staff erased what it was about.
        if out_of_time:
            return


def _step(rt: Runtime, job: Job, budget: Budget) -> Job | None:
    """What is left of the job, or None once it is finished and removed."""
    left: Job | None
    match job:
        case Repair():
            return None if TopicRepair(rt, job).run(budget) else job
        case FanOut():
            left = _fan_out(rt, job)
        case Cancel():
            left = _cancel(rt, job)
        case Purge():
            left = purge(rt, job)
    if left is None:
        rt.jobs.drop(job)
    return left


def _fan_out(rt: Runtime, job: FanOut) -> FanOut | None:
    members = rt.integrations.members(job.audience, job.after, _MEMBERS_PER_PAGE)
    if not members and job.after is None:
        recording.report_ignored(rt, "empty audience", audience=job.audience, type=job.content.type)
    for member in members:
        # Each member's idempotency key is what makes it safe to repeat a page.
        publication = Publication(member, False, job.key, job.content)
        try:
            recording.record(rt, member, [publication])
        except NotFound:
            continue
        except TooNew as error:
            intake.set_aside(rt, publication, str(error))
    return replace(job, after=members[-1]) if len(members) == _MEMBERS_PER_PAGE else None


def _cancel(rt: Runtime, job: Cancel) -> Cancel | None:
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
