"""What lets partners serve themselves: sign-in links, the times of their latest changes, and the catalog."""

import json
import zlib
from dataclasses import astuple, dataclass

from hookline.model.errors import Invalid
from hookline.model.partner.credentials import Link
from hookline.model.signals import Alert, dump_signals
from hookline.model.times import DAY_MS
from hookline.store.codec import ttl
from hookline.store.schema import Partition
from hookline.store.table import Key, Put, Store, Write

_TOLD_OF_EXPIRY_MS = 7 * DAY_MS
"""How long an expired link is kept, so that its user is told that it expired and not that it is unknown."""
_LINK = ("integration", "created", "generation", "manages", "expires")
_MAX_CATALOG_BYTES = 380_000
_CATALOG: Key = (Partition.CATALOG.value, "-")


@dataclass(frozen=True, slots=True)
class RecentChanges:
    times_ms: tuple[int, ...] = ()
    count: int | None = None
    """The number of changes ever made. The next change's write is conditional on it."""


class PartnerStore(Store):
    def link(self, token_hash: str) -> Link | None:
        item = self._table.get((Partition.LINK + token_hash, "-"))
        return Link(*(item[name] for name in _LINK)) if item else None

    def save_link(self, token_hash: str, link: Link) -> Write:
        values = dict(zip(_LINK, astuple(link), strict=True))
        return Put((Partition.LINK + token_hash, "-"), values | {"ttl": ttl(link.expires_ms + _TOLD_OF_EXPIRY_MS)})

    def recent_changes(self, integration: str, created_ms: int) -> RecentChanges:
        item = self._table.get(_changes_key(integration, created_ms))
        return RecentChanges(item["times"], item["count"]) if item else RecentChanges()

    def note_change(
        self, integration: str, created_ms: int, old: RecentChanges, times_ms: list[int], alert: Alert
    ) -> Write:
        values = {"times": times_ms, "count": (old.count or 0) + 1, "ttl": ttl(max(times_ms) + DAY_MS)}
        return Put(
            _changes_key(integration, created_ms), values | {"signal": dump_signals([alert])}, {"count": old.count}
        )

    def catalog(self) -> str:
        """Returns the catalog as the text of a JSON list."""
        item = self._table.get(_CATALOG)
        return zlib.decompress(item["entries"]).decode() if item else "[]"

    def cataloged_types(self) -> list[str]:
        return [entry["type"] for entry in json.loads(self.catalog(), parse_int=str, parse_float=str)]

    def save_catalog(self, text: str) -> Write:
        if len(packed := zlib.compress(text.encode())) > _MAX_CATALOG_BYTES:
            raise Invalid(f"the catalog is larger than {_MAX_CATALOG_BYTES:,} bytes even when it is compressed")
        return Put(_CATALOG, {"entries": packed})


def _changes_key(integration: str, created_ms: int) -> Key:
    return Partition.CHANGES + integration, str(created_ms)
