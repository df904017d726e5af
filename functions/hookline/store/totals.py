"""A feed's tally, and its closed days. They hold only numbers, so an erasure has nothing to remove.

A day's item is written before the day leaves the tally, and never changes. So a reader who reads the tally first finds
each day in one or the other, with no transaction.
"""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from hookline.model.feed.feed import Snapshot
from hookline.model.feed.totals import KEPT_DAYS, Tally, Totals
from hookline.model.times import DAY_MS
from hookline.store.codec import ttl
from hookline.store.schema import Partition
from hookline.store.table import Item, Key, Put, Store, Write


class TotalsStore(Store):
    def tallies(self, feeds: Sequence[Snapshot]) -> list[Tally]:
        items = self._table.get_many(list(map(_key, feeds)))
        starts = (each.counter.first_sequence - 1 for each in feeds)
        return [
            _read(items[key]) if key in items else Tally(n, n) for key, n in zip(map(_key, feeds), starts, strict=True)
        ]

    def closed_days(self, feed: Snapshot, days: range) -> dict[int, Totals]:
        (pk, low), (_, high) = _key(feed, days.start), _key(feed, days.stop - 1)
        items = self._table.all(pk, between=(low, high)) if days else ()
        return {int(item["sk"].partition("#")[2]): _read_totals(json.loads(item["totals"])) for item in items}

    def close_day(self, feed: Snapshot, day: int, totals: Totals) -> Write:
        return Put(_key(feed, day), {"totals": _dump(_rows(totals)), "ttl": ttl((day + 1 + KEPT_DAYS) * DAY_MS)})

    def save(self, feed: Snapshot, tally: Tally, token: str, now_ms: int) -> Write:
        """Returns a write that is refused if the tally has been saved since it was read."""
        steps = [later - earlier for earlier, later in pairwise([0, *sorted(tally.open)])]
        values = {
            "seen": tally.seen,
            "judged": tally.judged,
            "open": zlib.compress(_dump(steps).encode()),
            "days": _dump({day: _rows(totals) for day, totals in tally.days.items()}),
            "whole_from": tally.whole_from_ms,
            "rechecked": tally.rechecked,
            "token": token,
            "ttl": ttl(now_ms + (1 + KEPT_DAYS) * DAY_MS),
        }
        return Put(_key(feed), values, {"token": tally.token})


def _key(feed: Snapshot, day: int | None = None) -> Key:
    """The creation time keeps a feed's totals from those of a deleted one with the same id."""
    return Partition.TOTALS + feed.feed.id, f"{feed.integration.created_ms}" + ("" if day is None else f"#{day:07d}")


def _read(item: Item) -> Tally:
    days = {int(day): _read_totals(rows) for day, rows in json.loads(item["days"]).items()}
    open_ = set(accumulate(json.loads(zlib.decompress(item["open"]))))
    return Tally(item["seen"], item["judged"], open_, days, item["whole_from"], item["rechecked"], item["token"])


def _rows(totals: Totals) -> list[Any]:
    return [totals.counts, list(totals.latencies), list(totals.latencies.values())]


def _read_totals(rows: list[Any]) -> Totals:
    counts, latencies, times = rows
    return Totals(Counter(counts), Counter(dict(zip(latencies, times, strict=True))))


def _dump(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
