"""Runs background jobs, a page at a time. Progress is stored after each page, so a crash repeats at most one."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from hookline.aws.clock import Budget
from hookline.events.state.expiry import expire
from hookline.events.state.repair import repair
from hookline.model.jobs import Expire, FanOut, Job, Migrate, Purge, Recheck, Repair, Stamp, StoredJob, job_group
from hookline.operations.erasure import recheck
from hookline.operations.purge import purge
from hookline.operations.stamping import stamp
from hookline.publishing.fan_out import fan_out
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused

SLICE_MS = 15_000
_MAX_SIGNALLED = 1000

_STEPS: dict[type[Job], Callable[[Runtime, Any, Budget], Job | None]] = {
    FanOut: fan_out,
    Repair: repair,
    Stamp: lambda rt, job, _: stamp(rt, job),
    Purge: lambda rt, job, _: purge(rt, job),
    Recheck: lambda rt, job, _: recheck(rt, job),
    Expire: lambda rt, job, _: expire(rt, job),
    Migrate: lambda rt, job, _: rt.optimistically(partial(rt.migrations.step, job)),
}
"""For each kind of job, the function that does one step and returns what is left of the job."""


def work(rt: Runtime, job_id: str) -> None:
    budget = Budget(rt.clock, SLICE_MS)
    job = rt.jobs.get(job_id)
    while job:
        if (left := _STEPS[type(job)](rt, job, budget)) is None:
            if not isinstance(job, Repair):  # A repair removes its job in the transaction that finds its topic whole.
                rt.jobs.drop(job)
            return
        job = left
        out_of_time = budget.spent
        try:
            rt.table.write(rt.jobs.save_progress(job, rt.clock.now_ms(), signal=out_of_time))
        except Refused:
            return  # Another worker has finished the job, or it has been started afresh.
        if out_of_time:
            return


def signal_lost(rt: Runtime, job_id: str, stalled_before_ms: int) -> None:
    """Queues again a group's other stalled jobs. Messages are served in order, so theirs must have been lost."""

    def signal(job: StoredJob) -> None:
        with suppress(Refused):
            rt.table.write(rt.jobs.signal(job, rt.clock.now_ms()))

    others = (job for job in rt.jobs.unfinished(job_group(job_id)) if job.id != job_id)
    rt.threads.each(signal, islice((job for job in others if job.touched_ms < stalled_before_ms), _MAX_SIGNALLED))
