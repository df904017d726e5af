"""Fan-outs, stamping and the sweeper, at AWS's modelled latencies."""

import json
from collections import Counter
from math import ceil

from hookline.background.sweeper import sweep
from hookline.background.watch import QUIET_MS
from hookline.handlers import sweeper
from hookline.model.jobs import Stamp
from hookline.model.observability import Metric
from hookline.model.times import MINUTE_MS
from tests.simulation.store import READS
from tests.support.cost import MEMORY_GB, dollars
from tests.support.modelled import Modelled

HOUR_MS = 60 * MINUTE_MS


def rows():
    for events, members, target in ((1, 500, "2 s"), (1, 5000, "10 s"), (500, 500, "5 minutes")):
        took_ms = fan_out(events, members)
        measure = f"{'One event' if events == 1 else f'{events} events'} to an audience of {members:,}"
        yield f"{measure} (modelled)", f"{took_ms / 1000:.1f} s", f"target {target}"
    yield "Stamping 5,000 superseded events (modelled)", f"{stamping(5000) / 1000:.0f} s", "paced for one partition"
    (longest_ms, cost), (every_feed_ms, every_feed_cost) = sweeps(5000)
    yield (
        "The longest sweep of 5,000 idle feeds (modelled)",
        f"{longest_ms / 1000:.1f} s",
        f"reading each feed in turn: {every_feed_ms / 1000:.0f} s",
    )
    yield "A month of those sweeps", f"${cost * 43_200:.2f}", f"reading each feed: ${every_feed_cost * 43_200:.2f}"


def fan_out(events, members):
    """Until the last member has the last event."""
    model = Modelled()
    for n in range(members):
        model.create(f"p{n:04}", audiences=["all"], held=True)
    model.rest(10 * MINUTE_MS)
    model.record([json.dumps({"type": "t", "audience": "all", "data": n}) for n in range(events)])
    began_ms = model.clock.now_ms()
    model.run()
    assert model.rt.telemetry.counts[Metric.RECORDED] == events * members
    return max(call.end_ms for call in model.calls if call.operation == "TransactWriteItems") - began_ms


def stamping(events):
    model = Modelled()
    created_ms = model.create(held=True).snapshot.integration.created_ms
    state = {"type": "t", "integration": "acme", "resource": "r", "window": "all", "data": 1}
    model.record([json.dumps(state)] * (events + 1))
    model.rest(MINUTE_MS)
    began_ms = model.clock.now_ms()
    model.rt.table.write(model.rt.jobs.start(Stamp("acme", created_ms, 0, events), began_ms))
    model.run()
    assert model.rt.telemetry.counts[Metric.SUPERSEDED] == events
    return model.calls[-1].end_ms - began_ms


def sweeps(feeds):
    """The longest time and the mean cost of a sweep; and both for reading each feed in turn."""
    model = Modelled()
    for n in range(feeds):
        model.create(f"partner-{n:04}")
    model.rest(QUIET_MS)
    while any(listing.rested_ms is None for listing in model.rt.audits.listings()):
        sweep(model.rt)
    plain = [_metered(model, lambda: sweep(model.rt)) for _ in range(5)]
    model.rest(6 * HOUR_MS)
    auditing = [_metered(model, lambda: sweep(model.rt)) for _ in range(5)]
    # A feed at rest is audited at one in six of its turns on the rota.
    mean_cost = (5 * sum(cost for _, cost in plain) + sum(cost for _, cost in auditing)) / 30
    every_feed = _metered(model, lambda: [model.rt.integrations.snapshot(id) for id in model.rt.integrations.ids()])
    return (max(took_ms for took_ms, _ in plain + auditing), mean_cost), every_feed


def _metered(model, work):
    """Its time, and its list price on the sweeper's Lambda. The next work starts a minute after it did."""
    store, used = model.cloud.store, Counter()

    def answer(operation, request):
        before = store.bytes_read
        answered = type(store).answer(store, operation, request)
        used["read units" if operation in READS else "write units"] += ceil((store.bytes_read - before) / 4096) or 1
        return answered

    store.answer = answer
    (took_ms,) = model.run(work, for_ms=MINUTE_MS)
    model.rest(MINUTE_MS - took_ms)
    used["GB-seconds"] = took_ms / 1000 * MEMORY_GB[sweeper]
    return took_ms, sum(dollars(used).values())
