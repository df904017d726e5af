"""Who is in which audience. Each membership is an item under its audience, and another under its integration."""

from collections.abc import Iterable
from contextlib import suppress

from hookline.store.dynamo import Refused
from hookline.store.schema import Partition
from hookline.store.table import FORMAT, ConditionCheck, Delete, Key, Put, Store, Update, Write


class AudienceStore(Store):
    def members(self, audience: str, after: str | None, limit: int) -> list[str]:
        return [item["sk"] for item in self._table.first(Partition.AUDIENCE + audience, limit, after=after)]

    def of(self, integration: str) -> list[str]:
        inline = self._inline(integration)
        return sorted({*inline, *(item["sk"] for item in self._table.all(Partition.JOINED + integration))})

    def join(self, integration: str, audiences: Iterable[str]) -> list[Write]:
        return [Put(key, {}) for audience in audiences for key in _both_keys(integration, audience)]

    def leave(self, integration: str, audiences: Iterable[str]) -> list[Write]:
        """Returns two deletes for each audience. It runs `itemise` first, or the settings could still list one."""
        self.itemise(integration)
        return [Delete(key) for audience in audiences for key in _both_keys(integration, audience)]

    def itemise(self, integration: str) -> None:
        """Moves the audiences out of the settings, where formats 1 and 2 kept up to 40 of them."""
        if inline := self._inline(integration):
            key, unmoved = _settings(integration), {"audiences": inline}
            items = [Put((Partition.JOINED + integration, audience), {}) for audience in inline]
            with suppress(Refused):  # Someone else has just moved them.
                # The list goes in a write of its own, so that no reader finds it gone before the items have landed.
                self._table.write(ConditionCheck(key, unmoved), *items)
                self._table.get_landed([each.key for each in items])
                self._table.write(Update(key, {"audiences": None, "v": FORMAT}, unmoved))

    def _inline(self, integration: str) -> tuple[str, ...]:
        return tuple((self._table.get(_settings(integration), only=("audiences",)) or {}).get("audiences", ()))


def _settings(integration: str) -> Key:
    return Partition.INTEGRATION + integration, "SETTINGS"


def _both_keys(integration: str, audience: str) -> tuple[Key, Key]:
    return (Partition.AUDIENCE + audience, integration), (Partition.JOINED + integration, audience)
