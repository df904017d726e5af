"""Staff routes for audiences. A label may hold a `/`, so it is never part of a path."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import BaseModel, Field

from hookline.api.resolver import Routes
from hookline.api.views import One, Page
from hookline.integrations import audiences, registry
from hookline.integrations.specs import Audiences, Strict
from hookline.model import names
from hookline.model.feed.feed import FeedStatus

router = Routes()

_PAGE = 200


class Member(BaseModel):
    id: str
    name: str
    status: FeedStatus


class Moves(Strict):
    join: Audiences = Field(default_factory=list)
    leave: Audiences = Field(default_factory=list)


class Moved(BaseModel):
    id: str


@router.get("/admin/members", summary="The integrations in an audience")
def members(
    audience: Annotated[str, Query()], after: Annotated[str | None, Query(min_length=1, max_length=128)] = None
) -> Page[Member]:
    ids = router.rt.audiences.members(names.audience(audience), after, _PAGE)
    found = registry.snapshots(router.rt, ids)
    rows = [Member(id=each.feed.id, name=each.integration.name, status=each.feed.status) for each in found]
    return Page(data=rows, next_after=ids[-1] if len(ids) == _PAGE else None)


@router.post("/admin/integrations/<id>/audiences", summary="Join and leave audiences, and keep the others")
def move(id: str, request: Moves) -> One[Moved]:
    router.note(integration=id, joined=request.join[:10], left=request.leave[:10])
    audiences.change(router.rt, router.rt.existing(id).integration, join=request.join, leave=request.leave)
    return One(data=Moved(id=id))
