"""Each mode's speed on the local stack."""

from bisect import bisect_left
from functools import partial
from math import ceil
from statistics import median

from hookline.delivery.sender import SLICE_MS
from tests.benchmarks import drains
from tests.benchmarks.sink import POISONED

_RESOURCES = 200
_RATES = {0.5: "ordered", 2: "ordered", 50: "unordered"}
_TURNS = 2.4
EVENTS = 2000
POLICY = {"extends": "per-resource", "parallel": 64, "retry_waits_seconds": [1], "max_attempts": 100}
"""On the preset's ladder the failing resource would be tried only once before the others had drained."""


def resource_of(first):
    return lambda n: f"r{n % _RESOURCES}" if n % _RESOURCES else first


def rows(stack, admin, sink, repeats):
    def per_second(drain, *arguments, **options):
        return median(drain(sink, *arguments, **options).per_second for _ in range(repeats))

    def times_row(measure, rate, delay_ms, target):
        reference = f"bare {bare[delay_ms]:.2f}/s; target {target} times"
        return f"{measure}, {delay_ms} ms receiver", f"{rate:.0f}/s, {rate / bare[delay_ms]:.1f} times", reference

    ours = partial(per_second, partial(drains.hookline, stack, admin))
    bare = {400: per_second(drains.bare, 12, 400), 50: per_second(drains.bare, 60, 50)}
    for delay_ms, count, target in ((400, 3000, 60), (50, 5000, 20)):
        yield times_row("Batches of 100", ours(count, delay_ms, policy={"batch_size": 100}), delay_ms, target)

    # In turns and three times at least, since one run varies by more than the difference that is looked for.
    drain = partial(drains.hookline, stack, admin, sink, EVENTS, 400, policy=POLICY)
    rounds = [[drain(resource=resource_of(first)) for first in ("r0", POISONED)] for _ in range(max(repeats, 3))]
    healthy, others = (median(each.per_second for each in runs) for runs in zip(*rounds, strict=True))
    yield times_row(f"By resource, parallel 64, {_RESOURCES} resources", healthy, 400, 35)
    yield (
        "The others, with one resource failing throughout and retried every second",
        f"{others:.0f}/s, {others / healthy:.2f} of that",
        "target over 0.95",
    )

    yield from _rate_rows(admin, sink)


def most_in_any(window_seconds, arrivals):
    return max(bisect_left(arrivals, at + window_seconds) - position for position, at in enumerate(arrivals))


def _rate_rows(admin, sink):
    """The feeds run side by side, since they mostly wait."""
    counts = {rate: ceil(rate * _TURNS * SLICE_MS / 1000) + 1 for rate in _RATES}
    names = {
        rate: drains.held_backlog(admin, sink, counts[rate], 50, {"extends": preset, "rate_per_second": rate})
        for rate, preset in _RATES.items()
    }
    for name in names.values():
        admin.resume(name)
    for rate, name in names.items():
        sink.wait(name, counts[rate])
        arrivals, windows = sink.arrivals[name], (max(1, 1 / rate), 10)
        share = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) / rate
        most = " and ".join(f"{most_in_any(window, arrivals)} in {window:g} s" for window in windows)
        allowed = " and ".join(f"{rate * window:g}" for window in windows)
        yield f"`rate_per_second` of {rate}", f"{share:.2f} of it; at most {most}", f"target 0.90; allowed {allowed}"
