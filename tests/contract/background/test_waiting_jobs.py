"""Jobs that wait are seen to, and are queued again only if their message was lost."""

import pytest

from hookline.handlers import sweeper
from hookline.model.observability import Metric
from hookline.store.table import Update
from tests.contract.background.test_fan_outs import jobs, join, keys, publish


def sweep_each_minute(world, minutes):
    for _ in range(minutes):
        world.clock.sleep_ms(60_000)
        world.invoke(sweeper, {})


@pytest.mark.parametrize("events", ["ab", "abcdefghij"])
def test_the_sweeper_adds_one_message_however_many_jobs_wait(world, events):
    join(world, "acme")
    publish(world, *events)
    world.run_relay()
    sweep_each_minute(world, 6)
    assert world.queued(world.infrastructure.jobs_url) == len(events) + 1
    world.settle()
    assert (keys(world, "acme"), jobs(world)) == (events, [])


def test_one_sweep_recovers_every_job_of_a_group_whose_messages_were_lost(world):
    join(world, "acme")
    publish(world, *"abc", data="x" * 250_000)  # Too large to go together.
    world.table.new_signalling_records()
    sweep_each_minute(world, 2)
    world.settle()
    assert (sorted(keys(world, "acme")), jobs(world)) == ([*"abc"], [])


@pytest.mark.parametrize("stored_by_an_earlier_release", [False, True])
def test_a_waiting_fan_out_is_backlog_age(world, stored_by_an_earlier_release):
    join(world, "acme")
    publish(world, "a")
    if stored_by_an_earlier_release:
        world.rt.table.write(Update(("JOBS", jobs(world)[0]["sk"]), {"queued": None}, {"pk": "JOBS"}))
    sweep_each_minute(world, 1)
    publish(world, "b")
    sweep_each_minute(world, 1)
    world.settle()
    sweep_each_minute(world, 1)
    assert world.telemetry.measures[Metric.BACKLOG_AGE] == [60, 120, 0]
    assert {"message": "behind", "audience": "all", "status": "fan-out", "age_seconds": 120} in world.telemetry.lines


def test_show_counts_the_events_that_have_yet_to_reach_a_member(world):
    join(world, "p0", "p1")
    join(world, "p2", event_types=["other.type"])
    publish(world, *"ab")
    world.rt.table.write(Update(("JOBS", jobs(world)[0]["sk"]), {"after": "p0"}, {"pk": "JOBS"}))
    shown = [world.admin.show(member) for member in ("p0", "p1", "p2")]
    assert [each["awaiting_fan_out"] for each in shown] == [1, 2, 0]
    assert shown[1]["awaiting_fan_out_since"].startswith("2027-01-01T00:00:00")
    assert ["Audience events have waited" in each["why"] for each in shown] == [True, True, False]
