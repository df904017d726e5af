"""The catalog's examples: finding one, and showing the request in which an endpoint would get it."""

from dataclasses import replace

from hookline.model.errors import Conflict, Invalid, NotFound, quoted
from hookline.model.event import Content
from hookline.model.intake import catalog
from hookline.model.partner.integration import Integration
from hookline.model.partner.request import Destination, Request, build_request
from hookline.model.partner.shape import ID_RANDOM_BYTES
from hookline.model.partner.subscription import EVERY_TYPE, Types, covers
from hookline.runtime import Runtime

STAND_IN_SECRET = "whsec_ZXhhbXBsZS1vbmx5"
_HIDDEN = "***"


def allowed(rt: Runtime, event_type: str, types: Types) -> Content:
    """Returns the example of one of these types. A partner is not told that another type exists."""
    entry = dict(catalog.entries(rt.partners.catalog())).get(event_type, {}) if covers(types, event_type) else {}
    if "example" not in entry:
        raise NotFound(f"the catalog has no example of {quoted(event_type)} for this endpoint")
    return catalog.example_of(entry)


def find(rt: Runtime, event_type: str) -> Content | None:
    """Returns None if the catalog has changed since the example was asked for, so that it cannot be sent."""
    try:
        return allowed(rt, event_type, EVERY_TYPE)
    except (NotFound, Invalid):
        return None


def preview(rt: Runtime, integration: Integration, content: Content) -> Request:
    """Returns the request, signed with `STAND_IN_SECRET` and with its credentials hidden. It decrypts nothing."""
    if integration.shown_url is None:
        raise Conflict("this endpoint has no URL")
    endpoint, now_ms = integration.endpoint_at(integration.shown_url), rt.clock.now_ms()
    headers = {"Authorization": f"Basic {_HIDDEN}"} if endpoint.basic_auth else {}
    for name in integration.header_names:
        headers[name] = (name.lower() == "user-agent" and integration.user_agent) or _HIDDEN
    to = Destination(endpoint, integration.dialect, 0, [STAND_IN_SECRET], headers, integration.policy.batches)
    example = integration.shape.test(integration.id, content, now_ms, rt.clock.random(ID_RANDOM_BYTES))
    return build_request([example], replace(to, token=_HIDDEN if integration.oauth else None), rt.settings, now_ms)
