"""The Powertools resolver, with one shape for every error."""

import json
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, cast

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.event_handler.exceptions import NotFoundError
from aws_lambda_powertools.event_handler.openapi.exceptions import RequestValidationError
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2

from hookline.model import rawjson
from hookline.model.errors import HooklineError, Invalid, NotFound, Unavailable, explain
from hookline.runtime import Runtime

_STATUSES = {
    "invalid": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "rate_limited": 429,
    "provider_failed": 502,
    "unavailable": 503,
}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Routes(APIGatewayHttpRouter):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @property
    def rt(self) -> Runtime:
        return cast(Runtime, self.context["rt"])

    def note(self, **touched: object) -> None:
        """Adds fields to the log line that says who changed what."""
        self.context["touched"].update(touched)


class Resolver(APIGatewayHttpResolver):
    def __init__(self, routers: Sequence[Routes]) -> None:
        # Only a route that has a model parses its body, so a long list is first read by the route that limits it.
        super().__init__(enable_validation=True, json_body_deserializer=partial(rawjson.load, what="the body"))
        self._routers = routers
        for router in routers:
            self.include_router(router)
        self.exception_handler([Exception, NotFoundError, RequestValidationError])(self._refuse)

    def answer(self, rt: Runtime, event: dict[str, Any], **context: object) -> dict[str, Any]:
        try:
            event = _with_json_body(event)
        except UnicodeDecodeError:
            return refusal(Invalid("the body is not UTF-8"))
        for router in self._routers:
            router.api_resolver = self  # Building the OpenAPI document points the routers at another resolver.
        self.context.update(rt=rt, **context)
        response = self.resolve(event, cast(Any, None))
        return response | {"headers": _HEADERS | response["headers"]}

    def _refuse(self, error: Exception) -> Response[str]:
        if isinstance(error, NotFoundError):
            error = NotFound("there is no such route; /openapi.json lists them")
        elif isinstance(error, RequestValidationError):
            error = Invalid(explain(error.errors(), skip=1))  # Each path begins with "body", "query" or the like.
        elif isinstance(error, Unavailable) or not isinstance(error, HooklineError):
            self.context["rt"].telemetry.error(error)
        status, body = _problem(error)
        return Response(status, "application/json", body, _challenge(status))


@cache
def resolver(*routers: Routes) -> Resolver:
    return Resolver(routers)


def refusal(error: HooklineError) -> dict[str, Any]:
    status, body = _problem(error)
    return {
        "statusCode": status,
        "headers": _HEADERS | _challenge(status) | {"Content-Type": "application/json"},
        "body": body,
    }


def raw_json(text: str, status: int = 200) -> Response[str]:
    return Response(status, "application/json", text)


def documented(status: int, meaning: str, model: object) -> Any:
    """Returns one entry of a route's `responses`. A route that answers with `raw_json` has no other way to name it."""
    return {status: {"description": meaning, "content": {"application/json": {"model": model}}}}


def _with_json_body(event: dict[str, Any]) -> dict[str, Any]:
    """Returns the event with its body decoded and labelled as JSON, since `curl -d` labels it as a form."""
    headers = {**event.get("headers", {}), "content-type": "application/json"}
    return {**event, "headers": headers, "body": APIGatewayProxyEventV2(event).decoded_body, "isBase64Encoded": False}


def _challenge(status: int) -> dict[str, str]:
    return {"WWW-Authenticate": "Bearer"} if status == 401 else {}


def _problem(error: Exception) -> tuple[int, str]:
    if isinstance(error, HooklineError):
        status, code, message = _STATUSES[error.code], error.code, str(error)
    else:
        status, code, message = 500, "internal", "Hookline failed; the fault is in its log"
    return status, json.dumps({"error": {"code": code, "message": message}})
