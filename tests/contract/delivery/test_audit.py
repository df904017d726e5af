"""The audit finds what no correct run leaves behind, and says nothing of work that is only waiting."""

import pytest

from hookline.cli.doctor import audit_findings
from hookline.client import HooklineError
from hookline.model.observability import Metric
from hookline.store.table import Delete, Put, Update

FEED = ("INTEGRATION#acme", "FEED")


def event_key(sequence):
    return "LOG#acme", f"{sequence:016d}"


def change(world, key, **values):
    world.rt.table.write(Update(key, values, {"pk": key[0]}))


def retry_keys(world):
    return [(item["pk"], item["sk"]) for item in world.items() if item["pk"] == "RETRY#acme"]


def audit(world, rounds=2):
    for _ in range(rounds):
        world.run_for(300)
        world.sweep()
    found = list(world.admin._api.pages("GET", "/findings"))
    assert world.telemetry.counts[Metric.FINDINGS] == len(found)
    return [(each["fault"], each["sequence"], each["through"]) for each in found]


def doctor(world):
    try:
        return audit_findings(world.admin._api)
    except HooklineError as error:
        return f"failed: {error}"


def with_a_retry(world, wait_seconds=86400):
    world.create(policy={"extends": "unordered", "retry_waits_seconds": [wait_seconds]})
    world.answer = lambda request: 500 if len(world.received) == 1 else 200
    world.publish()
    world.settle()


def test_an_event_that_was_passed_over_is_made_dead_and_can_be_redelivered_in_order(world):
    partner = world.partner(world.create()["api_key"])
    world.publish(3)
    change(world, FEED, cursor=1)
    world.settle()
    assert (world.sequences, world.admin.show("acme")["backlog"], world.alerts) == ([2, 3], 0, [])

    assert audit(world) == [("stranded", 1, 1)]
    assert world.alerts == ["acme failed its audit"]
    assert [item["status"] for item in partner("/events").json()["data"]] == ["dead", "delivered", "delivered"]
    assert "Hookline lost track" in world.admin.event("acme", 1)["last_error"]
    assert doctor(world).startswith("failed: Event 1 of acme was pending where no sender would find it")

    world.admin.redeliver("acme", 1, same_data=True)
    world.settle()
    assert [(request.event["sequence"], request.event["data"]["n"]) for request in world.events[2:]] == [(4, 1)]
    assert doctor(world) == "1 finding in seven days, all mended"


def test_many_findings_make_one_alert_and_are_all_listed(world):
    world.create(held=True)
    world.publish(120)
    change(world, FEED, cursor=120)
    assert (len(audit(world)), len(world.alerts)) == (120, 1)
    assert doctor(world).endswith("And 115 more.")


def test_a_retry_that_an_ordered_feed_would_never_serve(world):
    with_a_retry(world)
    world.create("other")
    ordered = world.rt.table.get(("INTEGRATION#other", "SETTINGS"))["policy"]
    change(world, ("INTEGRATION#acme", "SETTINGS"), policy=ordered)
    assert (audit(world), world.statuses(), retry_keys(world)) == ([("stranded", 1, 1)], ["dead"], [])


@pytest.mark.parametrize("seen_before", [False, True])
def test_a_retry_that_is_no_longer_listed(world, seen_before):
    with_a_retry(world)
    assert audit(world, rounds=seen_before) == []
    world.rt.table.write(Delete(*retry_keys(world)))
    assert (audit(world), world.statuses()) == ([("stranded", 1, 1)], ["dead"])


def test_a_retry_that_its_feed_has_forgotten_is_served(world):
    with_a_retry(world, wait_seconds=60)
    change(world, FEED, due=None)
    for timer in world.timers:
        timer.running = False
    assert (audit(world), world.statuses()) == ([("retry", 1, 1)], ["delivered"])


def test_a_listed_retry_without_its_event_is_dropped(world):
    world.create(policy="unordered")
    world.publish()
    world.settle()
    world.rt.table.write(Put(("RETRY#acme", f"{0:010d}#{1:014d}#{1:016d}"), {}))
    assert (audit(world), retry_keys(world), world.sequences) == ([("retry", 1, 1)], [], [1])


def test_a_cancelled_event_that_nothing_would_stamp_is_stamped(world):
    world.create(held=True)
    world.publish()
    world.admin.disconnect("acme")
    world.rt.table.write(*(Delete(("JOBS", item["sk"])) for item in world.items() if item["pk"] == "JOBS"))
    assert audit(world) == [("unstamped", 1, 1)]
    assert [(item["status"], "ttl" in item) for item in world.items() if item["pk"] == "LOG#acme"] == [
        ("cancelled", True)
    ]


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("missing", [(1, 1), (2, 3), (4, 4), (1, 4)])
def test_a_hole_is_reported_once(world, missing, held):
    world.create(held=held)
    world.publish(4)
    world.rt.table.write(*(Delete(event_key(sequence)) for sequence in range(missing[0], missing[1] + 1)))
    assert audit(world) == [("hole", *missing)]
    world.admin.resume("acme")
    assert audit(world) == [("hole", *missing)]
    assert "missing from the table" in doctor(world)


def test_a_hole_is_noticed_in_a_feed_that_was_idle_for_longer_than_the_retention(world):
    world.create()
    for _ in range(4):
        world.run_for(10 * 86400)
        world.sweep()
    world.publish()
    world.rt.table.write(Delete(event_key(1)))
    assert audit(world) == [("hole", 1, 1)]


def test_expired_events_are_no_hole(world):
    world.create(held=True)
    world.publish(3)
    world.admin.skip("acme", 1)
    world.run_for(31 * 86400)
    world.rt.table.write(Delete(event_key(1)))
    assert audit(world) == []
    world.admin.resume("acme")
    assert audit(world) == []


@pytest.mark.parametrize("policy", ["ordered", "unordered"])
@pytest.mark.parametrize("state", ["retrying", "paused", "held", "no sender", "no worker"])
def test_work_that_is_only_waiting_is_no_finding(world, monkeypatch, policy, state):
    world.create(policy={"extends": policy, "retry_statuses": [], "supersede": True}, next_sequence=100)
    world.answer = lambda request: 410 if state == "paused" else 500
    world.publish(3)
    world.publish_state("old", at=1)
    world.settle()
    world.publish_state("new", at=2)
    if state == "held":
        world.admin.pause("acme")
    elif state == "no sender":
        monkeypatch.setattr(world, "run_sender", lambda: False)
    elif state == "no worker":
        monkeypatch.setattr(world, "run_worker", lambda: False)
        world.admin.disconnect("acme")
    assert audit(world, rounds=4) == []
    assert "pending" in {item["status"] for item in world.items() if item["pk"] == "LOG#acme"}


def test_the_audit_does_not_judge_a_namesake_by_the_old_feeds_cursor(world):
    def delete_and_create_again():
        world.admin.delete("acme", wait_seconds=0)
        world.settle()
        world.create(held=True)
        world.publish(2)

    world.create()
    world.publish(2)
    world.settle()
    world.when(["Query", "LOG#acme"], delete_and_create_again)
    assert (audit(world), world.statuses()) == ([], ["pending"] * 2)


def test_an_audit_reads_only_what_is_new_and_an_idle_feed_costs_nothing_more(world):
    def calls_of_a_sweep():
        world.run_for(300)
        world.calls.clear()
        world.sweep()
        return dict(world.calls)

    world.create()
    world.publish(50)
    assert calls_of_a_sweep() == {"Query": 9, "BatchGetItem": 1, "PutItem": 1, "UpdateItem": 1}
    assert calls_of_a_sweep() == {"Query": 5}


def test_a_retry_that_staff_have_just_asked_for_is_no_finding(world):
    def retry_now_a_while_later():
        world.clock.sleep_ms(90_000)
        world.admin.retry_now("acme")

    with_a_retry(world)
    world.when(["Query", "INTEGRATION#"], retry_now_a_while_later, skip=1)  # The audit's own look at the feed.
    assert audit(world, rounds=1) == []
    assert world.statuses() == ["delivered"]
