"""Order by resource, when every resource fails."""

from collections import Counter
from datetime import datetime

import pytest

from tests.contract.modes.model import HOUR, by_resource, span


def dead(resources, status=500, **policy):
    model = by_resource(**policy)
    model.status = lambda sequences: status
    model.publish(map(str, range(resources)))
    return model


def per_minute(model, *, pings):
    timed = zip(model.minutes, model.sent, strict=True)
    return Counter(minute for minute, each in timed if (each.sequences == [0]) == pings)


def test_thousands_of_resources_get_rounds_on_the_ladder_and_one_probe_and_one_ping_a_minute():
    model = dead(2000)
    model.run_for(22.5 * 60)
    rounds = dict.fromkeys([0, 1, 6, 21], 16)
    assert per_minute(model, pings=False) == dict.fromkeys(range(23), 1) | rounds
    assert per_minute(model, pings=True) == dict.fromkeys(range(23), 1)
    probes = [each for each, minute in zip(model.sent, model.minutes, strict=True) if minute not in rounds]
    assert {each.request.headers["X-Hookline-Delivery-Attempt"] for each in probes} == {"1"}


def test_with_no_untried_resource_only_the_rounds_go_and_the_feed_pauses_as_an_ordered_one_does():
    model = dead(4, parallel=4)
    model.run_for(8 * HOUR)
    assert per_minute(model, pings=False) == dict.fromkeys([0, 1, 6, 21, 51, 111, 231, 351, 471], 4)
    assert (model.show("status"), model.alerts) == ("paused", ["acme paused"])
    model.fail()
    model.run()
    assert (model.statuses(), model.stored("LINE")) == (["delivered"] * 4, [])


def test_one_resource_fewer_than_parallel_brakes_nothing():
    model = dead(3, parallel=4)
    model.run_for(10)
    model.fail(1, 2, 3)
    model.publish("x")
    model.run_for(1)
    assert model.sequences == [1, 2, 3, 4]


def test_one_resource_that_fails_again_and_again_brakes_nothing():
    model = dead(1, parallel=2)
    model.run_for(400)
    model.publish("x")
    model.run_for(1)
    assert model.sequences == [1, 1, 1, 2, 0]


def test_failures_with_a_2xx_between_them_are_not_in_a_row():
    model = by_resource(parallel=2)
    model.fail(1, 3, 5)
    for resource in "abcdef":
        model.publish(resource)
        model.run_for(1)
    assert model.sequences == span(1, 6)


def test_the_brake_waits_from_the_latest_failure_though_an_earlier_one_is_stored_last():
    def status(sequences):
        model.takes_ms = {1: 50, 2: 9000}.get(sequences[0], 1000)
        return 500

    def stall_on_the_first_failure(operation, request):
        if operation == "TransactWriteItems":
            model.cloud.store.answer = stored
            model.clock.sleep_ms(9500)
        return stored(operation, request)

    model = dead(4, parallel=3)
    stored, model.status = model.cloud.store.answer, status
    model.cloud.store.answer = stall_on_the_first_failure
    model.run_for(80)
    assert model.sequences[3] == 0
    assert model.sent[4].start_ms >= model.sent[1].end_ms + 60_000


def test_refusals_do_not_brake():
    model = dead(10, status=400, parallel=2, check_after_refusals="off")
    model.run_for(5)
    assert model.statuses() == ["dead"] * 10


def test_poisoned_resources_hide_a_healthy_endpoint_for_only_the_first_wait():
    model = dead(2, parallel=2)
    model.run_for(6.5 * 60)
    model.fail(1, 2)
    model.publish("xyz")
    model.run_for(25)
    assert model.show("backlog") == 5
    assert model.show("why").startswith("Many resources have failed in a row, the last with HTTP 500.")
    model.run_for(15)
    assert (model.sequences[9:], model.minutes[9:]) == ([3, 4, 5], [7, 7, 7])


def test_a_probe_is_found_behind_hundreds_of_blocked_events():
    model = dead(2, parallel=2)
    model.run_for(6.5 * 60)
    model.fail(1, 2)
    model.publish("01" * 300 + "x")
    model.run_for(45)
    assert model.sequences[9:] == [603]


def test_the_first_2xx_frees_the_whole_feed():
    model = dead(40, parallel=4)
    model.run_for(30)
    model.fail()
    model.run_for(40)
    assert (model.statuses(), len(model.sent), model.stored("LINE")) == (["delivered"] * 40, 45, [])


def test_retry_now_tries_parallel_resources_and_no_more():
    model = dead(40, parallel=4)
    model.run_for(10)
    model.admin.retry_now("acme")
    model.run_for(10)
    assert [bool(sequence) for sequence in model.sequences] == [True, True, True, True, False] * 2


def test_skip_does_not_lift_the_brake():
    model = dead(40, parallel=4)
    model.run_for(10)
    model.admin.skip("acme", 1)
    model.run_for(40)
    assert model.sequences == [1, 2, 3, 4, 0]


def test_failures_that_overlap_count_as_one_towards_a_pause():
    model = dead(8, pause_after_failures=3, pause_after_seconds=0)
    model.run_for(5 * 60)
    assert (len(model.sent), model.show("status")) == (16, "active")
    model.run_for(2 * 60)
    assert (len(model.sent), model.show("status")) == (24, "paused")


def test_the_audit_says_nothing_of_a_braked_feed():
    model = dead(40, parallel=2)
    model.run_for(HOUR)
    assert model.audit() == []


@pytest.mark.parametrize(
    ("policy", "poisoned", "resources"),
    [({"rate_per_second": 2}, 1, 16), ({"parallel": 1}, 1, 2), ({}, 16, 17)],
    ids=["rate", "one lane", "preset"],
)
def test_poisoned_resources_do_not_take_every_round_from_those_that_failed_in_an_outage(policy, poisoned, resources):
    model = by_resource(**policy)
    model.status = lambda sequences: 503
    model.publish(map(str, range(resources)))
    model.run_for(150)
    model.fail(*span(1, poisoned))
    model.run_for(2 * HOUR)
    assert model.statuses()[poisoned:] == ["delivered"] * (resources - poisoned)


def test_a_test_pings_2xx_lifts_the_brake():
    model = by_resource(parallel=2)
    model.fail(0, 1, 2)
    model.publish("abc")
    model.run_for(5)
    model.fail(1, 2)
    model.ask_for_ping()
    model.run_for(5)
    assert model.sequences == [1, 2, 0, 0, 3]


def fail_unevenly(model, slow):
    def status(sequences):
        model.takes_ms = 9000 if sequences == [slow] else 50
        return 500

    model.status = status


def test_quick_failures_do_not_run_through_the_backlog_while_a_slow_one_is_out():
    model = dead(40, parallel=4)
    fail_unevenly(model, slow=1)
    model.run_for(30)
    assert model.sequences == [1, 2, 3, 4, 0]


def test_a_rounds_wait_counts_from_its_last_failure():
    model = dead(2, parallel=2)
    model.run_for(30)
    fail_unevenly(model, slow=1)
    model.run_for(400)
    _, slow, _ = model.about("0")
    assert model.about("1")[2].start_ms >= slow.end_ms + 300_000


def test_after_retry_now_earlier_failures_take_up_no_lane():
    model = dead(3, parallel=4)
    model.run_for(10)
    model.takes_ms = 5000
    model.admin.retry_now("acme")
    model.run_for(1)
    assert model.sequences == [1, 2, 3] * 2


def test_an_events_next_attempt_is_no_earlier_than_the_brake_allows():
    model = dead(2, parallel=2)
    model.run_for(70)
    model.publish("x")
    model.run_for(1)
    times = [datetime.fromisoformat(time).timestamp() for time in model.column("next_attempt_at")]
    assert [round((time - model.sent[0].start_ms / 1000) / 60) for time in times] == [6, 6, 2]


def test_show_forgets_the_brake_at_the_first_2xx():
    model = dead(2, parallel=2)
    model.run_for(90)
    model.fail()
    model.takes_ms = 5000
    model.publish("xyz")
    model.run_for(39)
    assert model.statuses()[2:] == ["delivered", "pending", "pending"]
    assert not model.show("why").startswith("Many resources")


def test_one_resource_whose_events_are_refused_does_not_take_every_probe():
    model = by_resource(parallel=2)
    model.status = lambda sequences: 500 if sequences[0] <= 2 else 400 if sequences[0] <= 42 else 200
    model.publish("ab")
    model.run_for(10)
    model.publish("c" * 40 + "d")
    model.run_for(10 * 60)
    assert model.sequences_of("d") == [43], (model.sequences, model.minutes)


@pytest.mark.parametrize("poisoned", [100, 500])
def test_a_good_event_behind_poisoned_resources_goes_within_a_minute(poisoned):
    model = by_resource()
    model.fail(*span(1, poisoned))
    model.publish(map(str, range(poisoned + 1)))
    model.run_for(60)
    assert [sequence for sequence in model.sequences if sequence] == span(1, poisoned + 1)
    assert model.statuses()[-1] == "delivered"


def test_an_endpoint_that_answers_only_pings_gets_each_resource_once_and_then_rounds():
    model = by_resource(parallel=4)
    model.status = lambda sequences: 500 if sequences[0] else 200
    model.publish(map(str, range(100)))
    model.run_for(22.5 * 60)
    assert per_minute(model, pings=False) == {0: 100, 1: 4, 6: 4, 21: 4}


def test_an_endpoint_that_dies_after_its_ping_gets_no_more_than_parallel_probes():
    model = by_resource(parallel=4)
    model.status = lambda sequences: 200 if len(model.sent) == 4 else 500
    model.publish(map(str, range(100)))
    model.run_for(50)
    assert model.sequences == [1, 2, 3, 4, 0, 5, 6, 7, 8, 0]


@pytest.mark.parametrize(("status", "policy"), [(429, {}), (500, {"check_after_refusals": "off"})])
def test_the_brake_asks_for_no_ping_after_a_429_or_where_checks_are_off(status, policy):
    model = dead(40, status, parallel=4, **policy)
    model.run_for(150)
    assert (0 in model.sequences, len(model.sent)) == (False, 9)


def test_an_endpoint_that_refuses_the_brakes_ping_is_not_paused():
    model = by_resource(parallel=2)
    model.status = lambda sequences: 500 if sequences[0] else 400
    model.publish("abc")
    model.run_for(10)
    assert (model.sequences, model.show("status", "ping_pending")) == ([1, 2, 0], ("active", False))
