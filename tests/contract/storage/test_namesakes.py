"""Work that was meant for a deleted integration leaves alone the one that is made under its id."""

import pytest

from hookline.background.worker import work
from hookline.client import ApiError
from hookline.integrations import lifecycle
from tests.support.harsh_table import SlowLanding
from tests.support.world import START


def job_ids(world):
    return [item["sk"] for item in world.items() if item["pk"] == "JOBS"]


def delete_and_create_again(world, **settings):
    world.admin.delete("acme", wait_seconds=0)
    work(world.rt, next(job for job in job_ids(world) if job.startswith("purge")))
    world.create(**{"next_sequence": 1} | settings)


@pytest.mark.parametrize("moment", [["Query", "INTEGRATION#"], ["Query", "LOG#acme"], ["Query", "STATE#acme"]])
def test_a_purge_that_runs_twice_at_once_deletes_nothing_of_the_namesake(world, moment):
    def finish_and_create_again():
        work(world.rt, job)
        world.create()
        world.publish(2)
        world.publish_state("state", at=1)

    world.create()
    world.admin.delete("acme", wait_seconds=0)
    (job,) = job_ids(world)
    world.when(moment, finish_and_create_again)
    work(world.rt, job)
    world.publish()
    world.settle()
    assert (world.sequences, world.statuses()) == ([1, 2, 3, 4], ["delivered"] * 4)


def test_a_replay_does_not_take_a_deletion_for_the_end_of_its_stretch(world):
    def delete():
        lifecycle.delete(world.rt, "acme")
        work(world.rt, *job_ids(world))

    world.create()
    world.publish()
    world.settle()
    world.when(["Query", "LOG#acme"], delete)
    with pytest.raises(ApiError, match="there is no integration"):
        world.admin.replay("acme", since=START, force=True)


def test_a_stale_purge_keeps_the_rejected_event_of_the_namesake(world):
    def finish_and_create_again():
        work(world.rt, job)
        world.create()
        world.put_on_bus({"integration": "acme", "data": 1, "window": 7})
        world.run_ingest()

    world.create()
    world.admin.delete("acme", wait_seconds=0)
    (job,) = job_ids(world)
    world.when(["Query", "STATE#acme"], finish_and_create_again)
    work(world.rt, job)
    assert len(list(world.admin.rejected())) == 1


def test_a_deletion_keeps_the_rejected_event_of_another_partner_that_names_it(world):
    world.create()
    world.put_on_bus({"data": {"integration": "acme"}, "integration": "globex"})
    world.put_on_bus({"data": [{"integration": "globex"}], "integration": "acme", "window": 7})
    world.settle()
    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    assert [each["reason"] for each in world.admin.rejected()] == ["there is no integration 'globex'"]


def test_an_erasure_keeps_the_rejected_event_whose_payload_only_names_the_resource(world):
    world.put_on_bus({"integration": "nobody", "resource": "other", "data": {"resource": "guest-7"}})
    world.settle()
    assert (world.admin.erase("guest-7"), len(list(world.admin.rejected()))) == (0, 1)


def test_a_stale_cancellation_stamps_nothing_of_the_namesake(world):
    world.create(held=True)
    world.publish(2)
    world.admin.disconnect("acme")
    (job,) = job_ids(world)
    world.when(["Query", "LOG#"], lambda: delete_and_create_again(world) or world.publish(2))
    work(world.rt, job)
    world.settle()
    assert world.statuses() == ["delivered"] * 2


def test_a_stale_cancellation_does_not_finish_the_namesakes(world):
    def again():
        delete_and_create_again(world, held=True)
        world.publish(2)
        world.admin.disconnect("acme")

    world.create(held=True)
    world.publish(2)
    world.admin.disconnect("acme")
    (job,) = job_ids(world)
    world.when(["DeleteItem", "JOBS"], again)
    work(world.rt, job)
    world.settle()
    assert [item["status"] for item in world.items() if item["pk"] == "LOG#acme"] == ["cancelled"] * 2


def test_a_stale_sender_sends_nothing_for_the_namesake(world):
    def answer(request):
        if len(world.received) == 1:
            delete_and_create_again(world, next_sequence=5)
            world.publish(2)
        return 500 if len(world.received) == 1 else 200

    world.create(next_sequence=5)
    world.answer = answer
    world.publish(2)
    world.settle()
    assert [(each["status"], each["attempts"]) for each in world.admin.events("acme")] == [("delivered", 1)] * 2


def test_a_stale_sender_does_not_take_the_namesakes_events_from_its_own_cursor(world):
    def again():
        delete_and_create_again(world)
        world.publish(3)

    world.create()
    world.publish(2)
    world.settle()
    world.received.clear()
    world.publish()
    world.when(["BatchGetItem", "LOG#"], again)
    world.settle()
    assert world.sequences == [1, 2, 3]


def test_a_stale_sender_does_not_cancel_the_namesakes_retry(world):
    def again():
        delete_and_create_again(world, policy="unordered")
        world.publish()
        world.wake()
        world.admin.retry_now("acme")
        world.clock.sleep_ms(60_000)

    world.create(policy="unordered", held=True)
    world.publish()
    world.admin.disconnect("acme")
    world.admin.resume("acme")
    world.answer = lambda request: 500 if len(world.received) == 1 else 200
    world.when(["Query", "RETRY#"], again)
    world.wake(remaining_ms=900_000)
    world.run_for(600)
    assert world.statuses() == ["delivered"]


def test_a_deletion_also_removes_an_event_that_lands_seconds_late(world, monkeypatch):
    world.create(held=True)
    landing = SlowLanding(monkeypatch, "LOG#")
    world.publish()
    world.admin.delete("acme", wait_seconds=0)
    world.clock.on_sleep = landing.land
    world.settle()
    landing.land()
    assert {item["pk"][:4] for item in world.items() if item["sk"] != "RETIRED"} == {"KEY#"}
