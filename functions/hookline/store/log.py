"""A feed's events, its retries in order of due time, and the list of its dead events."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from hookline.model.event import Event, EventStatus, Retry
from hookline.model.feed.feed import Feed, Snapshot
from hookline.store.codec import content_values, dump_attempts, read_attempts, read_content, ttl
from hookline.store.lines import due_key
from hookline.store.schema import Partition
from hookline.store.table import ABSENT, Delete, Expect, Item, Key, Put, Store, Update, Write

_LARGEST_EVENTS_IN_4_MB = 12
_DEAD_LISTED_BY = 3
"""The migration after which a feed's list of dead events is complete."""
_UNLISTED_PAGES = 20
_ALL_BUT_PAYLOAD = (
    *("id", "created", "type", "occurred", "resource", "window", "key", "origin", "supersedable"),
    *("status", "attempts", "retry", "redelivered_as", "ttl", "received", "stranded", "skipped"),
    *("subjects", "redelivery_of", "copy", "trace"),
)
_ERASED = ("payload", "responses", "resource", "subjects", "window", "key", "origin", "supersedable")


class LogStore(Store):
    def get(self, integration: str, sequence: int) -> Event | None:
        key = _key(integration, sequence)
        item = self._table.get(key) or self._table.get_landed([key]).get(key)
        return read_event(item) if item else None

    def again(self, event: Event) -> Event | None:
        """Returns the event as it is now, or None if it is gone or its sequence belongs to a later integration."""
        stored = self.get(event.integration, event.sequence)
        return stored if stored and stored.id == event.id else None

    def await_touched(self, feed: Feed) -> None:
        """Returns once the log and the retries show all that was written together with `feed`."""
        keys = [_key(feed.id, touch.sequence) for touch in feed.touches]
        for retry in filter(None, (touch.retry for touch in feed.touches)):
            keys += [_retry_key(feed.id, retry), due_key(feed, retry)]
        self._table.get_landed(keys, only=("v",))

    def get_many(self, integration: str, sequences: Sequence[int], *, payloads: bool = True) -> dict[int, Event]:
        """Returns those of the events that are still stored, in order of sequence."""
        only = () if payloads else _ALL_BUT_PAYLOAD
        items = self._table.get_many([_key(integration, sequence) for sequence in sequences], only)
        return self._with_latecomers(integration, items.values(), sorted(sequences, reverse=True), only)

    def pages(
        self, integration: str, low: int, high: int, size: int, *, reverse: bool = False, payloads: bool = True
    ) -> Iterator[list[Event]]:
        """Yields pages of the stored events from `low` to `high`, both included. `high` must have been recorded."""
        if low > high:
            return
        only = () if payloads else _ALL_BUT_PAYLOAD
        pages = self._table.pages(
            Partition.LOG + integration, between=(_sk(low), _sk(high)), size=size, reverse=reverse, only=only
        )
        for items in chain(pages, [[]]):  # The empty page stands for whatever follows the last item.
            reached = int(items[-1]["sk"]) if items else low if reverse else high
            covered = range(high, reached - 1, -1) if reverse else range(reached, low - 1, -1)
            low, high = (low, reached - 1) if reverse else (reached + 1, high)
            if events := list(self._with_latecomers(integration, items, covered, only).values()):
                yield events[::-1] if reverse else events

    def about(self, resource: str, integration: str | None, *, from_integration: str = "") -> Iterator[tuple[str, int]]:
        """Yields the integration and sequence of each event about a resource, in order of integration."""
        low, high = (integration, integration) if integration else (from_integration, "~")
        for pk, sk in self._table.keys_about(resource, (Partition.LOG + low, Partition.LOG + high)):
            yield pk.removeprefix(Partition.LOG), int(sk)

    def first_recorded_from(self, integration: str, low: int, high: int, at_ms: int) -> int:
        """Returns where, from `low` to `high` + 1, the times of recording reach `at_ms`. It bisects the log.

        If the times waver there, it returns one such place.
        """
        middle = low  # The search tries `low` first, which is the usual answer for a young feed or a later page.
        while low <= high:
            item = self._first_stored(integration, middle, high)
            if item is None or item["created"] >= at_ms:
                high = middle - 1
            else:
                low = int(item["sk"]) + 1
            middle = (low + high) // 2
        return low

    def maybe_dead(self, integration: str, low: int, high: int, *, reverse: bool) -> Iterator[int]:
        """Yields in order the sequences of all dead events, perhaps with those of other events or of expired ones."""
        if low > high:
            return
        partition = Partition.DEAD if self._lists_its_dead(integration) else Partition.LOG
        pages = self._table.pages(
            partition + integration, between=(_sk(low), _sk(high)), size=100, reverse=reverse, only=("v",)
        )
        yield from (int(item["sk"]) for item in chain.from_iterable(pages))

    def count_dead(self, snapshot: Snapshot, now_ms: int) -> int:
        """Counts the dead events that are kept, and have been neither redelivered nor erased."""
        integration, counter = snapshot.feed.id, snapshot.counter
        unlisted: list[Put] = []
        if not self._lists_its_dead(integration):  # The log is read first, or the migration could hide an event.
            pages = self.pages(integration, counter.first_sequence, counter.last_sequence, 2000, payloads=False)
            unlisted = [each for events in islice(pages, _UNLISTED_PAGES) for each in self.list_dead(events)]
        items = {each.key[1]: each.values for each in unlisted}
        items |= {item["sk"]: item for item in self._table.all(Partition.DEAD + integration, only=("ttl", "settled"))}
        return sum(not item.get("settled") and now_ms < item["ttl"] * 1000 for item in items.values())

    def retries(self, integration: str, limit: int) -> list[Retry]:
        return [_read_retry(item) for item in self._table.first(f"{Partition.RETRY}{integration}", limit)]

    def all_retries(self, integration: str) -> Iterator[Retry]:
        return map(_read_retry, self._table.all(f"{Partition.RETRY}{integration}"))

    def with_retry(self, integration: str, sequence: int, retry: Retry | None) -> tuple[Event | None, bool]:
        """Returns the event and whether `retry` is listed, both as of one moment."""
        key, retry_keys = _key(integration, sequence), [_retry_key(integration, retry)] if retry else []
        items = self._table.get_landed([key, *retry_keys], _ALL_BUT_PAYLOAD)
        return read_event(items[key]) if key in items else None, any(each in items for each in retry_keys)

    def drop_retry(self, integration: str, retry: Retry) -> Write:
        return Delete(_retry_key(integration, retry))

    def append(self, event: Event) -> Write:
        values = {
            "id": event.id,
            "created": event.created_ms,
            "key": event.key,
            "origin": event.origin,
            "supersedable": event.supersedable or None,
            "redelivery_of": event.redelivery_of,
            "extra": event.extra,
            "bare": event.bare or None,
        }
        return Put(_key(event.integration, event.sequence), values | content_values(event.content) | _progress(event))

    def revise(self, old: Event, new: Event, *, erase: bool = False) -> list[Write]:
        """Returns the writes that store an event's progress, and keep the lists of retries and dead events in step."""
        erased: Item = dict.fromkeys(_ERASED if erase else ()) | ({"copy": True} if erase and old.is_copy else {})
        writes: list[Write] = [_revision(old, new, erased)]
        if old.retry and old.retry != new.retry:
            writes.append(self.drop_retry(old.integration, old.retry))
        if new.retry and old.retry != new.retry:
            writes.append(Put(_retry_key(new.integration, new.retry), {}))
        if _listing(old) != (listing := _listing(new, erased=erase)):
            writes.append(Put(_dead_key(new), listing) if listing else Delete(_dead_key(new)))
        return writes

    def list_dead(self, events: Iterable[Event]) -> list[Put]:
        """Returns a write for each dead event that is not on the list. Each is refused if it has been listed since."""
        dead = {_dead_key(event): event for event in events if event.status is EventStatus.DEAD}
        listed = self._table.get_many(list(dead), only=("v",))
        # Only an event that is read with its payload shows whether it was erased.
        keys = [_key(event.integration, event.sequence) for key, event in dead.items() if key not in listed]
        whole = map(read_event, self._table.get_many(keys).values())
        return [Put(_dead_key(e), listing, ABSENT) for e in whole if (listing := _listing(e, erased=e.erased))]

    def revise_each(self, changes: Sequence[tuple[Event, Event]]) -> list[Event]:
        """Tries once, in bulk, each change that touches only its event's item. Returns the events surely stored."""
        alone = [(old, new) for old, new in changes if len(self.revise(old, new)) == 1]
        stored = self._table.update_each([_revision(old, new) for old, new in alone])
        return [new for (_, new), is_stored in zip(alone, stored, strict=True) if is_stored]

    def _lists_its_dead(self, integration: str) -> bool:
        entry = self._table.get((Partition.DIRECTORY.value, integration), only=("migrated",))
        return entry is None or bool(entry.get("migrated", 0) >= _DEAD_LISTED_BY)

    def _first_stored(self, integration: str, low: int, high: int) -> Item | None:
        between, only = (_sk(low), _sk(high)), ("created",)
        pages = self._table.pages(Partition.LOG + integration, between=between, size=1, only=only)
        return next(chain.from_iterable(pages), None) if low <= high else None

    def _with_latecomers(
        self, integration: str, items: Iterable[Item], descending: Iterable[int], only: Sequence[str]
    ) -> dict[int, Event]:
        """Returns the items' events, and any that the read missed because the counter had landed and they had not."""
        found = {int(item["sk"]): item for item in items}
        missing = (_key(integration, sequence) for sequence in descending if sequence not in found)
        while keys := list(islice(missing, _LARGEST_EVENTS_IN_4_MB)):
            landed = self._table.get_landed(keys, only)
            found |= {int(item["sk"]): item for item in landed.values()}
            if len(landed) < len(keys):
                break  # A missing event has expired, so all events before it landed at least a day ago.
        return {sequence: read_event(found[sequence]) for sequence in sorted(found)}


def _sk(sequence: int) -> str:
    return f"{sequence:016d}"


def _key(integration: str, sequence: int) -> Key:
    return Partition.LOG + integration, _sk(sequence)


def _retry_key(integration: str, retry: Retry) -> Key:
    return f"{Partition.RETRY}{integration}", f"{retry.epoch:010d}#{retry.due_ms:014d}#{_sk(retry.sequence)}"


def _read_retry(item: Item) -> Retry:
    return Retry(*map(int, item["sk"].split("#")))


def _dead_key(event: Event) -> Key:
    return Partition.DEAD + event.integration, _sk(event.sequence)


def _listing(event: Event, *, erased: bool = False) -> Item | None:
    if event.status is not EventStatus.DEAD:
        return None
    return {"ttl": ttl(event.expires_ms), "settled": erased or event.redelivered_as is not None or None}


def _revision(old: Event, new: Event, also: Item | None = None) -> Update:
    # Responses are written only if they changed, so that a write which follows an erasure does not bring them back.
    responses = {"responses": new.responses or None} if new.responses != old.responses else {}
    return Update(_key(old.integration, old.sequence), _progress(new) | responses | (also or {}), _unchanged(old))


def _progress(event: Event) -> Item:
    return {
        "status": event.status.value,
        "attempts": dump_attempts(event.attempts),
        "retry": event.retry and (event.retry.epoch, event.retry.due_ms),
        "redelivered_as": event.redelivered_as,
        "ttl": ttl(event.expires_ms),
        "stranded": event.stranded or None,
        "skipped": event.skipped or None,
    }


def _unchanged(event: Event) -> Expect:
    return {
        "id": event.id,
        "status": event.status.value,
        "attempts": dump_attempts(event.attempts),
        "redelivered_as": event.redelivered_as,
    }


def _died_untried(item: Item) -> bool:
    """Returns whether only staff can have given the event up. Format 1 did not mark the events that they skipped."""
    return item["status"] == EventStatus.DEAD and "attempts" not in item and "stranded" not in item


def read_event(item: Item) -> Event:
    sequence = int(item["sk"])
    return Event(
        integration=item["pk"].removeprefix(Partition.LOG),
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
        stranded=item.get("stranded", False),
        skipped=item.get("skipped", _died_untried(item)),
        extra=item.get("extra"),
        bare=item.get("bare", False),
        redelivery_of=item.get("redelivery_of"),
        responses=item.get("responses", ()),
        erased_copy="copy" in item,
    )
