"""A partner is told of every gap, and never sees a sequence twice."""

import pytest


def cursor(partner, after, **query):
    page = partner("/events", after_sequence=after, **query).json()["cursor"]
    return page["next_after_sequence"], page["missed_expired"]


@pytest.mark.parametrize("before", [0, 2])
def test_a_cursor_from_before_a_disconnection(world, before):
    partner = world.partner(world.create()["api_key"])
    world.publish(before)
    world.settle()
    assert cursor(partner, before) == (before, False)
    world.admin.disconnect("acme")
    world.publish(5)
    assert cursor(partner, before) == (before, True)
    world.run_for(3600)
    world.admin.resume("acme")
    assert cursor(partner, 0, since="2027-01-01T00:30:00Z")[1] is True
    assert cursor(partner, 0, since="2027-01-01T01:00:01Z")[1] is False
    world.publish()
    assert [cursor(partner, after) for after in (before, before + 1)] == [(before + 1, True), (before + 1, False)]


def test_a_cursor_beyond_the_feed_is_brought_back(world):
    partner = world.partner(world.create()["api_key"])
    world.publish(3)
    assert [cursor(partner, after) for after in (3, 4, 500)] == [(3, False), (3, True), (3, True)]


def test_an_endpoint_that_is_added_again_continues_its_sequence(world):
    world.create()
    partner = world.manager()
    for _ in range(3):
        assert partner("/endpoints", "POST", {"name": "b", "url": f"{world.url}/b"}).status_code == 201
        world.publish(2)
        world.settle()
        missed = [cursor(partner, after, endpoint="b")[1] for after in (2, 4, 5)]
        partner("/endpoints/b", "DELETE")
        world.run_for(60)
    assert [request.event["sequence"] for request in world.events if request.path == "/b"] == [1, 2, 3, 4, 5, 6]
    assert missed == [True, True, False]


@pytest.mark.parametrize(("given", "first"), [({}, 4), ({"next_sequence": 1}, 1)])
def test_so_does_an_integration_unless_staff_give_its_first_sequence(world, given, first):
    world.create()
    world.publish(3)
    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    world.create(**given)
    assert world.publish()[0]["sequence"] == first
    world.run_for(600)
    world.sweep()
    assert (world.statuses(), list(world.admin._api.pages("GET", "/findings"))) == (["delivered"], [])
