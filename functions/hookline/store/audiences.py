"""Who is in which audience, and how many events each audience has had.

Each membership is an item under its audience, and another under its integration.
"""

from collections.abc import Iterable
from contextlib import suppress

from hookline.store.dynamo import Refused
from hookline.store.schema import Partition
from hookline.store.table import ABSENT, FORMAT, ConditionCheck, Delete, Key, Put, Store, Update, Write

SHARES = 1024
"""The number of parts in which the audiences can be listed."""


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

    def last_position(self, audience_id: str) -> int:
        item = self._table.get(_position(audience_id))
        return item["last"] if item else 0

    def count_to(self, audience_id: str, old: int, new: int) -> list[Write]:
        """Returns the writes that take the positions after `old`. They are refused if anyone else has taken one."""
        listing = [] if old else [Put((Partition.AUDIENCES, audience_id), {})]
        return [Put(_position(audience_id), {"last": new}, {"last": old} if old else ABSENT), *listing]

    def share(self, number: int) -> list[str]:
        """Returns the ids in one of the `SHARES` of the audiences that have had an event."""
        first = number * 4  # An id is a hash, so its first three hexadecimal digits spread the audiences evenly.
        between = f"@{first:03x}", f"@{first + 3:03x}~"
        return [item["sk"] for item in self._table.all(Partition.AUDIENCES, between=between)]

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


def _position(audience_id: str) -> Key:
    return Partition.POSITION + audience_id, "-"


def _both_keys(integration: str, audience: str) -> tuple[Key, Key]:
    return (Partition.AUDIENCE + audience, integration), (Partition.JOINED + integration, audience)
