"""The lines of a feed that is ordered by resource. A *line* is the events about one resource, in sequence.

Most lines are never stored: the sender finds their events past the cursor. A line is stored once its first event must
wait. Its later events are then *parked* in it, so that the cursor can pass them.
"""

from dataclasses import dataclass

from hookline.model.event import Event, Retry
from hookline.model.feed.overtaking import resource_hash

MARK_LENGTH = 6
"""How many characters of a line's name the feed stores. Over a hundred must fit, and writes are billed by size."""

Parked = tuple[str, int]
"""A line's name, and the sequence of an event in it."""


@dataclass(frozen=True, slots=True)
class Line:
    """A stored line. None of its events before `wait.sequence` is pending."""

    name: str
    wait: Retry

    @classmethod
    def ready(cls, name: str, sequence: int) -> "Line":
        """Returns a line that waits for no retry. It is due in every epoch, and before every line that has failed."""
        return cls(name, Retry(0, 0, sequence))

    @property
    def has_failed(self) -> bool:
        return self.wait.due_ms > 0


def line_of(event: Event) -> str:
    """Returns the name of the event's line. All events without a resource share one line.

    The name is a hash, so that an erasure leaves no resource's name behind.
    """
    return resource_hash(event.content.resource)
