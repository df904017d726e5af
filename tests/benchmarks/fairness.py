"""What one partner, or one fan-out, costs a healthy partner, and what poisoned resources cost a good event."""

import json
from statistics import median

from hookline.handlers import sweeper
from hookline.model.event import Outcome
from hookline.model.observability import Metric
from hookline.model.times import MINUTE_MS
from tests.support import isolation
from tests.support.modelled import Modelled


def rows():
    quiet_ms = median(isolation.modelled_latencies_ms(Modelled(), 0))
    for how, hanging in (("hang and are pinged as often as allowed", True), ("answer in 9 s", False)):
        busy_ms = median(isolation.beside_a_greedy_partner_ms(Modelled(), hanging=hanging))
        measure = f"A healthy partner's median latency, while another's 11 endpoints {how} (modelled)"
        yield measure, f"{busy_ms:.0f} ms, {busy_ms / quiet_ms:.2f} times", f"quiet: {quiet_ms:.0f} ms"
    yield _during_a_fan_out(5000, quiet_ms)
    seconds = "; ".join(f"{_behind_poisoned_ms(count) / 1000:.0f}" for count in (100, 500))
    yield "A good event behind 100; 500 poisoned resources (modelled)", f"{seconds} s"


def _during_a_fan_out(members, quiet_ms):
    model = Modelled()
    for number in range(members):
        model.create(f"p{number:04}", audiences=["all"])
    model.create("healthy")
    model.rest(10 * MINUTE_MS)
    began_ms = model.clock.now_ms()
    model.record([json.dumps({"type": "t", "audience": "all", "resource": "r", "data": 1})])
    model.clock.at(began_ms + 15_000, lambda: model.cloud.invoke(sweeper, {}, lambda _: None))
    latencies_ms = isolation.healthy_latencies_ms(model)
    model.run()
    repeated = len(model.arrivals) - members - len(latencies_ms)
    assert model.rt.telemetry.counts[Metric.DELIVERED] == members + len(latencies_ms)
    return (
        f"The same, during a fan-out to {members:,} members on a new table (modelled)",
        f"{median(latencies_ms):.0f} ms, at most {max(latencies_ms)} ms; {repeated} outcomes not stored",
        f"quiet: {quiet_ms:.0f} ms; {model.cloud.store.limits.throttled} writes throttled; "
        f"the last member is served after {(model.arrivals[-1].start_ms - began_ms) / 1000:.0f} s",
    )


def _behind_poisoned_ms(poisoned):
    def is_poisoned(request):
        return json.loads(request.body).get("resource", "").startswith("bad")

    model = Modelled()
    model.answer = lambda request: (Outcome(500 if is_poisoned(request) else 200), 50)
    model.create(policy="per-resource")
    resources = [*(f"bad-{number}" for number in range(poisoned)), "good"]
    model.record([json.dumps({"type": "t", "integration": "acme", "resource": each, "data": 1}) for each in resources])
    began_ms = model.clock.now_ms()
    model.run(for_ms=10 * MINUTE_MS)
    return next(each.start_ms for each in model.arrivals if b'"good"' in each.request.body) - began_ms
