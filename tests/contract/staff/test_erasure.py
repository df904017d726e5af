"""Nothing that Hookline had received when an erasure began is stored or sent after it returns. Later events are."""

import pytest

from hookline.client import ApiError
from hookline.handlers import ingest
from hookline.model.event import Label
from hookline.model.feed.feed import CLAIM_MS
from hookline.operations.erasure import Erasure
from tests.support.doubles import Crash, bus_event
from tests.support.harsh_table import SlowLanding, freeze_index
from tests.support.stored import stored_text

ABOUT = {"resource": "guest-7", "data": "Sensitive"}
AN_HOUR = 3600


def assert_gone(world):
    world.run_for(AN_HOUR)
    assert "Sensitive" not in stored_text(world)
    assert not [request for request in world.received if b"Sensitive" in request.body]


@pytest.fixture(params=[0, AN_HOUR], ids=["new feeds", "old feeds"])
def create(request, world):
    """A new feed looks for tombstones in any case; an older one only once an erasure has fenced it."""

    def made(*integrations, **settings):
        for integration in integrations:
            world.create(integration, **settings)
        world.run_for(request.param)

    return made


def test_a_fan_out_that_is_running_makes_no_more_copies(world, create):
    create("p0", "p1", "p2", audiences=["all"])
    world.admin.publish([{"type": "t", "audience": "all", **ABOUT}])
    world.when(["TransactWriteItems", "LOG#p1"], lambda: world.admin.erase("guest-7"))
    assert_gone(world)
    assert [world.statuses(f"p{n}") for n in range(3)] == [["cancelled"], [], []]


def test_a_queued_fan_out_leaves_out_only_the_integration_that_was_erased(world, create):
    create("acme", "other", audiences=["all"])
    world.admin.publish([{"type": "t", "audience": "all", **ABOUT}])
    world.admin.erase("guest-7", integration="acme")
    world.settle()
    assert [request.path for request in world.received] == ["/other"]


def test_a_fan_out_that_is_queued_as_the_erasure_passes_reaches_no_feed(world):
    world.when(["TransactWriteItems", "JOBS"], lambda: world.admin.erase("guest-7"))
    world.put_on_bus({"audience": "all", **ABOUT})
    world.run_ingest()
    world.create(audiences=["all"])
    assert_gone(world)


def test_a_fan_out_does_not_come_back_by_saving_its_progress(world, monkeypatch):
    monkeypatch.setattr("hookline.publishing.fan_out._MEMBERS_PER_PAGE", 2)
    for n in range(2):
        world.create(f"p{n}", audiences=["all"], held=True)
    world.admin.publish([{"type": "t", "audience": "all", **ABOUT}])
    world.when(["JOBS", "#after"], lambda: world.admin.erase("guest-7"))
    world.run_relay()
    world.run_worker()
    assert not [item for item in world.items() if item["sk"].startswith("fan-out")]


@pytest.mark.parametrize("moment", [["TransactWriteItems"], ["GetItem", "LOG#"]])
@pytest.mark.parametrize("state", [{}, {"window": "all"}])
def test_a_redelivery_brings_nothing_back(world, create, state, moment):
    create("acme")
    world.answer = lambda request: 400
    world.publish(**ABOUT, **state)
    world.settle()
    world.received.clear()
    world.when(moment, lambda: world.admin.erase("guest-7"), skip=moment[0] == "GetItem")
    with pytest.raises(ApiError, match="erased"):
        world.admin.redeliver("acme", 1, same_data=True)
    assert_gone(world)


def test_a_redelivery_between_the_search_and_the_erasing_brings_nothing_back(world, create):
    def redeliver():
        with pytest.raises(ApiError, match="erased"):
            world.admin.redeliver("acme", 1, same_data=True)

    create("acme")
    world.publish(**ABOUT)
    world.settle()
    world.received.clear()
    world.when(["GetItem", "LOG#"], redeliver)
    assert Erasure(world.rt, Label("guest-7"), None).run(None) == (1, None)
    assert_gone(world)


def test_a_repair_brings_nothing_back(world, create):
    create("acme", policy="unordered", held=True)
    world.publish_state("Sensitive new", (1, 10), at=2)
    world.publish_state("Sensitive late", (5, 20), at=1)
    world.run_relay()
    world.when(["GetItem", "LOG#"], world.run_worker)
    assert world.admin.erase("room-1") == 2
    world.admin.resume("acme")
    assert_gone(world)


@pytest.mark.parametrize("interrupted", [False, True])
def test_events_that_the_index_does_not_have_yet_are_found(world, create, monkeypatch, interrupted):
    create("acme", held=True)
    freeze_index(monkeypatch)
    world.publish(**ABOUT)
    world.publish_state("Sensitive", at=1, resource="guest-7")
    world.publish(100)
    world.run_for(120)
    if interrupted:
        world.crash_when("Query", "STATE#")
        with pytest.raises(Crash):
            Erasure(world.rt, Label("guest-7"), None).run(None)
    world.admin.erase("guest-7")
    assert_gone(world)


def test_an_event_that_is_still_landing_is_found(world, create, monkeypatch):
    create("acme", held=True)
    landing = SlowLanding(monkeypatch, "LOG#")
    world.publish(**ABOUT)
    world.admin.erase("guest-7")
    landing.land()
    assert_gone(world)


@pytest.mark.parametrize("target", [{"integration": "acme"}, {"audience": "all"}, {"integration": "nobody"}])
def test_an_event_that_waits_in_the_intake_queue_is_not_recorded(world, create, target):
    create("acme", audiences=["all"])
    world.put_on_bus(target | ABOUT)
    world.admin.erase("guest-7")
    world.run_ingest()
    assert "Sensitive" not in stored_text(world)
    assert [line["reason"] for line in world.telemetry.lines if line["message"] == "ignored"] == ["erased"]


def test_an_event_that_is_redriven_keeps_the_time_of_its_first_arrival(world):
    sqs, at = world.aws.sqs, world.infrastructure
    world.create()
    sqs.send_message(QueueUrl=at.intake_dead_url, MessageBody=world.put_on_bus({"integration": "acme", **ABOUT}))
    world.admin.erase("guest-7")
    world.run_for(10 * 86400)
    world.admin.redrive()
    everything = {"MessageAttributeNames": ["All"], "MessageSystemAttributeNames": ["All"]}
    (message,) = sqs.receive_message(QueueUrl=at.intake_url, **everything)["Messages"]
    attributes = {name: {"stringValue": each["StringValue"]} for name, each in message["MessageAttributes"].items()}
    record = {"messageId": "m", "body": message["Body"], "attributes": message["Attributes"]}
    world.invoke(ingest, {"Records": [record | {"messageAttributes": attributes}]})
    assert world.statuses() == []


def test_a_rejected_event_that_is_retried_stays_erased_for_its_integration(world):
    text = bus_event("id-1", "t", {"audience": "all", **ABOUT}, world.clock.now_ms())
    world.aws.sqs.send_message(QueueUrl=world.infrastructure.intake_dead_url, MessageBody=text)
    world.sweep()
    world.run_for(AN_HOUR)
    for integration in ("acme", "other"):
        world.create(integration, audiences=["all"])
    world.admin.erase("guest-7", integration="acme")
    world.admin.retry_rejected()
    world.settle()
    assert [request.path for request in world.received] == ["/other"]


def test_later_events_are_recorded_whenever_they_say_that_they_occurred(world, create):
    def publish_later():
        world.clock.sleep_ms(1)
        world.publish_state("during", (11, 20), at=1)

    create("acme", held=True)
    world.publish_state("Sensitive", (1, 10), at=5)
    world.when(["UpdateItem", "COUNTER"], publish_later)
    assert Erasure(world.rt, Label("room-1"), None).run(None) == (1, None)
    world.publish_state("after", (1, 10), at=1)
    world.admin.resume("acme")
    assert_gone(world)
    assert [request.event["data"] for request in world.events] == ["during", "after"]


def test_an_erasure_returns_only_when_every_earlier_claim_has_run_out(world):
    world.create()
    world.publish(**ABOUT)
    writes = []
    world.on_call = lambda operation, request: writes.append(world.clock.now_ms())
    world.admin.erase("guest-7")
    assert world.clock.now_ms() > writes[-1] + CLAIM_MS


def test_an_erasure_that_takes_many_stretches_reaches_every_feed(world):
    for n in range(6):
        world.create(f"p{n}", held=True)
        world.publish(3, f"p{n}", **ABOUT)
    world.put_on_bus({"integration": "nobody", **ABOUT})
    world.settle()
    world.on_call = lambda operation, request: world.clock.sleep_ms(1000)
    assert world.admin.erase("guest-7") == 19
    assert "Sensitive" not in stored_text(world)


def test_a_tombstone_holds_no_name_and_expires(world):
    world.create()
    world.admin.erase("guest-7", integration="acme")
    (tombstone,) = (item for item in world.items() if item["pk"].startswith("ERASED#"))
    assert ("guest-7" in repr(tombstone), "acme" in repr(tombstone)) == (False, False)
    assert round((tombstone["ttl"] - world.clock.now_ms() / 1000) / 86400) == 60


def test_a_later_event_that_is_redelivered_does_not_bring_back_the_state_that_covers_it(world, create):
    def publish_and_redeliver():
        world.clock.sleep_ms(1)
        world.publish_state("later", at=1)
        with pytest.raises(ApiError, match="erased"):
            world.admin.redeliver("acme", 2)

    create("acme", held=True)
    world.publish_state("Sensitive", at=5)
    world.when(["GetItem", "LOG#"], publish_and_redeliver)
    Erasure(world.rt, Label("room-1"), None).run(None)
    assert_gone(world)


def test_an_event_that_is_being_rejected_as_the_erasure_passes_is_not_kept(world, monkeypatch):
    keep = world.rt.rejected.keep
    monkeypatch.setattr(world.rt.rejected, "keep", lambda rejected: (world.admin.erase("guest-7"), keep(rejected)))
    world.put_on_bus({"integration": "nobody", **ABOUT})
    assert_gone(world)


def test_a_rejected_event_that_is_stored_behind_the_erasure_by_a_dying_ingest_is_dropped_within_minutes(world):
    for resource in ("guest-7", "guest-8"):
        world.put_on_bus({"integration": "nobody", "resource": resource, "data": 1})
    world.settle()
    (late,) = (each for each in world.rt.rejected.each(None) if "guest-7" in each.event)
    world.admin.erase("guest-7")
    world.run_for(45)
    world.sweep()
    world.rt.rejected.keep(late)
    world.run_for(120)
    world.sweep()
    assert ["guest-8" in each["event"] for each in world.admin.rejected()] == [True]
    assert not [item for item in world.items() if item["pk"] == "JOBS"]
