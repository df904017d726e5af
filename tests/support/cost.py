"""List-price cost, from what the real handlers do on the virtual clock: calls, capacity units, bytes and log lines."""

import io
import json
import threading
from base64 import b64decode
from collections import Counter
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
from heapq import heapreplace
from math import ceil

from ministack.services.dynamodb import _item_size_bytes

from hookline.aws.telemetry import Telemetry
from hookline.aws.threads import MAX_CALLS
from hookline.handlers import ingest, relay, sender, staff_api, sweeper, worker
from hookline.model.infrastructure import MEMORY_MB, WHOLE_CORE_MB
from hookline.model.times import format_us
from tests.support import emulated
from tests.support.payloads import booking_text
from tests.support.tracing import as_update
from tests.support.world import World

# US dollars for one, in us-east-1.
PRICES = {
    "bus events": 1.00e-6,
    "API requests": 1.00e-6,
    "standard queue calls": 0.40e-6,
    "FIFO queue calls": 0.50e-6,
    "write units": 0.625e-6,
    "read units": 0.125e-6,
    "bytes stored for a month": 0.25e-9,
    "invocations": 0.20e-6,
    "GB-seconds": 13.33e-6,
    "timer transitions": 25e-6,
    "KMS calls": 3e-6,
    "alerts": 0.50e-6,
    "log bytes": 0.50e-9,
    "bytes sent": 0.09e-9,
}
ALARMED_METRICS = 41
FIXED_MONTHLY = {
    "alarms, for each metric that they read": ALARMED_METRICS * 0.10,
    "2 keys": 2.00,
    "the sweeper's 6 metrics": 1.80,
    "the sweeper's look at the rejected events and their queues": 43_200
    * (5e-6 + PRICES["standard queue calls"] + PRICES["FIFO queue calls"]),
    "Lambda polling 6 queues": 15 * 43_200 * (PRICES["standard queue calls"] + 5 * PRICES["FIFO queue calls"]),
}

# What the emulator cannot measure, and is assumed: how long AWS and a partner take.
CALL_SECONDS, TRANSACTION_SECONDS, OTHER_AWS_SECONDS, PARTNER_SECONDS = 0.008, 0.025, 0.020, 0.100
CPU_SECONDS = {"call": 0.0012, "event": 0.0002, "request": 0.0012}
"""Of a whole core, rounded up from what the benchmark measures. A core is billed as the memory that brings it."""
MEMORY_GB = {
    handler: MEMORY_MB[handler.__name__.rpartition(".")[2]] / 1024
    for handler in (ingest, relay, sender, worker, sweeper, staff_api)
}
PLATFORM_LOG_BYTES = 300
ACCESS_LOG_BYTES = 170
API_REQUEST_BYTES = 512 * 1024  # A larger request is billed as several.
TRANSITIONS_PER_TIMER = 4
BATCHED = {"batch_size": 100}
_PROJECTION = ("ProjectionExpression", "ExpressionAttributeNames")
_READS = ("GetItem", "BatchGetItem", "Query", "TransactGetItems")


@cache
def _telemetry():
    with redirect_stdout(output := io.StringIO()):
        return Telemetry("Hookline"), output


class MeteredWorld(World):
    def __init__(self):
        telemetry, self._output = _telemetry()
        super().__init__(telemetry)
        self.used = Counter()
        self._last_keys = {}
        self._memory_gb = 0
        self._side_by_side = threading.local()

    def runtime(self, infrastructure):
        rt = super().runtime(infrastructure)
        rt.threads.together = self._together
        return rt

    def invoke(self, handler, event):
        with self.billing(handler):
            return super().invoke(handler, event)

    def api(self, handler, event):
        with self.billing(handler):
            answer = super().api(handler, event)
        self.used["API requests"] += max(ceil(len(b64decode(event["body"] or "")) / API_REQUEST_BYTES), 1)
        self.used.update({"log bytes": ACCESS_LOG_BYTES, "bytes sent": len(answer["body"])})
        return answer

    @contextmanager
    def billing(self, handler):
        self._memory_gb = MEMORY_GB[handler]
        self.used["invocations"] += 1
        if handler in (ingest, sender, worker):  # Lambda's own receive and delete.
            self.used["FIFO queue calls"] += 2
        with redirect_stdout(self._output):
            yield
            self.telemetry.flush()
        self.used["log bytes"] += self._output.tell() + PLATFORM_LOG_BYTES
        self._output.seek(0)
        self._memory_gb = 0

    def fresh_key(self):
        return f"00000000-0000-4000-8000-{self.clock.random(6).hex()}"

    def emit(self, integration, number, **fields):
        """Puts an event on the bus as `Publisher` would."""
        self.used.update({"bus events": 1, "FIFO queue calls": 1})
        line, key = (integration, fields.get("resource")), self.fresh_key()
        stamps = {
            "key": key,
            "after": self._last_keys.get(line),
            "occurred_at": format_us(self.clock.now_ms() * 1000 + number),
        }
        self._last_keys[line] = key
        self.put_on_bus({"integration": integration, "data_json": booking_text(number), **stamps, **fields})

    @contextmanager
    def metering(self):
        def on_call(model, **_):
            if self._memory_gb and model.name in ("SendMessage", "Decrypt"):
                self.used["FIFO queue calls" if model.name == "SendMessage" else "KMS calls"] += 1
                self._spend(OTHER_AWS_SECONDS, CPU_SECONDS["call"])

        self._output.seek(0)
        self.used.clear()
        stored_before, timers_before = self._stored_bytes(), len(self.timers)
        for client in (self.aws.sqs, self.aws.kms):
            client.meta.events.register("before-call", on_call)
        yield self.used
        for client in (self.aws.sqs, self.aws.kms):
            client.meta.events.unregister("before-call", on_call)
        self.used["timer transitions"] += TRANSITIONS_PER_TIMER * (len(self.timers) - timers_before)
        self.used["FIFO queue calls"] += len(self.timers) - timers_before
        self.used["alerts"] += len(self.alerts)
        self.used["bytes stored for a month"] += self._stored_bytes() - stored_before

    def _stored_bytes(self):
        """DynamoDB adds 100 bytes to each item. Idempotency keys stay for 7 days of the 30."""
        return sum(
            (_item_size_bytes(i) + 100) * (7 / 30 if i["pk"]["S"].startswith("KEY#") else 1) for i in self.table.items()
        )

    def _spend(self, seconds, cpu_seconds=0):
        self.used["GB-seconds"] += cpu_seconds * WHOLE_CORE_MB / 1024 * bool(self._memory_gb)
        if getattr(self._side_by_side, "seconds", None) is None:
            self.used["GB-seconds"] += seconds * self._memory_gb
        else:
            self._side_by_side.seconds += seconds

    def _together(self, *works):
        """The works run in turn here. They are billed as if each had begun as soon as a thread was free."""
        clock, threads, results = self._side_by_side, [0] * MAX_CALLS, []
        outer = getattr(clock, "seconds", None)
        try:
            for work in works:
                clock.seconds = threads[0]
                results.append(work())
                heapreplace(threads, clock.seconds)
        finally:
            clock.seconds = outer
            self._spend(max(threads))
        return results

    def _statement_units(self, statement):
        """Each is billed as the plain update that it stands for: by the whole item, whether or not it is made."""
        update = as_update(statement)
        item = emulated.dynamo("GetItem", TableName=update["TableName"], Key=update["Key"]).get("Item", {})
        return max(ceil(_item_size_bytes(item) / 1024), 1)

    def _respond(self, request):
        self._spend(PARTNER_SECONDS, CPU_SECONDS["request"])
        self.used["bytes sent"] += len(request.body) + sum(
            len(name) + len(value) + 4 for name, value in request.headers.items()
        )
        return super()._respond(request)

    def _transport(self, operation, body):
        asking = json.dumps(json.loads(body) | {"ReturnConsumedCapacity": "TOTAL"}).encode()
        status, answer = emulated.dynamo_transport(operation, asking)
        consumed = json.loads(answer).get("ConsumedCapacity", [])
        units = sum(each["CapacityUnits"] for each in (consumed if isinstance(consumed, list) else [consumed]))
        if operation == "BatchGetItem":  # AWS bills a key that is not there too.
            units = max(units, len(next(iter(json.loads(body)["RequestItems"].values()))["Keys"]))
        if operation == "BatchExecuteStatement":
            units = sum(map(self._statement_units, json.loads(body)["Statements"]))
        if operation == "Query":  # AWS bills whole items, by each 4 KB of them together, whatever is projected.
            whole = {name: value for name, value in json.loads(body).items() if name not in _PROJECTION}
            items = json.loads(emulated.dynamo_transport(operation, json.dumps(whole).encode())[1])["Items"]
            units = ceil(sum(map(_item_size_bytes, items)) / 4096)
        self.used["read units" if operation in _READS else "write units"] += max(units, 1)
        cpu_seconds = CPU_SECONDS["call"] + CPU_SECONDS["event"] * (body + answer).count(b'"status"')
        self._spend(TRANSACTION_SECONDS if operation.startswith("Transact") else CALL_SECONDS, cpu_seconds)
        return status, answer


def dollars(used):
    return {name: amount * PRICES[name] for name, amount in used.items()}


def per_million(feeds, burst, fields=lambda number: {}, total=1000, **settings):
    """Events come in bursts, to the feeds in turn. A sender wakes to whatever a burst left for its feed."""
    with MeteredWorld() as world:
        for feed in range(feeds):
            world.create(f"partner-{feed}", **settings)
            world.emit(f"partner-{feed}", 0)
        world.run_for(600)  # In its first minutes a feed also looks for erasures.
        with world.metering() as used:
            for number in range(total):
                world.emit(f"partner-{number % feeds}", number, **fields(number))
                if (number + 1) % burst == 0:
                    while world.run_ingest():
                        world.run_relay()
                    world.settle()
        assert _delivered(world) == feeds + total
    return {name: amount * 1e6 / total for name, amount in used.items()}


def posted_per_million(*, keyed, size=100, total=1000, **settings):
    """One producer sends requests of `size` events to one feed, each when the last is answered, and so has no rival."""
    with MeteredWorld() as world:
        world.create("partner-0", **settings)
        world.emit("partner-0", 0)
        world.run_for(600)
        with world.metering() as used:
            for first in range(0, total, size):
                world.admin.publish(
                    {"type": "booking.created", "integration": "partner-0", "data_json": booking_text(number)}
                    | ({"key": world.fresh_key()} if keyed else {})
                    for number in range(first, first + size)
                )
                world.settle()
        assert _delivered(world) == 1 + total
    return {name: amount * 1e6 / total for name, amount in used.items()}


def batched_rows():
    for way, measure in (
        ("from the bus", partial(per_million, feeds=1, burst=100)),
        ("from `POST /admin/events`, without keys of the producer's", partial(posted_per_million, keyed=False)),
        ("from `POST /admin/events`, with keys", partial(posted_per_million, keyed=True)),
    ):
        batched, single = (sum(dollars(measure(**settings)).values()) for settings in ({"policy": BATCHED}, {}))
        yield f"List price per million, in batches of 100, {way}", f"${batched:.2f}", f"unbatched: ${single:.2f}"


def _delivered(world):
    return sum(len(request.events) for request in world.received)


def day_long_outage():
    """What one partner's 24 hours of 503s cost: its ladder, pause, pings and resume."""
    with MeteredWorld() as world:
        world.create()
        world.emit("acme", 0)
        with world.metering() as used:
            world.answer = lambda request: 503
            world.run_for(86_400)
            world.answer = lambda request: 200
            world.run_for(1800)
        assert world.statuses() == ["delivered"]
    return used


def idle_month(partners):
    with MeteredWorld() as world:
        for feed in range(partners):
            world.create(f"partner-{feed}")
        with world.metering():
            world.sweep()
        audited = world.used.copy()
        with world.metering() as used:
            world.sweep()
    # An idle feed is audited in 120 of a month's sweeps.
    return {name: used[name] * (43_200 - 120) + amount * 120 for name, amount in audited.items()}


def audit(events):
    """What one audit of a feed uses beyond the sweep that runs it, with `events` delivered since the last."""
    with MeteredWorld() as world:
        world.create()
        for number in range(events):
            world.emit("acme", number)
        world.settle()
        with world.metering():
            world.sweep()
        audited = world.used.copy()
        with world.metering() as used:
            world.sweep()
    return audited - used
