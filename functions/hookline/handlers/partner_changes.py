"""The function for partners' changes. It is separate so that the function for their reads needs fewer rights."""

from typing import Any

from hookline.api.partner import changes
from hookline.api.partner.routing import bearer_token
from hookline.api.resolver import refusal, resolver
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.integrations.self_service.signing_in import manager
from hookline.model.errors import HooklineError
from hookline.runtime import Runtime


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> dict[str, Any]:
    try:
        manager(rt, bearer_token(event.get("headers", {})))  # This refuses a stranger before any parsing.
    except HooklineError as error:
        return refusal(error)
    return resolver(changes.router).answer(rt, event)


handler = entry_point(handle)
