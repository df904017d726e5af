"""When a copy *overtakes* an event: the partner would get it after a later event about the same resource."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hookline.model.event import Content, Event, EventStatus
from hookline.model.window import Window

NO_RESOURCE = "Hookline cannot tell whether the copy of an event with no resource undoes a later event"
_SENT = (EventStatus.DELIVERED, EventStatus.DEAD, EventStatus.PENDING)
"""The statuses of an event that the partner has, or should have."""


@dataclass(frozen=True, slots=True)
class Trace:
    """What is kept of an event that was erased for its subject, while earlier events about its resource remain."""

    sequence: int
    resource_hash: str
    type: str
    occurred_us: int
    window: Window | None

    @classmethod
    def of(cls, event: Event) -> "Trace":
        content = event.content
        return cls(event.sequence, resource_hash(content.resource), content.type, content.occurred_us, content.window)

    def is_overtaken_by(self, copy: Content, origin: int) -> bool:
        """Returns whether a copy would overtake the erased event. `origin` is the copied content's first sequence."""
        if not (copy.window and self.window):
            return self.sequence > origin
        # Repair cannot send an erased state again, so it would not undo what an older one overwrites.
        shares_dates = copy.window.first <= self.window.last and self.window.first <= copy.window.last
        return (
            copy.type == self.type and shares_dates and (self.occurred_us, self.sequence) > (copy.occurred_us, origin)
        )


def resource_hash(resource: str | None) -> str:
    return hashlib.sha256((resource or "").encode()).hexdigest()[:32]


def open_to_overtaking(latest_first: Iterable[Event], known: Iterable[int] = ()) -> Iterator[Event]:
    """Yields the published events that the partner has or should have, if only as a copy that superseded one.

    `known` names the events that an earlier look has found to be such.
    """
    sent: set[int | None] = set(known)
    for event in latest_first:
        if event.status in _SENT and event.content.is_state:
            sent.add(event.origin)
        if event.is_original and (event.status in _SENT or event.sequence in sent):
            yield event


def is_overtaken(later: Event, copy: Content, origin: int) -> bool:
    """Returns whether the copy would overtake `later`. States never overtake each other, since repair orders them."""
    return later.sequence > origin and not (later.content.is_state and copy.is_state)


def undoes(copy: Content, earlier: Content) -> bool:
    """Returns whether a copy may leave the partner on old data, if it is recorded behind that event.

    Events with no resource count as one resource.
    """
    return copy.resource == earlier.resource and not (copy.is_state and earlier.is_state)
