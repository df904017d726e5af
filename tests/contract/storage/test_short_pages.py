"""DynamoDB may end a page anywhere, even before its first item."""

import pytest

from tests.support.harsh_table import cut_pages_short


@pytest.fixture(autouse=True)
def _short(monkeypatch):
    cut_pages_short(monkeypatch)


def test_a_fan_out_and_the_list_reach_every_integration(world):
    names = [f"p{n}" for n in range(4)]
    for name in names:
        world.create(name, audiences=["all"])
    world.admin.publish([{"type": "t", "audience": "all", "data": {}}])
    world.settle()
    assert sorted(request.event["integration"] for request in world.events) == names
    assert [each["id"] for each in world.admin.integrations()] == names


def test_every_retry_is_served(world):
    world.create(policy="unordered")
    world.answer = lambda request: 500
    world.publish(3)
    world.settle()
    assert world.admin.show("acme")["backlog"] == 3
    world.answer = lambda request: 200
    world.run_for(60)
    assert world.statuses() == ["delivered"] * 3


def test_a_log_is_read_to_its_end(world):
    partner = world.partner(world.create(held=True)["api_key"])
    world.publish(4, resource="r")
    assert [item["event"]["sequence"] for item in partner("/events").json()["data"]] == [1, 2, 3, 4]
    assert [item["sequence"] for item in partner("/deliveries").json()["data"]] == [4, 3, 2, 1]
    assert (world.admin.show("acme")["backlog"], world.admin.erase("r")) == (4, 4)


def test_a_deletion_removes_every_event(world):
    world.create(held=True)
    world.publish(4)
    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    assert {item["pk"][:4] for item in world.items() if item["sk"] != "RETIRED"} == {"KEY#"}
