"""A request's feeds are recorded side by side, and one that cannot finish says how far it got."""

import json

import pytest

from hookline.client import ApiError
from hookline.handlers import staff_api
from hookline.model.errors import Unavailable
from hookline.publishing import recording
from hookline.store.dynamo import Refused
from tests.support.gateway import STAFF_ARN, gateway_event
from tests.support.posting import Posting, file_calls, modelled_crowd, state


def post(world, body):
    event = gateway_event("POST", "/admin/events", {"Idempotency-Key": "k"}, json.dumps(body), STAFF_ARN)
    answer = world.api(staff_api, event)
    return answer["statusCode"], json.loads(answer["body"])


def fates(answer):
    return [(each["result"], each["sequence"]) for each in answer["data"]]


def slow_transactions(world, milliseconds):
    world.on_call = lambda operation, _: operation == "TransactWriteItems" and world.clock.sleep_ms(milliseconds)


@pytest.mark.parametrize("target", ["integration", "audience"])
def test_many_targets_take_as_many_round_trips_in_series_as_two(target):
    def rounds(count):
        model, names = Posting(), [f"p{n}" for n in range(count)]
        model.hold_feeds(names)
        model.run(lambda: model.admin().publish(state(0, **{target: name}) for name in names))
        assert model.answers[0][0] < 300
        return model.answers[0][1]

    assert rounds(2) == rounds(20)


def test_a_long_request_reads_its_keys_once():
    def batch_reads(count):
        model = Posting()
        model.hold_feeds(["p0"])
        model.run(lambda: model.admin().publish(state(n, integration="p0") for n in range(count)))
        return sum("KEY#" in str(call.request) for call in model.calls if call.operation == "Query")

    assert batch_reads(3) == batch_reads(30) == 1


def test_a_request_that_runs_out_of_time_gives_an_account_and_its_repeat_goes_on(world, monkeypatch):
    monkeypatch.setattr("hookline.publishing.recording.MAX_AT_ONCE", 1)
    world.create(held=True)
    slow_transactions(world, 8000)
    body = [*(state(n, integration="acme") for n in range(3)), state(3, audience="all")]
    status, answer = post(world, body)
    assert (status, answer["error"]["code"]) == (503, "unavailable")
    assert "time ran out, with 2 of 4 events dealt with" in answer["error"]["message"]
    assert fates(answer) == [("recorded", 1), ("recorded", 2), ("not_reached", None), ("not_reached", None)]
    status, answer = post(world, body)
    assert (status, fates(answer)) == (202, [("duplicate", 1), ("duplicate", 2), ("recorded", 3), ("queued", None)])


def test_a_fault_leaves_in_doubt_only_what_may_have_been_written(world):
    def fail():
        raise Unavailable("the table is busy")

    world.create("a")
    world.create("b")
    world.when(["TransactWriteItems", "LOG#b"], fail)
    status, answer = post(world, [state(0, integration="a"), state(1, integration="b"), state(2, audience="all")])
    assert (status, fates(answer)) == (503, [("recorded", 1), ("in_doubt", None), ("not_reached", None)])
    assert "the table is busy" in str(world.errors.pop())


def test_admin_goes_on_for_as_long_as_its_requests_get_further(world, monkeypatch):
    monkeypatch.setattr("hookline.publishing.recording.MAX_AT_ONCE", 1)
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("it waited"))
    world.create(held=True)
    slow_transactions(world, recording.REQUEST_MS)
    assert fates({"data": world.publish(9)}) == [("recorded", n) for n in range(1, 10)]


def test_admin_gives_up_on_a_request_that_gets_no_further(world, monkeypatch):
    def refuse(*writes):
        world.clock.sleep_ms(5000)
        raise Refused

    world.create(held=True)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    monkeypatch.setattr(world.rt.table, "write", refuse)
    with pytest.raises(ApiError, match="time ran out") as failed:
        world.publish()
    assert (failed.value.uncertain, [each["result"] for each in failed.value.account]) == (True, ["in_doubt"])


def test_a_request_outlasts_rivals_who_win_many_times_in_a_row(world, monkeypatch):
    write, losses = world.rt.table.write, iter(range(14))

    def lose_at_first(*writes):
        if next(losses, None) is not None:
            raise Refused
        write(*writes)

    world.create(held=True)
    monkeypatch.setattr(world.rt.table, "write", lose_at_first)
    assert post(world, [state(0, integration="acme")])[0] == 200


def test_twenty_publishers_to_one_feed_all_get_through():
    assert modelled_crowd(size=1, requests=2)[1] == 0


def test_an_audiences_events_with_one_key_are_queued_once_and_the_first_wins():
    model = Posting()
    model.hold_feeds(["p0"], audiences=["all"])
    events = [state(0, audience="all", key="k"), {"type": "t", "audience": "all", "key": "k", "data": 1}]
    model.run(lambda: model.admin().publish(events))
    assert [each["type"] for each in model.admin().events("p0")] == ["calendar.updated"]


def test_a_file_costs_the_same_however_many_other_integrations_there_are():
    assert file_calls(2) == file_calls(30) < 15


def test_a_file_with_many_integrations_is_checked_against_one_listing(world, monkeypatch):
    monkeypatch.setattr("hookline.client.admin._WORTH_A_LISTING", 1)
    world.create()
    assert world.admin.unknown(["x", "acme", "y"]) == ["x", "y"]
