"""The job that stamps the superseded events which a sender has passed over."""

import pytest

from hookline.integrations import lifecycle
from hookline.model.jobs import Stamp
from hookline.model.observability import Metric
from hookline.operations.stamping import stamp


def publish_states(world, count, resource="room-1"):
    for n in range(count):
        world.publish_state(n, at=n, resource=resource)


def job_for(world, after, through):
    return Stamp("acme", world.rt.existing("acme").integration.created_ms, after, through)


def start(world, after, through):
    world.rt.table.write(world.rt.jobs.start(job_for(world, after, through), world.clock.now_ms()))


def stored(world):
    events = sorted((item for item in world.items() if item["pk"] == "LOG#acme"), key=lambda item: item["sk"])
    assert all(("ttl" in item) == (item["status"] != "pending") for item in events)
    return [item["status"] for item in events]


@pytest.fixture
def short_pages(monkeypatch):
    monkeypatch.setattr("hookline.operations.stamping._EVENTS_PER_PAGE", 2)


def test_only_the_superseded_events_in_its_range_are_stamped(world, short_pages):
    world.create(held=True)
    publish_states(world, 3)
    world.publish()
    publish_states(world, 4, "room-2")
    start(world, 1, 6)
    assert (world.rt.jobs.stamping("acme"), world.rt.jobs.stamping("acm")) == (True, False)
    world.settle()
    assert stored(world) == ["pending", "superseded", *["pending"] * 2, *["superseded"] * 2, *["pending"] * 2]
    assert (world.rt.jobs.stamping("acme"), world.telemetry.counts[Metric.SUPERSEDED]) == (False, 3)


@pytest.mark.parametrize("count", [2, 25])
def test_twenty_five_events_are_one_call(world, count):
    world.create(held=True)
    publish_states(world, count + 1)
    world.calls.clear()
    assert stamp(world.rt, job_for(world, 0, count)) is None
    assert (world.calls["BatchExecuteStatement"], world.calls["UpdateItem"]) == (1, 0)


def test_an_event_that_the_bulk_write_leaves_out_is_stamped_alone(world, monkeypatch):
    world.create(held=True)
    publish_states(world, 3)
    monkeypatch.setattr(world.rt.log, "revise_each", lambda changes: [])
    stamp(world.rt, job_for(world, 0, 3))
    assert stored(world) == ["superseded", "superseded", "pending"]


def test_a_stamped_event_loses_its_retry(world):
    world.create(policy={"extends": "unordered", "supersede": True})
    world.answer = lambda request: 500
    world.publish_state(1, at=1)
    world.settle()
    world.admin.pause("acme")
    world.publish_state(2, at=2)
    assert list(world.rt.log.all_retries("acme"))
    stamp(world.rt, job_for(world, 0, 1))
    assert (stored(world), list(world.rt.log.all_retries("acme"))) == (["superseded", "pending"], [])


def test_a_job_that_is_stored_again_starts_afresh(world, short_pages):
    world.create(held=True)
    world.publish_state(0, at=0, resource="room-2")
    publish_states(world, 4)
    start(world, 0, 4)

    def supersede_the_first():
        world.publish_state(1, at=1, resource="room-2")
        start(world, 0, 4)

    world.when(["UpdateItem", "JOBS"], supersede_the_first)
    world.settle()
    assert stored(world) == ["superseded"] * 4 + ["pending"] * 2


def test_a_namesake_is_left_alone(world):
    world.create(held=True)
    job = job_for(world, 0, 2)
    lifecycle.delete(world.rt, "acme")
    world.run_for(10)
    world.create(held=True)
    publish_states(world, 2)
    assert (stamp(world.rt, job), stored(world)) == (None, ["pending"] * 2)
