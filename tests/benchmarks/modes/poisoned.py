"""What one failing resource costs the others at AWS's modelled latencies, where no noise hides a few per cent."""

import json

from hookline.model.event import Outcome
from tests.benchmarks.drains import bookings
from tests.benchmarks.modes.local import EVENTS, POLICY, resource_of
from tests.benchmarks.sink import POISONED
from tests.support.modelled import Modelled


def rows():
    healthy = _per_second("r0", POLICY)
    on_the_ladder = _per_second(POISONED, {"extends": "per-resource", "parallel": POLICY["parallel"]})
    yield (
        "The others, with one resource failing throughout (modelled)",
        f"{on_the_ladder / healthy:.2f} on the preset's ladder; "
        f"{_per_second(POISONED, POLICY) / healthy:.2f} if it is retried every second",
        f"without it {healthy:.0f}/s; target over 0.95",
    )


def _per_second(first, policy):
    def is_poisoned(request):
        return json.loads(request.body)["resource"] == POISONED

    model = Modelled()
    model.answer = lambda request: (Outcome(500 if is_poisoned(request) else 200), 400)
    model.create(policy=policy)
    model.record(list(map(json.dumps, bookings("acme", EVENTS, resource_of(first)))))
    model.run(for_ms=30_000)
    starts_ms = [arrival.start_ms for arrival in model.arrivals if not is_poisoned(arrival.request)]
    return 1000 * len(starts_ms) / (starts_ms[-1] + 400 - starts_ms[0])
