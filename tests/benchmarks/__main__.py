"""Measures Hookline beside a bare loop and a peer: `uv run --group benchmark python -m tests.benchmarks [PART...]`."""

import argparse
import logging
import sys
import time
from contextlib import contextmanager
from functools import partial
from statistics import median

from hookline.client import Admin, Publisher
from hookline.local.stack import local_stack
from hookline.model.outputs import Output
from tests.benchmarks import drains, fitting, order, timings, untimed
from tests.benchmarks.modes import local
from tests.benchmarks.sink import Sink
from tests.benchmarks.size import isolation, publishing

PARTS = ("modes", "drains", "start", "order", "fairness", "scale", "size", "fitting", "report", "cost")


def row(*cells):
    print(untimed.line(*cells), flush=True)


def print_rows(rows):
    for each in rows:
        row(*each)


def times_row(measure, ours_ms, reference, reference_ms, digits=0):
    result = f"{ours_ms:.{digits}f} ms, {ours_ms / reference_ms:.2f} times"
    row(measure, result, f"{reference}: {reference_ms:.{digits}f} ms")


class Benchmark:
    def __init__(self, stack, repeats):
        self.stack, self.sink = stack, Sink()
        # What waits for a receiver or a schedule varies little, and one run is already hundreds of deliveries.
        self.repeats, self.paced_repeats = repeats or 3, repeats or 1
        self.admin = Admin(session=stack.session)
        self.publisher = Publisher(stack.outputs[Output.BUS], session=stack.session)

    def modes(self):
        print_rows(local.rows(self.stack, self.admin, self.sink, self.paced_repeats))

    def drains(self):
        storing = partial(drains.bare, table=self.stack.outputs[Output.TABLE])
        ours, bare, peer, storing = (
            each.per_second for each in self._in_turns((240, 100, 100, 100), storing, delay_ms=50)
        )
        row(
            "One at a time, 50 ms receiver",
            f"{ours:.1f}/s, {ours / bare:.2f} of bare, {ours / storing:.2f} of bare with one write",
            f"bare {bare:.1f}/s; with one write between requests {storing / bare:.2f}; peer {peer / bare:.2f}",
        )
        ours, bare, peer = self._in_turns((1000, 2000, 600), delay_ms=0)
        row(
            "Ordered drain, instant receiver",
            f"{ours.per_second:.0f}/s, {ours.per_second / peer.per_second:.2f} of peer",
            f"bare {bare.per_second:.0f}/s; peer {peer.per_second:.0f}/s",
        )
        row(
            "Sender CPU per delivery, one at a time",
            f"{ours.cpu_ms:.2f} ms, {ours.cpu_ms / peer.cpu_ms:.2f} of peer",
            f"bare {bare.cpu_ms:.2f} ms; peer {peer.cpu_ms:.2f} ms",
        )
        ours, bare, peer = self._in_turns((1600, 640, 640), delay_ms=50, parallel=8)
        row(
            "Unordered, parallel 8, 50 ms receiver",
            f"{ours.per_second:.1f}/s, {ours.per_second / bare.per_second:.2f} of bare",
            f"bare {bare.per_second:.1f}/s; peer {peer.per_second / bare.per_second:.2f} of bare",
        )
        by_resource = drains.hookline(
            self.stack, self.admin, self.sink, 1600, 400, policy=local.POLICY, resource=local.resource_of("r0")
        )
        row(
            "Sender CPU per delivery, unordered; by resource",
            "; ".join(f"{each.cpu_ms:.2f} ms, {each.cpu_ms / peer.cpu_ms:.2f} of peer" for each in (ours, by_resource)),
            f"8 at once: bare {bare.cpu_ms:.2f} ms; peer {peer.cpu_ms:.2f} ms",
        )

    def start(self):
        ours, reference, uncompiled = timings.cold_start_ms()
        times_row("Sender cold start, from the bundle", ours, "boto3, requests and one client", reference)
        times_row("The same without bytecode", uncompiled, "with it", ours)

    def scale(self):
        small, large = (
            timings.Backlog(self.stack, self.admin, self.publisher, self.sink, size) for size in (1000, 10_000)
        )
        large.ingest_ms()  # Warms every ingest function.
        large.drain_ms()
        rounds = [
            (large.ingest_ms(), small.ingest_ms(), large.drain_ms(), small.drain_ms()) for _ in range(self.repeats)
        ]
        medians = [median(each) for each in zip(*rounds, strict=True)]
        for what, (ours, reference) in (("Ingest", medians[:2]), ("Drain", medians[2:])):
            times_row(f"{what} per event, backlog of 10,000", ours, "at 1,000", reference, digits=2)
        row("Sender's peak memory", f"{timings.peak_sender_mb(self.stack):.0f} MB")

    def _in_turns(self, counts, *more_senders, **load):
        """Hookline's count is enough for a change of turn. The others have no turns, so they need fewer."""
        senders = (partial(drains.hookline, self.stack, self.admin), drains.bare, drains.peer, *more_senders)
        rounds = [
            [send(self.sink, n, **load) for send, n in zip(senders, counts, strict=True)] for _ in range(self.repeats)
        ]
        return [
            drains.Drain(median(d.per_second for d in each), median(d.cpu_ms for d in each))
            for each in zip(*rounds, strict=True)
        ]


def run_timed(part, repeats):
    if part == "size":
        print_rows(isolation.rows())
        print_rows(publishing.local_rows())
    elif part == "order":
        print_rows(order.local_rows())
    elif part == "fitting":
        print_rows(fitting.rows())
    else:
        with local_stack() as stack:
            getattr(Benchmark(stack, repeats), part)()


@contextmanager
def stopwatch(what):
    began = time.monotonic()
    yield
    print(f"{what} took {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--repeats", type=int, help="3 by default where the CPU sets the pace, and 1 elsewhere")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    logging.getLogger().addHandler(logging.NullHandler())  # Or importing ministack would add one that prints.
    print("| Measure | Hookline | Reference, same run |\n|---|---|---|")
    parts = [part for part in PARTS if part in (options.parts or PARTS)]
    for part in (part for part in parts if part not in ("fairness", "report", "cost")):
        with stopwatch(part):
            run_timed(part, options.repeats)
    with stopwatch("the untimed rows"):
        for line in untimed.lines(parts):
            print(line, flush=True)
