"""The real handlers on a virtual clock, where each AWS call takes what it is assumed to take on AWS.

It is the simulation's cloud with no faults. CPU time, the stream and the queues take no time at all.
"""

import random
from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from types import SimpleNamespace

from hookline.integrations import registry
from hookline.integrations.specs import NewIntegration
from hookline.model.event import Outcome
from hookline.model.feed.slow_feeds import slow_senders
from hookline.model.infrastructure import Infrastructure
from hookline.model.intake import publication
from hookline.model.settings import Settings
from hookline.model.times import DAY_MS
from hookline.publishing import recording
from hookline.runtime import Runtime
from tests.simulation.cloud import Cloud, Faults, in_base64
from tests.simulation.history import START_MS
from tests.simulation.scenario import HANDLERS
from tests.simulation.scheduler import Scheduler, Threads
from tests.simulation.store import READS, Store, projected
from tests.support.doubles import RecordedTelemetry

CALL_MS, TRANSACTION_MS, OTHER_AWS_MS = 8, 25, 20
MAX_SENDERS = 8
_PAGE_BYTES = 1024 * 1024


@dataclass
class Call:
    start_ms: int
    end_ms: int
    operation: str
    request: dict


@dataclass
class Arrival:
    start_ms: int
    end_ms: int
    request: object


class Modelled:
    """Whatever is called outside `run` takes no time and is not counted, which is how a case is set up."""

    def __init__(self, seed=0):
        rng = random.Random(seed)
        self.clock = Scheduler(rng, START_MS)
        self.cloud = _SteadyCloud(rng, self.clock)
        self.calls = self.cloud.calls
        self.arrivals = []
        self.answer = lambda request: (Outcome(200), 50)
        """A partner's outcome, and how many milliseconds it takes."""
        queues = {f"{name}_url": name for name in (*self.cloud.queues, *self.cloud.dead)}
        self.rt = self.cloud.rt = Runtime(
            Settings(),
            replace(Infrastructure.from_environment({}), table="table", **queues),
            aws=self.cloud,
            transport=self.cloud.transport,
            clock=self.clock,
            threads=Threads(self.clock),
            guard=SimpleNamespace(addresses=lambda endpoint, timeout: []),
            telemetry=RecordedTelemetry(),
        )
        self.rt.courier = SimpleNamespace(send=self._receive)

    def create(self, integration="acme", **settings):
        return registry.create(self.rt, NewIntegration(id=integration, url=f"https://{integration}.test/", **settings))

    def record(self, texts):
        """Each is an event as `POST /admin/events` takes it."""
        now_ms = self.clock.now_ms()
        read = (publication.from_request(text, self.clock.token(), now_ms) for text in texts)
        return recording.record(self.rt, list(read))

    def run(self, *works, for_ms=30 * DAY_MS):
        """Starts the works at once, and runs all until it is at rest. Returns how long each took, in milliseconds."""
        began_ms, took_ms = self.clock.now_ms(), [None] * len(works)

        def timed(position):
            works[position]()
            took_ms[position] = self.clock.now_ms() - began_ms

        for position in range(len(works)):
            self.clock.spawn(lambda position=position: timed(position))
        self.clock.run(began_ms + for_ms, max_steps=10**9)
        assert not self.rt.telemetry.errors, self.rt.telemetry.errors[0]
        return took_ms

    def rest(self, duration_ms):
        self.clock.at(self.clock.now_ms() + duration_ms, lambda: None)
        self.run(for_ms=duration_ms)

    @property
    def call_counts(self):
        return Counter(call.operation for call in self.calls)

    def _receive(self, request):
        (outcome, duration_ms), now_ms = self.answer(request), self.clock.now_ms()
        self.arrivals.append(Arrival(now_ms, now_ms + duration_ms, request))
        self.clock.sleep_ms(duration_ms)
        return outcome


class _NoFaults(Faults):
    def call(self, perform, refusal, lost_answer):
        self._clock.sleep_ms(OTHER_AWS_MS)
        return perform()


class _SteadyCloud(Cloud):
    def __init__(self, rng, clock):
        super().__init__(rng, clock, _NoFaults(rng, clock, {}), HANDLERS, None)
        self.store = _SteadyStore(rng, clock, self.faults, lambda *change: None, self._stream)
        self.calls = []
        for queue in self.queues.values():
            queue.free = MAX_SENDERS
        usual, bulk, slow = self.wakeup_queues
        slow.free = slow_senders(MAX_SENDERS)
        usual.free = bulk.free = MAX_SENDERS - slow.free

    def lag_ms(self, most_ms):
        return 0

    def transport(self, operation, request):
        began_ms = self.clock.now_ms()
        took_ms = TRANSACTION_MS if operation.startswith("Transact") else CALL_MS
        if self.clock.task:
            self.calls.append(Call(began_ms, began_ms + took_ms, operation, request))
        self.clock.sleep_ms(CALL_MS // 2)
        status, answer, _ = self.store.answer(operation, request if operation in READS else in_base64(request))
        self.clock.sleep_ms(took_ms - CALL_MS // 2)
        return self.returned(operation, status, answer)


class _SteadyStore(Store):
    """Holds a transaction's items while it runs, so that rivals conflict. Its queries are quick, and end at 1 MB."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.bytes_read = 0
        """Of whole items, as DynamoDB bills them."""
        self._sorted = defaultdict(list)

    def _delays_ms(self, items):
        return [TRANSACTION_MS - CALL_MS if self._clock.task else 0] * len(items)

    def _land(self, key, landing):
        was_there = self.get(key) is not None
        super()._land(key, landing)
        if was_there and self.get(key) is None:
            self._sorted[key[0]].pop(bisect_left(self._sorted[key[0]], key[1]))
        elif not was_there and self.get(key) is not None:
            insort(self._sorted[key[0]], key[1])

    def _GetItem(self, request):
        self._count(request["Key"])
        return super()._GetItem(request)

    def _BatchGetItem(self, request):
        for key in next(iter(request["RequestItems"].values()))["Keys"]:
            self._count(key)
        return super()._BatchGetItem(request)

    def _Query(self, request):
        if "IndexName" in request:
            page = super()._Query(request)
            self.bytes_read += sum(100 + _item_size(item) for item in page["Items"]) if self._clock.task else 0
            return page
        items, size = [], 0
        for item in self._in_range(request):
            items.append(projected(item, request))
            size += self._count(item)
            if len(items) == request.get("Limit") or size >= _PAGE_BYTES:
                return {"Items": items, "LastEvaluatedKey": {"pk": item["pk"], "sk": item["sk"]}}
        return {"Items": items}

    def _in_range(self, request):
        values = {name: value["S"] for name, value in request["ExpressionAttributeValues"].items()}
        keys, forward = self._sorted[values[":pk"]], request.get("ScanIndexForward", True)
        low, high = bisect_left(keys, values.get(":low", "")), bisect_right(keys, values.get(":high", "\U0010ffff"))
        if after := request.get("ExclusiveStartKey", {}).get("sk", {}).get("S"):
            low, high = (bisect_right(keys, after), high) if forward else (low, bisect_left(keys, after))
        places = range(low, high) if forward else range(high - 1, low - 1, -1)
        return (self.get((values[":pk"], keys[place])) for place in places)

    def _count(self, key):
        item = self.get((key["pk"]["S"], key["sk"]["S"])) or {}
        size = _item_size(item)
        self.bytes_read += size if self._clock.task else 0
        return size


def _item_size(item):
    return sum(len(name) + _size(value) for name, value in item.items())


def _size(value):
    ((kind, held),) = value.items()
    if kind == "L":
        return 3 + sum(map(_size, held))
    return {"B": 0.75, "N": 0.55}.get(kind, 1) * len(str(held))


def in_series(calls, from_ms, until_ms):
    """The longest chain of calls that end within this time, each of which began after the one before had ended."""
    count, free_ms = 0, 0
    for call in sorted((call for call in calls if from_ms < call.end_ms <= until_ms), key=lambda call: call.end_ms):
        if call.start_ms >= free_ms:
            count, free_ms = count + 1, call.end_ms
    return count
