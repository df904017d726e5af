"""The lines of a feed that is ordered by resource. A *line* is the events about one resource, in sequence.

Most lines are never stored: the sender finds their events past the cursor. A line is stored once its first event must
wait. Its later events are then *parked* in it, so that the cursor can pass them.
"""

from dataclasses import dataclass

from hookline.model.event import Event, Retry
from hookline.model.feed.overtaking import resource_hash

MARK_LENGTH = 6
"""How much of a line's name the feed's item holds. Over a hundred must fit there, and it is billed by the kilobyte."""

Parked = tuple[str, int]
"""A line's name, and the sequence of an event in it."""


@dataclass(frozen=True, slots=True)
class Line:
    """A stored line. No event of it that is lower than `wait.sequence` is pending."""

    name: str
    wait: Retry

    @classmethod
    def ready(cls, name: str, sequence: int) -> "Line":
        """One that waits for no retry. It is due in every epoch, and comes before every line that has failed."""
        return cls(name, Retry(0, 0, sequence))

    @property
    def has_failed(self) -> bool:
        return self.wait.due_ms > 0


def line_of(event: Event) -> str:
    """A hash, so that an erasure leaves no resource's name behind. Events with no resource share the empty name's."""
    return resource_hash(event.content)
