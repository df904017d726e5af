"""What a drain asks of the table: the wait between two requests, and the calls on the bill."""

from collections import Counter
from itertools import pairwise

import pytest

from tests.contract.modes.model import feed_with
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
        ({"batch_size": 100}, 100, {"Query": 5, "BatchGetItem": 1, "UpdateItem": 3, "BatchExecuteStatement": 4}),
        ({"batch_size": 100}, 400, {"Query": 11, "BatchGetItem": 4, "UpdateItem": 6, "BatchExecuteStatement": 16}),
        ({"extends": "per-resource"}, 64, {"Query": 5, "BatchGetItem": 4, "GetItem": 1, "UpdateItem": 66}),
        ({"extends": "per-resource"}, 256, {"Query": 9, "BatchGetItem": 16, "GetItem": 4, "UpdateItem": 260}),
    ],
)
def test_the_calls_of_a_drain(policy, count, calls):
    assert dict(drained(policy, count, 32).call_counts) == calls
