"""Order by resource: what waits for what."""

from itertools import pairwise

import pytest

from hookline.client import ApiError
from hookline.model.observability import Metric
from hookline.store.table import Delete
from tests.contract.modes.model import by_resource, span


def blocked(resources="aabb", poisoned=(1,), **policy):
    model = by_resource(**policy)
    model.fail(*poisoned)
    model.publish(resources)
    model.run_for(10)
    return model


def blocking(model):
    return [(event["resource"], event["sequence"]) for event in model.show("blocked_resources")]


def test_each_resource_has_one_request_in_flight_in_sequence_and_so_have_events_with_none():
    model = by_resource()
    model.publish(["a", "b", None] * 5)
    model.run()
    for first, resource in enumerate(["a", "b", None], 1):
        assert model.sequences_of(resource) == list(range(first, 16, 3))
        assert all(earlier.end_ms <= later.start_ms for earlier, later in pairwise(model.about(resource)))
    assert (model.most_in_flight, model.stored("LINE")) == (3, [])


@pytest.mark.parametrize("parallel", [1, 16, 128])
def test_as_many_go_at_once_as_parallel_allows(parallel):
    model = by_resource(parallel=parallel)
    model.takes_ms = 1000
    model.publish(map(str, range(parallel + 5)))
    model.run()
    assert (model.most_in_flight, sorted(model.sequences)) == (parallel, span(1, parallel + 5))


def test_a_failing_event_climbs_its_own_ladder_and_its_resource_goes_on_when_it_is_dead():
    model = blocked(max_attempts=4)
    assert model.statuses() == ["pending", "pending", "delivered", "delivered"]
    model.run()
    assert (model.sequences_of("a"), model.minutes[-4:]) == ([1, 1, 1, 1, 2], [1, 6, 21, 21])
    assert (model.statuses(), model.stored("LINE")) == (["dead"] + ["delivered"] * 3, [])


def test_a_refused_event_is_dead_at_once_and_its_resource_goes_on():
    model = by_resource()
    model.fail(1, status=400)
    model.publish("aa")
    model.run_for(1)
    assert (model.statuses(), model.stored("LINE")) == (["dead", "delivered"], [])


def test_a_blocked_resource_with_hundreds_behind_it_holds_up_no_other():
    model = blocked("a" * 300 + "b")
    assert (model.sequences, model.show("backlog")) == ([1, 301], 300)
    model.publish("ac")
    model.run_for(1)
    assert model.sequences[2:] == [303]
    model.fail()
    model.run()
    assert (model.sequences_of("a"), model.stored("LINE")) == ([1, *span(1, 300), 302], [])


def test_a_long_healthy_run_of_one_resource_keeps_no_other_waiting_and_is_not_read_again_in_each_turn():
    model = by_resource()
    model.takes_ms = 5000
    model.publish("a" * 560 + "b")
    model.run_for(4)
    assert model.sequences == [1, 561]
    model.takes_ms = 400
    model.run()
    reads = [call.request["RequestItems"]["table"]["Keys"] for call in model.calls if call.operation == "BatchGetItem"]
    assert sum(key["pk"]["S"] == "LOG#acme" for keys in reads for key in keys) < 3 * 560
    assert (model.sequences_of("a"), model.stored("LINE")) == (span(1, 560), [])


def test_a_line_that_fails_again_and_again_further_back_loses_nothing():
    model = by_resource()
    model.status = lambda sequences: 500 if sequences[0] % 25 == 1 and sequences not in model.batches else 200
    model.publish("a" * 80)
    model.run()
    assert (model.sequences, model.stored("LINE")) == (sorted([*span(1, 80), 1, 26, 51, 76]), [])


def test_a_new_event_waits_for_its_resource_however_many_are_blocked():
    model = blocked(map(str, range(60)), span(1, 60), parallel=64)
    model.publish(map(str, range(61)))
    model.run_for(10)
    assert model.sequences[60:] == [121]


def test_a_slow_request_holds_up_no_event_that_is_recorded_meanwhile():
    model = by_resource()
    model.takes_ms = 9000
    model.publish("a")
    model.run_for(2)
    model.publish("ab")
    model.run_for(1)
    assert model.sequences == [1, 3]


def test_retries_that_are_due_and_a_backlog_take_turns():
    model = blocked("axbycz", (1, 3, 5), parallel=4)
    model.admin.pause("acme")
    model.fail()
    model.publish(map(str, range(40)))
    model.admin.resume("acme")
    model.run()
    assert {1, 3, 5} <= set(model.sequences[6:14])


def test_show_lists_each_blocked_resource_with_the_event_that_it_waits_on():
    model = blocked("aabbc", (1, 4))
    assert blocking(model) == [("a", 1), ("b", 4)]
    assert model.show("backlog", "blocked_resource_count", "blocking_event") == (3, 2, None)
    assert model.show("why") == "2 resources wait for a retry. Events about other resources are sent as usual."
    assert [listed["backlog"] for listed in model.admin.integrations()] == [3]
    first, follower, *_ = model.column("next_attempt_at")
    assert first == follower == model.show("next_attempt_at")


def test_show_lists_the_hundred_oldest_and_counts_the_rest():
    model = blocked(map(str, range(105)), span(1, 105), parallel=128)
    assert ([sequence for _, sequence in blocking(model)], model.show("blocked_resource_count")) == (span(1, 100), 105)


def test_skip_ends_only_its_own_resources_wait_and_takes_only_its_first():
    model = blocked("aabb", (1, 3))
    with pytest.raises(ApiError, match="not first in line; event 3 is"):
        model.admin.skip("acme", 4)
    model.admin.skip("acme", 3)
    model.run_for(10)
    assert (model.sequences, model.statuses()) == ([1, 3, 4], ["pending", "pending", "dead", "delivered"])
    assert blocking(model) == [("a", 1)]


def test_a_redelivered_event_goes_behind_its_resources_pending_ones():
    model = blocked("aa", (1, 2))
    model.admin.skip("acme", 1)
    model.admin.redeliver("acme", 1, same_data=True, force=True)
    model.run_for(10)
    model.fail()
    model.run()
    assert model.sequences == [1, 2, 2, 3]


def test_erasing_a_blocked_resource_ends_its_wait_and_no_other():
    model = blocked(["a", "a", None, None], (1, 3))
    assert model.admin.erase("a", integration="acme") == 2
    model.run_for(1)
    model.publish("a")
    model.run_for(1)
    assert (model.sequences, blocking(model)) == ([1, 3, 5], [(None, 3)])
    model.fail()
    model.run()
    assert (model.statuses(), model.stored("LINE")) == (["cancelled"] * 2 + ["delivered"] * 3, [])


def test_an_event_that_is_erased_while_its_request_fails_disturbs_no_other_line():
    model = blocked([None], (1, 2))
    model.takes_ms = 8000
    model.publish_state("a", "old", at=1)
    model.run_for(1)
    model.publish_state("a", "new", at=2)
    model.admin.erase("a", integration="acme")
    model.run_for(10)
    model.fail()
    model.run()
    assert (model.sequences, model.statuses()) == ([1, 2, 1], ["delivered", "superseded", "cancelled"])


@pytest.mark.parametrize("in_flight", [False, True])
def test_a_newer_state_takes_over_its_resources_wait_and_starts_at_attempt_one(in_flight):
    model = by_resource()
    model.takes_ms = 2000
    model.fail(1)
    model.publish_state("a", "old", at=1)
    model.run_for(1 if in_flight else 10)
    model.publish_state("a", "new", at=2)
    model.run_for(10)
    assert blocking(model) == [("a", 2)]
    model.run()
    assert (model.sequences, model.minutes, model.column("attempts")) == ([1, 2], [0, 1], [1, 1])
    assert (model.statuses(), model.stored("LINE")) == (["superseded", "delivered"], [])


def test_a_late_event_is_followed_by_the_newer_one_though_it_fails_first():
    model = by_resource()
    model.script(200, 500)
    model.publish_state("a", "new", at=2, days=(5, 6))
    model.run()
    model.publish_state("a", "old", at=1, days=(1, 9))
    model.run()
    assert [each.events[0]["data"] for each in model.sent] == ["new", "old", "old", "new"]


@pytest.mark.parametrize("action", ["retry_now", "resume", "update"])
def test_staff_can_end_every_resources_wait(action):
    model = blocked("aabb", (1, 3))
    model.fail()
    getattr(model.admin, action)("acme", **{"url": "https://new.test/"} if action == "update" else {})
    model.run_for(1)
    assert (model.statuses(), model.column("attempts"), model.stored("LINE")) == (["delivered"] * 4, [2, 1, 2, 1], [])


def test_a_410_pauses_every_resource_until_a_ping_is_answered():
    model = by_resource()
    model.script(410)
    model.publish("aa")
    model.run_for(10)
    model.publish("b")
    model.run()
    assert (model.sequences_of("a"), model.sequences[:2], model.minutes) == ([1, 1, 2], [1, 0], [0] + [30] * 4)
    assert (model.alerts, model.stored("LINE")) == (["acme paused", "acme resumed"], [])


def test_a_test_ping_overlaps_no_event():
    model = by_resource()
    model.takes_ms = 2000
    model.publish("abab")
    model.run_for(1)
    model.ask_for_ping()
    model.run()
    (ping,) = model.about(None)
    assert [each for each in model.sent if each.start_ms < ping.end_ms and ping.start_ms < each.end_ms] == [ping]
    assert model.sequences.index(0) == 2


def test_a_disconnect_cancels_every_line_and_leaves_none_to_hold_up_a_reconnected_feed():
    model = blocked("a" * 120 + "b", (1, 121))
    model.admin.disconnect("acme")
    model.admin.resume("acme")
    assert model.show("backlog", "blocked_resources") == (0, [])
    model.publish("a")
    model.run_for(30)
    assert (model.sequences, model.stored("LINE")) == ([1, 121, 122], [])
    stored = [(item["status"], "ttl" in item) for item in model.stored("LOG")]
    assert stored == [("cancelled", True)] * 121 + [("delivered", True)]


def test_deleting_leaves_no_line():
    model = blocked("aaab", (1, 4))
    assert len(model.stored("LINE")) == 6
    model.admin.delete("acme", wait_seconds=0)
    model.run()
    assert (model.sequences, model.stored("LINE"), model.stored("LOG")) == ([1, 4], [], [])


def test_order_by_changes_only_while_the_backlog_is_empty_and_parallel_at_any_time():
    model = blocked()
    for policy in ("ordered", "unordered"):
        with pytest.raises(ApiError, match="backlog is empty"):
            model.admin.update("acme", policy=policy)
    model.admin.update("acme", policy={"extends": "per-resource", "parallel": 2})
    model.fail()
    model.run()
    assert model.sequences_of("a") == [1, 1, 2]
    model.admin.update("acme", policy="ordered")
    model.publish("a")
    with pytest.raises(ApiError, match="backlog is empty"):
        model.admin.update("acme", policy="per-resource")


def test_order_by_does_not_change_while_a_line_is_left_that_no_sender_would_remove():
    model = blocked("a")
    model.admin.pause("acme")
    model.admin.skip("acme", 1)
    with pytest.raises(ApiError, match="no resource of acme waits"):
        model.admin.update("acme", policy="ordered")
    model.admin.resume("acme")
    model.run_for(1)
    assert (model.admin.update("acme", policy="ordered")["policy_name"], model.stored("LINE")) == ("ordered", [])


def test_the_backlogs_age_is_that_of_the_oldest_blocked_event():
    model = blocked("ab")
    model.run_for(90)
    model.fail(1, 3)
    model.publish("cd")
    model.run_for(30)
    model.sweep()
    model.admin.skip("acme", 1)
    model.run_for(10)
    model.sweep()
    model.fail()
    model.run_for(100)
    model.sweep()
    assert model.rt.telemetry.measures[Metric.BACKLOG_AGE] == [130, 40, 0]


@pytest.mark.parametrize("held", [False, True])
def test_the_audit_says_nothing_of_events_that_wait_in_line(held):
    model = blocked("aabbcc", (1, 4))
    if held:
        model.admin.pause("acme")
        model.admin.skip("acme", 1)
    assert model.audit() == []
    model.fail()
    model.admin.resume("acme")
    assert (model.audit(), model.show("backlog")) == ([], 0)


def test_the_audit_gives_up_a_line_that_has_lost_its_due_time_since_later_events_may_have_passed_it():
    model = blocked()
    (due,) = (item for item in model.stored("LINE") if "#due#" in item["sk"])
    model.rt.table.write(Delete((due["pk"], due["sk"])))
    model.fail()
    model.publish("a")
    assert model.audit() == [("retry", 1), ("stranded", 1), ("stranded", 2)]
    model.admin.redeliver_dead("acme", same_data=True, force=True)
    model.run()
    assert model.sequences_of("a") == [1, 5, 6, 7]
    assert model.statuses() == ["dead"] * 2 + ["delivered"] * 5
