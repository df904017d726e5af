"""An integration's three items (settings, feed and counter), and the indexes that lead to them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from zlib import crc32

from hookline.model.event import Event
from hookline.model.feed.feed import Counter, Feed, Snapshot
from hookline.model.names import is_endpoint, main_of
from hookline.model.partner.integration import Integration
from hookline.model.signals import Recorded, RecordedInBulk, dump_signals
from hookline.store.codec import changes
from hookline.store.dynamo import Refused
from hookline.store.feeds import feed_values, read_feed
from hookline.store.schema import MIGRATIONS, RESOURCE, Partition
from hookline.store.settings import read_settings, settings_values
from hookline.store.table import (
    ABSENT,
    MAX_WRITES,
    ConditionCheck,
    Delete,
    Item,
    Key,
    Plus,
    Put,
    Store,
    Update,
    Write,
    key_of,
)

_PARTS = ("SETTINGS", "FEED", "COUNTER")
_RETIRED = "RETIRED"
_OF_A_FEED = (
    Partition.LOG,
    Partition.RETRY,
    Partition.LINE,
    Partition.DEAD,
    Partition.STATE,
    Partition.SUBJECT,
    Partition.TRACE,
    Partition.TOTALS,
    Partition.NOTE,
)
MARKS = tuple(f"hookline:watch:{shard}" for shard in range(4))
"""A feed or counter that the sweeper must watch has one of these as its resource, and so is in the index by resource.

The index is written, and billed, only when a mark comes or goes. There are several, since a fan-out marks more feeds in
a second than one partition takes.
"""


class IntegrationStore(Store):
    def snapshot(self, integration: str) -> Snapshot | None:
        items = {item["sk"]: item for item in self._table.all(_pk(integration))}
        # A query can see half of a staff transaction; the revision that all three items carry shows when it has.
        if len({items.get(part, {}).get("revision") for part in _PARTS}) > 1:
            return self.landed_snapshot(integration)
        return _read_snapshot(integration, items)

    def landed_snapshot(self, integration: str) -> Snapshot | None:
        """Returns the snapshot once any transaction on it has landed, for a caller who saw another of its items."""
        items = self._table.get_landed([(_pk(integration), part) for part in _PARTS])
        return _read_snapshot(integration, {part: item for (_, part), item in items.items()})

    def retired_sequence(self, integration: str) -> int | None:
        """Returns the last sequence of the integration that was deleted under this id, if there was one."""
        key = (_pk(integration), _RETIRED)
        return self._table.get_landed([key]).get(key, {}).get("last")

    def feed_version(self, integration: str) -> int | None:
        item = self._table.get((_pk(integration), "FEED"), only=("version",))
        return item["version"] if item else None

    def contact(self, integration: str) -> str | None:
        """Returns the integration's contact, or else that of its main integration."""
        own = (self._table.get((_pk(integration), "SETTINGS"), only=("contact",)) or {}).get("contact")
        return own or (self.contact(main_of(integration)) if is_endpoint(integration) else None)

    def ids(self, after: str | None = None, size: int | None = None) -> Iterator[str]:
        return (item["sk"] for page in self._table.pages(Partition.DIRECTORY, after=after, size=size) for item in page)

    def family(self, integration: str) -> list[str]:
        """Returns the ids of the integration and its further endpoints, including any that are being deleted."""
        items = self._table.all(Partition.DIRECTORY, between=(f"{integration}.", f"{integration}/"))
        return [integration, *(item["sk"] for item in items)]

    def id_page(self, after: str | None, limit: int) -> list[str]:
        return [item["sk"] for item in self._table.first(Partition.DIRECTORY, limit, after=after)]

    def marked(self, mark: str) -> list[str]:
        """Returns the ids that carry a mark. Other items are passed over, since an event may name the same resource."""
        keys = self._table.keys_about(mark, (_pk(""), _pk("~")))
        return [pk.removeprefix(Partition.INTEGRATION) for pk, _ in keys]

    def unmark(self, old: Snapshot) -> list[Write]:
        """Returns writes that take the marks off, to commit one by one. An item changed since `old` keeps its mark."""
        pk, values = _pk(old.integration.id), {RESOURCE: None, "signal": None}
        versions = {"COUNTER": old.counter.version, "FEED": old.feed.version}
        return [Update((pk, part), values, {"version": at, "revision": old.revision}) for part, at in versions.items()]

    def owner_of_key(self, api_key_hash: str) -> str | None:
        item = self._table.get(_api_key(api_key_hash))
        return item["integration"] if item else None

    def create(self, new: Snapshot) -> list[Write]:
        pk, revision = _pk(new.integration.id), {"revision": new.revision}
        return [
            Put((pk, "SETTINGS"), settings_values(new.integration) | revision, ABSENT),
            Put((pk, "FEED"), feed_values(new.feed) | revision),
            Put((pk, "COUNTER"), _counter_values(new.counter) | revision),
            Put((Partition.DIRECTORY, new.integration.id), {"migrated": MIGRATIONS}),
            *_api_key_writes(None, new.integration),
        ]

    def revise(self, old: Snapshot, new: Snapshot) -> list[Write]:
        """Returns the writes of a staff change. They refuse ingest's and the sender's next write, so both reread."""
        pk, revision = _pk(old.integration.id), {"revision": old.revision + 1}
        settings = changes(settings_values(old.integration), settings_values(new.integration))
        feed = self.save_feed(old.feed, new.feed)
        # The counter's version is expected only if the counter changes, so other changes do not race with ingest.
        pinned = new.counter != old.counter
        return [
            Update((pk, "SETTINGS"), settings | revision, {"revision": old.revision}),
            Update(feed.key, feed.values | revision, feed.expect),
            Update(
                (pk, "COUNTER"),
                (_counter_values(new.counter) if pinned else {}) | revision | {"signal": None},
                {"version": old.counter.version} if pinned else {"revision": old.revision},
            ),
            *_api_key_writes(old.integration, new.integration),
        ]

    def unrevised(self, old: Snapshot) -> Write:
        return ConditionCheck((_pk(old.integration.id), "SETTINGS"), {"revision": old.revision})

    def undeleted(self, integration: Integration) -> Write:
        return ConditionCheck((_pk(integration.id), "SETTINGS"), {"created": integration.created_ms, "deleting": False})

    def delete_some_of(self, old: Snapshot) -> list[Write]:
        """Returns one transaction that deletes some of the feed's items, unless the integration changed since `old`."""
        for kind in _OF_A_FEED:
            # A page is at most 1 MB, well within what a transaction may delete.
            if items := next(self._table.pages(kind + old.integration.id, size=MAX_WRITES - 1, only=("v",)), None):
                return [self.unrevised(old), *(Delete(key_of(item)) for item in items)]
        return []

    def remove(self, old: Snapshot) -> list[Write]:
        integration = old.integration.id
        deletes = [Delete((_pk(integration), part), {"revision": old.revision}) for part in _PARTS]
        last = old.counter.last_sequence
        retired = [Put((_pk(integration), _RETIRED), {"last": last})] if last else []
        return [*deletes, *retired, Delete((Partition.DIRECTORY, integration))]

    def save_feed(self, old: Feed, new: Feed) -> Update:
        """Returns an update of only what changed, so that staff do not undo the sender's progress since they read."""
        changed = changes(feed_values(old), feed_values(new))
        signal = dump_signals(new.signals) if new.signals else None
        return Update((_pk(old.id), "FEED"), changed | _mark(old.id) | {"signal": signal}, {"version": old.version})

    def save_turn(self, old: Feed, new: Feed) -> Update:
        """Returns a sender's update of the feed, which is also refused if any sender has saved it since `old`."""
        update = self.save_feed(old, new)
        return replace(update, expect={**update.expect, "saves": old.saves or None})

    def count_to(self, old: Snapshot, last: Event, *, in_bulk: bool = False) -> Write:
        """Returns the write that takes the sequences up to `last`. Any append, revision or fence since refuses it."""
        integration, version = old.integration.id, old.counter.version
        values = {"version": version + 1, "last": last.sequence, "recorded": last.created_ms}
        return Update(
            (_pk(integration), "COUNTER"),
            values
            | _mark(integration)
            | {"signal": dump_signals([(RecordedInBulk if in_bulk else Recorded)(integration)])},
            {"version": version, "revision": old.revision},
        )

    def reserve(self, integration: str, until_ms: int | None) -> None:
        with suppress(Refused):  # The integration has been deleted.
            values = {"reserved": until_ms, "signal": None}
            self._table.write(Update((_pk(integration), "COUNTER"), values, {"sk": "COUNTER"}))

    def fence(self, integration: str, now_ms: int) -> Counter | None:
        """Refuses every append that was decided before now, and returns the counter. No append can refuse this."""
        values = {"version": Plus(1), "fenced": now_ms, "signal": None}
        try:
            return _read_counter(self._table.update(Update((_pk(integration), "COUNTER"), values, {"sk": "COUNTER"})))
        except Refused:
            return None


def _pk(integration: str) -> str:
    return f"{Partition.INTEGRATION}{integration}"


def _mark(integration: str) -> Item:
    return {RESOURCE: MARKS[crc32(integration.encode()) % len(MARKS)]}


def _api_key(api_key_hash: str) -> Key:
    return f"{Partition.API_KEY}{api_key_hash}", "-"


def _api_key_writes(old: Integration | None, new: Integration) -> list[Write]:
    writes: list[Write] = []
    old_hash = old.api_key_hash if old else None
    if old_hash and old_hash != new.api_key_hash:
        writes.append(Delete(_api_key(old_hash)))
    if new.api_key_hash and old_hash != new.api_key_hash:
        writes.append(Put(_api_key(new.api_key_hash), {"integration": new.id}, ABSENT))
    return writes


def _read_snapshot(integration: str, items: dict[str, Item]) -> Snapshot | None:
    if "SETTINGS" not in items:
        return None
    settings, feed, counter = (items[part] for part in _PARTS)
    return Snapshot(
        read_settings(integration, settings),
        read_feed(integration, feed),
        _read_counter(counter),
        settings["revision"],
    )


def _counter_values(counter: Counter) -> Item:
    return {"version": counter.version, "first": counter.first_sequence, "last": counter.last_sequence}


def _read_counter(item: Item) -> Counter:
    times = item.get("recorded"), item.get("fenced", 0), item.get("reserved", 0)
    return Counter(item["version"], item["first"], item["last"], *times)
