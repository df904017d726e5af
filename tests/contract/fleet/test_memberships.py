"""An integration may be in thousands of audiences, and an event may go to several."""

import pytest

from hookline.client import ApiError
from tests.support import command_line
from tests.support.doubles import Crash

hookline, save = command_line.hookline, command_line.save

HOTELS = [f"hotel/{number:03}" for number in range(120)]


def memberships(world):
    return sorted(item["pk"].removeprefix("AUDIENCE#") for item in world.items() if item["pk"].startswith("AUDIENCE#"))


def assert_in(world, audiences):
    (exported,) = world.admin.export_integrations()
    assert world.admin.show("acme")["audiences"] == exported["audiences"] == memberships(world) == sorted(audiences)


def test_audiences_grow_and_shrink_across_the_number_that_the_settings_hold(world):
    world.create(audiences=HOTELS[:40])
    world.admin.join("acme", HOTELS[40])
    assert_in(world, HOTELS[:41])
    world.admin.update("acme", audiences=HOTELS[20:], force=True)
    assert_in(world, HOTELS[20:])
    world.admin.leave("acme", *HOTELS[:118])
    assert_in(world, HOTELS[118:])
    world.admin.update("acme", audiences=[])
    assert_in(world, [])


def test_a_member_of_many_gets_their_events_and_show_counts_those_that_wait(world):
    world.create(audiences=HOTELS)
    world.admin.publish([{"type": "t", "audience": audience, "data": 1} for audience in (HOTELS[:3], HOTELS[-1], "x")])
    assert world.admin.show("acme")["awaiting_fan_out"] == 2
    world.settle()
    assert world.sequences == [1, 2]


def test_an_import_that_stops_among_the_audiences_is_finished_by_the_same_import(world):
    def imported():
        return [each["result"] for each in world.admin.import_integrations([line])]

    line = {"id": "acme", "url": world.url, "audiences": HOTELS}
    world.crash_when("TransactWriteItems", HOTELS[60])
    with pytest.raises(Crash):
        imported()
    assert (imported(), imported()) == (["updated"], ["unchanged"])
    assert_in(world, HOTELS)


def test_a_deletion_leaves_no_membership_for_a_namesake(world):
    world.create(audiences=HOTELS)
    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    assert [item for item in world.items() if item["pk"].startswith(("AUDIENCE#", "JOINED#"))] == []


def test_joining_stops_when_the_integration_is_deleted(world):
    def delete():
        world.admin.delete("acme", wait_seconds=0)
        world.settle()

    world.create()
    world.when(["TransactWriteItems", HOTELS[60]], delete)
    with pytest.raises(ApiError, match="being deleted"):
        world.admin.join("acme", *HOTELS)
    assert memberships(world) == []


def test_the_limit_holds_for_a_list_and_for_one_more(world, monkeypatch):
    with pytest.raises(ApiError, match="at most 5000"):
        world.create(audiences=[f"a{number}" for number in range(5001)])
    monkeypatch.setattr("hookline.integrations.audiences.MAX_AUDIENCES", len(HOTELS))
    world.create(audiences=HOTELS)
    with pytest.raises(ApiError, match="would be in 121 audiences"):
        world.admin.join("acme", "more")


def test_the_commands_list_show_add_and_remove(world, hookline):
    for integration in "abc":
        world.create(integration, audiences=["all"])
    assert hookline("audience", "add", "hotel/7", "a", "b").out == "Added 2 integrations to hotel/7.\n"
    assert "nothing was changed" in hookline("audience", "add", "hotel/7", "c", "x").err
    hookline("audience", "remove", "all", "a")
    assert hookline("audience", "list", "--json").json == [
        {"audience": "all", "members": 2},
        {"audience": "hotel/7", "members": 2},
    ]
    assert [row["id"] for row in hookline("audience", "show", "hotel/7", "--json").json] == ["a", "b"]
    assert hookline("audience", "show", "none").out == "none is empty.\n"


@pytest.mark.parametrize("through", ["the API", "the bus"])
def test_a_member_of_several_audiences_gets_one_copy(world, through):
    for integration, audiences in {"both": ["x", "y"], "one": ["y"], "neither": ["z"]}.items():
        world.create(integration, audiences=audiences)
    event = {"audience": ["x", "y", "x"], "data": 1}
    world.put_on_bus(event) if through == "the bus" else world.admin.publish([event | {"type": "t"}])
    world.settle()
    assert sorted(request.path for request in world.events) == ["/both", "/one"]


def test_publishing_to_an_empty_audience_says_so(world, hookline):
    world.create(audiences=["all"])
    full, partly = world.admin.publish([{"type": "t", "audience": a, "data": 1} for a in ("all", ["all", "al"])])
    assert ("empty_audiences" in full, partly["audience"], partly["empty_audiences"]) == (False, ["all", "al"], ["al"])
    assert "empty audience: al" in hookline("publish", "t", "--audience", "al", "--data", "1").err


@pytest.mark.parametrize(
    ("audience", "cause"),
    [([], "empty list"), (HOTELS[:11], "at most 10"), (["a b"], "an audience is"), ([1], "string")],
)
def test_a_bad_list_of_audiences_is_refused_with_the_cause(world, audience, cause):
    with pytest.raises(ApiError, match=cause):
        world.admin.publish([{"type": "t", "audience": audience, "data": 1}])
