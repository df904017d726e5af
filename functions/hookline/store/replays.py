"""Stores how far each replay has come. A replay is named by a hash, so that its key gives away no resource."""

from dataclasses import asdict, fields

from hookline.model.feed.replays import Run
from hookline.model.times import MINUTE_MS
from hookline.store.codec import ttl
from hookline.store.schema import Partition
from hookline.store.table import Put, Store, Write

LIFETIME_MS = 15 * MINUTE_MS
"""How long a run is kept after its last progress. After that, the same command starts a new replay."""
_SORT_KEY = "run"


class ReplayStore(Store):
    def get(self, name: str, now_ms: int) -> tuple[Run | None, str | None]:
        """Returns the run, or None if it has lapsed, and in either case the token that a write must expect."""
        key = (Partition.REPLAY + name, _SORT_KEY)
        if (item := self._table.get_landed([key]).get(key)) is None:
            return None, None
        values = {field.name: item.get(field.name) for field in fields(Run)}
        return Run(**values) if now_ms < item["ttl"] * 1000 else None, item["token"]  # type: ignore[arg-type]

    def save(self, name: str, run: Run, token: str | None, now_ms: int) -> Write:
        return Put(
            (Partition.REPLAY + name, _SORT_KEY), asdict(run) | {"ttl": ttl(now_ms + LIFETIME_MS)}, {"token": token}
        )
