"""Each mode's speed with the memory that is deployed, and with a whole core."""

import json

from hookline.model.event import Outcome
from hookline.model.infrastructure import MEMORY_MB, WHOLE_CORE_MB
from tests.benchmarks.drains import bookings
from tests.benchmarks.modes.local import POLICY, resource_of
from tests.support.modelled import Modelled

_LOADS = (
    ("One at a time", 50, 300, "ordered", None),
    ("Unordered, 8 at once", 50, 2000, "unordered", None),
    ("Batches of 100", 50, 6000, {"batch_size": 100}, None),
    ("Batches of 100", 400, 4000, {"batch_size": 100}, None),
    ("By resource, 64 at once, 200 resources", 400, 3000, POLICY, resource_of("r0")),
)


def rows():
    for mode, receiver_ms, *load in _LOADS:
        (rate, cpu_ms), (whole, _) = (_drain(mb, receiver_ms, *load) for mb in (MEMORY_MB["sender"], WHOLE_CORE_MB))
        yield (
            f"{mode}, {receiver_ms} ms receiver, with {MEMORY_MB['sender']} MB (modelled)",
            f"{rate:.1f}/s, {rate * receiver_ms / 1000:.2f} times bare",
            f"with {WHOLE_CORE_MB:,} MB: {whole:.1f}/s; {cpu_ms:.2f} ms of CPU for each event",
        )


def _drain(memory_mb, receiver_ms, count, policy, resource):
    model = Modelled()
    model.clock.memory_mb["sender"] = memory_mb
    model.answer = lambda request: (Outcome(200), receiver_ms)
    model.create(policy=policy)
    model.record(list(map(json.dumps, bookings("acme", count, resource))))
    model.run()
    starts_ms = [each.start_ms for each in model.arrivals for _ in range(each.request.body.count(b'"sequence":'))]
    assert len(starts_ms) == count
    edge = count // 20
    return 1000 * (count - 2 * edge) / (starts_ms[-edge] - starts_ms[edge]), model.clock.cpu_ms["sender"] / count
