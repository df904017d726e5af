"""How far each replay has come. Its name is a hash, so that no resource is left behind in it."""

from dataclasses import asdict, fields

from hookline.model.feed.replays import Run
from hookline.model.times import MINUTE_MS
from hookline.store.codec import ttl
from hookline.store.schema import Partition
from hookline.store.table import Put, Table, Write

LIFETIME_MS = 15 * MINUTE_MS
"""From its last progress. Later than that, the same words mean a new replay."""
_SORT_KEY = "run"


class ReplayStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, name: str, now_ms: int) -> tuple[Run | None, str | None]:
        """The run unless it has lapsed, and in any case the token that a write must expect."""
        key = (Partition.REPLAY + name, _SORT_KEY)
        if (item := self._table.get_landed([key]).get(key)) is None:
            return None, None
        values = {field.name: item.get(field.name) for field in fields(Run)}
        return Run(**values) if now_ms < item["ttl"] * 1000 else None, item["token"]  # type: ignore[arg-type]

    def save(self, name: str, run: Run, token: str | None, now_ms: int) -> Write:
        return Put(
            (Partition.REPLAY + name, _SORT_KEY), asdict(run) | {"ttl": ttl(now_ms + LIFETIME_MS)}, {"token": token}
        )
