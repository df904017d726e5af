"""Cold start, latency and scale, on the deployed local stack."""

import os
import subprocess
import sys
import time
from statistics import median

from hookline.model.infrastructure import SETTINGS_VARIABLE
from hookline.model.settings import Settings
from tests.benchmarks.drains import bookings, fresh_name, measure, peak_mb, senders_of

_ROUND = 500
_REFERENCE_START = "import boto3, requests; boto3.client('dynamodb')"
_SENDER_START = """
import hookline.handlers.sender
rt = hookline.handlers.wiring.runtime()
rt.vault._aws.kms, rt.courier._adapter._contexts.of(None)
"""


def cold_start_ms():
    """The sender's, with all that its first delivery sets up, and the reference's."""

    def run(script):
        started = time.monotonic()
        subprocess.run(
            [sys.executable, "-c", script], env=os.environ | {SETTINGS_VARIABLE: Settings().dump()}, check=True
        )
        return (time.monotonic() - started) * 1000

    pairs = [(run(_SENDER_START), run(_REFERENCE_START)) for _ in range(7)]
    return tuple(median(times) for times in zip(*pairs, strict=True))


def latencies_ms(publisher, sink, feeds, count, gap_seconds):
    """Publishes to each feed in turn, and pairs each publish with its arrival."""
    before, sent = {name: len(sink.arrivals[name]) for name in feeds}, {name: [] for name in feeds}
    next_at = time.monotonic()
    for number in range(count):
        name = feeds[number % len(feeds)]
        events = bookings(name, 1)
        time.sleep(max(next_at - time.monotonic(), 0))
        next_at += gap_seconds
        sent[name].append(time.monotonic())
        publisher.publish_many(events)
    for name in feeds:
        sink.wait(name, before[name] + len(sent[name]))
    return [
        (got - put) * 1000
        for name in feeds
        for put, got in zip(sent[name], sink.arrivals[name][before[name] :], strict=True)
    ]


def create_feeds(admin, sink, count, delay=0, **settings):
    names = [fresh_name() for _ in range(count)]
    for name in names:
        admin.create(name, url=sink.url(name, delay), **settings)
    return names


def bus_to_post_ms(admin, publisher, sink):
    feeds = create_feeds(admin, sink, 1)
    latencies_ms(publisher, sink, feeds, 5, 0.3)  # Waits out the cold starts, behind which later events would queue.
    return median(latencies_ms(publisher, sink, feeds, 30, 0.3))


class Backlog:
    """A held feed that keeps about `size` events pending while `_ROUND` at a time are recorded and drained."""

    def __init__(self, stack, admin, publisher, sink, size):
        self._stack, self._admin, self._publisher, self._sink = stack, admin, publisher, sink
        (self._name,) = create_feeds(admin, sink, 1, held=True)
        admin.publish(bookings(self._name, size))

    def ingest_ms(self):
        events, target = bookings(self._name, _ROUND), self._last_sequence() + _ROUND
        started = time.monotonic()
        self._publisher.publish_many(events)
        while self._last_sequence() < target:
            time.sleep(0.1)
        return (time.monotonic() - started) * 1000 / _ROUND

    def drain_ms(self):
        self._sink.arrivals[self._name].clear()
        self._admin.resume(self._name)
        drain = measure(self._sink, self._name, _ROUND, lambda: senders_of(self._stack))
        self._admin.pause(self._name)
        time.sleep(0.5)
        return 1000 / drain.per_second

    def _last_sequence(self):
        return self._admin.pause(self._name)["last_sequence"]  # Changes nothing, and does not count the backlog.


def peak_sender_mb(stack):
    return max(map(peak_mb, senders_of(stack)))
