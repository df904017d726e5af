"""A producer's Python values, from the client to the partner."""

from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import pytest

from hookline.client import HooklineError, Publisher
from tests.support import emulated

ID = "0198c0de-0000-7000-8000-000000000007"
EVENT = {
    "type": "rates.updated",
    "integration": "acme",
    "key": UUID(ID),
    "occurred_at": datetime(2026, 12, 31, 9, 30, tzinfo=UTC),
    "resource": UUID(ID),
    "window": {"from": date(2027, 1, 1), "to": date(2027, 1, 2)},
    "envelope": {"hotel": UUID(ID)},
    "data": {date(2027, 1, 1): Decimal("99.50"), "at": datetime(2026, 12, 31, tzinfo=UTC)},
}


@pytest.fixture
def on_the_bus(world):
    """The bus and its rule, which hand each entry to the intake queue."""

    def put(params, **_):
        for entry in params["Entries"]:
            world.put_on_bus(entry["Detail"], entry["DetailType"])

    def answer(**_):
        return SimpleNamespace(status_code=200), {"Entries": [{}], "Rules": []}

    session = emulated.session()
    session.events.register("before-parameter-build.eventbridge.PutEvents", put)
    session.events.register("before-call.eventbridge", answer)
    return Publisher("bus", session=session).publish_many


@pytest.fixture(params=["Publisher", "Admin"])
def publish(request, world):
    return request.getfixturevalue("on_the_bus") if request.param == "Publisher" else world.admin.publish


def test_times_dates_uuids_and_decimals_reach_the_partner(world, publish):
    world.create()
    publish([EVENT])
    world.settle()
    (sent,) = world.events
    assert sent.body.decode().endswith(
        f'"occurred_at":"2026-12-31T09:30:00.000000Z","integration":"acme","resource":"{ID}",'
        f'"window":{{"from":"2027-01-01","to":"2027-01-02"}},"hotel":"{ID}",'
        '"data":{"2027-01-01":99.50,"at":"2026-12-31T00:00:00+00:00"}}'
    )
    assert [event["sequence"] for event in world.admin.events("acme", key=ID)] == [1]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"data": {"total": Decimal("NaN")}}, "data['total'] cannot be written as JSON: NaN is not a finite number"),
        ({"occurred_at": datetime(2026, 1, 1)}, "occurred_at needs a time zone"),  # noqa: DTZ001
    ],
)
def test_a_bad_value_stops_the_call_before_anything_is_sent(world, publish, fields, reason):
    world.create()
    with pytest.raises(HooklineError) as refusal:
        publish([EVENT, EVENT | fields])
    world.settle()
    assert (str(refusal.value).removeprefix("event 2: "), world.events) == (reason, [])
