"""What a drain asks of the table: the wait between two requests, and the calls on the bill."""

from collections import Counter
from itertools import pairwise

import pytest

from tests.contract.modes.model import feed_with, span
from tests.simulation.store import error_body
from tests.support.modelled import in_series

STATE = {"window": "all", "occurred_at": "2020-01-01T00:00:00Z"}
ONE_LANE = {"extends": "per-resource", "parallel": 1}


def drained(policy, count, resources, **fields):
    model = feed_with(**policy)
    model.takes_ms = 100
    model.publish((str(n % resources) for n in range(count)), **fields)
    model.run()
    assert len(model.sequences) == count
    return model


@pytest.mark.parametrize("fields", [{}, STATE], ids=["plain", "state"])
@pytest.mark.parametrize(
    ("policy", "count"), [({}, 60), ({"batch_size": 30}, 180), (ONE_LANE, 60)], ids=["single", "batches", "resource"]
)
def test_one_round_trip_lies_between_two_requests(policy, count, fields):
    model = drained(policy, count, count, **fields)
    trips = Counter(in_series(model.calls, one.end_ms, following.start_ms) for one, following in pairwise(model.sent))
    assert trips == {1: len(model.sent) - 1}


def test_one_round_trip_lies_between_two_requests_about_one_resource():
    model = drained({"extends": "per-resource", "parallel": 4}, 80, 4)
    pairs = [pair for resource in "0123" for pair in pairwise(model.about(resource))]
    assert Counter(in_series(model.calls, one.end_ms, following.start_ms) for one, following in pairs) == {1: 76}


@pytest.mark.parametrize(
    ("policy", "count", "calls"),
    [
        ({"batch_size": 100}, 100, {"Query": 3, "BatchGetItem": 1, "UpdateItem": 3, "BatchExecuteStatement": 4}),
        ({"batch_size": 100}, 400, {"Query": 3, "BatchGetItem": 4, "UpdateItem": 6, "BatchExecuteStatement": 16}),
        ({"extends": "per-resource"}, 64, {"Query": 4, "BatchGetItem": 4, "UpdateItem": 2, "BatchExecuteStatement": 4}),
        (
            {"extends": "per-resource"},
            256,
            {"Query": 4, "BatchGetItem": 16, "GetItem": 4, "UpdateItem": 4, "BatchExecuteStatement": 16},
        ),
    ],
)
def test_the_calls_of_a_drain(policy, count, calls):
    assert dict(drained(policy, count, 32).call_counts) == calls


@pytest.mark.parametrize("preset", ["unordered", "per-resource"])
def test_no_round_trip_lies_between_parallel_requests_that_are_about_different_resources(preset):
    model = drained({"extends": preset, "parallel": 4}, 80, 80)
    assert {following.start_ms - one.end_ms for one, following in zip(model.sent, model.sent[4:], strict=False)} == {0}


@pytest.mark.parametrize("preset", ["unordered", "per-resource"])
@pytest.mark.parametrize("skip", range(4))
def test_a_crash_repeats_at_most_twice_parallel_requests(preset, skip):
    model = feed_with(extends=preset, parallel=4)
    model.publish(map(str, range(40)))
    crashed = model.crash_at_write(skip, matching="BatchExecuteStatement")
    model.run()
    assert (crashed, model.statuses()) == (["BatchExecuteStatement"], ["delivered"] * 40)
    assert 40 < len(model.sent) <= 48


def test_a_success_is_stored_soon_though_the_other_requests_hang():
    model = feed_with(extends="unordered", parallel=4)
    model.status = lambda sequences: setattr(model, "takes_ms", 50 if sequences == [1] else 9000) or 200
    model.publish(20)
    model.run_for(0.4)
    assert model.statuses()[:2] == ["delivered", "pending"]


@pytest.mark.parametrize("preset", ["ordered", "unordered"])
def test_an_outcome_outlasts_half_a_minute_of_throttling(preset):
    model = feed_with(extends=preset)
    answer, until_ms = model.cloud.store.answer, model.clock.now_ms() + 30_000

    def throttling(operation, request):
        if model.sent and model.clock.now_ms() < until_ms:
            return 400, error_body("ThrottlingException"), 0
        return answer(operation, request)

    model.cloud.store.answer = throttling
    model.publish(20)
    model.rt.telemetry.error = lambda error, **fields: None
    model.run()
    assert (sorted(model.sequences), model.statuses()) == (span(1, 20), ["delivered"] * 20)


def test_a_statement_that_is_denied_is_reported_and_made_good():
    model, errors = feed_with(extends="unordered"), []
    model.cloud.store._execute = lambda statement: {"Error": {"Code": "AccessDenied", "Message": "not allowed"}}
    model.rt.telemetry.error = lambda error: errors.append(str(error))
    model.publish(8)
    model.run()
    assert (errors, model.statuses()) == (["BatchExecuteStatement: AccessDenied: not allowed"], ["delivered"] * 8)
