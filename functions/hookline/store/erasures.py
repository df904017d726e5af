"""Tombstones: when each resource was last erased. They hold its hash, and outlive any work that is still queued."""

import hashlib
from collections.abc import Iterable

from hookline.store.codec import ttl
from hookline.store.schema import Partition
from hookline.store.table import FORMAT, Key, Table, Update, Write

_EVERYWHERE = "everywhere"


class ErasureStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def erased_at(self, resources: Iterable[str], integration: str | None) -> dict[str, int]:
        """When the latest erasure of each resource began, of those that reach `integration`."""
        keys = {_key(resource): resource for resource in resources}
        # An erasure finds the feeds in the directory, so a new one must have landed there before it takes anything.
        listing = [(Partition.DIRECTORY.value, integration)] if integration else []
        items = self._table.get_landed([*listing, *keys]) if keys else {}
        return {
            resource: max(item.get(_EVERYWHERE, -1), item.get(_scope(integration), -1))
            for key, resource in keys.items()
            if (item := items.get(key))
        }

    def begin(self, resource: str, integration: str | None, began_ms: int, expires_ms: int) -> list[Write]:
        key, scope = _key(resource), _scope(integration)
        before = (self._table.get(key) or {}).get(scope)
        if before is not None and before >= began_ms:
            return []
        return [Update(key, {"v": FORMAT, scope: began_ms, "ttl": ttl(expires_ms)}, {scope: before})]


def _key(resource: str) -> Key:
    return f"{Partition.ERASED}{hashlib.sha256(resource.encode()).hexdigest()}", "-"


def _scope(integration: str | None) -> str:
    # Hashed, since an attribute's name stands in expressions, and a tombstone outlives a deleted integration.
    return f"in_{hashlib.sha256(integration.encode()).hexdigest()[:24]}" if integration else _EVERYWHERE
