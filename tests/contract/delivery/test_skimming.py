"""A resume after an outage: what still matters goes first, and the superseded events are stamped afterwards."""

import pytest

from hookline.delivery import skimming
from hookline.store.table import decode_item
from tests.support.resuming import resume_after


def stored_statuses(items):
    return [item["status"] for item in items if item["pk"].startswith("LOG#")]


@pytest.mark.parametrize(("count", "first_ms"), [(500, 264), (2000, 296)])
def test_the_first_request_waits_for_a_few_calls_for_each_thousand_superseded_events(count, first_ms):
    resumed = resume_after(count)
    assert resumed.first_ms == first_ms
    assert [arrival.request.headers["X-Hookline-Sequence"] for arrival in resumed.world.arrivals] == [
        str(sequence) for sequence in range(count - 99, count + 1)
    ]
    items = [decode_item(item) for item in resumed.world.cloud.store.items()]
    assert stored_statuses(items) == ["superseded"] * (count - 100) + ["delivered"] * 100


@pytest.mark.parametrize("policy", ["ordered", "per-resource", {"batch_size": 5}])
def test_events_that_were_passed_over_read_as_superseded_at_once_and_raise_no_alarm(world, monkeypatch, policy):
    monkeypatch.setattr(skimming, "STRETCH", 30)
    world.create(policy=policy, held=True)
    world.publish(80, resource="room-1", window="all")
    world.publish(1)
    world.admin.resume("acme")
    while world.run_relay() | world.run_sender():
        pass
    statuses = ["superseded"] * 79 + ["delivered"] * 2
    assert (sorted(world.sequences), world.statuses(), world.admin.show("acme")["backlog"]) == ([80, 81], statuses, 0)
    assert stored_statuses(world.items()).count("pending") >= 50

    world.sweep()
    assert (stored_statuses(world.items()), world.alerts) == (statuses, [])
    assert all("ttl" in item for item in world.items() if item["pk"] == "LOG#acme")
