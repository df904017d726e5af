"""A run of `replay`: which events it takes, and how far it has come."""

from dataclasses import dataclass, replace

from hookline.model.event import Content, Event, EventStatus
from hookline.model.feed.overtaking import resource_hash

_MARKS = 1 << 15
"""The number of bits, or *marks*, that resources are hashed to. A collision costs at most a spare copy."""


@dataclass(frozen=True, slots=True)
class Scope:
    since_ms: int
    until_ms: int | None = None
    """The end of the period. An event that was recorded at exactly this time is left out."""
    type: str | None = None
    resource: str | None = None
    skip_overtaking: bool = False
    """Whether to leave out an event whose copy would overtake another, instead of refusing the replay."""

    @property
    def is_narrowed(self) -> bool:
        """Returns whether the scope may take an event about a resource, and leave out a later one."""
        return self.until_ms is not None or self.type is not None

    def includes(self, event: Event) -> bool:
        in_time = self.since_ms <= event.created_ms and (self.until_ms is None or event.created_ms < self.until_ms)
        wanted = self.type in (None, event.content.type) and self.resource in (None, event.content.resource)
        return in_time and wanted and _is_copyable(event)


@dataclass(frozen=True, slots=True)
class Run:
    """A run first *surveys* its events for any that would overtake, and only then copies them."""

    token: str
    """A value that changes with each write of the run, so that a write from an old reading is refused."""
    caller: str
    """The command that last worked on the run, so that its repeated call is not taken for a new command."""
    since_ms: int
    until_ms: int | None
    low: int
    """The sequence at which the run began to read."""
    through: int
    """The feed's last sequence when the run began."""
    surveyed: int
    after: int
    last_copy: int = 0
    replayed: int = 0
    copied_about: bytes = b""
    """A bit set with the mark of each resource about which the run has copied an event."""
    overtakes: tuple[int, ...] = ()
    overtakes_for_good: bool = False
    left_out: int = 0
    expired: int = 0
    without_resource: bool = False
    """Whether the run has copied an event that has no resource."""
    done: bool = False
    revisions: tuple[int, ...] = ()
    """The revisions of the settings that judge its copies, when it began."""
    memo: str = ""
    """What the last call has learnt about the events that a copy could overtake."""

    def takes(self, scope: Scope, event: Event) -> bool:
        """Returns whether to copy the event. One published during the run is copied only if a copy may undo it."""
        if event.sequence <= self.through:
            return scope.includes(event)
        return _is_copyable(event) and self.may_have_undone(event.content, event.sequence)

    def may_have_undone(self, content: Content, sequence: int) -> bool:
        """Returns whether the run may have put a copy about the content's resource behind this sequence."""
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
    return 1 << (2 * int(resource_hash(content.resource), 16) + is_state) % _MARKS


def _undone_by(content: Content) -> int:
    """Returns the marks of the copies that would undo this content. Repair keeps states from undoing each other."""
    return _mark(content, is_state=False) | (0 if content.is_state else _mark(content, is_state=True))
