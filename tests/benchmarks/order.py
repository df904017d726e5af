"""Order on the way in: what it costs, and whether it holds."""

import json
import random
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hookline.client import Admin
from hookline.client.preparing import Preparer
from hookline.local import stack as local
from hookline.local.emulator import emulator
from hookline.local.synth import local_context
from hookline.model.outputs import Output
from tests.benchmarks import timings
from tests.benchmarks.sink import Sink
from tests.stack.releases import RELEASES, Release
from tests.support import ordering
from tests.support.payloads import booking
from tests.support.posting import Posting

_REFERENCE = "0.2.0"


def modelled_rows():
    (linked, crashes), (unlinked, _) = (ordering.shuffled_bookings(1000, linked=each) for each in (True, False))
    yield (
        "1,000 bookings of 4 events from `Publisher`, shuffled within a second, with ingest crashing (modelled)",
        f"{linked} out of order, in {crashes} crashes",
        f"without `after`: {unlinked}",
    )
    for what, feeds in (("one feed", ["p0"] * 2000), ("100 feeds", [f"p{n % 100}" for n in range(5000)])):
        new, grown = (1000 * len(feeds) / max(ordering.recording_ms(feeds, each).values()) for each in (4000, 40_000))
        yield f"Events a second from the bus, to {what} (modelled)", f"{new:,.0f}", f"on a grown table: {grown:,.0f}"
    behind, alone = (ordering.recording_ms(["p0"] * count + ["p1"])["p1"] for count in (5000, 0))
    yield "One bus event behind 5,000 for a feed in another lane (modelled)", f"{behind} ms", f"behind none: {alone} ms"
    yield "`sync` of 5,000 states of an audience (modelled)", *_sync(5000)


def _sync(states):
    model = Posting()
    about = {"type": "t", "audience": "all", "window": "all"}
    model.record([json.dumps(about | {"resource": f"room-{n}", "data": booking(n)}) for n in range(states)])
    model.run()
    model.hold_feeds(["acme"], audiences=["all"])
    reports, results = [], []

    def sync():
        results.append(model.admin().sync("acme", progress=lambda *share: reports.append(share)))

    (first_ms,), count, (again_ms,) = model.run(sync), len(reports), model.run(sync)
    assert results == [{"synced": states}] * 2
    return f"{first_ms / 1000:.1f} s, with {count} reports of progress", f"run again: {again_ms / 1000:.1f} s"


def local_rows():
    measured = []
    for deployment in (_today, _release):
        with deployment() as (stack, admin):
            sink, bus = Sink(), _Bus(stack, linked=deployment is _today)
            latency_ms = timings.bus_to_post_ms(admin, bus, sink)
            measured.append((latency_ms, *(_shuffled_states(admin, bus, sink, each) for each in (True, False))))
    (ours_ms, *ours), (theirs_ms, *theirs) = measured
    ratio = f"{ours_ms:.0f} ms, {ours_ms / theirs_ms:.2f} times"
    yield "Bus to POST, warm, for an event that comes in order", ratio, f"{_REFERENCE}: {theirs_ms:.0f} ms"
    for how, seconds, before in zip(("from `Publisher`", "with no `after`"), ours, theirs, strict=True):
        yield f"300 shuffled state events to one feed, {how}", f"{seconds:.1f} s", f"{_REFERENCE}: {before:.1f} s"


class _Bus:
    """Publishes as `Publisher` does, but can shuffle, and can leave out `after`, which the release refuses."""

    def __init__(self, stack, *, linked):
        self._events, self._bus = stack.session.client("events"), stack.outputs[Output.BUS]
        self._preparer, self._linked = Preparer(), linked

    def publish_many(self, events, *, shuffled=False, linked=True):
        entries = []
        for each in self._preparer.prepare(events):
            detail = json.loads(each.detail)
            detail = {name: value for name, value in detail.items() if name != "after" or (linked and self._linked)}
            entries.append(
                {"EventBusName": self._bus, "Source": "s", "DetailType": each.type, "Detail": json.dumps(detail)}
            )
        if shuffled:
            random.Random(0).shuffle(entries)
        for start in range(0, len(entries), 10):
            assert not self._events.put_events(Entries=entries[start : start + 10])["FailedEntryCount"]


def _shuffled_states(admin, bus, sink, linked):
    """Returns the seconds until all are recorded. They are the demo's: 30 versions of each of ten rooms' calendars."""
    (feed,) = timings.create_feeds(admin, sink, 1)
    about = {"type": "calendar.updated", "integration": feed, "window": "all"}
    events = [about | {"resource": f"room-{n % 10}", "data": booking(n)} for n in range(300)]
    began = time.monotonic()
    bus.publish_many(events, shuffled=True, linked=linked)
    while admin.show(feed, quick=True)["last_sequence"] < len(events):
        time.sleep(0.25)
    return time.monotonic() - began


@contextmanager
def _today():
    with local.local_stack() as stack:
        yield stack, Admin(session=stack.session)


@contextmanager
def _release():
    with TemporaryDirectory() as folder:
        release = Release(RELEASES[_REFERENCE], Path(folder))
        assembly = release.synthesise(local_context())
        with emulator() as running, release.admin() as admin:
            yield local.deploy(running, "Hookline", assembly), admin
