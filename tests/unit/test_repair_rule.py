"""Arrival and repair read parts of a topic, and must do exactly what the plain rule does with the whole of it."""

import json
import random
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import pytest

from hookline.events.state import change, repair, truth
from hookline.events.state.arrival import IndexedAppend
from hookline.model.jobs import Repair
from hookline.model.state import index, plan
from hookline.model.state.index import Entry, topic_id
from hookline.model.times import format_us
from hookline.model.window import ALL, Dates, Window
from hookline.operations import history
from hookline.store.table import Update
from tests.simulation.history import START_MS
from tests.support.earlier import migrate, unmigrated
from tests.support.modelled import Modelled

FIRST_DAY, DAYS = date(2027, 1, 1).toordinal(), 40
ONE_STEP = SimpleNamespace(spent=True)


class PlainRule:
    """The rule of repair in docs/architecture.md, a date at a time."""

    def __init__(self, supersede):
        self.supersede, self.entries, self.origins = supersede, [], []

    def arrive(self, window, occurred_us):
        self.origins.append(sequence := len(self.origins) + 1)
        entry = Entry(window, occurred_us, sequence, sequence, 0)
        if not (self.supersede and any(other.outdates(entry) for other in self.entries)):
            self.entries = [other for other in self.entries if not entry.outdates(other)] + [entry]

    def cover(self, window):
        return max((entry for entry in self.entries if entry.window.covers(window)), key=lambda entry: entry.rank)

    def copy(self, entry):
        self.origins.append(entry.origin)
        self.entries[self.entries.index(entry)] = replace(entry, sequence=len(self.origins))

    def repair(self):
        while stale := list(self._overwritten_owners()):
            self.copy(min(stale, key=lambda entry: entry.rank))
        entries = self.entries
        self.entries = [e for e in entries if not any(o.outdates(e) and o.sequence > e.sequence for o in entries)]

    def _overwritten_owners(self):
        for day in range(FIRST_DAY - 1, FIRST_DAY + 2 * DAYS):
            there = [entry for entry in self.entries if entry.window.first <= day <= entry.window.last]
            owner = max(there, key=lambda entry: entry.rank, default=None)
            if any(entry.sequence > owner.sequence for entry in there):
                yield owner


class Stored:
    def __init__(self, policy):
        self.cloud = Modelled()
        self.rt = self.cloud.rt
        self.cloud.create(policy=policy, held=True)

    def arrive(self, arrivals):
        about = {"type": "t", "integration": "acme", "resource": "r", "data": 1}
        self.cloud.record(
            [json.dumps(about | {"window": window.as_json(), "occurred_at": format_us(at)}) for window, at in arrivals]
        )

    def events(self):
        snapshot = self.rt.existing("acme")
        return list(history.fetch(self.rt, snapshot, range(1, snapshot.counter.last_sequence + 1), payloads=True))

    def topic(self):
        return self.rt.states.topic("acme", topic_id(self.rt.log.get("acme", 1).content))

    def redeliver(self, sequence):
        snapshot = self.rt.existing("acme")
        append = IndexedAppend(self.rt, snapshot)
        event = self.rt.log.get("acme", sequence)
        append.add_again(*truth.stored(self.rt, append.view(event.content), event), event.first_sequence)
        append.commit()

    def repair(self, rng):
        job, running = Repair("acme", self.topic().id), None
        while self.rt.jobs.get(job.id):
            running = running if running and rng.random() < 0.7 else repair.TopicRepair(self.rt, job)
            running.run(ONE_STEP)

    def leave_as_earlier_releases_did(self, rng):
        """Format 1 changed the token, and left an outline of format 2's that no longer holds."""
        values = {"token": self.rt.clock.token(), "outlined": "another", "span": 0, "long": None, "doubted": None}
        self.rt.table.write(Update(("STATE#acme", self.topic().id), values, {"pk": "STATE#acme"}))
        if rng.random() < 0.5:
            unmigrated(self.rt)
            migrate(self.rt)


def arrivals(rng, spans, so_far):
    for number in range(so_far, so_far + rng.randint(1, 12)):
        first = FIRST_DAY + rng.randrange(DAYS)
        window = ALL if rng.random() < 0.02 else Window(first, first + rng.choice(spans))
        yield window, (START_MS - 1000) * 1000 + number - rng.choice([0, 0, 1, rng.randrange(60)])


@pytest.mark.parametrize("seed", range(32))
def test_the_same_events_are_recorded_again_in_the_same_order(monkeypatch, seed):
    rng = random.Random(seed)
    limits = (index, "_MAX_LONG"), (index, "_MAX_DOUBTED"), (plan, "_MAX_ROUNDS")
    for module, limit in limits if seed % 4 else ():
        monkeypatch.setattr(module, limit, rng.randint(1, 3))
    if seed % 4:
        monkeypatch.setattr(repair, "MAX_WRITES", 2 + 2 * rng.randint(1, 3))  # Room for that many copies.
    monkeypatch.setattr(change, "MAX_DROPS", rng.choice([1, 20]))
    supersede, spans = rng.random() < 0.6, rng.choice([[1, 2], [0, 0, 0, 1, 30], [6], range(12)])
    plain, stored = PlainRule(supersede), Stored("ordered" if supersede else "unordered")
    for _ in range(7):
        stored.arrive(some := list(arrivals(rng, spans, len(plain.origins))))
        for arrival in some:
            plain.arrive(*arrival)
        if rng.random() < 0.15:
            stored.leave_as_earlier_releases_did(rng)
        if rng.random() < 0.3:
            event = rng.choice(stored.events())
            stored.redeliver(event.sequence)
            plain.copy(plain.cover(event.content.window))
        if rng.random() < 0.4:
            continue
        stored.repair(rng)
        plain.repair()
        events = stored.events()
        assert [event.origin for event in events] == plain.origins
        assert {e.mark for e in stored.rt.states.entries("acme", stored.topic())} == {e.mark for e in plain.entries}
        for event in (event for event in events[-5:] if event.status == "superseded"):
            assert truth.superseded_by(stored.rt, event) == plain.cover(event.content.window).sequence


def test_dates_behave_as_sets_of_days():
    def days(windows):
        return {day for window in windows for day in range(window.first, window.last + 1)}

    rng = random.Random(0)
    for _ in range(500):
        a, b = ([Window(at, at + rng.randrange(5)) for at in rng.choices(range(40), k=6)] for _ in range(2))
        dates = Dates.of(a)
        assert (days(dates | b), days(dates - Dates.of(b))) == (days(a + b), days(a) - days(b))
        assert dates.overlaps(b[0]) == bool(days(a) & days(b[:1]))
        assert len(dates.in_at_most(2).windows) == min(len(dates.windows), 2)
        assert days(dates.in_at_most(2)) >= days(a)
