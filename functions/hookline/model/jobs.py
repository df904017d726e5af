"""Background work that is too large for one transaction.

Each kind of job is one class. Its fields are stored as they are, `after` is how far it has come, and the worker names
the function that does its next step. Any step may be repeated.
"""

import hashlib
from dataclasses import dataclass, field
from typing import ClassVar

from hookline.model.event import Content


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    kind: ClassVar[str]
    name: ClassVar[str]
    """A format for `group/member`. The jobs of one group run one at a time, since together they would only contend."""
    stored_as: str = field(default="", compare=False)
    """The id under which the job was read. It is empty for a new job."""
    queued_ms: int | None = field(default=None, compare=False)
    """When the job was stored. Storing it again changes this, which refuses the earlier run's progress."""

    @property
    def id(self) -> str:
        return self.stored_as or f"{self.kind}/{self.name.format(job=self)}"


@dataclass(frozen=True, slots=True)
class FanOut(Job):
    """Records one event for each member of an audience, after the audience's earlier events."""

    kind = "fan-out"
    audience: str
    key: str
    content: Content
    position: int = 0
    """The event's number in its audience, from 1. An event with no place in the order has 0, and goes first."""
    after: str | None = None
    failing_ms: int | None = None
    """When the job first failed to get past a member."""

    @property
    def id(self) -> str:
        return self.stored_as or f"{self.kind}/{digest(self.audience)}/p{self.position:016d}"

    def has_yet_to_reach(self, member: str) -> bool:
        return self.after is None or self.after < member


@dataclass(frozen=True, slots=True)
class Repair(Job):
    """Records again the state events that a late or redelivered one would overwrite."""

    kind = "repair"
    name = "{job.integration}/{job.topic}"
    integration: str
    topic: str


@dataclass(frozen=True, slots=True)
class Stamp(Job):
    """Stores the status of the events in a range that were cancelled or superseded, so that they expire."""

    kind = "stamp"
    name = "{job.integration}/{job.after}-{job.through}-{job.created_ms}"
    integration: str
    created_ms: int
    """The integration's creation time, which tells it from a deleted one of the same id."""
    after: int
    through: int


@dataclass(frozen=True, slots=True)
class Purge(Job):
    """Removes all that is stored for a deleted integration."""

    kind = "purge"
    name = "{job.integration}/{job.created_ms}"
    integration: str
    created_ms: int
    after: str | None = None


@dataclass(frozen=True, slots=True)
class Recheck(Job):
    """Drops the rejected events that an erasure covers, but that were stored after the erasure had looked."""

    kind = "recheck"
    name = "rejected/{job.minute}"
    minute: int
    """The minute in which the erasures began. All that begin in one minute share a job."""
    after: str | None = None


@dataclass(frozen=True, slots=True)
class Expire(Job):
    """Removes a feed's or an audience's stored states that are past their retention."""

    kind = "expire"
    name = "{job.integration}/states"
    integration: str
    after: str | None = None


@dataclass(frozen=True, slots=True)
class Migrate(Job):
    """Has the store bring an integration's items up to date."""

    kind = "migrate"
    name = "{job.integration}/items"
    integration: str
    after: str | None = None


KINDS: dict[str, type[Job]] = {each.kind: each for each in (FanOut, Repair, Stamp, Purge, Recheck, Expire, Migrate)}


@dataclass(frozen=True, slots=True)
class StoredJob:
    """What the sweeper needs to know of an unfinished job of any kind."""

    id: str
    touched_ms: int
    """When the job was stored, or last made progress."""
    queued_ms: int
    audience: str | None
    """A fan-out's audience, and None for any other kind of job."""


def job_group(job_id: str) -> str:
    return job_id.rpartition("/")[0]
