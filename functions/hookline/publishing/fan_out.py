"""Records an audience's waiting events for each member: many members at once, and several events in a transaction."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from hookline.aws.clock import Budget
from hookline.integrations import endpoints
from hookline.model.errors import NotFound
from hookline.model.intake.publication import Publication
from hookline.model.jobs import FanOut
from hookline.model.partner.integration import Integration
from hookline.model.partner.subscription import covers
from hookline.publishing import recording, rejecting
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused

_MEMBERS_PER_PAGE = 500
_MAX_WEIGHT = 49
"""How many plain events one member's transaction holds. It keeps a member's work well within an invocation."""
_AUDIENCES_ASKED = 40
"""The most audiences to query one by one. Above it, listing those with waiting events first is cheaper."""
_STATE_WEIGHT = 4
_BYTES_PER_WEIGHT = 10_000


def fan_out(rt: Runtime, job: FanOut, budget: Budget) -> FanOut | None:
    """Serves up to a page of members, and returns what is left of the job. It saves its companions' progress too."""
    waiting = _within_weight(job, _companions(rt, job))
    # The members are read after the jobs, or an event could reach an integration that left before it was published.
    members = rt.audiences.members(job.audience, job.after, _MEMBERS_PER_PAGE)
    jobs = sorted([job, *waiting], key=lambda each: each.order_us)
    for each in jobs:
        if not members and each.after is None:
            recording.report_ignored(rt, "empty audience", audience=each.audience, type=each.content.type)
    served = _serve(rt, jobs, members, budget)
    if served == len(members) < _MEMBERS_PER_PAGE:
        rt.threads.each(rt.jobs.drop, waiting)
        return None
    reached = members[served - 1]
    rt.threads.each(lambda each: _save(rt, each, reached), [each for each in waiting if each.has_yet_to_reach(reached)])
    return replace(job, after=reached)


def awaited(rt: Runtime, integration: Integration) -> list[int]:
    """Returns the queueing time of each audience event that has yet to reach the integration, ignoring its filter."""
    main = endpoints.main_for(rt, integration.id)
    coming = chain(_coming(rt, integration), _coming(rt, main.integration) if main else ())
    types = integration.subscription.types
    return list({key: queued_ms for key, event_type, queued_ms in coming if covers(types, event_type)}.values())


def _coming(rt: Runtime, member: Integration) -> Iterator[tuple[str, str, int]]:
    joined = rt.audiences.of(member.id)
    if len(joined) > _AUDIENCES_ASKED:
        joined = sorted(rt.jobs.waiting_audiences().intersection(joined))
    return chain(*rt.threads.each(lambda audience: rt.jobs.fan_outs_to_come(audience, member.id), joined))


def _companions(rt: Runtime, job: FanOut) -> Iterator[FanOut]:
    """Returns the audience's other waiting events that can share this pass.

    Events that have reached fewer members are left out, or new arrivals would restart the pass for ever.
    """
    others = (other for other in rt.jobs.earliest_fan_outs(job.audience) if other.id != job.id)
    return (other for other in others if (other.after or "") >= (job.after or ""))


def _within_weight(job: FanOut, others: Iterable[FanOut]) -> list[FanOut]:
    taken, weight = [], _weight(job)
    for other in others:
        if (weight := weight + _weight(other)) > _MAX_WEIGHT:
            break
        taken.append(other)
    return taken


def _weight(job: FanOut) -> int:
    own = _STATE_WEIGHT if job.content.is_state else 1
    return own + len(job.content.subjects) + len(job.content.payload) // _BYTES_PER_WEIGHT


def _serve(rt: Runtime, jobs: Sequence[FanOut], members: Sequence[str], budget: Budget) -> int:
    """Records the jobs for each member, and returns how many members from the front succeeded.

    An error for the first member is raised. Serving a later member again is safe, because of its idempotency keys.
    """

    def owed(member: str) -> list[Publication]:
        return [Publication(member, False, job.key, job.content) for job in jobs if job.has_yet_to_reach(member)]

    def record(member: str) -> bool | Exception:
        if budget.spent and member != members[0]:
            return False
        try:
            with suppress(NotFound):
                rejecting.keep_refused(rt, owed(member), recording.record(rt, owed(member)))
        except Exception as error:
            return error
        return True

    for served, (member, outcome) in enumerate(zip(members, rt.threads.each(record, members), strict=True)):
        if isinstance(outcome, Exception):
            if not served:
                raise outcome
            rt.telemetry.error(outcome, integration=member)
            return served
        if not outcome:
            return served
    return len(members)


def _save(rt: Runtime, companion: FanOut, reached: str) -> None:
    """Saves a companion job's progress. It needs no signal, because the companion's own message is still queued."""
    with suppress(Refused):  # An erasure may have removed the job.
        rt.table.write(rt.jobs.save_progress(replace(companion, after=reached), rt.clock.now_ms(), signal=False))
