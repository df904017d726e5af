"""Staff routes for events: publishing, looking up, redelivering, erasing, and what was rejected or dead-lettered."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import islice
from operator import not_
from typing import Annotated, Any

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.openapi.params import Header, Path, Query
from pydantic import BaseModel, Field

from hookline.api import stories
from hookline.api.paging import PageSpace
from hookline.api.resolver import Routes, documented, raw_json
from hookline.api.stories import WholeStory
from hookline.api.views import FindingView, One, Page, StaffEventView, read_since
from hookline.aws.clock import Budget
from hookline.background import auditor
from hookline.integrations.specs import Strict
from hookline.model import rawjson
from hookline.model.errors import Invalid, Unavailable
from hookline.model.event import EventStatus, Label
from hookline.model.intake import publication
from hookline.model.jobs import digest
from hookline.model.times import format_ms
from hookline.operations import history, redelivery, skipping
from hookline.operations.erasure import Erasure
from hookline.operations.redrive import Redriven, redrive
from hookline.publishing import intake, listing, predecessors, recording, rejecting
from hookline.publishing.recorder import Fate, Result
from hookline.runtime import Runtime
from hookline.store.rejected import Rejected

router = Routes()

_EVENTS = "/admin/integrations/<id>/events"
_SEARCH_LIMIT = 1000
_REJECTED_MS = 10_000
_FINDINGS_PER_PAGE = 100
_Sequence = Annotated[int, Path(ge=0, le=2**53)]
_Text = Annotated[str | None, Query(min_length=1, max_length=publication.MAX_TEXT_LENGTH)]
IdempotencyKey = Annotated[
    str | None, Header(pattern=r"^[ -~]{1,256}$", description="The same request with the same key records nothing more")
]
_WHY_KEPT = "Why it is kept as rejected, if it is"
_FROM_THE_START = "-"
"""An `after` that comes before the id of every rejected event."""
_PARTLY_RECORDED = "`data` says which; a repeat with the same keys or Idempotency-Key goes on, and doubles none"


class InFeed(BaseModel):
    result: Result
    sequence: int | None
    id: str | None
    reason: str | None = Field(None, exclude_if=not_, description=_WHY_KEPT)


class Published(InFeed):
    integration: str | None
    audience: str | list[str] | None
    endpoints: dict[str, InFeed] = Field({}, exclude_if=not_, description="The same for each further endpoint, if any")
    empty_audiences: list[str] = Field([], exclude_if=not_, description="Those that had no member, if there are any")


class Problem(BaseModel):
    code: str
    message: str


class Account(BaseModel):
    error: Problem
    data: list[Published] | None = Field(None, description="What became of each event; absent if none was begun")


class Located(StaffEventView):
    integration: str


class EventDetail(WholeStory, StaffEventView):
    body: str | None = Field(description="The body's text; null once erased")
    subjects: list[str]


class Redelivery(Strict):
    same_data: bool = False
    force: bool = Field(False, description="Sends old data though it overtakes a later event")


class Redelivered(BaseModel):
    sequence: int
    redelivered_as: int | None
    error: str | None
    overtakes: list[int] = Field(description="Later events about the same resource, which this one now follows")
    instead: str | None = Field(description="The command that would send those again too")
    warnings: list[str] = Field(default=[], exclude_if=not_)


class DeadRedelivery(Redelivery):
    since: str | None = None
    after: (
        Annotated[int, Field(ge=0, le=2**53)] | Annotated[str, Field(pattern=r"^[0-9]{1,16}/", max_length=20_000)]
    ) = 0


class Erase(Strict):
    """A request to erase payloads. Give exactly one of `resource` and `subject`."""

    resource: str | None = Field(None, min_length=1, max_length=publication.MAX_TEXT_LENGTH)
    subject: str | None = Field(None, min_length=1, max_length=publication.MAX_TEXT_LENGTH)
    integration: str | None = Field(None, min_length=1)
    dry_run: bool = False
    after: str | None = None


class Erased(BaseModel):
    events: int
    next_after: str | None = Field(description="Call again with this as `after` until it is null")


class Discard(Strict):
    ids: list[Annotated[str, Field(pattern=r"^[0-9a-z-]{1,64}$")]] = Field(max_length=100)


class Discarded(BaseModel):
    discarded: int


class RejectedView(BaseModel):
    id: str
    rejected_at: str
    reason: str | None = Field(description="null for an event that a retry has now taken")
    event: str = Field(description="The bus event's text, whole")


@router.post(
    "/admin/events",
    summary="Record a list of events, in order",
    responses=documented(200, "Recorded", One[list[Published]])
    | documented(202, "Recorded, with an audience still to be fanned out", One[list[Published]])
    | documented(503, "Stopped midway: send the same request again, with the same Idempotency-Key", Account),
)
def publish(idempotency_key: IdempotencyKey = None) -> Response[Any]:
    status, answer = record_list(router.rt, router.current_event.decoded_body or "", idempotency_key)
    router.note(events=len(answer.data or ()))
    return raw_json(answer.model_dump_json(), status)


def record_list(rt: Runtime, body: str, idempotency_key: str | None) -> tuple[int, One[list[Published]] | Account]:
    # The events are read as text, because a model would re-spell the numbers in `data`.
    texts = rawjson.elements(body, "the body", publication.MAX_EVENTS_PER_REQUEST)
    publications = listing.read(rt, texts, idempotency_key)
    predecessors.check_request(rt, publications)
    for each in publications:
        recording.report_lost_trace(rt, each)
    empty = recording.empty_audiences(rt, publications)
    try:
        fates = recording.record(rt, publications)
    except recording.Unfinished as error:
        if isinstance(error.fault, Unavailable):
            rt.telemetry.error(error.fault)
        _follow_up(rt, publications, error.fates)
        # The status is not 2xx, since a client that ignores the body would take that for the whole request's success.
        problem = Problem(code=error.code, message=f"{error}. {_PARTLY_RECORDED}")
        return 503, Account(error=problem, data=_published(publications, error.fates, empty))
    _follow_up(rt, publications, fates)
    status = 202 if any(each.to_audience for each in publications) else 200
    return status, One(data=_published(publications, fates, empty))


@router.get(_EVENTS, summary="Search a feed's events, ascending")
def search(
    id: str,
    status: Annotated[EventStatus | None, Query()] = None,
    type: _Text = None,
    resource: _Text = None,
    subject: _Text = None,
    key: _Text = None,
    since: _Text = None,
    until: _Text = None,
    after: Annotated[int, Query(ge=0, le=2**53)] = 0,
) -> Page[StaffEventView]:
    rt, snapshot = router.rt, router.rt.existing(id)
    wanted = history.Search(
        status, type, resource, key, read_since(since), subject, until_ms=read_since(until, "until")
    )
    events, next_after, _ = history.search(rt, snapshot, wanted, after, _SEARCH_LIMIT)
    return Page(data=[StaffEventView.of(snapshot, event, rt.clock.now_ms()) for event in events], next_after=next_after)


@router.get("/admin/events", summary="Search every feed for a resource or a subject")
def search_everywhere(
    resource: _Text = None,
    subject: _Text = None,
    status: Annotated[EventStatus | None, Query()] = None,
    type: _Text = None,
    key: _Text = None,
    since: _Text = None,
    until: _Text = None,
    after: Annotated[str, Query(pattern=r"^[A-Za-z0-9_.-]{0,128}/[0-9]{1,16}$")] = "/0",
) -> Page[Located]:
    rt, (owner, sequence) = router.rt, after.split("/")
    wanted = history.Search(
        status, type, resource, key, read_since(since), subject, until_ms=read_since(until, "until")
    )
    found, reached = history.search_everywhere(rt, wanted, (owner, int(sequence)), _SEARCH_LIMIT)
    views = (StaffEventView.of(snapshot, event, rt.clock.now_ms()) for snapshot, event in found)
    rows = [Located(**dict(view), integration=event.integration) for view, (_, event) in zip(views, found, strict=True)]
    return Page(data=rows, next_after=f"{reached[0]}/{reached[1]}" if reached else None)


@router.get(f"{_EVENTS}/<sequence>", summary="One event, with its body and every attempt")
def detail(id: str, sequence: _Sequence) -> One[EventDetail]:
    rt, snapshot = router.rt, router.rt.existing(id)
    event = history.get(rt, snapshot, sequence)
    shown = EventDetail(
        **dict(StaffEventView.of(snapshot, event, rt.clock.now_ms())),
        body=None if event.erased else event.body().decode(),
        subjects=list(event.content.subjects),
        **dict(stories.whole(rt, snapshot, event)),
    )
    return One(data=shown)


@router.post(f"{_EVENTS}/<sequence>/skip", summary="Give up the event that blocks a feed")
def skip(id: str, sequence: _Sequence) -> One[StaffEventView]:
    router.note(integration=id)
    dead = skipping.skip(router.rt, id, sequence)
    return One(data=StaffEventView.of(router.rt.existing(id), dead, router.rt.clock.now_ms()))


@router.post(f"{_EVENTS}/<sequence>/redeliver", summary="Record a new event with today's payload")
def redeliver(
    id: str, sequence: _Sequence, request: Redelivery, idempotency_key: IdempotencyKey = None
) -> One[Redelivered]:
    router.note(integration=id)
    key = idempotency_key and digest(idempotency_key, "redeliver", str(sequence))
    result = redelivery.redeliver(router.rt, id, sequence, same_data=request.same_data, force=request.force, key=key)
    return One(data=Redelivered(**asdict(result)))


@router.post("/admin/integrations/<id>/redeliver-dead", summary="Redeliver the dead events that have not been")
def redeliver_dead(id: str, request: DeadRedelivery) -> Page[Redelivered]:
    router.note(integration=id)
    results, next_after = redelivery.redeliver_dead(
        router.rt,
        id,
        since_ms=read_since(request.since),
        same_data=request.same_data,
        after=request.after,
        force=request.force,
    )
    return Page(data=[Redelivered(**asdict(each)) for each in results], next_after=next_after)


@router.post("/admin/erase", summary="Remove every stored payload about a resource or a subject")
def erase(request: Erase) -> Erased:
    if (request.resource is None) == (request.subject is None):
        raise Invalid("give exactly one of resource and subject")
    label = Label(request.resource or request.subject or "", is_subject=request.resource is None)
    erasure = Erasure(router.rt, label, request.integration)
    events, next_after = (erasure.count if request.dry_run else erasure.run)(request.after)
    router.note(integration=request.integration, dry_run=request.dry_run, events=events)
    return Erased(events=events, next_after=next_after)


@router.get("/admin/rejected", summary="Bus events that could not be recorded")
def rejected(after: _Text = None) -> Page[RejectedView]:
    return _rejected_page(after, lambda each: each.reason)


@router.post("/admin/rejected/retry", summary="Try the rejected events again, in order of receipt")
def retry_rejected(after: _Text = None) -> Page[RejectedView]:
    if not rejecting.put_in_order(router.rt, Budget(router.rt.clock, _REJECTED_MS)):
        return Page(data=[], next_after=after or _FROM_THE_START)
    return _rejected_page(after, lambda each: intake.retry_rejected(router.rt, each))


@router.post("/admin/rejected/discard", summary="Drop rejected events for good")
def discard_rejected(request: Discard) -> One[Discarded]:
    router.note(events=len(request.ids))
    router.rt.threads.each(router.rt.rejected.drop, request.ids)
    return One(data=Discarded(discarded=len(request.ids)))


@router.get("/admin/findings", summary="What the audit of the feeds has found in the last seven days")
def findings(after: _Text = None) -> Page[FindingView]:
    rt = router.rt
    found = list(islice(rt.audits.findings(after, rt.clock.now_ms()), _FINDINGS_PER_PAGE))
    views = [FindingView.of(finding, needs_staff=auditor.needs_staff(rt, finding)) for _, finding in found]
    return Page(data=views, next_after=found[-1][0] if len(found) == _FINDINGS_PER_PAGE else None)


@router.post("/admin/redrive", summary="Bring back a batch from each dead-letter queue")
def redrive_queues() -> One[Redriven]:
    return One(data=redrive(router.rt))


def _follow_up(rt: Runtime, publications: Sequence[publication.Publication], fates: Sequence[Fate]) -> None:
    rejecting.keep_refused(rt, publications, fates)
    with rt.telemetry.surviving():  # If this fails, a bus event that names one of these goes when it is overdue.
        predecessors.after_request(rt, publications, fates)


def _rejected_page(after: str | None, reason_for: Callable[[Rejected], str | None]) -> Page[RejectedView]:
    space, budget = PageSpace(), Budget(router.rt.clock, _REJECTED_MS)
    views: list[RejectedView] = []
    for each in router.rt.rejected.each(after):
        view = RejectedView(id=each.id, rejected_at=format_ms(each.rejected_ms), reason=each.reason, event=each.event)
        if not space.takes_model(view) or (views and budget.spent):
            return Page(data=views, next_after=views[-1].id)
        view.reason = reason_for(each)
        views.append(view)
    return Page(data=views, next_after=None)


def _published(
    publications: Sequence[publication.Publication], fates: Sequence[Fate], empty: set[str]
) -> list[Published]:
    return [
        Published(
            integration=None if each.to_audience else each.target,
            audience=list(each.audiences) if each.other_audiences else each.target if each.to_audience else None,
            empty_audiences=[audience for audience in each.audiences if audience in empty],
            **asdict(fate),
        )
        for each, fate in zip(publications, fates, strict=True)
    ]
