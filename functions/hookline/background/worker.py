"""Runs background jobs, a page at a time. Progress is stored after each page, so a crash repeats at most one."""

from contextlib import suppress
from itertools import islice

from hookline.aws.clock import Budget
from hookline.events.state.expiry import expire
from hookline.events.state.repair import TopicRepair
from hookline.model.jobs import Cancel, Expire, FanOut, Job, Purge, Recheck, Repair, Stamp, StoredJob, job_group
from hookline.operations.cancellation import cancel
from hookline.operations.erasure import recheck
from hookline.operations.purge import purge
from hookline.operations.stamping import stamp
from hookline.publishing.fan_out import fan_out
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused

SLICE_MS = 15_000
_MAX_SIGNALLED = 1000


def work(rt: Runtime, job_id: str) -> None:
    budget = Budget(rt.clock, SLICE_MS)
    job = rt.jobs.get(job_id)
    while job and (job := _step(rt, job, budget)):
        out_of_time = budget.spent
        try:
            rt.table.write(rt.jobs.save_progress(job, rt.clock.now_ms(), signal=out_of_time))
        except Refused:
            return  # Staff erased what it was about, or it has been started afresh.
        if out_of_time:
            return


def signal_lost(rt: Runtime, job_id: str, stalled_before_ms: int) -> None:
    """Queues again the other jobs of a group that the sweeper found stalled, if they still are.

    A group's messages are served in order, so all that were ahead of the sweeper's have been. These jobs had none.
    """

    def signal(job: StoredJob) -> None:
        with suppress(Refused):
            rt.table.write(rt.jobs.signal(job, rt.clock.now_ms()))

    others = (job for job in rt.jobs.unfinished(job_group(job_id)) if job.id != job_id)
    rt.threads.each(signal, islice((job for job in others if job.touched_ms < stalled_before_ms), _MAX_SIGNALLED))


def _step(rt: Runtime, job: Job, budget: Budget) -> Job | None:
    """What is left of the job, or None once it is finished and removed."""
    left: Job | None
    match job:
        case Repair():
            return None if TopicRepair(rt, job).run(budget) else job
        case FanOut():
            left = fan_out(rt, job, budget)
        case Cancel():
            left = cancel(rt, job)
        case Stamp():
            left = stamp(rt, job)
        case Purge():
            left = purge(rt, job)
        case Recheck():
            left = recheck(rt, job)
        case Expire():
            left = expire(rt, job)
    if left is None:
        rt.jobs.drop(job)
    return left
