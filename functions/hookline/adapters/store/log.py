"""A feed's events, its retries in order of due time, and its idempotency keys."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hookline.adapters.store.codec import content_values, dump_attempts, read_attempts, read_content, ttl
from hookline.adapters.table import Delete, Expect, Item, Key, Put, Table, Update, Write
from hookline.core.event import Event, EventStatus, Retry
from hookline.core.integration import Integration
from hookline.core.times import DAY_MS

KEY_LIFETIME_MS = 7 * DAY_MS
_LOG = "LOG#"
_ALL_BUT_PAYLOAD = (
    *("id", "created", "type", "occurred", "resource", "window", "key", "origin", "supersedable"),
    *("status", "attempts", "retry", "redelivered_as", "ttl"),
)


@dataclass(frozen=True, slots=True)
class Seen:
    """The event that an idempotency key was first used for."""

    sequence: int
    id: str


class LogStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, integration: str, sequence: int) -> Event | None:
        item = self._table.get(_key(integration, sequence))
        return read_event(item) if item else None

    def get_many(self, integration: str, sequences: Iterable[int], *, payloads: bool = True) -> dict[int, Event]:
        keys = [_key(integration, sequence) for sequence in sequences]
        items = self._table.get_many(keys, () if payloads else _ALL_BUT_PAYLOAD)
        return {event.sequence: event for event in map(read_event, items.values())}

    def pages(
        self, integration: str, low: int, high: int, size: int, *, reverse: bool = False, payloads: bool = True
    ) -> Iterator[list[Event]]:
        """The stored events from `low` to `high`, both included."""
        if low <= high:
            between, only = (_sk(low), _sk(high)), () if payloads else _ALL_BUT_PAYLOAD
            for items in self._table.pages(_LOG + integration, between=between, size=size, reverse=reverse, only=only):
                yield [read_event(item) for item in items]

    def about(self, resource: str, integration: str | None) -> Iterator[tuple[str, int]]:
        """The integration and sequence of each event about a resource."""
        for pk, sk in self._table.keys_about(resource, integration and _LOG + integration):
            if pk.startswith(_LOG):
                yield pk.removeprefix(_LOG), int(sk)

    def retries(self, integration: str, limit: int) -> list[Retry]:
        return [_read_retry(item) for item in self._table.first(f"RETRY#{integration}", limit)]

    def all_retries(self, integration: str) -> Iterator[Retry]:
        return map(_read_retry, self._table.all(f"RETRY#{integration}"))

    def seen(self, integration: Integration, keys: Sequence[str], now_ms: int) -> dict[str, Seen]:
        names = {_idempotency_key(integration, key): key for key in keys}
        items = self._table.get_many(list(names))
        return {
            names[key]: Seen(item["sequence"], item["id"]) for key, item in items.items() if now_ms < item["ttl"] * 1000
        }

    def append(self, event: Event) -> Write:
        values = {
            "id": event.id,
            "created": event.created_ms,
            "key": event.key,
            "origin": event.origin,
            "supersedable": event.supersedable or None,
        }
        return Put(_key(event.integration, event.sequence), values | content_values(event.content) | _progress(event))

    def remember(self, integration: Integration, key: str, event: Event) -> Write:
        values = {"sequence": event.sequence, "id": event.id, "ttl": ttl(event.created_ms + KEY_LIFETIME_MS)}
        return Put(_idempotency_key(integration, key), values)

    def revise(self, old: Event, new: Event, *, erase: bool = False) -> list[Write]:
        """Stores an event's progress, and keeps its place among the retries in step."""
        erased = dict.fromkeys(("payload", "resource", "window", "key", "origin", "supersedable") if erase else ())
        writes: list[Write] = [Update(_key(old.integration, old.sequence), _progress(new) | erased, _unchanged(old))]
        if old.retry and old.retry != new.retry:
            writes.append(Delete(_retry_key(old.integration, old.retry)))
        if new.retry and old.retry != new.retry:
            writes.append(Put(_retry_key(new.integration, new.retry), {}))
        return writes

    def partitions(self, integration: str) -> list[str]:
        return [_LOG + integration, f"RETRY#{integration}"]


def _sk(sequence: int) -> str:
    return f"{sequence:016d}"


def _key(integration: str, sequence: int) -> Key:
    return _LOG + integration, _sk(sequence)


def _retry_key(integration: str, retry: Retry) -> Key:
    return f"RETRY#{integration}", f"{retry.epoch:010d}#{retry.due_ms:014d}#{_sk(retry.sequence)}"


def _read_retry(item: Item) -> Retry:
    return Retry(*map(int, item["sk"].split("#")))


def _idempotency_key(integration: Integration, key: str) -> Key:
    # With the creation time in it, an integration does not inherit the keys of a deleted namesake.
    return f"KEY#{integration.id}#{integration.created_ms}#{hashlib.sha256(key.encode()).hexdigest()}", "-"


def _progress(event: Event) -> Item:
    return {
        "status": event.status.value,
        "attempts": dump_attempts(event.attempts),
        "retry": event.retry and (event.retry.epoch, event.retry.due_ms),
        "redelivered_as": event.redelivered_as,
        "ttl": ttl(event.expires_ms),
    }


def _unchanged(event: Event) -> Expect:
    return {
        "id": event.id,
        "status": event.status.value,
        "attempts": dump_attempts(event.attempts),
        "redelivered_as": event.redelivered_as,
    }


def read_event(item: Item) -> Event:
    sequence = int(item["sk"])
    return Event(
        integration=item["pk"].removeprefix(_LOG),
        sequence=sequence,
        id=item["id"],
        created_ms=item["created"],
        content=read_content(item),
        key=item.get("key"),
        origin=item.get("origin"),
        supersedable=item.get("supersedable", False),
        status=EventStatus(item["status"]),
        attempts=read_attempts(item.get("attempts")),
        retry=Retry(item["retry"][0], item["retry"][1], sequence) if "retry" in item else None,
        redelivered_as=item.get("redelivered_as"),
        expires_ms=item["ttl"] * 1000 if "ttl" in item else None,
    )
