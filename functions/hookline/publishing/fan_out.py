"""Records one event for each member of an audience, a page of members at a time."""

from dataclasses import replace

from hookline.background.jobs import FanOut
from hookline.platform.errors import NotFound, TooNew
from hookline.publishing import intake, recording
from hookline.publishing.publication import Publication
from hookline.runtime import Runtime

_MEMBERS_PER_PAGE = 50


def fan_out(rt: Runtime, job: FanOut) -> FanOut | None:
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
