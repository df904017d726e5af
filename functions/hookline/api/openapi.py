"""The OpenAPI document for the partner and staff routes together."""

import json
from functools import cache
from typing import Any

from hookline.api.partner import account, changes, events, examples, stats
from hookline.api.resolver import Resolver
from hookline.api.staff import ROUTERS
from hookline.integrations.self_service.catalog import MAX_ENTRIES, Entry
from hookline.model.intake.publication import MAX_EVENTS_PER_REQUEST, MAX_LABELS

_STRING = {"type": "string"}
_LABELS = {"type": "array", "maxItems": MAX_LABELS, "items": _STRING}
_DATE = {"type": "string", "format": "date"}
_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["code", "message"],
            "properties": {"code": _STRING, "message": _STRING},
        }
    },
}
_EVENT = {
    "type": "object",
    "description": "Give exactly one of integration and audience, and exactly one of data and data_json.",
    "required": ["type"],
    "additionalProperties": False,
    "properties": {
        **dict.fromkeys(("type", "integration", "data_json", "key", "resource"), _STRING),
        "audience": {"oneOf": [_STRING, _LABELS]},
        "subjects": _LABELS,
        "data": {},
        "occurred_at": {"type": "string", "format": "date-time"},
        "window": {"oneOf": [{"const": "all"}, {"type": "object", "properties": {"from": _DATE, "to": _DATE}}]},
        "envelope": {"type": "object"},
    },
}
_SCHEMES = {
    "apiKey": {"type": "http", "scheme": "bearer"},
    "iam": {"type": "apiKey", "in": "header", "name": "Authorization", "description": "AWS SigV4 for execute-api"},
}


@cache
def describe(brand: str, api_version: str) -> dict[str, Any]:
    routers = (account.router, events.router, examples.router, stats.router, changes.router, *ROUTERS)
    document: dict[str, Any] = json.loads(
        Resolver(routers).get_openapi_json_schema(title=f"{brand} webhooks", version=api_version)
    )
    for path, operations in document["paths"].items():
        staff = path.startswith("/admin/")
        for operation in operations.values():
            operation |= {"tags": ["staff" if staff else "partner"], "security": [{"iam" if staff else "apiKey": []}]}
            # Powertools assumes its own error shape, which the resolver replaces.
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = _json("A refusal", {"$ref": "#/components/schemas/Error"})
    listed = {"type": "array", "maxItems": MAX_EVENTS_PER_REQUEST, "items": _EVENT}
    document["paths"]["/admin/events"]["post"]["requestBody"] = _json("The events", listed) | {"required": True}
    entries = {"type": "array", "maxItems": MAX_ENTRIES, "items": Entry.model_json_schema()}
    document["paths"]["/admin/catalog"]["put"]["requestBody"] = _json("The entries", entries) | {"required": True}
    schemas = document["components"]["schemas"]
    kept = {name: schema for name, schema in schemas.items() if "ValidationError" not in name}
    document["components"] = {"schemas": kept | {"Error": _ERROR}, "securitySchemes": _SCHEMES}
    return document


def _json(description: str, schema: object) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
