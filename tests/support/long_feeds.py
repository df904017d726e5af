"""Builds feeds with long histories, and measures what is read from them. Bytes are counted as DynamoDB bills them."""

import json
import time
from datetime import date, timedelta
from typing import NamedTuple

from hookline.events import endings
from hookline.model.event import EventStatus
from hookline.model.times import DAY_MS, format_us
from hookline.operations import history
from tests.simulation.history import START_MS
from tests.support.modelled import Modelled
from tests.support.payloads import booking_text

_PAYLOAD = booking_text(1)


class Spent(NamedTuple):
    bytes: int
    calls: int
    ms: int
    cpu_s: float


class History(Modelled):
    """One held feed, so that nothing reads but what is measured."""

    def __init__(self, policy="ordered"):
        super().__init__()
        self.create(policy=policy, held=True)
        self.wait(DAY_MS)

    def wait(self, duration_ms):
        self.run(lambda: self.clock.sleep_ms(duration_ms))

    def spent(self, *works):
        """By the works, one after another, and by the jobs that each starts."""
        self.run()
        read, made, cpu_s = self.cloud.store.bytes_read, len(self.calls), time.process_time()
        for work in works:
            self.run(work)
        read, calls, cpu_s = self.cloud.store.bytes_read - read, self.calls[made:], time.process_time() - cpu_s
        return Spent(read, len(calls), calls[-1].end_ms - calls[0].start_ms, cpu_s)

    def search(self, **wanted):
        """Every page, as `hookline events` asks for them."""
        found, after = [], 0
        while after is not None:
            events, after, _ = history.search(self.rt, self.rt.existing("acme"), history.Search(**wanted), after, 1000)
            found += [event.sequence for event in events]
        return found

    def kill(self, *sequences):
        for sequence in sequences:
            endings.stamp(self.rt, self.rt.log.get("acme", sequence), EventStatus.DEAD)


def event(**fields):
    return json.dumps({"type": "t", "integration": "acme", "data_json": _PAYLOAD, **fields})


def state(day, *, at, days=1):
    """`at` ranks it. A `day` of None stands for all dates."""
    first = date(2027, 1, 1) + timedelta(day or 0)
    window = "all" if day is None else {"from": str(first), "to": str(first + timedelta(days - 1))}
    return event(resource="room", window=window, occurred_at=format_us((START_MS + at) * 1000))


def calendar(windows, policy="ordered", days=1):
    """One resource, with a window that begins on each day."""
    feed = History(policy)
    feed.record([state(day, at=day + 1, days=days) for day in range(windows)])
    return feed


def late_days(feed, days):
    return feed.spent(*(lambda day=day: feed.record([state(day, at=0)]) for day in days))


def keyed_log(count, *, batch, every_ms):
    """Event n has the key `key-n`."""
    feed = History()
    for first in range(1, count + 1, batch):
        feed.record([event(key=f"key-{n}") for n in range(first, first + batch)])
        feed.wait(every_ms)
    return feed
