"""The routes by which a partner reads their settings, their endpoints' health and the catalog, or asks for a ping."""

from dataclasses import asdict
from typing import Any, Literal

from aws_lambda_powertools.event_handler import Response
from pydantic import BaseModel, Field

from hookline.api.health import Glance, Health, examine, glance
from hookline.api.partner.endpoints import EndpointView
from hookline.api.partner.routing import EndpointName, PartnerRoutes, discreet
from hookline.api.resolver import documented, raw_json
from hookline.api.views import DialectName, IntegrationView, One, PingView, shown_time
from hookline.delivery import pings
from hookline.integrations import endpoints
from hookline.integrations.self_service import catalog
from hookline.integrations.specs import CustomDialect
from hookline.model import rawjson
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.http.dialects import header_names
from hookline.model.intake.catalog import entries
from hookline.model.names import MAIN
from hookline.model.partner.shape import Body, IdFormat
from hookline.model.partner.subscription import covers

router = PartnerRoutes()


class Webhook(BaseModel):
    url: str | None
    event_types: list[str]
    dialect: DialectName
    custom_dialect: CustomDialect | None = Field(description="What a `custom` dialect signs, and its headers")
    header_names: list[str] = Field(description="The headers of your dialect")
    old_secret_until: str | None
    signs_from: str | None = Field(description="When your new secret begins to sign. Accept both until then")
    ordered: bool
    order_by: str = Field(description="If ordered: `feed`, or `resource` where order holds only for each resource")
    batch_size: int = Field(description="Above 1, every body is a list of up to this many events")
    rate_per_second: float | None
    id_format: IdFormat
    body: Body = Field(description="`data` if each body is the event's data alone")


class Access(BaseModel):
    kind: Literal["key", "link"]
    can_manage: bool
    expires_at: str | None


class Me(BaseModel):
    slug: str = Field(description="This endpoint's `integration` in each body")
    name: str
    endpoint: str
    status: FeedStatus
    webhook: Webhook
    health: Health
    allowed_types: list[str] = Field(description="The most that an endpoint's event types may be")
    max_endpoints: int = Field(description="Beside main")
    access: Access


class ListedEndpoint(Glance, EndpointView):
    pass


class EventType(catalog.Entry):
    example_json: str | None = Field(description="`example`, with its numbers as they were spelled")
    spelled_schema: str | None = Field(alias="schema_json", description="`schema`, spelled likewise")


_EVENT_TYPES = documented(200, "The list", One[list[EventType]])


@router.get("/me", summary="One of your endpoints, and the health of its feed")
def me(endpoint: EndpointName = MAIN) -> One[Me]:
    caller = router.caller()
    snapshot, main, link = endpoints.named(router.rt, caller.main, endpoint), caller.main.integration, caller.link
    expires_at = shown_time(link.expires_ms if link else None)
    return One(
        data=Me(
            slug=snapshot.integration.id,
            name=main.name,
            endpoint=endpoint,
            status=snapshot.feed.status,
            webhook=_webhook(snapshot, caller.main),
            health=discreet(examine(router.rt, snapshot, max_pages=3)),
            allowed_types=list(main.subscription.allowed),
            max_endpoints=endpoints.MAX_ENDPOINTS,
            access=Access(kind="link" if link else "key", can_manage=caller.can_manage, expires_at=expires_at),
        )
    )


@router.get("/endpoints", summary="Your endpoints, and how each is doing")
def list_endpoints() -> One[list[ListedEndpoint]]:
    rt, main = router.rt, router.caller().main

    def listed(snapshot: Snapshot) -> ListedEndpoint:
        view = EndpointView.of(snapshot, main.integration, rt.clock.now_ms())
        return discreet(ListedEndpoint(**dict(view), **dict(glance(rt, snapshot))))

    further = rt.threads.each(lambda each: endpoints.listed(rt, each), main.integration.endpoint_ids)
    return One(data=rt.threads.each(listed, [main, *filter(None, further)]))


@router.get("/event-types", summary="The event types that you may have", responses=_EVENT_TYPES)
def event_types() -> Response[Any]:
    """Each example and schema comes with its numbers spelled exactly as they are in the catalog."""
    allowed = router.caller().main.integration.subscription.allowed
    theirs = (members for each, members in entries(router.rt.partners.catalog()) if covers(allowed, each))
    shown = (
        rawjson.join([*members.items(), *((f"{n}_json", rawjson.dump(members.get(n))) for n in ("example", "schema"))])
        for members in theirs
    )
    return raw_json(f'{{"data":[{",".join(shown)}]}}')


@router.post("/ping", summary="Send a test ping now; a 2xx resumes a paused feed")
def ping(endpoint: EndpointName = MAIN) -> One[PingView]:
    return One(data=discreet(PingView.of(*pings.ping(router.rt, router.endpoint(endpoint).feed.id, limited=True))))


def _webhook(snapshot: Snapshot, main: Snapshot) -> Webhook:
    now_ms, policy = router.rt.clock.now_ms(), snapshot.integration.policy
    view = IntegrationView.of(snapshot, now_ms)
    own: dict[str, Any] = {
        "event_types": EndpointView.of(snapshot, main.integration, now_ms).event_types,
        "header_names": header_names(snapshot.integration.dialect, router.rt.settings.brand),
    }
    return Webhook(**dict(view) | asdict(policy) | own)  # The model keeps only the fields that it names.
