"""The rows that read no wall clock: modelled times, counts, prices and memory. Only CPU time is measured for them."""

import logging
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from hookline.local.environment import isolated, replaced_environment
from tests.benchmarks import fairness, order
from tests.benchmarks.modes import deployed, memory, poisoned, round_trips
from tests.benchmarks.size import background, fleet, history, publishing, report, resending, resume
from tests.support import cost, cpu
from tests.support.modelled import Modelled


def line(measure, result, reference=""):
    return f"| {measure} | {result} | {reference} |"


def lines(parts):
    jobs = [job for part in parts for job in _JOBS.get(part, ())]
    costs = cpu.measure_costs()
    measured = ", ".join(f"{name.replace('_', ' ')} {ms:.3f}" for name, ms in costs._asdict().items())
    yield line("The CPU that the model charges, in ms", measured)
    with (
        replaced_environment(isolated("http://127.0.0.1:9")),
        ProcessPoolExecutor(2, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for found in pool.map(partial(_run, costs), jobs):
            yield from found


def _run(costs, job):
    logging.getLogger().addHandler(logging.NullHandler())
    Modelled.costs = costs
    return [each if isinstance(each, str) else line(*each) for each in job()]


def _costs():
    def total(used):
        return sum(cost.dollars(used).values())

    busy = cost.per_million(feeds=1, burst=100)
    yield ("List price per million, busy feeds", f"${total(busy):.2f}", "Outpost managed $10; Svix $100")
    yield "\n| A million deliveries on busy feeds use | Amount | Cost |\n|---|---|---|"
    for name, dollars in sorted(cost.dollars(busy).items(), key=lambda each: -each[1]):
        if dollars >= 0.005:
            yield f"| {name} | {busy[name]:,.0f} | ${dollars:.2f} |"
    yield "\n| Other loads | Cost |\n|---|---|"
    for load, used in {
        "busy, each event with a `resource`": cost.per_million(1, 100, lambda n: {"resource": f"booking-{n}"}),
        "busy, state events": cost.per_million(1, 100, lambda n: {"resource": f"room-{n % 100}", "window": "all"}),
        "busy, ten feeds interleaved event by event": cost.per_million(feeds=10, burst=1000),
        "one event at a time": cost.per_million(feeds=1, burst=1, total=200),
    }.items():
        yield f"| A million deliveries, {load} | ${total(used):.2f} |"
    yield f"| One partner down for a day | ${total(cost.day_long_outage()):.4f} |"
    one, many = total(cost.audit(1)), total(cost.audit(1001))
    yield f"| Auditing a million events, and keeping their totals | ${(many - one) * 1000:.3f} |"
    yield f"| Auditing one feed for a month, if it has new events every 5 minutes | ${one * 8640:.3f} |"
    for partners in (10, 500):
        month = total(cost.idle_month(partners)) + sum(cost.FIXED_MONTHLY.values())
        yield f"| An idle month with {partners} partners | ${month:.2f} |"


_JOBS = {
    "modes": (memory.rows, deployed.rows, round_trips.rows, poisoned.rows),
    "order": (order.modelled_rows,),
    "fairness": (fairness.rows,),
    "size": (background.rows, resume.rows, history.rows, fleet.rows, resending.rows, publishing.modelled_rows),
    "report": (report.rows,),
    "cost": (cost.batched_rows, _costs),
}
