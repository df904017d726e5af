"""The bus events that wait for a predecessor, by target, then by the predecessor's key, then in order of arrival."""

from collections.abc import Iterator, Sequence
from itertools import chain

from hookline.model.intake.arrivals import Arrival
from hookline.model.intake.publication import Publication, Target
from hookline.model.jobs import digest
from hookline.store.codec import BLANK, content_values, read_content
from hookline.store.schema import Partition
from hookline.store.table import Delete, Item, Key, Put, Store, Update, Write

_ALL_BUT_PAYLOAD = (
    *("target", "to_audience", "key", "after", "lane", "deferred"),
    *("type", "occurred", "resource", "subjects", "received"),
)


class DeferredStore(Store):
    def listed(self, target: Target | None = None) -> Iterator[Arrival]:
        """Yields the events of one target or of all, without their payloads."""
        between = _under(target.owner) if target else None
        return map(_read, self._table.all(Partition.DEFERRED, between=between, only=_ALL_BUT_PAYLOAD))

    def whole(self, listed: Sequence[Arrival]) -> list[Arrival]:
        """Returns those of the events that are still deferred, with their payloads."""
        return list(map(_read, self._table.get_many(list(map(_key, listed))).values()))

    def behind(self, target: Target, key: str, page: int) -> Iterator[Arrival]:
        """Yields the events that wait for the one with this key."""
        pages = self._table.pages(Partition.DEFERRED, between=_under(f"{target.owner}#{digest(key)}"), size=page)
        return map(_read, chain.from_iterable(pages))

    def defer(self, arrival: Arrival) -> Write:
        publication = arrival.publication
        values: Item = {"target": publication.target, "to_audience": publication.to_audience}
        values |= {"key": arrival.key, "after": arrival.after, "lane": arrival.lane, "deferred": arrival.deferred_ms}
        # The time of receipt is stored even without a label, because it orders the event if it is rejected later.
        content = content_values(publication.content) | {"received": publication.content.received_ms}
        return Put(_key(arrival), values | content)

    def erase(self, arrival: Arrival) -> Write:
        """Returns a write that empties an event. Its key stays until its turn, so those behind it keep their order."""
        return Update(_key(arrival), BLANK, {"pk": Partition.DEFERRED})

    def drop(self, arrival: Arrival) -> Write:
        return Delete(_key(arrival))


def _under(prefix: str) -> tuple[str, str]:
    return f"{prefix}#", f"{prefix}$"


def _key(arrival: Arrival) -> Key:
    return Partition.DEFERRED, f"{arrival.target.owner}#{digest(arrival.after)}#{arrival.name}"


def _read(item: Item) -> Arrival:
    *_, position, message_id = item["sk"].split("#")
    publication = Publication(item["target"], item["to_audience"], item["key"], read_content(item), after=item["after"])
    return Arrival(publication, message_id, item["lane"], int(position), deferred_ms=item["deferred"])
