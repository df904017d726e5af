"""The API decides an endpoint's health and an event's story, and every reader gets the same."""

import pytest

from tests.support import command_line
from tests.support.situations import MODES, SITUATIONS, answering, one_is_refused

hookline = command_line.hookline


@pytest.fixture
def deployed_with():
    return {"brand_name": "Acme Stays"}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("situation", SITUATIONS)
def test_the_list_the_page_and_staff_are_told_the_same_truth(world, situation, mode):
    partner = world.partner(world.create(policy=MODES[mode])["api_key"])
    label, stories = situation(world, mode)
    views = partner("/endpoints").json()["data"][0], partner("/me").json()["data"]["health"], world.admin.show("acme")
    assert [each["verdict"]["label"] for each in views] == [label] * 3
    assert {(each["health"] == "ok", each["verdict"]["tone"] == "good") for each in views} != {(False, True)}
    assert "given up" not in views[1]["state"] or views[1]["dead"]
    assert len(partner("/deliveries", missed=True).json()["data"]) == views[1]["dead"]
    listed = partner("/deliveries").json()["data"][::-1]
    for row, story in zip(listed, stories, strict=True) if stories else ():
        alone, for_staff = (
            partner(f"/deliveries/{row['sequence']}").json()["data"],
            world.admin.event("acme", row["sequence"]),
        )
        assert [each["story"] for each in (row, alone, for_staff)] == [story] * 3


def test_each_member_of_a_halved_batch_has_all_its_requests(world, hookline):
    partner = world.partner(world.create(policy=MODES["batches"])["api_key"])
    one_is_refused(world, "batches")
    for sequence in (1, 2, 3):
        sent = [len(each.events) for each in world.events if sequence in [one["sequence"] for one in each.events]]
        shown = partner(f"/deliveries/{sequence}").json()["data"]["requests"]
        assert [each["batch"]["size"] for each in shown[:-1]] == sent[:-1]
        assert [each["attempt"] for each in shown] == [None] * len(sent[:-1]) + [1]
    assert "3 events, 1 to 3" in hookline("event", "acme", 3).out


def test_the_first_event_is_not_blamed_for_its_batch(world):
    world.create(policy=MODES["batches"], held=True)
    answering(world, {2: 500})
    world.publish(2)
    world.admin.resume("acme")
    world.settle()
    assert world.admin.show("acme")["why"].startswith("A batch that began with event 1 failed with HTTP 500")


@pytest.mark.parametrize("id_format", ["ulid", "uuid"])
def test_an_id_is_found_in_either_case(world, id_format):
    partner = world.partner(world.create(id_format=id_format)["api_key"])
    event_id = world.admin.event("acme", world.publish()[0]["sequence"])["id"]
    assert [each["id"] for each in partner("/deliveries", id=event_id.swapcase()).json()["data"]] == [event_id]
