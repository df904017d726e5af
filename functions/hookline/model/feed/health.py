"""How a feed is doing, in a word."""

from enum import StrEnum

from hookline.model.feed.feed import Feed, FeedStatus
from hookline.model.times import MINUTE_MS

BEHIND_MS = MINUTE_MS


class Condition(StrEnum):
    OK = "ok"
    BEHIND = "behind"
    FAILING = "failing"
    REFUSING = "refusing"
    PAUSED = "paused"
    HELD = "held"
    DISCONNECTED = "disconnected"


def condition(feed: Feed, oldest_pending_ms: int | None, retrying: int = 0) -> Condition:
    """`retrying` counts the events or resources that have failed, while the rest of the feed goes on."""
    if feed.status is not FeedStatus.ACTIVE:
        return Condition(feed.status)
    if feed.is_refusing:
        return Condition.REFUSING
    if feed.last_error is not None or retrying:
        return Condition.FAILING
    return Condition.BEHIND if (oldest_pending_ms or 0) >= BEHIND_MS else Condition.OK
