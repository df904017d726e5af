"""What goes in a batch, and what each answer does to it."""

import pytest

from tests.contract.modes.model import HOUR, TIMEOUT, feed_with, span


def sizes(model):
    return [len(batch) for batch in model.batches]


def test_a_backlog_goes_in_full_batches_and_nothing_waits_for_one_to_fill():
    model = feed_with(batch_size=4)
    model.publish(10)
    model.run_for(1)
    model.publish(1)
    model.run_for(1)
    assert model.batches == [span(1, 4), span(5, 8), [9, 10], [11]]
    assert (model.statuses(), model.column("attempts")) == (["delivered"] * 11, [1] * 11)
    assert model.most_in_flight == 1


def test_the_largest_batch_holds_five_hundred():
    model = feed_with(batch_size=500)
    model.publish(501)
    model.run()
    assert model.batches == [span(1, 500), [501]]


@pytest.mark.parametrize(("spare", "expected"), [(0, [3, 3]), (-1, [2, 2, 2])])
def test_batch_bytes_counts_the_whole_body_to_the_byte(spare, expected):
    model = feed_with(batch_size=10)
    model.publish(3, data="é🛏️")
    model.run()
    model.admin.update("acme", policy={"batch_size": 10, "batch_bytes": len(model.sent[0].request.body) + spare})
    model.publish(6, data="é🛏️")
    model.run()
    assert sizes(model)[1:] == expected


def test_an_event_larger_than_batch_bytes_goes_alone():
    model = feed_with(batch_size=10, batch_bytes=1000)
    for data in (1, 1, "x" * 2000, 1, 1):
        model.publish(1, data=data)
    model.run()
    assert model.batches == [[1, 2], [3], [4, 5]]


def test_a_retryable_failure_is_an_attempt_of_the_first_alone_and_the_retry_takes_newer_events():
    model = feed_with(batch_size=10)
    model.script(503)
    model.publish(3)
    model.run_for(30)
    assert (model.column("attempts"), model.column("last_error")) == ([1, 0, 0], ["HTTP 503", None, None])
    assert (model.show("backlog"), model.show("blocking_event")["sequence"]) == (3, 1)
    model.publish(1)
    model.run()
    assert (model.batches, model.minutes) == ([[1, 2, 3], [1, 2, 3, 4]], [0, 1])
    assert model.column("attempts") == [2, 1, 1, 1]


def test_a_member_that_always_gets_a_500_is_found_at_once_and_costs_only_itself():
    model = feed_with(batch_size=4, max_attempts=4)
    model.fail(3)
    model.publish(8)
    model.run()
    assert model.batches == [span(1, 4), span(1, 4), [1], [2], [3], [3], [3], [3], [4], span(5, 8)]
    assert model.minutes == [0, 1, 6, 6, 6, 7, 12, 27, 27, 27]
    assert model.statuses() == ["delivered"] * 2 + ["dead"] + ["delivered"] * 5


def test_the_rest_stay_together_if_the_first_was_the_poisoned_one():
    model = feed_with(batch_size=4, max_attempts=4)
    model.fail(1)
    model.publish(5)
    model.run()
    assert model.batches == [span(1, 4), span(1, 4), [1], [1], span(2, 5)]


@pytest.mark.parametrize(
    ("max_attempts", "batches"), [(1, [[1], [2], [3]]), (2, [[1, 2, 3], [1], [2], [2], [3]])], ids=["one", "two"]
)
def test_an_event_goes_alone_on_its_last_attempt(max_attempts, batches):
    model = feed_with(batch_size=4, max_attempts=max_attempts)
    model.fail(2)
    model.publish(3)
    model.run()
    assert (model.batches, model.statuses()) == (batches, ["delivered", "dead", "delivered"])


def test_a_refused_batch_is_halved_at_once_until_only_the_refused_event_dies():
    model = feed_with(batch_size=8)
    model.fail(6, status=422)
    model.publish(24)
    model.run_for(5)
    halving = [span(1, 8), span(1, 4), span(5, 12), span(5, 8), [5, 6], [5], [6, 7], [6]]
    assert model.batches == [*halving, [7], [8, 9], span(10, 13), span(14, 21), span(22, 24)]
    assert model.statuses() == ["delivered"] * 5 + ["dead"] + ["delivered"] * 18
    assert (model.column("attempts"), model.alerts) == ([1] * 24, ["acme has a dead event"])
    assert {each.request.headers["X-Hookline-Delivery-Attempt"] for each in model.sent} == {"1"}


def test_halvings_do_not_count_towards_a_pause():
    model = feed_with(batch_size=16, pause_after_failures=2, pause_after_seconds=0)
    model.fail(1, status=400)
    model.publish(16)
    model.run_for(5)
    assert (sizes(model)[:5], model.show("status", "backlog")) == ([16, 8, 4, 2, 1], ("active", 0))


def test_a_4xx_that_is_retried_halves_nothing():
    model = feed_with(batch_size=4, retry_statuses=[401])
    model.script(401)
    model.publish(4)
    model.run()
    assert (sizes(model), model.minutes) == ([4, 4], [0, 1])


@pytest.mark.parametrize("too_much", [413, TIMEOUT], ids=["413", "timeout"])
def test_the_size_stays_at_half_of_what_was_too_much_for_an_hour_and_then_doubles(too_much):
    model = feed_with(batch_size=16)
    model.script(too_much)
    for count, seconds in ((24, HOUR - 10), (16, 20), (40, 10)):
        model.publish(count)
        model.run_for(seconds)
    assert sizes(model) == [16, 8, 8, 8, 8, 8, 8, 16, 16]


def test_the_size_grows_back_only_to_half_of_the_smallest_that_got_a_413():
    model = feed_with(batch_size=16)
    model.script(413, 413, 400, 400)
    model.publish(16)
    model.run_for(5)
    assert sizes(model) == [16, 8, 4, 2, 1, 2, 4, 4, 4, 1]


def test_the_size_survives_a_crash():
    model = feed_with(batch_size=8)
    model.script(413)
    crashed = model.crash_at_write(matching="BatchExecuteStatement")
    model.publish(12)
    model.run()
    assert crashed
    assert (sizes(model)[0], set(sizes(model)[1:]), model.show("backlog")) == (8, {4}, 0)


def test_a_410_pauses_with_the_first_still_first_and_a_ping_resumes():
    model = feed_with(batch_size=4)
    model.script(410, 500)
    model.publish(3)
    model.run_for(60)
    assert (model.show("status"), model.column("attempts")) == ("paused", [1, 0, 0])
    model.run()
    assert (model.batches, model.minutes) == ([[1, 2, 3], [0], [0], [1, 2, 3]], [0, 30, 60, 60])
    assert model.alerts == ["acme paused", "acme resumed"]


def test_superseded_events_leave_a_batch_and_the_wait_carries_on():
    model = feed_with(batch_size=3)
    model.script(500)
    for resource in "abc":
        model.publish_state(resource, "old", at=1)
    model.run_for(30)
    model.publish_state("a", "new", at=2)
    model.publish_state("c", "new", at=2)
    model.run()
    assert (model.batches, model.minutes) == ([[1, 2, 3], [2, 4, 5]], [0, 1])
    assert model.sent[1].request.headers["X-Hookline-Delivery-Attempt"] == "1"
    assert model.statuses() == ["superseded", "delivered", "superseded", "delivered", "delivered"]


def test_an_event_that_is_superseded_while_the_batch_before_it_is_out_is_not_sent():
    model = feed_with(batch_size=2)
    model.takes_ms = 2000
    for resource in "abcd":
        model.publish_state(resource, "old", at=1)
    model.run_for(1)
    model.publish_state("a", "new", at=2)
    model.publish_state("d", "new", at=2)
    model.run()
    assert model.batches[0] == [1, 2]
    assert model.sequences == [1, 2, 3, 5, 6]
    assert model.statuses() == ["delivered"] * 3 + ["superseded"] + ["delivered"] * 2


def test_a_late_event_is_followed_by_the_newer_one():
    model = feed_with(batch_size=4)
    model.publish_state("a", "new", at=2, days=(5, 6))
    model.run()
    model.publish_state("a", "old", at=1, days=(1, 9))
    model.run()
    assert [event["data"] for each in model.sent for event in each.events] == ["new", "old", "new"]


def test_skip_takes_only_the_first_of_a_failed_batch_and_it_can_be_redelivered():
    model = feed_with(batch_size=4)
    model.fail(1)
    model.publish(3)
    model.run_for(10)
    model.admin.skip("acme", 1)
    model.admin.redeliver("acme", 1, same_data=True)
    model.run_for(1)
    assert (model.batches, model.statuses()) == ([[1, 2, 3], [2, 3, 4]], ["dead"] + ["delivered"] * 3)


def test_an_erased_member_is_left_out_of_the_retry():
    model = feed_with(batch_size=4)
    model.script(500)
    model.publish("aba")
    model.run_for(10)
    model.admin.erase("b", integration="acme")
    model.run()
    assert (model.batches, model.minutes) == ([[1, 2, 3], [1, 3]], [0, 1])
    assert model.statuses() == ["delivered", "cancelled", "delivered"]


def test_a_member_that_is_erased_while_its_batch_is_refused_is_left_out_of_the_halves():
    model = feed_with(batch_size=4)
    model.takes_ms = 2000
    model.script(400)
    model.publish("abaa")
    model.run_for(1)
    model.admin.erase("b", integration="acme")
    model.run()
    assert model.batches == [[1, 2, 3, 4], [1, 3], [4]]


@pytest.mark.parametrize(("status", "first"), [(200, "delivered"), (500, "cancelled"), (400, "cancelled")])
def test_a_disconnect_cancels_a_batch_in_flight_unless_it_gets_a_2xx(status, first):
    model = feed_with(batch_size=2)
    model.takes_ms = 2000
    model.script(status)
    model.publish(4)
    model.run_for(1)
    model.admin.disconnect("acme")
    assert model.audit() == []
    assert (model.batches, model.statuses()) == ([[1, 2]], [first] * 2 + ["cancelled"] * 2)
    assert all("ttl" in item for item in model.stored("LOG"))


@pytest.mark.parametrize("status", [413, 500])
def test_the_old_urls_failure_neither_shrinks_the_batch_nor_counts(status):
    model = feed_with(batch_size=4)
    model.takes_ms = 2000
    model.script(status)
    model.publish(4)
    model.run_for(1)
    model.admin.update("acme", url="https://new.test/")
    model.run_for(10)
    assert [each.request.endpoint.host for each in model.sent] == ["acme.test", "new.test", "new.test"]
    assert (model.batches, model.column("attempts")) == ([[1, 2, 3, 4], [0], [1, 2, 3, 4]], [1] * 4)


@pytest.mark.parametrize(("before", "after", "expected"), [(3, 1, [3, 1, 1, 1]), (1, 3, [1, 3, 2]), (3, 2, [3, 2, 1])])
def test_the_batch_size_can_change_with_a_request_in_flight(before, after, expected):
    model = feed_with(batch_size=before)
    model.takes_ms = 2000
    model.publish(6)
    model.run_for(1)
    model.admin.update("acme", policy={"batch_size": after})
    model.run()
    assert (sizes(model), model.sequences) == (expected, span(1, 6))
    assert model.sent[-1].request.body.startswith(b'{"data":[') == (after > 1)
    assert [item["status"] for item in model.stored("LOG")] == ["delivered"] * 6


def test_the_hours_cap_outlasts_a_smaller_batch_size():
    model = feed_with(batch_size=16)
    model.script(413, 400)
    for batch_size in (16, 8, 16):
        model.admin.update("acme", policy={"batch_size": batch_size})
        model.publish(16)
        model.run_for(5)
    assert max(map(len, model.batches[1:])) == 8
