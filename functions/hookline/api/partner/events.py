"""The routes by which a partner reads the events of one of their endpoints."""

from typing import Annotated, Any

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.openapi.params import Path, Query
from pydantic import BaseModel, Field

from hookline.api import stories
from hookline.api.paging import PageSpace
from hookline.api.partner.routing import EndpointName, PartnerRoutes, discreet
from hookline.api.resolver import documented, raw_json
from hookline.api.stories import Story, WholeStory
from hookline.api.views import EventView, One, read_since
from hookline.model import rawjson
from hookline.model.event import Event, EventStatus
from hookline.model.feed.feed import Snapshot
from hookline.model.intake.publication import MAX_TEXT_LENGTH
from hookline.model.names import MAIN
from hookline.model.partner.shape import in_usual_case
from hookline.operations import history

router = PartnerRoutes()

MAX_LIMIT = 1000
_Sequence = Annotated[int, Query(ge=0, le=2**53)]
_Limit = Annotated[int, Query(ge=1, description=f"More than {MAX_LIMIT} is taken as {MAX_LIMIT}")]
_LONGEST_STORY = Story(story=" " * 600, waits_behind=2**53, failed_requests=0)
"""It stands in for an event's story while the page is measured."""
_BESIDE_DATA = "Only where the body is the event's data alone"
_Text = Annotated[str | None, Query(min_length=1, max_length=MAX_TEXT_LENGTH)]
_Since = Annotated[str | None, Query(max_length=64, description="Only events recorded from this time, in RFC 3339")]


class FeedItem(BaseModel):
    event: Any = Field(description="The body, byte for byte as it is pushed")
    status: EventStatus
    id: str | None = Field(None, description=_BESIDE_DATA)
    sequence: int | None = Field(None, description=_BESIDE_DATA)
    type: str | None = Field(None, description=_BESIDE_DATA)


class Cursor(BaseModel):
    next_after_sequence: int
    has_more: bool
    missed_expired: bool = Field(
        description="Events after your cursor have expired or were never recorded, or the feed has no such place"
    )


class FeedPage(BaseModel):
    data: list[FeedItem]
    cursor: Cursor


class Delivery(Story, EventView):
    ended: str | None = Field(description="Why it ended as it did, in a sentence; null while it is pending")
    redelivered_as: int | None
    redelivery_of: int | None
    body: str | None = Field(
        description="The body's text; null if erased or cancelled unsent, or if you asked for none"
    )


class DeliveryDetail(WholeStory, Delivery):
    pass


class Deliveries(BaseModel):
    data: list[Delivery]
    next_before_sequence: int | None = Field(
        description="Null at the end. A filtered page may be short or empty before"
    )


@router.get("/events", summary="Your feed from a cursor, ascending", responses=documented(200, "A page", FeedPage))
def events(
    after_sequence: _Sequence = 0, limit: _Limit = 200, since: _Since = None, endpoint: EndpointName = MAIN
) -> Response[Any]:
    snapshot, space = router.endpoint(endpoint), PageSpace()
    items: list[str] = []

    def take(event: Event) -> bool:
        item = _feed_item(event)
        if fits := space.takes(item):
            items.append(item)
        return fits

    reached, missed = history.catch_up(
        router.rt, snapshot, after_sequence, min(limit, MAX_LIMIT), take, read_since(since)
    )
    has_more = reached < snapshot.counter.last_sequence
    cursor = Cursor(next_after_sequence=reached, has_more=has_more, missed_expired=missed)
    return raw_json(f'{{"data":[{",".join(items)}],"cursor":{cursor.model_dump_json()}}}')


@router.get("/deliveries", summary="Recent events, newest first")
def deliveries(
    before_sequence: _Sequence = 2**53,
    limit: _Limit = 50,
    status: Annotated[EventStatus | None, Query()] = None,
    type: _Text = None,
    resource: _Text = None,
    id: _Text = None,
    since: _Since = None,
    missed: Annotated[bool, Query(description="Only dead events that were neither redelivered nor erased")] = False,
    bodies: Annotated[bool, Query()] = True,
    endpoint: EndpointName = MAIN,
) -> Deliveries:
    snapshot, space = router.endpoint(endpoint), PageSpace()

    def fits(event: Event) -> bool:
        # A body that is left out still counts towards the page, because it was read all the same.
        return space.takes_model(_delivery(snapshot, event, _LONGEST_STORY, with_body=True))

    status = EventStatus.DEAD if missed and status is None else status
    wanted = history.Search(
        status, type, resource, since_ms=read_since(since), id=id and in_usual_case(id), missed=missed
    )
    found = history.search(router.rt, snapshot, wanted, before_sequence, min(limit, MAX_LIMIT), reverse=True, fits=fits)
    told = zip(found.events, stories.of_each(router.rt, snapshot, found.events), strict=True)
    rows = [_delivery(snapshot, event, story, with_body=bodies) for event, story in told]
    return discreet(Deliveries(data=rows, next_before_sequence=found.reached))


@router.get("/deliveries/<sequence>", summary="One event, with its body and every attempt")
def delivery(sequence: Annotated[int, Path(ge=0, le=2**53)], endpoint: EndpointName = MAIN) -> One[DeliveryDetail]:
    snapshot = router.endpoint(endpoint)
    event = history.get(router.rt, snapshot, sequence)
    story = stories.whole(router.rt, snapshot, event)
    return One(data=discreet(DeliveryDetail(**dict(_delivery(snapshot, event, story, with_body=True)) | dict(story))))


def _delivery(snapshot: Snapshot, event: Event, story: Story, *, with_body: bool) -> Delivery:
    return Delivery(
        **dict(EventView.of(snapshot, event, router.rt.clock.now_ms())),
        **dict(story),
        ended=None if event.status is EventStatus.PENDING else story.story,
        redelivered_as=event.redelivered_as,
        redelivery_of=event.redelivery_of,
        body=event.body().decode() if with_body and event.is_for_partner else None,
    )


def _feed_item(event: Event) -> str:
    """Returns an event's JSON for the page. The body is spliced as text, as parsing would re-spell its numbers."""
    head = {"id": event.id, "sequence": event.sequence, "type": event.content.type} if event.bare else {}
    others = ((name, rawjson.dump(value)) for name, value in {"status": event.status, **head}.items())
    return rawjson.join([("event", event.body().decode()), *others])
