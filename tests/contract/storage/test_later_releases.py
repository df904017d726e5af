"""After a rollback, what a later release stored is passed over and kept, or its one feed is refused clearly."""

import json

import pytest

from hookline.client import ApiError
from hookline.model.errors import TooNew
from hookline.store.table import Put, Update
from tests.support import emulated

SETTINGS, FEED = ("INTEGRATION#acme", "SETTINGS"), ("INTEGRATION#acme", "FEED")


def change(world, key, **values):
    world.rt.table.write(Update(key, values, {"pk": key[0]}))


def policy_with(world, **keys):
    return json.dumps(world.admin.show("acme")["policy"] | keys)


def test_unknown_attributes_and_policy_keys_survive_every_change(world):
    world.create(held=True, audiences=["all"])
    world.publish_state(1, (1, 5), at=1)
    change(world, SETTINGS, policy=policy_with(world, compress=1))
    extended = [item for item in world.table.items() if not item["pk"]["S"].startswith(("KEY#", "APIKEY#"))]
    for item in extended:
        emulated.dynamo("PutItem", TableName=world.table.name, Item=item | {"later": {"M": {}}, "rate": {"N": "0.5"}})
    world.admin.update("acme", name="Renamed", url=f"{world.url}/new")
    world.admin.rotate_secret("acme")
    world.admin.resume("acme")
    world.publish_state(2, (6, 9), at=2)
    world.settle()
    world.sweep()
    assert (world.statuses(), world.admin.show("acme")["policy"]["compress"]) == (["delivered"] * 2, 1)
    assert sum("later" in item for item in world.items()) == len(extended)


def test_an_unknown_signal_or_field_fails_no_batch(world):
    world.create()
    world.keep_signal = lambda record: record["dynamodb"]["Keys"]["pk"]["S"].startswith("SIGNAL#")
    world.publish()
    signals = [{"kind": "later", "what": 1}, {"kind": "recorded", "integration": "acme", "later": True}]
    world.rt.table.write(Put(("SIGNAL#1", "-"), {"signal": json.dumps(signals)}))
    world.settle()
    assert world.sequences == [1]


@pytest.mark.parametrize(
    "unreadable",
    [
        lambda world: change(world, SETTINGS, v=3),
        lambda world: change(world, SETTINGS, dialect="custom"),
        lambda world: change(world, SETTINGS, policy=policy_with(world, order_by="guest", parallel=16)),
        lambda world: change(world, FEED, status="throttled"),
    ],
)
def test_a_feed_that_cannot_be_read_is_refused_alone_and_loses_nothing(world, unreadable):
    for integration in ("acme", "other"):
        world.create(integration, audiences=["all"])
        world.publish(1, integration)
    before = [item for item in world.table.items() if item["pk"]["S"] == "INTEGRATION#acme"]
    unreadable(world)
    state = {"resource": "r", "window": "all", "envelope": {"property": 7}}
    world.admin.publish([{"type": "t", "audience": "all", "data_json": "1.10", **state}])
    world.put_on_bus({"integration": "acme", "data": 3})
    world.sweep()
    with pytest.raises(ApiError, match="from a later release"):
        world.admin.show("acme")
    assert [each["id"] for each in world.admin.integrations()] == ["other"]
    assert (world.statuses("other"), {type(error) for error in world.errors}) == (["delivered"] * 2, {TooNew})
    world.errors.clear()

    for item in before:
        emulated.dynamo("PutItem", TableName=world.table.name, Item=item)
    assert [each["reason"] for each in world.admin.retry_rejected()] == [None, None]
    world.settle()
    assert world.statuses() == ["delivered"] * 3
    assert sum(request.body.endswith(b'"all","property":7,"data":1.10}') for request in world.received) == 2


def test_an_unknown_job_is_kept(world):
    world.rt.table.write(Put(("JOBS", "replay/acme/1"), {"touched": 0}))
    world.sweep()
    assert ([item["sk"] for item in world.items()], {type(error) for error in world.errors}) == (
        ["replay/acme/1"],
        {TooNew},
    )
    world.errors.clear()
