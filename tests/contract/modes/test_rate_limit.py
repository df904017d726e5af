"""The rate limit: never above it, close to it, and no failure."""

import pytest

from tests.contract.modes.model import IN_DOUBT, feed_with, span

ORDERS = {
    "ordered": {},
    "unordered": {"extends": "unordered"},
    "per-resource": {"extends": "per-resource"},
    "batches": {"batch_size": 2},
}
each_order = pytest.mark.parametrize("policy", ORDERS.values(), ids=ORDERS)


def limited(rate, **policy):
    model = feed_with(rate_per_second=rate, **policy)
    model.takes_ms = 1
    return model


def assert_never_above(model, rate):
    starts, count = [each.start_ms for each in model.sent], max(int(rate), 1)
    assert all(last - first >= 1000 * count / rate for first, last in zip(starts, starts[count:], strict=False))
    assert min(model.gaps_ms) >= 0.9 * 1000 / rate


def achieved(model):
    return 1000 * len(model.gaps_ms) / sum(model.gaps_ms)


@each_order
@pytest.mark.parametrize(("rate", "requests"), [(0.1, 8), (0.5, 16), (2, 45), (50, 110)])
def test_requests_are_evenly_spaced_at_nearly_the_rate_and_waiting_is_no_failure(policy, rate, requests):
    model = limited(rate, **policy)
    count = requests * policy.get("batch_size", 1)
    model.publish(str(n % 20) for n in range(count))
    model.run()
    assert_never_above(model, rate)
    assert achieved(model) >= 0.9 * rate
    assert (len(model.sent), sorted(model.sequences)) == (requests, span(1, count))
    assert model.show("backlog", "last_error") == (0, None)
    assert len(model.cloud.timers.timers) <= sum(model.gaps_ms) / 10_000 + 1


@each_order
@pytest.mark.parametrize("rate", [0.1, 2])
def test_it_holds_for_events_that_each_find_the_feed_idle(policy, rate):
    model = limited(rate, **policy)
    for resource in "abcdef":
        model.publish(resource)
        model.run_for(0.6 / rate)
    model.run()
    assert_never_above(model, rate)
    assert model.sequences == span(1, 6)


@each_order
def test_a_stream_of_new_events_begets_no_stream_of_timers_or_wake_ups(policy):
    model = limited(0.1, **policy)
    for n in range(60):
        model.publish([str(n)])
        model.run_for(0.5)
    assert (len(model.sent), model.cloud.most_timers["acme"]) == (3, 1)
    assert len(model.cloud.timers.timers) <= 3
    assert len(model.cloud.queues["wakeups"]._seen) <= 5


@each_order
@pytest.mark.parametrize("action", ["retry_now", "resume", "update"])
def test_staff_cannot_hurry_it(policy, action):
    model = limited(0.1, **policy)
    model.publish("abcdef")
    for n in range(8):
        model.run_for(3)
        getattr(model.admin, action)("acme", **{"url": f"https://{n}.test/"} if action == "update" else {})
    model.run()
    assert_never_above(model, 0.1)
    assert [sequence for sequence in model.sequences if sequence] == span(1, 6)  # A new URL is checked by a ping.


@each_order
def test_a_hold_stops_an_event_that_is_waiting_for_its_place(policy):
    model = limited(0.5, **policy)
    model.publish("abcdef")
    model.run_for(1)
    model.admin.pause("acme")
    model.run_for(30)
    assert len(model.sent) == 1


def test_a_sender_that_takes_over_from_a_crashed_one_leaves_a_whole_space_after_its_lease():
    model = limited(0.1)
    crashed = model.crash_at_write(matching="LOG#")
    model.publish(2)
    model.run_for(1)
    lease = model.rt.existing("acme").feed.lease
    model.run_for((lease.until_ms - model.clock.now_ms()) / 1000)
    model.cloud.queues["wakeups"].offer_again(model.cloud.queues["wakeups"].messages[0].id, 0)
    model.run()
    assert (bool(crashed), model.sequences) == (True, [1, 1, 2])
    assert model.sent[1].start_ms >= lease.until_ms + 10_000


@each_order
def test_a_retry_takes_a_place(policy):
    model = limited(0.2, retry_waits_seconds=[1], **policy)
    model.script(500, 500)
    model.publish("a")
    model.run()
    assert model.sequences == [1, 1, 1]
    assert_never_above(model, 0.2)


@each_order
@pytest.mark.parametrize("rate", [0.1, 2])
def test_a_test_ping_takes_a_place(policy, rate):
    model = limited(rate, **policy)
    model.publish("abcd")
    model.run_for(0.2)
    model.ask_for_ping()
    model.run()
    assert (model.batches[1], len(model.sequences)) == ([0], 5)
    assert_never_above(model, rate)


def test_a_paused_feeds_pings_and_the_event_after_them_each_take_a_place():
    model = limited(0.2, ping_every_seconds=1)
    model.script(410, 500)
    model.publish(1)
    model.run()
    assert model.sequences == [1, 0, 0, 1]
    assert_never_above(model, 0.2)


def test_each_halving_takes_a_place():
    model = limited(0.5, batch_size=4)
    model.fail(1, status=400)
    model.publish(4)
    model.run()
    assert model.batches == [[1, 2, 3, 4], [1, 2], [1], [2], [3, 4]]
    assert_never_above(model, 0.5)


@each_order
def test_a_repeat_on_a_new_connection_takes_a_place_and_is_not_counted(policy):
    model = limited(2, **policy)
    model.script(IN_DOUBT)
    model.publish("aa")
    model.run_for(5)
    first, repeat = (each.request for each in model.sent[:2])
    assert (first.may_repeat, first.may_reuse, repeat.may_reuse, repeat.body) == (False, True, False, first.body)
    assert (model.statuses(), model.column("attempts")) == (["delivered"] * 2, [1, 1])
    assert_never_above(model, 2)


def test_a_ping_that_is_in_doubt_is_repeated_in_a_place_of_its_own():
    model = limited(2)
    model.script(IN_DOUBT)
    model.ask_for_ping()
    model.run()
    assert [each.request.may_reuse for each in model.sent] == [True, False]
    assert_never_above(model, 2)


def test_a_state_that_is_superseded_while_it_waits_for_its_place_is_not_sent():
    model = limited(0.5)
    model.publish(1)
    model.publish_state("a", "old", at=1)
    model.run_for(1)
    model.publish_state("a", "new", at=2)
    model.run()
    assert model.sequences == [1, 3]


@each_order
def test_show_and_the_audit_do_not_take_the_wait_for_a_fault(policy):
    model = limited(0.1, **policy)
    model.publish(map(str, range(70 * policy.get("batch_size", 1))))
    for _ in range(12):
        model.run_for(1)
        assert model.show("why", "blocking_event") == ("Sending, at no more than 0.1 a second.", None)
    assert (model.audit(), model.alerts) == ([], [])


@pytest.mark.parametrize(("rate", "gap_ms"), [(0.1, 10_000), (0.2, 5000)])
def test_a_lower_rate_counts_from_the_last_request(rate, gap_ms):
    model = limited(0.5)
    model.publish(3)
    model.run_for(1)
    model.admin.update("acme", policy={"rate_per_second": rate})
    model.run()
    assert (model.sequences, min(model.gaps_ms) >= gap_ms) == ([1, 2, 3], True)


@pytest.mark.parametrize("rate", ["off", 50])
def test_a_rate_that_is_raised_is_not_shown_as_a_retry(rate):
    model = feed_with(rate_per_second=0.1)
    model.publish(3)
    model.run_for(1)
    model.admin.update("acme", policy={"rate_per_second": rate})
    assert model.show("why").startswith("Sending")
