"""A target's bus events are recorded as they arrived, but each after the event that its `after` names."""

import json
import random

import pytest

from hookline.client import ApiError
from hookline.model.errors import Unavailable
from hookline.model.observability import Metric
from hookline.publishing.intake import Message, ingest
from hookline.store.dynamo import DynamoError
from tests.support.doubles import Crash, bus_event
from tests.support.ordering import shuffled_bookings
from tests.support.stored import stored_text
from tests.support.world import START_MS


@pytest.fixture(params=[{"integration": "acme"}, {"audience": "all"}], ids=str)
def put(request, world):
    """Puts events on the bus. `"b<a"` is the event with the key and the data b, whose `after` is a."""
    world.create(audiences=["all"], event_types=["booking.*"])

    def put_all(*names, type="booking.created", **fields):
        for key, _, after in (name.partition("<") for name in names):
            world.put_on_bus(request.param | {"key": key, "after": after or None, "data": key} | fields, type)

    put_all.target = request.param
    return put_all


def got(world, path="/acme"):
    world.settle()
    return "".join(str(each.event["data"]) for each in world.events if each.path == path)


def deferred(world):
    return [item for item in world.items() if item["pk"] == "DEFERRED"]


def sweep_each_minute(world, minutes):
    for _ in range(minutes):
        world.clock.sleep_ms(60_000)
        world.sweep()


def failing(error, *words):
    def on_call(operation, request):
        if all(word in f"{operation} {request}".replace(" ", "") for word in words):
            raise error

    return on_call


def test_a_backlog_is_recorded_as_it_arrived_through_a_crash_and_a_long_throttle(world, put):
    put(*"zyxwvutsrqponmlkjihgfedcba")
    world.crash_when("TransactWriteItems", skip=1)
    world.settle()
    world.on_call = failing(Unavailable("throttled"), "TransactWriteItems", '"key":{"S":"m"}')
    for _ in range(20):
        world.run_for(60)
    world.on_call = None
    world.errors.clear()
    world.run_for(900)
    assert (got(world), list(world.admin.rejected())) == ("zyxwvutsrqponmlkjihgfedcba", [])


def test_an_event_with_a_default_time_is_passed_by_no_stated_one(world, put):
    put("a", occurred_at="2026-12-31T00:00:02Z")
    put("b")
    put("c", occurred_at="2026-12-31T00:00:01Z")
    assert got(world) == "abc"


@pytest.mark.parametrize("apart", [False, True], ids=["in one batch", "one by one"])
def test_only_the_events_that_name_a_late_one_wait_and_they_go_right_behind_it(world, put, apart):
    for name in ("c<b", "b<a", "x", "d<a", "a", "y"):
        put(name)
        if apart and name != "a":
            world.settle()
    assert (got(world), deferred(world)) == ("xabcdy", [])


def test_a_long_chain_in_any_order(world, put):
    names = [f"{n:03}<{n - 1:03}" for n in range(1, 120)] + ["000"]
    random.Random(1).shuffle(names)
    put(*names)
    assert (got(world), deferred(world)) == ("".join(f"{n:03}" for n in range(120)), [])


def test_events_that_come_in_order_make_no_more_calls(world, put):
    def calls(*names):
        world.settle()
        world.calls.clear()
        for name in names:
            put(name)
            world.run_ingest()
        return dict(world.calls)

    calls("a")
    assert calls("b<a", "c<b") == calls("d", "e")


@pytest.mark.parametrize("successor_first", [False, True])
@pytest.mark.parametrize("fate", ["ignored", "malformed", "erased", "through the API", "ignored by the API", "dead"])
def test_a_successor_goes_however_its_predecessor_was_dealt_with(world, put, fate, successor_first):
    posted = {"type": "booking.created", "key": "a", "data": "a"} | put.target
    if successor_first:
        put("b<a")
        assert got(world) == ""
    if fate == "dead":
        text = bus_event("id", "t", {"key": "a", "data": "a"} | put.target, world.clock.now_ms())
        world.aws.sqs.send_message(QueueUrl=world.infrastructure.intake_dead_url, MessageBody=text)
        world.sweep()
    elif "API" in fate:
        world.admin.publish([posted | ({"type": "other"} if "ignored" in fate else {})])
    else:
        put("a", **{"ignored": {"type": "other"}, "malformed": {"window": 7}, "erased": {"resource": "r"}}[fate])
        world.admin.erase("r")
    if not successor_first:
        world.settle()
        put("b<a")
    assert (got(world), deferred(world)) == ("ab" if fate == "through the API" else "b", [])


@pytest.mark.parametrize("middle", [{"type": "other"}, {"subjects": ["guest-7"], "data": "Sensitive"}], ids=str)
def test_a_chain_keeps_its_order_past_an_event_that_is_ignored_or_erased(world, put, middle):
    put("b<a", **middle)
    put("c<b")
    world.settle()
    assert world.admin.erase(subject="guest-7") == ("subjects" in middle)
    assert not [word for word in ("Sensitive", "guest-7") if word in stored_text(world)]
    put("a")
    assert (got(world), deferred(world)) == ("ac", [])


def test_an_event_that_was_erased_in_its_lane_is_deferred_without_its_payload(world, put):
    put("b<a", resource="guest-7", data="Sensitive")
    world.admin.erase("guest-7")
    assert (got(world), len(deferred(world)), "Sensitive" in stored_text(world)) == ("", 1, False)


def test_a_predecessor_that_is_recorded_while_its_successor_is_being_deferred(world, put):
    posted = {"type": "booking.created", "key": "a", "data": "a"} | put.target
    world.when(["PutItem", "DEFERRED"], lambda: world.admin.publish([posted]))
    put("b<a")
    assert (got(world), deferred(world)) == ("ab", [])


def test_an_event_that_names_itself_does_not_wait(world, put):
    put("a<a")
    assert got(world) == "a"


@pytest.mark.parametrize(("names", "expected"), [(["c<b", "b<never"], "bc"), (["a<c", "c<b", "b<a"], "abc")])
def test_after_five_minutes_a_chain_or_a_circle_goes_anyway(world, put, names, expected):
    for name in names:
        put(name)
        world.run_for(1)
    put("x")
    sweep_each_minute(world, 4)
    shown = world.admin.show("acme")
    assert (got(world), shown["awaiting_predecessor"]) == ("x", len(names))
    assert shown["awaiting_predecessor_since"].startswith("2027-01-01T00:00:00")
    assert "for the events that their `after` names" in shown["why"]
    world.clock.sleep_ms(60_000 - 1000 * len(names))
    world.sweep()
    assert (got(world), deferred(world), world.telemetry.counts[Metric.OVERDUE]) == ("x" + expected, [], 1)
    assert world.telemetry.measures[Metric.BACKLOG_AGE][-1] == 300
    (line,) = (line for line in world.telemetry.lines if line["message"] == "overdue")
    assert line.items() >= put.target.items()


def test_a_predecessor_that_is_held_up_in_the_lane_is_not_given_up_on(world, put):
    put("b<a")
    world.settle()
    world.on_call = failing(Unavailable("throttled"), "TransactWriteItems")
    put("a")
    sweep_each_minute(world, 10)
    world.on_call = None
    world.errors.clear()
    world.run_for(60)
    assert (got(world), world.telemetry.counts[Metric.OVERDUE]) == ("ab", 0)


def test_a_crash_between_an_event_and_those_behind_it(world, put):
    put(*(f"{n:02}<{n - 1:02}" for n in range(1, 60)))
    world.settle()
    put("00", "x")
    world.crash_when("TransactWriteItems", skip=1)
    world.settle()
    world.run_for(60)
    assert (got(world), deferred(world)) == ("".join(f"{n:02}" for n in range(60)) + "x", [])


def test_a_further_endpoint_gets_a_predecessor_first_though_ingest_dies_after_the_main_feed(world):
    world.create()
    world.create("acme.b")
    for key, after in ("ba", "aa"):
        world.put_on_bus({"integration": "acme", "key": key, "after": after, "data": key})
    world.crash_when("TransactWriteItems", "LOG#acme.b")
    world.settle()
    world.run_for(60)
    assert (got(world), got(world, "/acme.b")) == ("ab", "ab")


def test_an_ignored_event_stays_dealt_with_though_a_repeat_of_it_is_left_half_recorded(world):
    world.create()
    world.create("acme.b")
    world.admin.disconnect("acme")
    world.put_on_bus({"integration": "acme", "key": "a", "data": "a"})
    world.settle()
    world.admin.resume("acme")
    world.crash_when("TransactWriteItems", "LOG#acme.b")
    with pytest.raises(Crash):
        world.publish(key="a", data="a")
    world.put_on_bus({"integration": "acme", "key": "b", "after": "a", "data": "b"})
    assert (got(world), got(world, "/acme.b")) == ("ab", "b")


def test_an_event_that_is_recorded_while_an_endpoint_is_added_holds_up_no_successor(world):
    world.create()
    world.put_on_bus({"integration": "acme", "key": "a", "data": "a"})
    world.when(["TransactWriteItems", "INTEGRATION#acme.b"], world.run_ingest)
    world.create("acme.b")
    world.put_on_bus({"integration": "acme", "key": "b", "after": "a", "data": "b"})
    assert (got(world), got(world, "/acme.b")) == ("ab", "b")


@pytest.mark.parametrize("names", [["a", "b", "c<b", "d"], ["b<a", "c<b", "a", "d"]], ids=["queued", "deferred"])
def test_an_event_that_fails_every_time_is_set_aside_after_a_minute(world, put, names):
    world.create("lane-mate-e")
    world.on_call = failing(DynamoError("invalid"), "TransactWriteItems", '"key":{"S":"b"}')
    for name in names:
        put(name)
        if "<" in name and name != "c<b":
            world.settle()
    world.put_on_bus({"integration": "lane-mate-e", "data": "m"})
    assert (got(world), got(world, "/lane-mate-e")) == ("", "m")
    for _ in range(62):
        world.run_for(1)
    (rejected,) = world.admin.rejected()
    assert (got(world), json.loads(rejected["event"])["detail"]["key"], deferred(world)) == ("acd", "b", [])
    assert "it kept failing" in rejected["reason"]
    world.on_call = None
    world.errors.clear()
    world.admin.retry_rejected()
    assert got(world) == "acdb"


def test_a_deferred_event_whose_integration_is_deleted_is_rejected(world):
    world.create()
    world.put_on_bus({"integration": "acme", "after": "a", "data": "b"})
    world.settle()
    world.admin.delete("acme", wait_seconds=0)
    sweep_each_minute(world, 5)
    assert ([each["reason"] for each in world.admin.rejected()], deferred(world)) == (
        ["there is no integration 'acme'"],
        [],
    )


def test_a_predecessor_that_was_rejected_before_its_integration_existed(world):
    world.put_on_bus({"integration": "acme", "key": "a", "data": "a"})
    world.settle()
    world.create()
    world.put_on_bus({"integration": "acme", "after": "a", "data": "b"})
    assert (got(world), deferred(world)) == ("b", [])


def test_the_api_takes_an_after_only_if_nothing_has_to_wait(world, put):
    def post(*names):
        fields = ({"key": name[0], "after": name[2], "data": name[0]} | put.target for name in names)
        world.admin.publish({"type": "booking.created"} | each for each in fields)

    put("a")
    world.settle()
    with pytest.raises(ApiError, match="event 2: after names an event that has not come"):
        post("b<a", "d<c", "c<b")
    post("b<a", "c<b", "d<c")
    assert got(world) == "abcd"


def test_a_list_of_audiences_has_no_predecessor(world):
    world.put_on_bus({"audience": ["a", "k"], "after": "a", "data": 1})
    world.settle()
    assert {each["reason"].partition(",")[0] for each in world.admin.rejected()} == {
        "after needs one integration or one audience"
    }


def test_an_event_for_audiences_in_two_lanes_reaches_a_member_of_both_once(world):
    world.create(audiences=["hotel-1", "hotel-2"])
    world.put_on_bus({"audience": ["hotel-1", "hotel-2"], "data": "a"})
    assert (world.queued(world.infrastructure.lanes_url), got(world)) == (2, "a")


def test_bookings_from_a_publisher_arrive_in_order_though_the_bus_shuffles_and_ingest_crashes():
    (out_of_order, crashes), (without_after, _) = (shuffled_bookings(150, linked=each) for each in (True, False))
    assert (out_of_order, crashes > 0, without_after > 0) == (0, True, True)


def test_a_twin_of_an_ingest_that_died_midway_finishes_the_chain(world):
    world.create()
    for n in range(1, 40):
        world.put_on_bus({"integration": "acme", "key": f"{n}", "after": f"{n - 1}", "data": n})
    world.settle()
    first = Message("m", bus_event("0", "t", {"integration": "acme", "data": 0}, START_MS), START_MS, 1, None, 0)
    world.crash_when("TransactWriteItems", skip=1)
    with pytest.raises(Crash):
        ingest(world.rt, [first])
    assert ingest(world.rt, [first]) == []
    assert (got(world), deferred(world)) == ("".join(map(str, range(40))), [])
