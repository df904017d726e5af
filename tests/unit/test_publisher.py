import json
from datetime import UTC, date, datetime
from decimal import Decimal

import boto3
import pytest
import time_machine
from botocore.exceptions import ClientError
from moto import mock_aws

from hookline.client import HooklineError, Publisher, PublishError
from hookline.model.intake.sources import RULE_DESCRIPTION


@pytest.fixture
def bus(monkeypatch):
    """A publisher on moto's bus. `failures` has the error codes for the entries of successive calls."""
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with mock_aws():
        session = boto3.Session()
        session.client("events").create_event_bus(Name="bus")
        session.calls, session.failures, session.checks = [], [], []

        def fail_entries(parsed, **_):
            for entry, code in zip(
                parsed["Entries"], session.failures.pop(0) if session.failures else [], strict=False
            ):
                entry["ErrorCode"] = code

        note = "before-parameter-build.eventbridge"
        session.events.register(f"{note}.PutEvents", lambda params, **_: session.calls.append(params["Entries"]))
        session.events.register(f"{note}.DescribeEventBus", lambda params, **_: session.checks.append(params))
        session.events.register("after-call.eventbridge.PutEvents", fail_entries)
        session.publisher = Publisher("bus", session=session)
        yield session


def events(count, data=1):
    return [{"type": "t", "integration": "acme", "data": data, "key": f"k{n}"} for n in range(count)]


def details(call):
    return [json.loads(entry["Detail"]) for entry in call]


def test_batches_stay_within_ten_entries_and_a_megabyte_and_the_bus_is_checked_once(bus):
    bus.publisher.publish_many(events(23))
    bus.publisher.publish_many(events(5, "é" * 120_000))
    assert ([len(call) for call in bus.calls], len(bus.checks)) == ([10, 10, 3, 4, 1], 1)


def test_data_goes_as_a_string_with_a_key_and_a_time_that_rises_on_a_frozen_clock(bus):
    with time_machine.travel(datetime(2027, 1, 1, tzinfo=UTC), tick=False):
        window = {"from": date(2027, 1, 1), "to": "2027-01-31"}
        keys = [
            bus.publisher.publish("t", integration="acme", data={"id": 2**64}, resource="r", window=window)
            for _ in "ab"
        ]
    first, second = (details(call)[0] for call in bus.calls)
    assert (first["data_json"], first["window"]["from"]) == ('{"id":18446744073709551616}', "2027-01-01")
    assert [first["key"], second["key"]] == keys != [keys[0]] * 2
    assert (first["occurred_at"], second["occurred_at"]) == (
        "2027-01-01T00:00:00.000000Z",
        "2027-01-01T00:00:00.000001Z",
    )


def test_entries_that_fail_under_http_200_are_sent_again_unchanged(bus):
    bus.failures += [[None, "InternalFailure", "ThrottlingException"], [None, "InternalFailure"]]
    bus.publisher.publish_many(events(3))
    assert bus.calls[1:] == [bus.calls[0][1:], bus.calls[0][2:]]


def test_what_could_not_be_sent_is_handed_back_ready_to_publish_again(bus):
    bus.failures += [[None] * 9 + ["InternalFailure"]] + [["InternalFailure"]] * 5
    with pytest.raises(PublishError, match="3 of 12 events were not published: InternalFailure") as failure:
        bus.publisher.publish_many(events(12))
    assert bus.publisher.publish_many(failure.value.unsent) == ["k9", "k10", "k11"]
    assert details(bus.calls[-1])[0] == details(bus.calls[0])[9]


def test_an_unsent_event_goes_again_as_the_same_bytes(bus):
    bus.failures.append(["AccessDeniedException"])
    with pytest.raises(PublishError) as failure:
        bus.publisher.publish("t", integration="acme", data=Decimal("1.10"), envelope={"rate": Decimal("2.50")})
    bus.publisher.publish_many(failure.value.unsent)
    (first,), (again,) = bus.calls
    assert again == first
    assert first["Detail"].endswith('"envelope":{"rate":2.50},"data_json":"1.10"}')


def test_a_bus_that_does_not_exist_is_an_error_and_not_a_silent_drop(bus):
    with pytest.raises(PublishError, match="no event bus 'typo'"):
        Publisher("typo", session=bus).publish_many(events(1))
    assert bus.calls == []


def rule(pattern, **more):
    return {"EventPattern": json.dumps(pattern), **more}


OURS = rule({"source": ["shop"]}, Description=RULE_DESCRIPTION)


def add_rules(bus, *rules):
    for number, each in enumerate(rules):
        bus.client("events").put_rule(Name=f"rule-{number}", EventBusName="bus", **each)


@pytest.mark.parametrize(
    "rules", [[OURS], [rule({"source": ["shop"]})], [OURS, rule({"source": [{"prefix": ""}]}, State="DISABLED")]]
)
def test_a_source_that_no_rule_takes_is_an_error_and_not_a_silent_drop(bus, caplog, rules):
    add_rules(bus, *rules)
    with pytest.raises(
        PublishError, match=r"no rule of the bus 'bus' takes the source 'hookline\.publisher'"
    ) as failure:
        bus.publisher.publish_many(events(2))
    assert bus.calls == []
    assert Publisher("bus", source="shop", session=bus).publish_many(failure.value.unsent) == ["k0", "k1"]
    assert len(caplog.messages) == (0 if OURS in rules else 1)


@pytest.mark.parametrize(
    ("rules", "warnings"),
    [
        pytest.param([rule({"source": [{"prefix": ""}]}, Description=RULE_DESCRIPTION)], 0, id="any source"),
        pytest.param([rule({"detail-type": ["t"]})], 1, id="a bus without Hookline"),
        pytest.param([OURS, rule({"detail-type": ["t"]})], 1, id="only another's rule"),
        pytest.param([], 1, id="no rules"),
    ],
)
def test_a_source_that_may_not_reach_hookline_is_published_with_one_warning(bus, caplog, rules, warnings):
    add_rules(bus, *rules)
    for event in events(2):
        bus.publisher.publish(**event)
    assert (len(bus.calls), caplog.text.count("its events may be dropped")) == (2, warnings)


@pytest.mark.parametrize("code", ["AccessDeniedException", "ThrottlingException"])
def test_rules_that_cannot_be_listed_cost_only_a_warning(bus, caplog, code):
    def refuse(**_):
        raise ClientError({"Error": {"Code": code}}, "ListRules")

    add_rules(bus, OURS)
    bus.events.register("before-call.eventbridge.ListRules", refuse)
    assert Publisher("bus", session=bus).publish_many(events(1)) == ["k0"]
    assert f"events:ListRules: {code}" in caplog.text


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"data": float("nan")}, "cannot be written as JSON"),
        ({"data": {1, 2}}, "cannot be written as JSON"),
        ({"data": "x" * 300_000}, "too large"),
        ({"occurred_at": datetime(2026, 1, 1)}, "time zone"),  # noqa: DTZ001
        ({"resouce": "r"}, "unknown field"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_one_malformed_event_stops_the_call_before_anything_is_sent(bus, fields, reason):
    with pytest.raises(HooklineError, match=reason):
        bus.publisher.publish_many([*events(11), events(1)[0] | fields])
    assert bus.calls == []


def links(bus):
    return {detail["key"]: detail.get("after") for call in bus.calls for detail in details(call)}


def test_each_event_names_the_last_one_with_its_target_and_resource(bus):
    targets = ({"integration": "acme"}, {"audience": "acme"}, {"integration": "acme", "resource": "r"})
    for round_ in "12":
        bus.publisher.publish_many(
            {"type": f"t{round_}", "key": f"{name}{round_}", "data": 1} | target
            for name, target in zip("abcd", (*targets, {"audience": ["x", "y"]}), strict=True)
        )
    assert {key: after for key, after in links(bus).items() if after} == {"a2": "a1", "b2": "b1", "c2": "c1"}


def test_an_event_is_a_predecessor_for_a_minute_and_then_forgotten(bus, monkeypatch):
    for event, second in zip(events(3), (0, 59, 119), strict=True):
        monkeypatch.setattr("time.monotonic", lambda second=second: second)
        bus.publisher.publish(**event)
    assert links(bus) == {"k0": None, "k1": "k0", "k2": None}
    assert len(bus.publisher._preparer._predecessors._entries) == 1


def test_a_stated_after_is_kept_and_an_events_own_key_means_none(bus):
    stated = ({}, {"after": "other"}, {"after": "k2"}, {"after": None})
    bus.publisher.publish_many(event | after for event, after in zip(events(4), stated, strict=True))
    assert links(bus) == {"k0": None, "k1": "other", "k2": None, "k3": "k2"}


def test_publishing_again_makes_no_circle(bus):
    for count in (3, 2, 4):
        bus.publisher.publish_many(events(count))
        assert [each.get("after") for each in details(bus.calls[-1])] == [None, "k0", "k1", "k2"][:count]


def test_an_unsent_event_is_not_put_behind_its_successor_by_another_publisher(bus):
    bus.failures.append(["AccessDeniedException"])
    with pytest.raises(PublishError) as failure:
        bus.publisher.publish_many(events(2))
    other = Publisher("bus", session=bus)
    other.publish_many([events(3)[2], *failure.value.unsent])
    assert links(bus)["k0"] is None


def test_the_events_of_a_call_that_was_refused_are_nobodys_predecessors(bus):
    with pytest.raises(HooklineError):
        bus.publisher.publish_many([*events(1), {"type": "t"}])
    bus.publisher.publish(**events(2)[1])
    assert links(bus) == {"k1": None}
