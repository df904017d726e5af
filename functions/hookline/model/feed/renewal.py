"""What a feed remembers of refused OAuth tokens. The repeat after a 401 or a 403 may fall in another sender's turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookline.model.event import PING, Event
from hookline.model.feed.lines import MARK_LENGTH, line_of
from hookline.model.partner.policy import Order, Policy

_SPARE_PLACES = 16
"""Room for repeats that are not in flight: a ping's, and those that other requests go ahead of."""


@dataclass(frozen=True, slots=True)
class Renewal:
    generation: int = 0
    """Rises when a token is refused. No sender uses a token that it fetched in an earlier generation."""
    repeating: tuple[str, ...] = ()
    """The places (see `_place`) whose next request is the one repeat that a 401 earns."""

    def is_repeat(self, policy: Policy, first: Event) -> bool:
        return bool(self.repeating) and _place(policy, first) in self.repeating

    def after_refusal(self, policy: Policy, first: Event, generation: int) -> "Renewal":
        """Returns the state after a first 401. Requests that were in flight with the same token share one renewal."""
        repeating = (*self.after_repeats(policy, [first]).repeating, _place(policy, first))
        # The list is bounded, because a place stays in it if its event ends before the repeat.
        return Renewal(max(self.generation, generation + 1), repeating[-2 * policy.parallel - _SPARE_PLACES :])

    def for_a_check(self) -> "Renewal":
        """Returns the state in which the next ping earns a repeat, whatever became of an earlier ping."""
        return Renewal(self.generation, tuple(each for each in self.repeating if each != PING))

    def after_repeats(self, policy: Policy, firsts: Sequence[Event]) -> "Renewal":
        places = {_place(policy, first) for first in firsts}
        return Renewal(self.generation, tuple(each for each in self.repeating if each not in places))


def _place(policy: Policy, event: Event) -> str:
    """Returns the name under which a request's repeat is remembered.

    Where order is kept, the name is the feed's or the line's, so an event takes over the repeat of one that it
    superseded. Otherwise frequent updates would keep a 401 from ever counting.
    """
    if event.is_test:
        return PING
    match policy.order:
        case Order.FEED:
            return "feed"
        case Order.RESOURCE:
            return line_of(event)[:MARK_LENGTH]
        case Order.NONE:
            return str(event.sequence)
