"""The real handlers on a virtual clock, where each AWS call takes what it is assumed to take on AWS.

It is the simulation's cloud with no faults, and with the write limits and the stream's shards of a new table. Handing
a record or a message on takes no time. Neither does CPU, so that a test repeats exactly, unless `costs` are set.
"""

import random
from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from types import SimpleNamespace
from zlib import crc32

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
from hookline.store.integrations import MARKS
from tests.simulation.cloud import Cloud, Faults, in_base64
from tests.simulation.history import START_MS
from tests.simulation.scenario import HANDLERS
from tests.simulation.scheduler import Scheduler, Threads
from tests.simulation.store import READS, Failure, Store, key_of, projected
from tests.support.cpu import ChargingScheduler
from tests.support.doubles import RecordedTelemetry
from tests.support.write_limits import WriteLimits

CALL_MS, TRANSACTION_MS, OTHER_AWS_MS = 8, 25, 20
MAX_SENDERS = 8
SHARDS = 4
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

    costs = None

    def __init__(self, seed=0):
        rng = random.Random(seed)
        self.clock = ChargingScheduler(rng, START_MS, self.costs) if self.costs else _FreeScheduler(rng, START_MS)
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
            telemetry=_ChargedTelemetry(self.clock),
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
        self.clock.pay(self.clock.costs.request)
        (outcome, duration_ms), now_ms = self.answer(request), self.clock.now_ms()
        self.arrivals.append(Arrival(now_ms, now_ms + duration_ms, request))
        self.clock.start_timing()
        self.clock.sleep_ms(duration_ms)
        return outcome


class _FreeScheduler(Scheduler):
    costs = SimpleNamespace(request=0, other_call=0, log_line=0, of_call=lambda request, answer: 0)
    charge = pay = start_timing = lambda *_: None


class _ChargedTelemetry(RecordedTelemetry):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def log(self, line, **fields):
        self._clock.charge(self._clock.costs.log_line)
        super().log(line, **fields)


class _NoFaults(Faults):
    def call(self, perform, refusal, lost_answer):
        self._clock.pay(self._clock.costs.other_call)
        self._clock.sleep_ms(OTHER_AWS_MS)
        answer = perform()
        self._clock.start_timing()
        return answer


class _SteadyCloud(Cloud):
    def __init__(self, rng, clock):
        super().__init__(rng, clock, _NoFaults(rng, clock, {}), HANDLERS, None)
        self.store = _SteadyStore(rng, clock, self.faults, lambda *change: None, self._stream)
        self.calls = []
        self._shards, self._reading = [deque() for _ in range(SHARDS)], set()
        for queue in self.queues.values():
            queue.free = MAX_SENDERS
        usual, bulk, slow = self.wakeup_queues
        slow.free = slow_senders(MAX_SENDERS)
        usual.free = bulk.free = MAX_SENDERS - slow.free

    def lag_ms(self, most_ms):
        return 0

    def invoke(self, handler, event, finished):
        def once_paid(answer):
            self.clock.at(int(task.cpu_free_ms), lambda: finished(answer))

        task = super().invoke(handler, event, once_paid)

    def transport(self, operation, request):
        clock = self.clock
        clock.charge()
        cpu_ms = clock.costs.of_call(request, {})
        clock.start_timing()
        clock.pay(cpu_ms)
        began_ms, took_ms = clock.now_ms(), TRANSACTION_MS if operation.startswith("Transact") else CALL_MS
        if clock.task:
            self.calls.append(Call(began_ms, began_ms + took_ms, operation, request))
        clock.sleep_ms(CALL_MS // 2)
        status, answer, _ = self.store.answer(operation, request if operation in READS else in_base64(request))
        cpu_ms = clock.costs.of_call({}, answer) - clock.costs.of_call({}, {})
        clock.start_timing()
        clock.sleep_ms(took_ms - CALL_MS // 2)
        clock.charge(cpu_ms)
        return self.returned(operation, status, answer)

    def _stream(self, item):
        if "signal" in item:
            shard = crc32(item["pk"]["S"].encode()) % SHARDS
            self._shards[shard].append({"dynamodb": {"NewImage": item}})
            self.clock.at(self.clock.now_ms(), partial(self._read_shard, shard))

    def forget_the_stream(self):
        for shard in self._shards:
            shard.clear()

    def _read_shard(self, shard):
        """One relay at a time reads a shard, in batches of up to 100."""

        def finished(answer):
            self._reading.remove(shard)
            self._shards[shard].extendleft(reversed(batch) if answer is None else ())
            self.clock.at(self.clock.now_ms() + 1000 * (answer is None), partial(self._read_shard, shard))

        if shard not in self._reading and (records := self._shards[shard]):
            batch = [records.popleft() for _ in range(min(len(records), 100))]
            self._reading.add(shard)
            self.invoke(self._relay, {"Records": batch}, finished)


class _SteadyStore(Store):
    """Holds a transaction's items while it runs, so that rivals conflict. Its queries are quick, and end at 1 MB."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.bytes_read = 0
        """Of whole items, as DynamoDB bills them."""
        self._sorted = defaultdict(list)
        self.limits = WriteLimits(self._clock)

    def _write(self, operation, request):
        self._admit([request], 1)
        return super()._write(operation, request)

    def _execute(self, statement):
        answer = super()._execute(statement)
        return {"Error": {"Code": "ThrottlingError"}} if answer.get("Error") == {"Code": "Throttling"} else answer

    def _transact(self, request):
        self._admit([next(iter(action.values())) for action in request["TransactItems"]], 2)
        return super()._transact(request)

    def _admit(self, actions, times):
        def charged(action):
            key = key_of(action.get("Item") or action["Key"])
            old, values = self.get(key) or {}, action.get("ExpressionAttributeValues", {})
            new = action.get("Item") or {}
            marks = (each for each in values.values() if each.get("S") in MARKS)
            resource = new.get("resource") or next(marks, None)
            indexed = resource["S"] if resource and resource != old.get("resource") else None
            return key[0], times * max(ceil(max(_item_size(old), _item_size(new)) / 1024), 1), indexed

        if self._clock.task and not self.limits.admit(list(map(charged, actions))):
            raise Failure("ThrottlingException")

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
