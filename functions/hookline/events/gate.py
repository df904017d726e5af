"""The gate that every copy passes, whether a redelivery, a replay or a repair makes it."""

from collections.abc import Sequence
from enum import StrEnum

from hookline.events import tombstones
from hookline.model.event import Content
from hookline.model.feed.feed import Snapshot
from hookline.model.names import is_endpoint, main_of
from hookline.model.partner.subscription import EVERY_TYPE
from hookline.runtime import Runtime


class Bar(StrEnum):
    """Why a copy may not be made. Each value completes a sentence about the event."""

    ERASED = "was erased"
    TYPE = "is of a type that the partner no longer gets"
    FILTER = "does not match the partner's filter"
    STALE = "is a state from before the last disconnection, which only a state provider can bring up to date"


class Gate:
    """Judges copies by `snapshot`. Append them to that snapshot, so that a later change or erasure refuses them."""

    def __init__(self, rt: Runtime, snapshot: Snapshot) -> None:
        self._rt = rt
        self._snapshot = snapshot
        self._own = snapshot.integration.subscription
        main = rt.existing(main_of(snapshot.feed.id)) if is_endpoint(snapshot.feed.id) else None
        self._main = main.integration.subscription if main else None
        self.revisions = snapshot.revision, main.revision if main else 0
        """Two gates of one feed judge alike if these are the same."""

    @property
    def has_filter(self) -> bool:
        return bool(self._own.filter or (self._main and self._main.filter))

    def lets_all_through(self, low: int) -> bool:
        """Returns whether nothing but an erasure can bar an event from the sequence `low` on."""
        every_type = self._own.types == (self._main or self._own).allowed == EVERY_TYPE
        return every_type and not self.has_filter and self._snapshot.feed.cancelled_through < low

    def takes_type(self, content: Content) -> bool:
        return self._own.takes_type(content.type, self._main)

    def bar(self, content: Content, origin: int | None) -> Bar | None:
        """Returns what bars a copy, erasure aside. `origin` is a stored state's origin, and None for other content."""
        if not self.takes_type(content):
            return Bar.TYPE
        if not self._own.takes(content, self._main):
            return Bar.FILTER
        # Nothing is recorded during a disconnection, so the producer may have replaced this state unseen.
        return Bar.STALE if origin is not None and origin <= self._snapshot.feed.cancelled_through else None

    def bars(self, copies: Sequence[tuple[Content, int | None]]) -> list[Bar | None]:
        """Returns what bars the copy of each content and origin, erasure included, or None where nothing does."""
        erased = tombstones.erased_for_feed(self._rt.erasures, self._snapshot, [content for content, _ in copies])
        return [Bar.ERASED if content in erased else self.bar(content, origin) for content, origin in copies]
