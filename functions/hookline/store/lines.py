"""A feed's stored lines: each under its name, again in order of due time, and with an item for each parked event.

Every key begins with the feed's `cancelled_through`. So a disconnect takes all lines from the sender at one stroke, and
leaves them to the job that stamps their events.
"""

from collections.abc import Collection, Iterator
from itertools import chain, islice

from hookline.model.event import Retry
from hookline.model.feed.feed import Feed
from hookline.model.feed.lines import Line, Parked
from hookline.store.schema import Partition
from hookline.store.table import ABSENT, Delete, Item, Key, Put, Store, Write, key_of


class LineStore(Store):
    def by_due_time(self, feed: Feed, size: int | None = None) -> Iterator[Line]:
        """Yields the lines in order of due time. The list is complete once `LogStore.await_touched` has returned."""
        return (Line(item["line"], Retry(*item["wait"])) for item in self._under(feed, "due#", size))

    def named(self, feed: Feed, names: Collection[str]) -> dict[str, Line]:
        items = self._table.get_landed([_line_key(feed, name) for name in names]).values()
        return {line.name: line for line in map(_read_line, items)}

    def is_unlisted(self, feed: Feed, line: Line) -> bool:
        """Returns whether the line is stored as given, and yet is missing from the order of due time."""
        key, due = _line_key(feed, line.name), due_key(feed, line.wait)
        items = self._table.get_landed([key, due])
        return key in items and _read_line(items[key]) == line and due not in items

    def parked_in(self, feed: Feed, name: str, count: int | None = None) -> Iterator[int]:
        return islice((_sequence(item) for item in self._under(feed, f"line#{name}#", count)), count)

    def not_parked(self, feed: Feed, events: Collection[Parked]) -> list[Parked]:
        found = self._table.get_many([_parked_key(feed, each) for each in events], only=("v",))
        return [each for each in events if _parked_key(feed, each) not in found]

    def contents(self, feed: Feed) -> Iterator[tuple[Line, int]]:
        """Yields each line with the sequence of its first event, then of each parked one. Some may have ended."""
        line = None
        for item in self._under(feed, "line#", None):
            if "wait" in item:
                line = _read_line(item)
                yield line, line.wait.sequence
            elif line and item["sk"].split("#")[2] == line.name and _sequence(item) > line.wait.sequence:
                yield line, _sequence(item)

    def cancelled(self, feed: Feed, through: int, count: int) -> tuple[list[int], list[Write]]:
        """Returns some sequences from lines that disconnects up to `through` cut off, and writes that remove them."""
        pages = self._table.pages(Partition.LINE + feed.id, between=("0", f"{through:016d}"), size=count)
        items = next(pages, [])
        sequences = {item["wait"][2] if "wait" in item else _sequence(item) for item in items}
        return sorted(sequences), [Delete(key_of(item)) for item in items]

    def replace(self, feed: Feed, old: Line | None, new: Line | None) -> list[Write]:
        expect = {"wait": _values(old)["wait"]} if old else ABSENT
        writes: list[Write] = [Delete(due_key(feed, old.wait))] if old and old != new else []
        if new:
            values = _values(new)
            return [*writes, Put(_line_key(feed, new.name), values, expect), Put(due_key(feed, new.wait), values)]
        return [*writes, Delete(_line_key(feed, old.name), expect)] if old else []

    def park(self, feed: Feed, event: Parked) -> Write:
        return Put(_parked_key(feed, event), {})

    def unpark(self, feed: Feed, event: Parked) -> Write:
        return Delete(_parked_key(feed, event))

    def _under(self, feed: Feed, prefix: str, size: int | None) -> Iterator[Item]:
        pk, low = _key(feed, prefix)
        return chain.from_iterable(self._table.pages(pk, between=(low, low + "~"), size=size))


def due_key(feed: Feed, wait: Retry) -> Key:
    return _key(feed, f"due#{wait.epoch:010d}#{wait.due_ms:014d}#{wait.sequence:016d}")


def _line_key(feed: Feed, name: str) -> Key:
    return _key(feed, f"line#{name}")


def _parked_key(feed: Feed, event: Parked) -> Key:
    return _key(feed, f"line#{event[0]}#{event[1]:016d}")


def _key(feed: Feed, rest: str) -> Key:
    return Partition.LINE + feed.id, f"{feed.cancelled_through:016d}#{rest}"


def _values(line: Line) -> Item:
    return {"line": line.name, "wait": (line.wait.epoch, line.wait.due_ms, line.wait.sequence)}


def _read_line(item: Item) -> Line:
    return Line(item["line"], Retry(*item["wait"]))


def _sequence(item: Item) -> int:
    return int(item["sk"].rpartition("#")[2])
