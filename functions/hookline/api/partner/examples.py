"""The routes by which a partner sees, and is sent, the catalog's example of an event type."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import BaseModel, Field

from hookline.api.partner.routing import EndpointName, PartnerRoutes, discreet
from hookline.api.views import One, PingView
from hookline.delivery import examples, pings
from hookline.integrations import endpoints
from hookline.integrations.self_service.signing_in import manager
from hookline.integrations.specs import Strict
from hookline.model.names import MAIN

router = PartnerRoutes()


class Wanted(Strict):
    type: str = Field(max_length=128)


class ExampleRequest(BaseModel):
    url: str | None
    headers: dict[str, str] = Field(description="A credential among them reads ***")
    body: str
    signed_with: str = Field(description="The secret that stands in for yours in this signature")


@router.get("/examples", summary="The request in which an endpoint would get a type's example")
def preview(type: Annotated[str, Query(max_length=128)], endpoint: EndpointName = MAIN) -> One[ExampleRequest]:
    rt, main = router.rt, router.caller().main
    integration = endpoints.named(rt, main, endpoint).integration
    request = examples.preview(rt, integration, examples.allowed(rt, type, main.integration.subscription.allowed))
    headers, body = dict(request.headers), request.body.decode()
    return One(
        data=ExampleRequest(url=integration.shown_url, headers=headers, body=body, signed_with=examples.STAND_IN_SECRET)
    )


@router.post("/examples", summary="Send a type's example now. It needs a managing link, and changes nothing")
def send(wanted: Wanted, endpoint: EndpointName = MAIN) -> One[PingView]:
    rt, main = router.rt, manager(router.rt, router.token).main
    integration = endpoints.named(rt, main, endpoint).integration.id
    examples.allowed(rt, wanted.type, main.integration.subscription.allowed)
    return One(data=discreet(PingView.of(*pings.ping(rt, integration, limited=True, example=wanted.type))))
