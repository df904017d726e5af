"""Test pings. The sender sends them, so they leave from the same addresses as events and never overlap one."""

from hookline.aws.clock import Budget
from hookline.model.errors import Conflict
from hookline.model.event import Attempt
from hookline.model.feed import transitions
from hookline.model.feed.feed import Feed, FeedStatus
from hookline.runtime import Runtime

_PATIENCE_MS = 15_000
_POLL_MS = 200


def ask(rt: Runtime, integration: str, *, limited: bool) -> None:
    now_ms = rt.clock.now_ms()
    tried = False

    def write() -> None:
        nonlocal tried
        feed = rt.existing(integration).feed
        if not (tried and feed.pings.asked_ms == now_ms):  # An earlier try may have gone through.
            tried = True
            rt.table.write(rt.integrations.save_feed(feed, transitions.ask_for_ping(feed, now_ms, limited=limited)))

    rt.optimistically(write)


def ping(rt: Runtime, integration: str, *, limited: bool) -> tuple[Feed, Attempt | None]:
    """Asks for a ping and waits for it. The attempt is None if the ping is still to go."""
    ask(rt, integration, limited=limited)
    budget = Budget(rt.clock, _PATIENCE_MS)
    while True:
        rt.clock.sleep_ms(_POLL_MS)
        feed = rt.existing(integration).feed
        if feed.status in (FeedStatus.HELD, FeedStatus.DISCONNECTED):
            raise Conflict(f"{integration} became {feed.status} before the ping was answered")
        if not feed.pings.is_asked or budget.spent:
            return feed, None if feed.pings.is_asked else feed.pings.last
