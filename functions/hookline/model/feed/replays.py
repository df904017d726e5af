"""A run of `replay`: which events it takes, and how far it has come."""

from dataclasses import dataclass, replace

from hookline.model.event import Content, Event, EventStatus
from hookline.model.feed.overtaking import resource_hash

_MARKS = 1 << 15
"""Resources share this many marks. Two with the same mark cost at most a spare copy."""


@dataclass(frozen=True, slots=True)
class Scope:
    since_ms: int
    until_ms: int | None = None
    """An event recorded at this time is not included."""
    type: str | None = None
    resource: str | None = None
    skip_overtaking: bool = False
    """An event whose copy would overtake another is left out, where otherwise the replay would be refused."""

    @property
    def is_narrowed(self) -> bool:
        """Whether it may leave out later events about a resource that it takes."""
        return self.until_ms is not None or self.type is not None

    def includes(self, event: Event) -> bool:
        in_time = self.since_ms <= event.created_ms and (self.until_ms is None or event.created_ms < self.until_ms)
        wanted = self.type in (None, event.content.type) and self.resource in (None, event.content.resource)
        return in_time and wanted and _is_copyable(event)


@dataclass(frozen=True, slots=True)
class Run:
    """A run first *surveys* its events for any that would overtake, and only then copies them."""

    token: str
    """Fences its progress: it changes with each write."""
    caller: str
    """Names the command that last worked on it, so that its repeated call is not taken for a new command."""
    since_ms: int
    until_ms: int | None
    low: int
    """Where it began to read."""
    through: int
    """The feed's last sequence when it began."""
    surveyed: int
    after: int
    last_copy: int = 0
    replayed: int = 0
    copied_about: bytes = b""
    """A bit for the mark of each resource that it has copied an event about."""
    overtakes: tuple[int, ...] = ()
    overtakes_for_good: bool = False
    left_out: int = 0
    expired: int = 0
    without_resource: bool = False
    """It has copied an event that has no resource."""
    done: bool = False

    def takes(self, scope: Scope, event: Event) -> bool:
        """An event that was published during the run is taken only if a copy might otherwise follow and undo it."""
        if event.sequence <= self.through:
            return scope.includes(event)
        return _is_copyable(event) and self.may_have_undone(event.content, event.sequence)

    def may_have_undone(self, content: Content, sequence: int) -> bool:
        """Whether a copy about its resource may follow the event with this sequence."""
        return sequence < self.last_copy and bool(int.from_bytes(self.copied_about) & _undone_by(content))

    def with_copy(self, copy: Event) -> "Run":
        marks = int.from_bytes(self.copied_about) | _mark(copy.content, is_state=copy.content.is_state)
        return replace(
            self,
            last_copy=copy.sequence,
            replayed=self.replayed + 1,
            copied_about=marks.to_bytes(_MARKS // 8),
            without_resource=self.without_resource or not copy.content.resource,
        )


def _is_copyable(event: Event) -> bool:
    return event.is_original and event.status is not EventStatus.CANCELLED


def _mark(content: Content, *, is_state: bool) -> int:
    return 1 << (2 * int(resource_hash(content), 16) + is_state) % _MARKS


def _undone_by(content: Content) -> int:
    """Returns the marks of the copies that would undo this content. Repair keeps states from undoing each other."""
    return _mark(content, is_state=False) | (0 if content.is_state else _mark(content, is_state=True))
