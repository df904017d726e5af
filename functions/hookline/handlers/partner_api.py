"""The function for partners' reads and pings. Other routes run elsewhere, so no crafted path can reach them."""

from typing import Any

from hookline.api import public
from hookline.api.partner import account, events, examples, stats
from hookline.api.resolver import resolver
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.runtime import Runtime


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> dict[str, Any]:
    return resolver(account.router, events.router, examples.router, stats.router, public.router).answer(rt, event)


handler = entry_point(handle)
