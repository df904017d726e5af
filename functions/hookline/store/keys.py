"""The idempotency keys of each *scope*, which is a feed or an audience.

A producer's key has an item of its own. The keys that Hookline makes for one request share a *ledger*, which has one
item, a *part*, for each transaction. Such a key names its ledger, so it works like any other wherever it is given.

A key's item is also where an event meets those that name it as their predecessor. Both sides write to it on the
condition that it is as they read it, so whichever comes second learns of the other.
"""

import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from hookline.aws.threads import Threads
from hookline.model.event import Content, Event
from hookline.model.intake.fingerprint import fingerprint
from hookline.model.partner.integration import Integration
from hookline.model.times import DAY_MS
from hookline.store.codec import ttl
from hookline.store.schema import Partition
from hookline.store.table import ABSENT, Item, Key, Put, Table, Write

KEY_LIFETIME_MS = 7 * DAY_MS
_IN_LEDGER = re.compile(r"req~([0-9a-f]{16})~([0-9a-f]{32})")
_FULL_LEDGER = 500
"""The most keys in a ledger, which is read whole. A caller may give all its requests one `Idempotency-Key`."""


@dataclass(frozen=True, slots=True)
class Seen:
    """The event that an idempotency key was first used for."""

    sequence: int
    id: str
    until_ms: int
    """When the key is free again, though DynamoDB may not have deleted it yet."""
    fingerprint: str | None = None
    """The event's fingerprint, or None for a key that was stored before keys had one."""

    def is_of(self, content: Content) -> bool:
        return self.fingerprint in (None, fingerprint(content))


@dataclass(frozen=True, slots=True)
class KeyItem:
    """What is stored under one key."""

    first: Seen | None = None
    passed: bool = False
    """An event with this key has been dealt with, though `first` alone would not show it."""
    awaited: bool = False
    """An event has been deferred to wait for this key."""
    until_ms: int = 0

    def at(self, now_ms: int) -> "KeyItem":
        return self if now_ms < self.until_ms else KeyItem()


@dataclass(frozen=True, slots=True)
class Part:
    until_ms: int
    events: Mapping[str, tuple[int, str, str | None]]
    """Each event's sequence, id and fingerprint, by the hash of its key."""


Ledger = dict[int, Part]


def scope_of(integration: Integration) -> str:
    """Returns a feed's scope. The creation time keeps it from inheriting the keys of a deleted one with the same id."""
    return f"{integration.id}#{integration.created_ms}"


def in_ledger(request_key: str, digest: str) -> str:
    """Returns the key for an event of a request. Earlier releases stored an item under the `digest` alone."""
    return f"req~{_hash(request_key)[:16]}~{digest}"


def is_in_ledger(key: str) -> bool:
    return _place(key)[0] is not None


class KeyStore:
    def __init__(self, table: Table, threads: Threads) -> None:
        self._table = table
        self._threads = threads

    def read(
        self, scope: str, keys: Sequence[str], ledgers: Sequence[str]
    ) -> tuple[dict[str, KeyItem], dict[str, Ledger]]:
        reads = (partial(self._ledger, scope, ledger) for ledger in ledgers)
        seen, *found = self._threads.together(partial(self.items, scope, keys), *reads)
        return seen, dict(zip(ledgers, found, strict=True))

    def items(self, scope: str, keys: Sequence[str], *, landed: bool = False) -> dict[str, KeyItem]:
        """Returns each key's own item, which may be empty. Ledgers are not read."""
        names = {_idempotency_key(scope, key): key for key in keys}
        items = (self._table.get_landed if landed else self._table.get_many)(list(names))
        return {key: _read_item(items[name]) if name in items else KeyItem() for name, key in names.items()}

    def landed_part(self, scope: str, ledger: str, number: int) -> Part | None:
        return next(map(_read_part, self._table.get_landed([(_pk(scope, ledger), str(number))]).values()), None)

    def remember(self, scope: str, key: str, event: Event, old: KeyItem, *, passed: bool = False) -> Write:
        """Returns the write of a key's own item. It is conditional, because `items` misses a key that is landing."""
        seen = _seen(event)
        return _save(scope, key, old, KeyItem(seen, passed, old.awaited, seen.until_ms))

    def note(self, scope: str, key: str, now_ms: int, *, passed: bool = False, awaited: bool = False) -> KeyItem:
        """Sets a flag of a key's item, and returns the item. After `Refused`, call it again."""
        name = _place(key)[1]
        old = self.items(scope, [name])[name]
        live = old.at(now_ms)
        until_ms = live.until_ms if live.first else now_ms + KEY_LIFETIME_MS
        new = KeyItem(live.first, live.passed or passed, live.awaited or awaited, until_ms)
        self._table.write(_save(scope, name, old, new))
        return new

    def first_value(self, name: str, value: str, now_ms: int) -> str:
        """Returns the first value that anyone gave this name in the last 7 days. After `Refused`, call it again."""
        key = f"{Partition.IDEMPOTENCY_KEY}@{_hash(name)}", "-"
        if (item := self._table.get(key)) and now_ms < item["ttl"] * 1000:
            return str(item["value"])
        values = {"value": value, "ttl": ttl(now_ms + KEY_LIFETIME_MS)}
        self._table.write(Put(key, values, {"ttl": item["ttl"]} if item else ABSENT))
        return value

    def save_part(self, scope: str, ledger: str, number: int, part: Part, lapsed: Part | None) -> Write:
        """Returns the write of a ledger's part. A writer that missed a landing part reuses its number, so fails."""
        events = zlib.compress(json.dumps(part.events, separators=(",", ":")).encode())
        expect = {"ttl": ttl(lapsed.until_ms)} if lapsed else ABSENT
        return Put((_pk(scope, ledger), str(number)), {"events": events, "ttl": ttl(part.until_ms)}, expect)

    def _ledger(self, scope: str, ledger: str) -> Ledger:
        return {int(item["sk"]): _read_part(item) for item in self._table.all(_pk(scope, ledger))}


class KnownKeys:
    """A cache of one scope's keys that were looked up or used. It is out of date once anyone else records an event."""

    def __init__(self, store: KeyStore, scope: str, now_ms: int) -> None:
        self._store = store
        self._scope = scope
        self._now_ms = now_ms
        self._alone: dict[str, KeyItem] = {}
        self._ledgers: dict[str, Ledger] = {}
        self._listed: dict[str, Seen] = {}
        self._writes: list[Write] = []
        self._new_parts: dict[str, dict[str, Seen]] = {}

    def look_up(self, keys: Iterable[str]) -> None:
        places = list(map(_place, keys))
        names = [name for _, name in places if name not in self._alone]
        unread = sorted({ledger for ledger, _ in places if ledger and ledger not in self._ledgers})
        items, ledgers = self._store.read(self._scope, names, unread)
        self._alone |= items
        self._ledgers |= ledgers
        for ledger in ledgers:
            self._list(ledger)

    def await_landed(self, keys: Iterable[str]) -> None:
        """Looks again for keys that seem free, and waits for any that is landing. They must have been looked up."""
        places = [_place(key) for key in keys if self.first_use(key) is None]
        self._alone |= self._store.items(self._scope, [name for _, name in places], landed=True)
        for ledger in sorted({ledger for ledger, _ in places if ledger}):
            while part := self._store.landed_part(self._scope, ledger, number := self._free_number(ledger)):
                self._ledgers[ledger][number] = part
                if part.until_ms <= self._now_ms:
                    break
            self._list(ledger)

    def first_use(self, key: str) -> Seen | None:
        """Returns the event that first used the key, or None if the key is free. It must have been looked up."""
        seen = self._listed.get(_entry(key)) or self._alone[_place(key)[1]].first
        return seen if seen and self._now_ms < seen.until_ms else None

    def knows(self, key: str) -> bool:
        return _place(key)[1] in self._alone

    def item(self, key: str) -> KeyItem:
        """Returns all that holds for the key now. It is empty if the key has not been looked up."""
        if not self.knows(key):
            return KeyItem()
        return replace(self._alone[_place(key)[1]].at(self._now_ms), first=self.first_use(key))

    def use(self, key: str, event: Event, *, passed: bool) -> int:
        """Notes that the event uses the key. Returns how many writes that adds: one, or none."""
        (ledger, name), seen = _place(key), _seen(event)
        if ledger and sum(len(part.events) for part in self._live(ledger).values()) < _FULL_LEDGER:
            events = self._new_parts.setdefault(ledger, {})
            events[_entry(key)] = self._listed[_entry(key)] = seen
            return int(len(events) == 1)
        # An event that was ignored once stays dealt with, since nobody may finish the try that now records it.
        passed = passed or self._alone[name].at(self._now_ms).passed
        self._writes.append(self._store.remember(self._scope, name, event, self._alone[name], passed=passed))
        self._alone[name] = KeyItem(seen, passed, self._alone[name].awaited, seen.until_ms)
        return 1

    def take_writes(self) -> list[Write]:
        """Returns the writes for the keys used since the last call. If they are not committed, discard this cache."""
        writes, new_parts = self._writes, self._new_parts
        self._writes, self._new_parts = [], {}
        for ledger, events in new_parts.items():
            number, until_ms = self._free_number(ledger), max(seen.until_ms for seen in events.values())
            part = Part(until_ms, {entry: (seen.sequence, seen.id, seen.fingerprint) for entry, seen in events.items()})
            parts = self._ledgers[ledger]
            writes.append(self._store.save_part(self._scope, ledger, number, part, lapsed=parts.get(number)))
            parts[number] = part
        return writes

    def _list(self, ledger: str) -> None:
        for part in self._live(ledger).values():
            self._listed |= {entry: Seen(*event[:2], part.until_ms, event[2]) for entry, event in part.events.items()}

    def _free_number(self, ledger: str) -> int:
        """Returns the lowest number of no live part, so that it does not matter when DynamoDB deletes lapsed ones."""
        live = self._live(ledger)
        return next(each for each in count() if each not in live)

    def _live(self, ledger: str) -> Ledger:
        return {number: part for number, part in self._ledgers[ledger].items() if self._now_ms < part.until_ms}


def _place(key: str) -> tuple[str | None, str]:
    """Returns the key's ledger, if it has one, and the name under which the key would have an item of its own."""
    match = _IN_LEDGER.fullmatch(key)
    return (match[1], match[2]) if match else (None, key)


def _entry(key: str) -> str:
    return _hash(key)[:32]


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _pk(scope: str, name: str) -> str:
    return f"{Partition.IDEMPOTENCY_KEY}{scope}#{name}"


def _idempotency_key(scope: str, key: str) -> Key:
    return _pk(scope, _hash(key)), "-"


def _seen(event: Event) -> Seen:
    return Seen(event.sequence, event.id, event.created_ms + KEY_LIFETIME_MS, fingerprint(event.content))


def _save(scope: str, key: str, old: KeyItem, new: KeyItem) -> Write:
    was = _item_values(old)
    return Put(_idempotency_key(scope, key), _item_values(new), {n: was[n] for n in ("id", "passed", "awaited")})


def _item_values(item: KeyItem) -> Item:
    first = item.first
    return {
        "sequence": first and first.sequence,
        "id": first and first.id,
        "print": first and first.fingerprint,
        "passed": item.passed or None,
        "awaited": item.awaited or None,
        "ttl": ttl(item.until_ms),
    }


def _read_item(item: Item) -> KeyItem:
    until_ms = item["ttl"] * 1000
    first = Seen(item["sequence"], item["id"], until_ms, item.get("print")) if "id" in item else None
    return KeyItem(first, "passed" in item, "awaited" in item, until_ms)


def _read_part(item: Item) -> Part:
    events = json.loads(zlib.decompress(item["events"]))
    listed = {entry: (each[0], each[1], each[2] if len(each) > 2 else None) for entry, each in events.items()}
    return Part(item["ttl"] * 1000, listed)
