"""Background work that is too large for one transaction. A job is stored with its progress, and any step may repeat."""

import hashlib
from dataclasses import dataclass

from hookline.model.event import Content


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class FanOut:
    """Record one event for each member of an audience."""

    audience: str
    key: str
    content: Content
    after: str | None = None
    order_us: int = 0
    """Its publication's. An audience's waiting events are recorded in this order."""

    @property
    def id(self) -> str:
        return f"{fan_out_group(self.audience)}/{digest(self.key)}"

    def has_yet_to_reach(self, member: str) -> bool:
        return self.after is None or self.after < member


@dataclass(frozen=True, slots=True)
class Repair:
    """Record again the state events that a late or redelivered one would overwrite."""

    integration: str
    topic: str

    @property
    def id(self) -> str:
        return f"repair/{self.integration}/{self.topic}"


@dataclass(frozen=True, slots=True)
class Cancel:
    """Stamp the events that a disconnect cancelled, so that they expire."""

    integration: str
    after: int
    through: int
    created_ms: int | None = None
    """The integration's, which keeps the job apart from a namesake's."""

    @property
    def id(self) -> str:
        return f"cancel/{self.integration}/{self.through}" + (f"-{self.created_ms}" if self.created_ms else "")


@dataclass(frozen=True, slots=True)
class Stamp:
    """Stamp the superseded events that a sender has passed over, so that they expire."""

    integration: str
    created_ms: int
    """The integration's, which keeps the job apart from a namesake's."""
    after: int
    through: int
    began_after: int | None = None
    """Its first `after`, once it is stored. That is in its id, so that no job replaces one with a longer range."""
    queued_ms: int | None = None
    """When it was stored. A sender that stores it again has it start afresh."""

    @property
    def id(self) -> str:
        first = self.after if self.began_after is None else self.began_after
        return f"stamp/{self.integration}/{first}-{self.through}-{self.created_ms}"


@dataclass(frozen=True, slots=True)
class Purge:
    """Remove all that is stored for a deleted integration."""

    integration: str
    created_ms: int
    after: str | None = None
    """The last rejected event that was looked at."""

    @property
    def id(self) -> str:
        return f"purge/{self.integration}/{self.created_ms}"


@dataclass(frozen=True, slots=True)
class Recheck:
    """Drop the rejected events that an erasure covers, and that were stored after it had looked."""

    minute: int
    """The erasures that begin within one minute share a job."""
    after: str | None = None

    @property
    def id(self) -> str:
        return f"recheck/rejected/{self.minute}"


@dataclass(frozen=True, slots=True)
class Expire:
    """Remove a feed's stored states that are past their retention."""

    integration: str
    after: str | None = None

    @property
    def id(self) -> str:
        return f"expire/{self.integration}/states"


Job = FanOut | Repair | Cancel | Stamp | Purge | Recheck | Expire


@dataclass(frozen=True, slots=True)
class StoredJob:
    """What can be said of a stored job of any kind, a later release's included."""

    id: str
    touched_ms: int
    """When it was stored, or last made progress."""
    queued_ms: int
    audience: str | None
    """A fan-out's."""


def fan_out_group(audience: str) -> str:
    return f"fan-out/{digest(audience)}"


def job_group(job_id: str) -> str:
    """Jobs of one kind for one feed or audience run one at a time: together they would only contend."""
    return job_id.rpartition("/")[0]
