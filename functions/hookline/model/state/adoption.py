"""How a state that an audience or a main feed has stored takes its place among a feed's own."""

from collections.abc import Sequence
from dataclasses import replace

from hookline.model.state.index import Entry


def is_same(own: Entry, other: Entry) -> bool:
    """Returns whether two indexes hold the same state. Each numbers its entries in its own way."""
    return replace(own, origin=0, sequence=0) == replace(other, origin=0, sequence=0)


def may_repeat(own: Entry, other: Entry) -> bool:
    """Returns whether the feed's entry may be the other state, received again later. Only their payloads can tell."""
    return own.received_ms > other.received_ms and is_same(replace(own, received_ms=other.received_ms), other)


def place(other: Entry, overlapping: Sequence[Entry], through: int) -> Entry | None:
    """Returns the state as it must rank among the feed's overlapping entries, or None if a newer one covers it.

    A feed breaks a tie in time by which was recorded later, and this one is recorded last. So if it ties with a state
    that was received after it, it is dated one microsecond earlier. Of the states that were received at the same
    moment, those up to the sequence `through` count as later, since a sync must not overwrite what the feed had.
    """
    rank, rivals = (other.occurred_us, other.received_ms, True), (own for own in overlapping if not is_same(own, other))
    newer = [own for own in rivals if (own.occurred_us, own.received_ms, own.origin <= through) >= rank]
    if any(own.window.covers(other.window) for own in newer):
        return None
    ties = any(own.occurred_us == other.occurred_us for own in newer)
    return replace(other, occurred_us=other.occurred_us - ties)
