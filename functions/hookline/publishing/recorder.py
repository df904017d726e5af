"""Records publications for one target, in order, a transaction at a time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from hookline.events import tombstones
from hookline.events.state.arrival import IndexedAppend
from hookline.integrations import endpoints
from hookline.model.errors import NotFound, quoted
from hookline.model.event import Content, Event
from hookline.model.feed.feed import Snapshot
from hookline.model.intake.publication import Publication
from hookline.runtime import Runtime
from hookline.store.keys import KnownKeys, scope_of
from hookline.store.table import Write


class Result(StrEnum):
    RECORDED = "recorded"
    DUPLICATE = "duplicate"
    UNSUBSCRIBED = "unsubscribed"
    DISCONNECTED = "disconnected"
    QUEUED = "queued"
    ERASED = "erased"
    KEY_CONFLICT = "key_conflict"
    REJECTED = "rejected"
    NOT_REACHED = "not_reached"
    IN_DOUBT = "in_doubt"

    @property
    def is_open(self) -> bool:
        """Returns whether the request stopped before it had finished with the event."""
        return self in (Result.NOT_REACHED, Result.IN_DOUBT)


@dataclass(frozen=True, slots=True)
class Fate:
    """What became of one publication in one feed or audience."""

    result: Result
    sequence: int | None = None
    id: str | None = None
    endpoints: Mapping[str, "Fate"] = field(default_factory=dict)
    """The publication's fate in each further endpoint, by the endpoint's name."""
    reason: str | None = None
    """Why the event was refused, if it was. The caller must then keep it as rejected."""

    @classmethod
    def key_conflict(cls, where: str) -> "Fate":
        reason = f"its key was used for another event of {where} within 7 days; publish it again under a key of its own"
        return cls(Result.KEY_CONFLICT, reason=reason)

    @classmethod
    def failing(cls, error: Exception) -> "Fate":
        reason = f"it kept failing, and was set aside so that other events could go: {type(error).__name__}: {error}"
        return cls(Result.REJECTED, reason=reason)


class Appending(Protocol):
    """A transaction that adds events to a feed or to an audience."""

    def fits(self, content: Content) -> bool: ...

    def add(self, content: Content, key: str) -> Event: ...

    def reserve(self, writes: int) -> None: ...

    def commit(self, *also: Write) -> None: ...


class Recorder(ABC):
    """Records in a feed or an audience. It keeps what it has read for as long as that is true."""

    def __init__(self, rt: Runtime, target: str, owner: str) -> None:
        self._rt = rt
        self.target = target
        self.owner = owner

    @abstractmethod
    def record_some(self, publications: Sequence[Publication]) -> list[Fate]:
        """Records as many from the front as one transaction holds, and returns their fates. Retry on `Refused`."""

    def _commit(
        self,
        append: Appending,
        keys: KnownKeys,
        publications: Sequence[Publication],
        unwanted: Sequence[Fate | None],
    ) -> list[Fate]:
        fates = []
        for publication, fate in zip(publications, unwanted, strict=True):
            first = keys.first_use(publication.key)
            if first and first.is_of(publication.content):
                fates.append(Fate(Result.DUPLICATE, first.sequence, first.id))
            elif fate:
                fates.append(fate)
            elif first:
                fates.append(Fate.key_conflict(self.target))
            elif append.fits(publication.content):
                event = append.add(publication.content, publication.key)
                append.reserve(keys.use(publication.key, event))
                fates.append(Fate(Result.RECORDED, event.sequence, event.id))
            else:
                break
        append.commit(*keys.take_writes())
        return fates


class FeedRecorder(Recorder):
    def __init__(
        self, rt: Runtime, integration: str, snapshot: Snapshot | None = None, main: Snapshot | None = None
    ) -> None:
        """Takes any snapshots that the caller has read, of the feed and its main integration, to save reads."""
        super().__init__(rt, integration, integration)
        self._snapshot = snapshot
        self._main = main
        self.seen = snapshot
        """The integration as it was last read."""
        self._known: dict[tuple[int, int], KnownKeys] = {}
        """The keys looked up so far, under the creation time and counter version for which they are true."""

    def record_some(self, publications: Sequence[Publication]) -> list[Fate]:
        rt = self._rt
        snapshot, known = self._snapshot or rt.existing(self.target), self._known
        self._snapshot, self._known, self.seen = None, {}, snapshot
        self._main = self._main or endpoints.main_for(rt, self.target)
        if self._main and endpoints.is_namesake(self._main.integration, snapshot.integration):
            raise NotFound(f"{self.target} was deleted meanwhile")
        created_ms, version = snapshot.integration.created_ms, snapshot.counter.version
        keys = known.get((created_ms, version)) or KnownKeys(rt.keys, scope_of(snapshot.integration), rt.clock.now_ms())
        keys.look_up(publication.key for publication in publications)
        fates = self._append(snapshot, keys, publications)
        self._known = {(created_ms, version + any(each.result is Result.RECORDED for each in fates)): keys}
        return fates

    def _append(self, snapshot: Snapshot, keys: KnownKeys, publications: Sequence[Publication]) -> list[Fate]:
        erased = tombstones.erased_for_feed(self._rt.erasures, snapshot, [each.content for each in publications])
        unwanted = [self._why_unwanted(snapshot, each.content) for each in publications]
        if any(further.after for further in snapshot.integration.endpoints):
            # An unwanted event writes nothing, so no condition catches a repeat whose key is still landing. Without
            # this wait, the repeat would pass for new and reach an endpoint that was added after the original.
            keys.await_landed(each.key for each, fate in zip(publications, unwanted, strict=True) if fate)
        for position, each in enumerate(publications):
            if each.content in erased:
                unwanted[position] = unwanted[position] or Fate(Result.ERASED)
        return self._commit(IndexedAppend(self._rt, snapshot), keys, publications, unwanted)

    def _why_unwanted(self, snapshot: Snapshot, content: Content) -> Fate | None:
        if not snapshot.is_connected or (self._main and not self._main.is_connected):
            return Fate(Result.DISCONNECTED)
        own, main = snapshot.integration.subscription, self._main.integration.subscription if self._main else None
        if own.takes(content, main):
            return None
        if meant := own.in_another_case(content.type, main):
            reason = f"{self.target} takes {quoted(meant)}, which differs from its type only in letter case"
            return Fate(Result.REJECTED, reason=reason)
        return Fate(Result.UNSUBSCRIBED)
