"""Test pings and examples. The sender sends them, so they leave from the addresses of events and overlap none."""

from hookline.aws.clock import Budget
from hookline.model.errors import Conflict
from hookline.model.event import Attempt
from hookline.model.feed import transitions
from hookline.model.feed.feed import Feed, FeedStatus
from hookline.runtime import Runtime

_PATIENCE_MS = 15_000
_POLL_MS = 200


def ask(rt: Runtime, integration: str, *, limited: bool, example: str | None = None) -> int:
    """Returns the time of the asking."""
    now_ms = rt.clock.now_ms()
    tried = False

    def write() -> None:
        nonlocal tried
        feed = rt.existing(integration).feed
        if not (tried and feed.pings.asked_ms == now_ms):  # An earlier try may have gone through.
            tried = True
            asked = transitions.ask_for_ping(feed, now_ms, limited=limited, example=example)
            rt.table.write(rt.integrations.save_feed(feed, asked))

    rt.optimistically(write)
    return now_ms


def ping(rt: Runtime, integration: str, *, limited: bool, example: str | None = None) -> tuple[Feed, Attempt | None]:
    """Asks for a ping, or for the example of a type, and waits for it. The attempt is None if it is still to go."""
    asked_ms = ask(rt, integration, limited=limited, example=example)
    budget = Budget(rt.clock, _PATIENCE_MS)
    while True:
        rt.clock.sleep_ms(_POLL_MS)
        feed = rt.existing(integration).feed
        if feed.status in (FeedStatus.HELD, FeedStatus.DISCONNECTED):
            raise Conflict(f"no answer came before {integration} became {feed.status}")
        if example and (not feed.pings.is_asked or feed.pings.asked_ms != asked_ms):
            return feed, rt.notes.example_answer(integration, asked_ms)
        if not feed.pings.is_asked or budget.spent:
            return feed, None if feed.pings.is_asked else feed.pings.last
