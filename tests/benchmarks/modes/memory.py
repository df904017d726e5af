"""The sender's peak memory while it blocks many resources, parks their events, and begins on them again.

The real handler runs turn after turn in a process of its own, with boto3 and requests on real sockets.
"""

import json
import sys
from itertools import islice

from hookline.aws.clock import Clock
from hookline.integrations import lifecycle, registry
from hookline.integrations.specs import NewIntegration
from hookline.local.environment import isolated
from hookline.model.infrastructure import SETTINGS_VARIABLE
from hookline.model.intake.publication import MAX_EVENTS_PER_REQUEST
from hookline.model.settings import Settings
from tests.benchmarks import drains
from tests.benchmarks.modes.served import served
from tests.benchmarks.sink import POISONED, Sink
from tests.support.modelled import Modelled
from tests.support.payloads import booking
from tests.support.waiting import eventually

_PARALLEL = 64
_HEALTHY_EVERY = 16
"""Fewer than `_PARALLEL`, or the feed would take the endpoint for dead, and brake."""
_POLICY = {"extends": "per-resource", "parallel": _PARALLEL, "retry_waits_seconds": [3600]}
_RECOVERED = 500
_SENDER = """
import time, types
from hookline.handlers.sender import handler
context = types.SimpleNamespace(get_remaining_time_in_millis=lambda: 45_000)
while not handler({"Records": [{"body": '{"integration": "acme"}'}]}, context)["batchItemFailures"]:
    time.sleep(0.1)
"""


def rows(pending=100_000, resources=10_000):
    sink, name, model = Sink(), drains.fresh_name(), Modelled()
    model.clock.now_ms = Clock().now_ms
    registry.create(model.rt, NewIntegration(id="acme", url=sink.url(name), policy=_POLICY))
    events = _events(pending, resources)
    while some := list(islice(events, MAX_EVENTS_PER_REQUEST)):
        model.record(some)
    last = model.rt.existing("acme").counter.last_sequence
    with served(model.cloud) as endpoint:
        settings = {SETTINGS_VARIABLE: Settings(allow_networks=("127.0.0.0/8",)).dump()}
        environment = isolated(endpoint) | settings | model.rt.infrastructure.as_environment()
        with drains.child(sys.executable, "-c", _SENDER, env=environment | {"HOOKLINE_KEY_ARN": "key"}) as processes:
            (sender,) = processes()

            def has_parked_all():
                assert sender.status() != "zombie", "the sender failed"
                feed = model.rt.existing("acme").feed
                return feed.cursor == last and feed.lease is None

            eventually(has_parked_all, 900)
            assert (sink.refused[name], len(sink.arrivals[name])) == (resources, last - pending)
            sink.cured.add(name)
            lifecycle.retry_now(model.rt, "acme")
            sink.wait(name, last - pending + min(_RECOVERED, pending))
            peak_mb = drains.peak_mb(sender)
    measure = f"Sender's peak memory, {pending:,} pending over {resources:,} blocked resources"
    yield measure, f"{peak_mb:.0f} MB", "target under 128 MB"


def _events(pending, resources):
    payloads = [booking(n) for n in range(100)]
    for n in range(pending):
        healthy = [f"healthy-{n}"] if n < resources and n % _HEALTHY_EVERY == 0 else []
        for resource in (f"{POISONED}-{n % resources}", *healthy):
            event = {"type": "booking.created", "integration": "acme", "resource": resource}
            yield json.dumps(event | {"data": payloads[n % 100]}, separators=(",", ":"))
