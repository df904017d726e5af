"""Writes that land late or in part. The simulation seldom brings these cases about, so they are built by hand."""

from tests.support import emulated
from tests.support.doubles import Crash
from tests.support.harsh_table import SlowLanding


def publish(world, resources):
    world.admin.publish([{"type": "t", "integration": "acme", "data": 1, "resource": each} for each in resources])


def test_a_line_that_has_yet_to_land_still_holds_its_events(world, monkeypatch):
    world.create(policy="per-resource")
    world.answer = lambda request: 500
    publish(world, "aa")
    SlowLanding(monkeypatch, "#line#")
    world.run_for(59)
    assert world.sequences == [1]


def test_a_skip_frees_a_line_that_waits_in_the_name_of_an_earlier_event_though_it_lands_late(world, monkeypatch):
    world.create(policy="per-resource")
    world.answer = lambda request: 500
    state = {"type": "t", "integration": "acme", "data": 1, "resource": "a", "window": "all"}
    world.admin.publish([state])
    world.run_for(1)
    world.admin.publish([state])
    publish(world, "a")
    world.run_for(1)
    world.answer = lambda request: 200
    SlowLanding(monkeypatch, "#due#")
    world.admin.skip("acme", 2)
    world.run_for(30)
    assert world.sequences == [1, 3]


def test_a_parked_event_does_not_pass_one_that_a_crash_left_unparked(world):
    world.create(policy={"extends": "per-resource", "parallel": 1})
    world.answer = lambda request: 500
    publish(world, "a")
    world.settle()
    world.admin.pause("acme")
    publish(world, [*map(str, range(60)), "a", "a"])
    feed = world.rt.existing("acme").feed
    (line,) = world.rt.lines.by_due_time(feed)
    world.rt.table.write(world.rt.lines.park(feed, (line.name, 63)))

    world.answer = lambda request: 200
    world.admin.resume("acme")
    world.settle()
    assert [each.event["sequence"] for each in world.events if each.event["resource"] == "a"] == [1, 1, 62, 63]


def test_a_copy_of_an_earlier_batchs_write_cannot_replace_a_later_receipt(world):
    world.create(policy={"batch_size": 2})
    world.publish(4)
    closings = []

    def on_call(operation, request):
        if operation == "UpdateItem" and "#receipt = " in request:
            closings.append(request)
        elif operation == "BatchExecuteStatement" and len(closings) == 2:
            emulated.dynamo_transport("UpdateItem", closings[0].encode())
            world.on_call = None
            raise Crash

    world.on_call = on_call
    world.run_for(100)
    assert (len(closings), world.batches, world.statuses()) == (2, [[1, 2], [3, 4]], ["delivered"] * 4)


def test_a_copy_of_an_earlier_halving_cannot_replace_a_later_one(world):
    def keep(operation, request):
        if "#batching = " in request:
            halvings.append(request)

    def answer(request):
        if len(world.received) == 3:
            emulated.dynamo_transport("UpdateItem", halvings[0].encode())
        return 413 if len(request.events) > 4 else 200

    halvings = []
    world.create(policy={"batch_size": 16})
    world.on_call, world.answer = keep, answer
    for count in (16, 8):
        world.publish(count)
        world.settle()
    assert [len(batch) for batch in world.batches] == [16, 8, *[4] * 6]


def test_a_lost_senders_receipt_may_land_after_the_next_sender_has_read_its_events(world):
    world.create(policy={"batch_size": 2})
    world.publish(3)
    closings = []

    def lose_the_closing(operation, request):
        if operation == "UpdateItem" and "#receipt = " in request:
            closings.append(request)
            raise Crash

    world.on_call = lose_the_closing
    world.settle()
    world.when(["UpdateItem", "#lease"], lambda: emulated.dynamo_transport("UpdateItem", closings[0].encode()))
    world.clock.sleep_ms(100_000)
    world.settle()
    assert world.batches == [[1, 2], [3]]
    assert [(each["status"], each["attempts"]) for each in world.admin.events("acme")] == [("delivered", 1)] * 3
