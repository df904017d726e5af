"""A request's keyless events share their idempotency items, and are still recorded only once."""

import json

import pytest

from hookline.handlers import staff_api
from hookline.model.errors import Unavailable
from hookline.model.jobs import digest
from hookline.model.times import DAY_MS
from tests.support.gateway import STAFF_ARN, gateway_event


def events(count, **fields):
    return [{"type": "t", "integration": "acme", "data": n} | fields for n in range(count)]


def post(world, body, key="the request"):
    event = gateway_event("POST", "/admin/events", {"Idempotency-Key": key}, json.dumps(body), STAFF_ARN)
    return json.loads(world.api(staff_api, event)["body"]).get("data")


def places(answer):
    return [(each["sequence"], each["id"]) for each in answer]


def results(answer):
    return [each["result"] for each in answer]


def stored(world):
    return places(world.admin.events("acme"))


def key_items(world):
    return [item for item in world.items() if item["pk"].startswith("KEY#")]


@pytest.fixture(autouse=True)
def _acme(world):
    world.create(held=True)


@pytest.mark.parametrize(("count", "transactions"), [(5, 1), (90, 1), (150, 2)])
def test_a_request_has_one_item_for_each_transaction_and_its_repeat_writes_nothing(world, count, transactions):
    world.calls.clear()
    first, again = post(world, events(count)), post(world, events(count))
    assert world.calls["TransactWriteItems"] == len(key_items(world)) == transactions
    assert places(first) == places(again) == stored(world)
    assert results(first + again) == ["recorded"] * count + ["duplicate"] * count


def test_keyed_and_keyless_events_fill_a_transaction_together(world):
    body = [event | ({"key": f"k{n}"} if n % 3 else {}) for n, event in enumerate(events(70))]
    assert places(post(world, body)) == places(post(world, body)) == stored(world)


def test_a_repeat_finishes_a_request_that_failed_midway(world):
    def fail():
        raise Unavailable("the table is busy")

    world.when(["TransactWriteItems"], fail, skip=1)
    post(world, events(110))
    assert isinstance(world.errors.pop(), Unavailable)
    before = stored(world)
    again = post(world, events(110))
    assert results(again) == ["duplicate"] * len(before) + ["recorded"] * (110 - len(before))
    assert places(again) == stored(world)


def test_a_repeat_may_be_cut_differently(world):
    body = [event | {"type": "ab"[n % 2]} for n, event in enumerate(events(120))]
    world.admin.update("acme", event_types=["b"])
    first = post(world, body)
    world.admin.update("acme", event_types=["a", "b"])
    again = post(world, body)
    assert results(again) == ["recorded", "duplicate"] * 60
    assert places(again[1::2]) == places(first[1::2])
    assert sorted(places(again)) == stored(world)


def test_the_key_that_staff_see_finds_its_event_and_records_nothing_more(world):
    post(world, events(3))
    key = list(world.admin.events("acme"))[1]["key"]
    assert [each["sequence"] for each in world.admin.events("acme", key=key)] == [2]
    again = world.admin.publish([events(3)[1] | {"key": key}])
    assert [(each["result"], each["sequence"]) for each in again] == [("duplicate", 2)]
    world.put_on_bus({"integration": "acme", "data": "other", "key": key})
    world.settle()
    assert len(stored(world)) == 3


def test_a_request_that_an_earlier_release_began_is_finished(world):
    body = events(3)
    world.admin.publish([body[0] | {"key": digest("the request", "1", json.dumps(body[0]))}])
    assert results(post(world, body)) == ["duplicate", "recorded", "recorded"]


def test_a_request_is_remembered_for_seven_days(world):
    post(world, events(2))
    world.clock.sleep_ms(7 * DAY_MS - 1000)
    assert results(post(world, events(2))) == ["duplicate"] * 2
    world.clock.sleep_ms(2000)
    assert results(post(world, events(2)) + post(world, events(2))) == ["recorded"] * 2 + ["duplicate"] * 2


def test_one_key_for_many_requests_loses_nothing_and_is_not_read_without_end(world, monkeypatch):
    monkeypatch.setattr("hookline.store.keys._FULL_LEDGER", 4)
    bodies = [events(2, type=f"t{n}") for n in range(4)]
    first = [each for body in bodies for each in post(world, body)]
    assert places(each for body in bodies for each in post(world, body)) == places(first) == stored(world)
    assert sum("events" in item for item in key_items(world)) == 2
