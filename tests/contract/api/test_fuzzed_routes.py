"""Every route of the OpenAPI description, called with good, odd and broken input. None may fail with a 5xx."""

import json
from collections import Counter
from functools import partial
from urllib.parse import quote, urlencode

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from hookline.api import public, staff
from hookline.api.openapi import describe
from hookline.api.partner import account, changes, events, examples, stats
from hookline.api.resolver import Resolver
from hookline.client import ApiError
from hookline.handlers import partner_api, partner_changes, staff_api
from hookline.model.partner.policy import ORDERED, UNORDERED
from tests.support.fuzzing import awkward_text, damaged
from tests.support.gateway import STAFF_ARN, gateway_event
from tests.support.world import API

DOCUMENT = describe("Hookline", "2026-09")
SCHEMAS = DOCUMENT["components"]["schemas"]
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, operations in DOCUMENT["paths"].items()
    for method, operation in operations.items()
} | {"GET /portal": {}, "GET /portal/": {}, "GET /guide": {}, "GET /openapi.json": {}}

API_KEY = "a-key-of-the-partner"
CODES = {400: "invalid", 401: "unauthorized", 403: "forbidden", 404: "not_found", 409: "conflict", 429: "rate_limited"}
HEADERS = ["Authorization", "Content-Type", "Accept-Encoding", "Origin", "Cookie"]

# Values that mean something in the world below, by the name of the field. Without them few calls would get far.
KNOWN = {
    "id": ["acme", "loose", "acme.second", "new"],
    "name": ["second", "third", "main"],
    "endpoint": ["main", "second"],
    "integration": ["acme", "loose"],
    "audience": ["all"],
    "audiences": [["all", "some"]],
    "sequence": [3, 1, 2, 4],
    "url": ["https://partner.test/hooks", "https://u:p@partner.test:8443/?q=1"],
    "policy": ["ordered", ORDERED.as_document(), UNORDERED.as_document()],
    "event_types": [["*"], ["a", "b"], ["calendar.updated"]],
    "headers": [{"X-Token": "t"}],
    "secret": ["whsec_c2VjcmV0c2VjcmV0"],
    "api_key": ["another-key-of-a-partner", API_KEY],
    "type": ["calendar.updated"],
    "resource": ["room-1", "booking-1"],
    "key": ["k"],
    "data": [{"n": [1.5]}],
    "data_json": ['{"n": 1.10}'],
    "envelope": [{"property_id": 7}],
    "window": ["all", {"from": "2027-01-01", "to": "2027-01-31"}],
    "occurred_at": ["2026-12-31T00:00:00Z"],
    "since": ["2026-12-31T00:00:00Z"],
    "until": ["2027-12-31T00:00:00Z"],
    "same_data": [True, False],
    "force": [True, False],
    "allowed_types": [["*"]],
    "schema": [{"type": "object"}, {"$ref": "#"}, {"$ref": "https://schemas.test/a"}, {"pattern": "("}, True],
}


def resolved(schema, known, name=None):
    """The schema without references, and with only the `known` values for the fields that have some."""
    if name in known:
        return {"enum": known[name]}
    if name in ("integrations", "earlier"):  # The route takes any object as a line, in order to refuse each by itself.
        schema = schema | {"items": SCHEMAS["NewIntegration"]}
    if "$ref" in schema:
        return resolved(SCHEMAS[schema["$ref"].rpartition("/")[2]], known)
    inner = {key: [resolved(each, known) for each in schema[key]] for key in ("anyOf", "oneOf") if key in schema}
    if "items" in schema:
        inner |= {"items": resolved(schema["items"], known), "maxItems": 3}
    if "properties" in schema:
        inner["properties"] = {field: resolved(each, known, field) for field, each in schema["properties"].items()}
    return schema | inner


def parts(operation, token):
    """For each part of a request, a strategy for sensible values and one for all others."""
    found = {("header", name): (st.none(), awkward_text) for name in HEADERS}
    found["header", "Authorization"] = (
        st.just(f"Bearer {token}"),
        awkward_text | awkward_text.map("Bearer ".__add__),
    )
    for each in operation.get("parameters", []):
        good, valid = (from_schema(resolved(each["schema"], known, each["name"])) for known in (KNOWN, {}))
        found[each["in"], each["name"]] = (good if each["in"] == "path" else st.none() | good, valid | awkward_text)
    found["body", None] = (st.none(), st.binary() | damaged({"a": 1}))
    if "requestBody" in operation:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        good, valid = (from_schema(resolved(schema, known)) for known in (KNOWN, {}))
        odd = good.flatmap(damaged)
        found["body", None] = (good.map(json.dumps), st.one_of(odd, valid.map(json.dumps), odd.map(str), st.binary()))
    return found


@st.composite
def calls(draw, strategies):
    """A sensible request, but for at most one part."""
    kind = draw(st.sampled_from([None, "body", *(where for where, _ in strategies if where != "header"), "header"]))
    odd_part = kind and draw(st.sampled_from([part for part in strategies if part[0] == kind]))
    return {part: draw(odd if part == odd_part else good) for part, (good, odd) in strategies.items()}


def as_event(route, call):
    def given_in(where):
        values = {name: value for (part, name), value in call.items() if part == where and value is not None}
        return {name: str(value).encode(errors="surrogatepass") for name, value in values.items()}

    method, template = route.split()
    path = template.format_map(
        {name: quote(value) for name, value in ({"id": b"", "name": b""} | given_in("path")).items()}
    )
    headers = {name: value.decode("latin-1") for name, value in given_in("header").items()}
    return gateway_event(method, f"{API}{path}?{urlencode(given_in('query'))}", headers, call["body", None], STAFF_ARN)


@pytest.fixture
def busy(world):
    """Three feeds, each with a delivered, a dead and two pending events, and one rejected event."""
    world.dns["partner.test"] = ["127.0.0.1"]
    world.answer = lambda request: {0: 200, 1: 200, 2: 400}.get(request.event["sequence"], 503)
    world.create(api_key=API_KEY, audiences=["all"])
    world.create("loose", policy={"extends": "unordered", "retry_statuses": []})
    world.create("acme.second")
    world.admin.set_catalog([{"type": "calendar.updated", "description": "d", "example": {"n": 1}}])
    for integration in ("acme", "loose"):
        world.publish_state(1, at=1, integration=integration)
        world.publish(3, integration, resource="booking-1")
    world.put_on_bus({"integration": "nobody", "resource": "room-1", "data": 1})
    world.settle()
    return world


@pytest.mark.slow
@pytest.mark.parametrize("route", OPERATIONS)
def test_no_input_makes_a_route_fail(busy, route, size):
    changing = " /endpoints" in route and not route.startswith("GET")
    handler = staff_api if " /admin/" in route else partner_changes if changing else partner_api
    is_example = route == "POST /examples"
    # Only a ping or an example lets the sender run, and neither changes a URL: nothing is sent to a generated one.
    answer_to = partial(busy.api if route.endswith("/ping") or is_example else busy.invoke, handler)
    token = busy.admin.portal_link("acme", manage=True)["token"] if changing or is_example else API_KEY
    operation, statuses = OPERATIONS[route], Counter()
    examples = settings().max_examples // (3 if "requestBody" in operation else 8) // size(2, 1)

    strategies = parts(operation, token)

    def check(call):
        answer = answer_to(as_event(route, call))
        statuses[status := answer["statusCode"]] += 1
        if busy.errors:
            raise busy.errors.pop()
        assert status < 300 or json.loads(answer["body"])["error"]["code"] == CODES[status]

    def fuzz(strategy, count):
        # No shrinking, since each call changes the world that the next one meets.
        drawing = settings(max_examples=count, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        drawing(given(strategy)(check))()

    fuzz(calls(strategies), examples)
    if min(statuses) >= 300:  # Few sensible calls to some routes can succeed, so those get more of them.
        fuzz(st.fixed_dictionaries({part: good for part, (good, _) in strategies.items()}), 100)
    assert min(statuses) < 300, f"no call got past the route's checks, so KNOWN needs a value for it: {statuses}"
    for integration in busy.admin.integrations():  # What was accepted can be read back.
        assert len(list(busy.admin.events(integration["id"]))) <= busy.admin.show(integration["id"])["last_sequence"]


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        ("/integrations", f'{{"id": "a", "url": null, "next_sequence": {"9" * 5000}}}', "more than 64 digits"),
        ("/erase", r'{"resource": "r", "after": "\ud800"}', "half of a surrogate pair"),
        ("/integrations", f'{{"id": "a", "url": null, "policy": {"[" * 900 + "]" * 900}}}', "levels deep"),
        ("/events", "[" + "1," * 501 + "this is never reached", "at most 500 elements"),
    ],
    ids=["a long number", "half a pair", "a deep list", "a long list"],
)
def test_json_that_would_overwhelm_a_parser_is_refused_with_its_reason(world, path, body, reason):
    answer = world.invoke(staff_api, gateway_event("POST", f"{API}/admin{path}", {}, body, STAFF_ARN))
    assert (answer["statusCode"], reason in answer["body"]) == (400, True)


def test_a_cursor_that_names_no_possible_integration_is_refused(world):
    with pytest.raises(ApiError, match="after") as refused:
        world.admin._api.call("GET", f"/events?resource=r&after={quote('é')}/1")
    assert refused.value.status == 400


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain", "multipart/form-data"])
def test_a_body_is_json_whatever_its_content_type_says(world, content_type):
    headers, body = {"Content-Type": content_type}, json.dumps({"id": "acme", "url": world.url})
    world.invoke(staff_api, gateway_event("POST", f"{API}/admin/integrations", headers, body, STAFF_ARN))
    assert world.admin.show("acme")["url"] == world.url


def test_the_fuzzed_routes_are_all_that_are_served():
    served = Resolver(
        [account.router, events.router, examples.router, stats.router, changes.router, public.router, *staff.ROUTERS]
    )
    routes = served._static_routes + served._dynamic_routes
    assert {f"{route.method} {route.openapi_path}" for route in routes} == set(OPERATIONS)
