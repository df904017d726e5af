"""Records an audience's queued events for each member, in order.

A *pass* takes the audience's first few events to many members at once, in one transaction for each. No later event
begins until those have reached the last member. A pass is paced, so that it leaves the table room for other feeds.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from hookline.aws.clock import Budget
from hookline.events.state import audiences
from hookline.model.errors import NotFound
from hookline.model.intake.publication import Publication
from hookline.model.jobs import FanOut
from hookline.model.times import MINUTE_MS
from hookline.publishing import recording, rejecting
from hookline.runtime import Runtime
from hookline.store import units
from hookline.store.dynamo import Refused

_MEMBERS_PER_PAGE = 500
_BULK_FROM = 50
"""An audience with this many members has them woken through the bulk queue, so that other feeds need not wait."""
_MAX_WEIGHT = 49
"""How many plain events one member's transaction holds. It keeps a member's work well within an invocation."""
_PATIENCE_MS = MINUTE_MS
"""How long a member may fail before its copies are tried one by one, and those that fail are set aside."""
_STATE_WEIGHT = 4
_BYTES_PER_WEIGHT = 10_000


def fan_out(rt: Runtime, job: FanOut, budget: Budget) -> FanOut | None:
    """Takes a pass through one page of members, and returns what is left of `job`, which may be in a later pass."""
    jobs = _together(rt.jobs.next_fan_outs(job.audience, _MAX_WEIGHT))
    if not jobs or jobs[0].position > job.position:
        return None
    # The members are read after the jobs, or an event could reach an integration that left before it was published.
    members = rt.audiences.members(job.audience, jobs[0].after, _MEMBERS_PER_PAGE)
    for each in jobs:
        if not members and each.after is None:
            recording.report_ignored(rt, "empty audience", audience=each.audience, **each.content.for_log)
    served, others = _serve(rt, jobs, members, budget), [each for each in jobs if each.id != job.id]
    if served == len(members) < _MEMBERS_PER_PAGE:
        audiences.drop_erased(rt, jobs)
        # The last job is deleted last, since the others may have no message of their own to bring a worker back.
        for some in (others[:-1], others[-1:]):
            rt.threads.each(rt.jobs.drop, some)
        return job if others == jobs else None
    reached = members[served - 1]
    rt.threads.each(lambda each: _save(rt, each, reached), [each for each in others if each.has_yet_to_reach(reached)])
    return replace(job, after=reached) if others != jobs and job.has_yet_to_reach(reached) else job


def _together(jobs: Sequence[FanOut]) -> list[FanOut]:
    """Returns the first jobs that can share a pass.

    One that has reached fewer members than the first must wait, or new arrivals would restart the pass for ever.
    """
    taken, weight = list(jobs[:1]), sum(map(_weight, jobs[:1]))
    for job in jobs[1:]:
        if (weight := weight + _weight(job)) > _MAX_WEIGHT or (job.after or "") < (jobs[0].after or ""):
            break
        taken.append(job)
    return taken


def _weight(job: FanOut) -> int:
    own = _STATE_WEIGHT if job.content.is_state else 1
    return own + len(job.content.subjects) + len(job.content.payload) // _BYTES_PER_WEIGHT


def _serve(rt: Runtime, jobs: Sequence[FanOut], members: Sequence[str], budget: Budget) -> int:
    """Records the jobs for each member, and returns how many members from the front succeeded.

    An error for the first member is raised. Serving a later member again is safe, because of its idempotency keys.
    """
    failing_ms, whole = jobs[0].failing_ms, [job for job in jobs if not job.content.erased]
    apart = failing_ms is not None and rt.clock.now_ms() >= failing_ms + _PATIENCE_MS

    in_bulk = len(members) >= _BULK_FROM or jobs[0].after is not None
    each_ms = units.recording_ms([job.content for job in whole], rt.settings.fan_out_write_units)
    starts_ms = {member: rt.clock.now_ms() + round(place * each_ms) for place, member in enumerate(members)}

    def record(member: str) -> bool | Exception:
        if member != members[0]:
            if not budget.lasts_until(starts_ms[member]):
                return False
            rt.clock.sleep_ms(starts_ms[member] - rt.clock.now_ms())
        reaching = (job for job in whole if job.has_yet_to_reach(member))
        owed = [Publication(member, False, job.key, job.content, in_bulk=in_bulk) for job in reaching]
        try:
            with suppress(NotFound):
                for some in [[each] for each in owed] if apart else [owed]:
                    fates = [recording.record_apart(rt, *some)] if apart else recording.record(rt, some)
                    rejecting.keep_refused(rt, some, fates)
        except Exception as error:
            return error
        return True

    for served, (member, outcome) in enumerate(zip(members, rt.threads.each(record, members), strict=True)):
        if isinstance(outcome, Exception):
            if not served:
                _note_failure(rt, jobs[0])
                raise outcome
            rt.telemetry.error(outcome, integration=member)
            return served
        if not outcome:
            return served
    return len(members)


def _note_failure(rt: Runtime, job: FanOut) -> None:
    if job.failing_ms is None:
        with suppress(Refused):  # Another worker has finished the job.
            rt.table.write(rt.jobs.note_failure(job, rt.clock.now_ms()))


def _save(rt: Runtime, job: FanOut, reached: str) -> None:
    with suppress(Refused):  # Another worker has finished the job.
        rt.table.write(rt.jobs.save_progress(replace(job, after=reached), rt.clock.now_ms(), signal=False))
