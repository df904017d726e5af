"""The state index: each topic's head, and its entries in order of their first date."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookline.adapters.store.codec import content_values, read_content
from hookline.adapters.table import ABSENT, Delete, Item, Key, Put, Table, Write
from hookline.core.event import Content, Event, EventStatus
from hookline.core.state_index import Entry, Topic, topic_id
from hookline.core.window import ALL, Window

_STATE = "STATE#"


class StateStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def topic(self, integration: str, topic: str) -> Topic | None:
        item = self._table.get((self.partition(integration), topic))
        return Topic(topic, item["resource"], item["newest"], item["token"]) if item else None

    def about(self, resource: str, integration: str | None) -> Iterator[tuple[str, str]]:
        """The integration and id of each topic about a resource."""
        for pk, sk in self._table.keys_about(resource, integration and self.partition(integration)):
            if pk.startswith(_STATE):
                yield pk.removeprefix(_STATE), sk

    def entries(self, integration: str, topic: str, starting_in: Window = ALL) -> list[Entry]:
        between = f"{topic}#{starting_in.first:07d}#", f"{topic}#{starting_in.last:07d}$"
        items = self._table.all(self.partition(integration), between=between, only=("occurred", "sequence", "size"))
        return [_read_entry(item) for item in items]

    def content(self, integration: str, topic: Topic, entry: Entry) -> Content | None:
        item = self._table.get(self._key(integration, topic.id, entry))
        return replace(read_content(item), resource=topic.resource) if item else None

    def covered(self, events: Sequence[Event]) -> set[int]:
        """The sequences of the pending events that a newer event or a copy has replaced in the index."""
        keys = {
            event.sequence: self._key(event.integration, topic_id(event.content), Entry.of(event))
            for event in events
            if event.supersedable and event.status is EventStatus.PENDING
        }
        items = self._table.get_many(list(keys.values()), only=("sequence",))
        return {sequence for sequence, key in keys.items() if items.get(key, {}).get("sequence") != sequence}

    def save_topic(self, integration: str, old: Topic | None, new: Topic) -> Write:
        values = {"resource": new.resource, "newest": new.newest_us, "token": new.token}
        return Put((self.partition(integration), new.id), values, {"token": old and old.token})

    def drop_topic(self, integration: str, old: Topic) -> Write:
        return Delete((self.partition(integration), old.id), {"token": old.token})

    def no_topic(self, integration: str, topic: str) -> Write:
        """Changes nothing, but refuses its transaction if the topic exists."""
        return Delete((self.partition(integration), topic), ABSENT)

    def save_entry(self, event: Event) -> Write:
        # The head names the resource. Naming it here too would bill a write to the resource index for every entry.
        entry = Entry.of(event)
        values = content_values(event.content) | {"resource": None, "sequence": entry.sequence, "size": entry.size}
        return Put(self._key(event.integration, topic_id(event.content), entry), values)

    def drop_entry(self, integration: str, topic: str, entry: Entry) -> Write:
        return Delete(self._key(integration, topic, entry))

    def partition(self, integration: str) -> str:
        return _STATE + integration

    def _key(self, integration: str, topic: str, entry: Entry) -> Key:
        return self.partition(integration), f"{topic}#{entry.window.first:07d}#{entry.window.last:07d}#{entry.origin}"


def _read_entry(item: Item) -> Entry:
    first, last, origin = map(int, item["sk"].split("#")[1:])
    return Entry(Window(first, last), item["occurred"], origin, item["sequence"], item["size"])
