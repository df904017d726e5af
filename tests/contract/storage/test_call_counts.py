"""Every call is on the bill. docs/guarantees.md prices these counts, so a change here changes that page."""

import pytest

from tests.support.payloads import booking_text

STATE = {"resource": "r", "window": "all", "occurred_at": "2027-01-01T00:00:00Z"}


def calls_of(world, step):
    world.calls.clear()
    while step():
        pass
    return dict(world.calls)


@pytest.mark.parametrize(
    ("count", "fields", "recording", "sending"),
    [
        (
            1,
            {},
            {"Query": 1, "BatchGetItem": 1, "TransactWriteItems": 1},
            {"Query": 2, "BatchGetItem": 1, "UpdateItem": 3},
        ),
        (
            1,
            STATE,
            {"Query": 1, "BatchGetItem": 1, "GetItem": 1, "TransactWriteItems": 1},
            {"Query": 2, "BatchGetItem": 2, "UpdateItem": 3},
        ),
        (
            100,
            {},
            {"Query": 10, "BatchGetItem": 10, "TransactWriteItems": 10},
            {"Query": 2, "BatchGetItem": 4, "UpdateItem": 102},
        ),
    ],
)
def test_dynamodb_calls_from_the_bus_to_the_partner(world, count, fields, recording, sending):
    world.create()
    world.run_for(600)  # In its first minutes a feed also looks for erasures.
    for _ in range(count):
        world.put_on_bus({"integration": "acme", "data": 1, **fields})
    assert calls_of(world, world.run_ingest) == recording
    assert calls_of(world, world.run_relay) == {"Query": 1}
    assert world.queued(world.infrastructure.wakeups_url) == 1
    assert calls_of(world, world.run_sender) == sending
    assert (len(world.received), world.table.new_signalling_records()) == (count, [])


def test_a_failure_is_one_transaction_and_one_timer(world):
    world.create()
    world.answer = lambda request: 500
    world.publish()
    world.run_relay()
    assert calls_of(world, world.run_sender) == {
        "Query": 2,
        "BatchGetItem": 1,
        "UpdateItem": 2,
        "TransactWriteItems": 1,
    }
    assert (calls_of(world, world.run_relay), len(world.timers)) == ({}, 1)


def test_the_feed_and_a_delivered_one_kilobyte_event_are_one_write_unit_each(world):
    from ministack.services.dynamodb import _item_size_bytes

    world.create()
    world.put_on_bus({"integration": "acme", "data_json": booking_text(1)})
    world.settle()
    sizes = [_item_size_bytes(item) for item in world.table.items() if item["sk"]["S"] == "FEED" or "payload" in item]
    assert (len(booking_text(1)), len(sizes), max(sizes) <= 1024) == (1024, 2, True)
