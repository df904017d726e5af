"""Which feeds wait in the slow queue, whose few senders are all that endpoints that hang can take up.

Every wake-up goes to the usual queue, and a sender there passes a slow feed's on. None is ever passed back: the slow
queue gives a feed one turn, and the next is asked for through the table. So Lambda's loop detection sees no chain
longer than two.
"""

from hookline.model.feed.feed import Feed

OWNER_PREFIX = "slow-"
"""Marks the lease of a sender that the slow queue started."""


def slow_senders(max_senders: int) -> int:
    """The slow queue's share: a quarter, but Lambda gives each queue at least two."""
    return max(max_senders // 4, 2) if max_senders >= 4 else 0


def is_slow(feed: Feed) -> bool:
    """Its last attempt, or its last ping while paused, took all its time. A 2xx or a resume ends that."""
    last = feed.streak.last_failure
    return feed.streak.failures > 0 and last is not None and last.timeout is not None


def belongs_in_slow_queue(feed: Feed, now_ms: int) -> bool:
    """Someone is waiting for a test ping. And a lease's holder may count on this wake-up staying where it is."""
    return is_slow(feed) and not feed.pings.wanted and not feed.leased(now_ms)


def is_spare(feed: Feed, failures_when_passed_on: int, now_ms: int) -> bool:
    """Whether the feed has had the turn that a wake-up was passed on for, and has asked for the next one itself.

    The sweeper adds wake-ups during a long wait. If each had a turn, each would beget another, and they would pile up.
    """
    return feed.streak.failures > failures_when_passed_on and feed.lease is None and feed.due_by(now_ms)
