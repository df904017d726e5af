"""What the partner's routes share."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import BaseModel

from hookline.api.resolver import Routes
from hookline.integrations import endpoints
from hookline.integrations.self_service.signing_in import Caller, identify
from hookline.model.feed.feed import Snapshot
from hookline.model.http.addresses import without_private_address

View = TypeVar("View", bound=BaseModel)
_QUOTING_ERRORS = ("error", "last_error", "why", "state", "ended", "story")
EndpointName = Annotated[str, Query(description="The name of one of your endpoints")]


def discreet(view: View) -> View:
    """Returns the view with private addresses removed from its errors. Only staff may see where a name resolved."""
    for name, value in view:
        if isinstance(value, str) and name in _QUOTING_ERRORS:
            setattr(view, name, without_private_address(value))
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, BaseModel):
                discreet(part)
    return view


def bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class PartnerRoutes(Routes):
    @property
    def token(self) -> str:
        return bearer_token(self.current_event.headers)

    def caller(self) -> Caller:
        return identify(self.rt, self.token)

    def endpoint(self, name: str) -> Snapshot:
        return endpoints.named(self.rt, self.caller().main, name)
