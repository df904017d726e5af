"""Which feeds wait in the slow queue. It has few senders, so endpoints that hang cannot occupy the others.

Every wake-up goes first to another queue, whose sender passes a slow feed's on. None is ever passed back: the slow
queue gives a feed one turn, and the next is asked for through the table. So Lambda's loop detection sees no chain
longer than two.
"""

from hookline.model.feed.feed import Feed


def slow_senders(max_senders: int) -> int:
    """Returns how many senders serve the slow queue: a quarter, but Lambda gives each queue at least two."""
    return max(max_senders // 4, 2) if max_senders >= 4 else 0


def is_slow(feed: Feed) -> bool:
    """Returns whether the feed's last attempt, or its last ping while paused, timed out since any 2xx or resume."""
    last = feed.streak.last_failure
    return feed.streak.failures > 0 and last is not None and last.timeout is not None


def belongs_in_slow_queue(feed: Feed, now_ms: int) -> bool:
    """Returns whether the feed's wake-up should be passed to the slow queue.

    It is not while someone waits for a test ping, nor while a lease's holder may count on the wake-up coming back.
    """
    return is_slow(feed) and not feed.pings.is_asked and not feed.leased(now_ms)


def is_spare(feed: Feed, failures_when_passed_on: int, now_ms: int) -> bool:
    """Returns whether the feed has had the turn that this wake-up was for, and has asked for the next one itself.

    The sweeper adds wake-ups during a long wait. If each had a turn, each would cause another, and they would pile up.
    """
    return feed.streak.failures > failures_when_passed_on and feed.lease is None and feed.due_by(now_ms)
