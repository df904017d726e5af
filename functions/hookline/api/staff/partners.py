"""Staff routes for what partners see: sign-in links and the catalog."""

from typing import Any

from aws_lambda_powertools.event_handler import Response
from pydantic import BaseModel, Field

from hookline.api.resolver import Routes, documented, raw_json
from hookline.api.views import One
from hookline.integrations.self_service import catalog, signing_in
from hookline.integrations.specs import Strict
from hookline.model.times import SECOND_MS, format_ms

router = Routes()

_LINKS = "/admin/integrations/<id>/links"
_ENTRIES = documented(200, "The catalog", One[list[catalog.Entry]])


class LinkWanted(Strict):
    manage: bool = Field(False, description="Whether it may change the partner's endpoints")
    expires_seconds: int = Field(3600, ge=1, le=7 * 24 * 3600)


class NewLink(BaseModel):
    token: str = Field(description="The link is the portal's URL, `#token=` and this")
    expires_at: str


class Revoked(BaseModel):
    id: str
    revoked: bool = True


@router.post(_LINKS, summary="Make a sign-in link")
def make_link(id: str, wanted: LinkWanted) -> One[NewLink]:
    token, link = signing_in.make_link(
        router.rt, id, manages=wanted.manage, lifetime_ms=wanted.expires_seconds * SECOND_MS
    )
    router.note(integration=id, link=signing_in.link_id(token), manage=wanted.manage)
    return One(data=NewLink(token=token, expires_at=format_ms(link.expires_ms)))


@router.delete(_LINKS, summary="End all of a partner's sign-in links")
def revoke_links(id: str) -> One[Revoked]:
    router.note(integration=id)
    return One(data=Revoked(id=signing_in.revoke_links(router.rt, id).integration.id))


@router.get("/admin/catalog", summary="The catalog of event types", responses=_ENTRIES)
def show_catalog() -> Response[Any]:
    return raw_json(f'{{"data":{router.rt.partners.catalog()}}}')


@router.put("/admin/catalog", summary="Replace the catalog", responses=_ENTRIES)
def set_catalog() -> Response[Any]:
    text = catalog.read(router.current_event.decoded_body or "")
    router.rt.table.write(router.rt.partners.save_catalog(text))
    return raw_json(f'{{"data":{text}}}')
