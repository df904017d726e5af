"""Tombstones, which say when a resource or subject was last erased. They hold its hash, and outlive queued work.

An erased event's trace is kept here too, for as long as an earlier event about its resource can be sent again.
"""

import hashlib
from collections.abc import Iterable

from hookline.model.event import Event, Label
from hookline.model.feed.overtaking import Trace
from hookline.model.names import main_of
from hookline.model.window import Window
from hookline.store.codec import ttl
from hookline.store.schema import Partition
from hookline.store.table import FORMAT, Item, Key, Put, Store, Update, Write

_EVERYWHERE = "everywhere"


class ErasureStore(Store):
    def erased_at(self, labels: Iterable[Label], integration: str | None) -> dict[Label, int]:
        """Returns when each label's latest erasure began, among the erasures that reach `integration`."""
        keys = {_key(label): label for label in labels}
        # An erasure finds feeds in the directory, so a new feed must have landed there before it takes an event.
        listing = [(Partition.DIRECTORY.value, integration)] if integration else []
        items = self._table.get_landed([*listing, *keys]) if keys else {}
        scopes = [_EVERYWHERE, _scope(integration), _scope(integration and main_of(integration))]
        return {
            label: max(item.get(scope, -1) for scope in scopes)
            for key, label in keys.items()
            if (item := items.get(key))
        }

    def begin(self, label: Label, integration: str | None, began_ms: int, expires_ms: int) -> list[Write]:
        key, scope = _key(label), _scope(integration)
        before = (self._table.get(key) or {}).get(scope)
        if before is not None and before >= began_ms:
            return []
        return [Update(key, {"v": FORMAT, scope: began_ms, "ttl": ttl(expires_ms)}, {scope: before})]

    def leave_trace(self, event: Event, expires_ms: int) -> Write:
        trace = Trace.of(event)
        values = {
            "about": trace.resource_hash,
            "type": trace.type,
            "occurred": trace.occurred_us,
            "window": trace.window and (trace.window.first, trace.window.last),
            "ttl": ttl(expires_ms),
        }
        return Put((Partition.TRACE + event.integration, f"{event.sequence:016d}"), values)

    def traces(self, integration: str) -> list[Trace]:
        return list(map(_read_trace, self._table.all(Partition.TRACE + integration)))


def _key(label: Label) -> Key:
    sk = "subject" if label.is_subject else "-"
    return f"{Partition.ERASED}{hashlib.sha256(label.text.encode(errors='surrogatepass')).hexdigest()}", sk


def _scope(integration: str | None) -> str:
    # The id is hashed because attribute names appear in expressions, and a tombstone outlives its integration.
    return f"in_{hashlib.sha256(integration.encode()).hexdigest()[:24]}" if integration else _EVERYWHERE


def _read_trace(item: Item) -> Trace:
    window = Window(*item["window"]) if "window" in item else None
    return Trace(int(item["sk"]), item["about"], item["type"], item["occurred"], window)
