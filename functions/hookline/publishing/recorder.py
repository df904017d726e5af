"""Records publications for one target, in order, a transaction at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Protocol

from hookline.events import tombstones
from hookline.events.state.arrival import IndexedAppend
from hookline.integrations import endpoints
from hookline.model.errors import NotFound, quoted
from hookline.model.event import Content, Event
from hookline.model.feed.feed import Snapshot
from hookline.model.intake.publication import Publication, Target
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.keys import KeyItem, KnownKeys, scope_of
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
    awaited: bool = False
    """Whether an event was deferred to wait for its key."""

    @classmethod
    def key_conflict(cls, target: Target) -> "Fate":
        where = "its audience" if target.is_audience else target.name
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

    def __init__(self, rt: Runtime, target: Target) -> None:
        self._rt = rt
        self.target = target

    @property
    @abstractmethod
    def scope(self) -> str:
        """The scope of the target's keys."""

    @abstractmethod
    def look_up(self, keys: Iterable[str]) -> KnownKeys:
        """Reads these keys. If they are recorded next, that does not read them again."""

    @abstractmethod
    def erased(self, contents: Sequence[Content]) -> set[Content]:
        """Returns the contents that an erasure keeps from the target."""

    @abstractmethod
    def record_some(self, publications: Sequence[Publication]) -> list[Fate]:
        """Records as many from the front as one transaction holds, and returns their fates. Retry on `Refused`."""

    def is_done(self, item: KeyItem) -> bool:
        """Returns whether an event with that key has been recorded, ignored or rejected."""
        return item.passed or item.first is not None

    @property
    def _is_alone(self) -> bool:
        """Whether the target has no further endpoints. Its keys say so, since one may be added a moment later."""
        return True

    def _commit(
        self, append: Appending, keys: KnownKeys, publications: Sequence[Publication], unwanted: Sequence[Fate | None]
    ) -> list[Fate]:
        fates = []
        for publication, fate in zip(publications, unwanted, strict=True):
            item = keys.item(publication.key)
            if item.first and not publication.content.erased and item.first.is_of(publication.content):
                fate = Fate(Result.DUPLICATE, item.first.sequence, item.first.id)
            elif item.first and not fate:
                fate = Fate.key_conflict(self.target)
            elif not fate:
                if not append.fits(publication.content):
                    break
                event = append.add(publication.content, publication.key)
                append.reserve(keys.use(publication.key, event, passed=self._is_alone))
                fate = Fate(Result.RECORDED, event.sequence, event.id)
            fates.append(replace(fate, awaited=item.awaited))
        append.commit(*keys.take_writes())
        return fates


class FeedRecorder(Recorder):
    def __init__(
        self, rt: Runtime, integration: str, snapshot: Snapshot | None = None, main: Snapshot | None = None
    ) -> None:
        """Takes any snapshots that the caller has read, of the feed and its main integration, to save reads."""
        super().__init__(rt, Target(integration, is_audience=False))
        self._snapshot = snapshot
        self._main = main
        self.seen = snapshot
        """The integration as it was last read."""
        self._known: dict[tuple[int, int], KnownKeys] = {}
        """The keys looked up so far, under the creation time and counter version for which they are true."""

    @property
    def scope(self) -> str:
        return scope_of((self.seen or self.read()).integration)

    def read(self) -> Snapshot:
        """Returns the feed, which is read only if it has not been since the last transaction."""
        self._snapshot = self.seen = self._snapshot or self._rt.existing(self.target.name)
        return self._snapshot

    def look_up(self, keys: Iterable[str]) -> KnownKeys:
        rt, snapshot = self._rt, self.read()
        as_of = snapshot.integration.created_ms, snapshot.counter.version
        self._known = {as_of: self._known.get(as_of) or KnownKeys(rt.keys, self.scope, rt.clock.now_ms())}
        self._known[as_of].look_up(keys)
        return self._known[as_of]

    def erased(self, contents: Sequence[Content]) -> set[Content]:
        return tombstones.erased_for_feed(self._rt.erasures, self.seen or self.read(), contents)

    def is_done(self, item: KeyItem) -> bool:
        """An event that further endpoints are owed is not done until it is noted as passed, once they have it too."""
        further = (self.seen or self.read()).integration.endpoints
        return item.passed or bool(item.first and all(item.first.sequence <= each.after for each in further))

    @property
    def _is_alone(self) -> bool:
        return not (self.seen or self.read()).integration.endpoints

    def record_some(self, publications: Sequence[Publication]) -> list[Fate]:
        snapshot, keys = self.read(), self.look_up(publication.key for publication in publications)
        self._snapshot, self._known = None, {}
        if self._rt.clock.now_ms() < snapshot.counter.reserved_ms:
            raise Refused
        self._main = self._main or endpoints.main_for(self._rt, self.target.name)
        if self._main and endpoints.is_namesake(self._main.integration, snapshot.integration):
            raise NotFound(f"{self.target.name} was deleted meanwhile")
        fates = self._append(snapshot, keys, publications)
        version = snapshot.counter.version + any(each.result is Result.RECORDED for each in fates)
        self._known = {(snapshot.integration.created_ms, version): keys}
        return fates

    def _append(self, snapshot: Snapshot, keys: KnownKeys, publications: Sequence[Publication]) -> list[Fate]:
        erased = self.erased([each.content for each in publications])
        unwanted = [self._why_unwanted(snapshot, each.content) for each in publications]
        if any(further.after for further in snapshot.integration.endpoints):
            # An unwanted event writes nothing, so no condition catches a repeat whose key is still landing. Without
            # this wait, the repeat would pass for new and reach an endpoint that was added after the original.
            keys.await_landed(each.key for each, fate in zip(publications, unwanted, strict=True) if fate)
        for position, each in enumerate(publications):
            if each.content in erased:
                unwanted[position] = unwanted[position] or Fate(Result.ERASED)
        append = IndexedAppend(self._rt, snapshot, in_bulk=all(each.in_bulk for each in publications))
        return self._commit(append, keys, publications, unwanted)

    def _why_unwanted(self, snapshot: Snapshot, content: Content) -> Fate | None:
        if content.erased:
            return Fate(Result.ERASED)
        if not snapshot.is_connected or (self._main and not self._main.is_connected):
            return Fate(Result.DISCONNECTED)
        own, main = snapshot.integration.subscription, self._main.integration.subscription if self._main else None
        if own.takes(content, main):
            return None
        if meant := own.in_another_case(content.type, main):
            reason = f"{self.target.name} takes {quoted(meant)}, which differs from its type only in letter case"
            return Fate(Result.REJECTED, reason=reason)
        return Fate(Result.UNSUBSCRIBED)
