"""Cold start, latency and scale, on the deployed local stack."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from hookline.cdk import bundling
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
    """The sender's, with all that its first delivery sets up; the reference's; and the sender's with no bytecode.

    Each runs on Lambda's Python from the bundle, built for this machine, in which nothing can be cached.
    """
    python = bundling.lambdas_python() or sys.exit("error: the cold start needs Python 3.13")

    def run(script, bundle):
        started = time.monotonic()
        variables = os.environ | {SETTINGS_VARIABLE: Settings().dump(), "PYTHONPATH": str(bundle)}
        subprocess.run([python, "-B", "-S", "-P", "-c", script], env=variables, check=True)
        return (time.monotonic() - started) * 1000

    with TemporaryDirectory() as folder:
        deployed, uncompiled = Path(folder, "deployed"), Path(folder, "uncompiled")
        bundling.build(deployed, machine=platform.machine(), python=python)
        bundling.build(uncompiled, machine=platform.machine(), python=None)
        runs = (_SENDER_START, deployed), (_REFERENCE_START, deployed), (_SENDER_START, uncompiled)
        return tuple(map(median, zip(*([run(*each) for each in runs] for _ in range(9)), strict=True)))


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
