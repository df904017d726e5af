"""Lets a change by staff take effect on a feed's sender before the change returns."""

from hookline.model.feed.feed import CONFIRMED_MS, Feed
from hookline.runtime import Runtime


def outwait(rt: Runtime, *changed: Feed) -> None:
    """Returns once no sender can claim a request by a confirmation from before these feeds were written."""
    if any(feed.leased(rt.clock.now_ms()) for feed in changed):
        rt.clock.sleep_ms(CONFIRMED_MS)
