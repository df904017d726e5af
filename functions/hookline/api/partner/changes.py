"""The routes by which a partner changes their endpoints. They run in a Lambda function of their own."""

from operator import not_
from typing import Annotated, Any

from aws_lambda_powertools.event_handler import Response
from pydantic import AfterValidator, Field

from hookline.api.partner.endpoints import EndpointView
from hookline.api.partner.routing import PartnerRoutes, discreet
from hookline.api.resolver import documented, raw_json
from hookline.api.views import One
from hookline.integrations.self_service import changes
from hookline.integrations.specs import EventTypes, Strict, Url
from hookline.model import names
from hookline.model.errors import Invalid
from hookline.model.feed.health import Condition, condition

router = PartnerRoutes()

_DAY_SECONDS = 24 * 3600
_Types = Annotated[EventTypes, Field(min_length=1)]


class NewEndpoint(Strict):
    name: Annotated[str, AfterValidator(names.endpoint_name)]
    url: Url
    event_types: _Types | None = Field(None, description="Left out, all that you may have")


class EndpointChanges(Strict):
    url: Url | None = None
    event_types: _Types | None = None


class Roll(Strict):
    overlap_seconds: int = Field(_DAY_SECONDS, ge=0, le=7 * _DAY_SECONDS, description="0 ends a leaked secret at once")


class Changed(EndpointView):
    health: Condition
    secret: str | None = Field(exclude_if=not_, description="A new one is shown only this once")


_CHANGED = documented(200, "The endpoint", One[Changed])


@router.post("/endpoints", summary="Add an endpoint", responses={201: _CHANGED[200]})
def add(endpoint: NewEndpoint) -> Response[Any]:
    return _answer(changes.add(router.rt, router.token, endpoint.name, endpoint.url, endpoint.event_types), 201)


@router.patch("/endpoints/<name>", summary="Change an endpoint's URL or event types", responses=_CHANGED)
def edit(name: str, wanted: EndpointChanges) -> Response[Any]:
    if removed := [field for field in sorted(wanted.model_fields_set) if getattr(wanted, field) is None]:
        raise Invalid(f"{removed[0]} can be changed, but not removed")
    return _answer(changes.edit(router.rt, router.token, name, wanted.url, wanted.event_types))


@router.delete("/endpoints/<name>", summary="Remove an endpoint, with its pending events", responses=_CHANGED)
def remove(name: str) -> Response[Any]:
    return _answer(changes.remove(router.rt, router.token, name))


@router.post("/endpoints/<name>/rotate-secret", summary="Replace an endpoint's signing secret", responses=_CHANGED)
def rotate_secret(name: str, roll: Roll | None = None) -> Response[Any]:
    return _answer(changes.roll_secret(router.rt, router.token, name, roll.overlap_seconds if roll else _DAY_SECONDS))


def _answer(change: changes.Change, status: int = 200) -> Response[Any]:
    view = EndpointView.of(change.new, change.main.integration, router.rt.clock.now_ms())
    changed = Changed(**dict(view), health=condition(change.new.feed, None), secret=change.secret)
    return raw_json(One(data=discreet(changed)).model_dump_json(), status)
