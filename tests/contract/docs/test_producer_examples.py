"""The example producers keep their order, though each call is another process and the bus reverses everything."""

import runpy
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from hookline.client import HooklineError
from hookline.testing import FakePublisher
from tests.support import emulated

EXAMPLES = Path(__file__).parents[3] / "examples"


def through_the_bus(world, publishers):
    """Hands over the last event first, and each in a batch of its own. Returns what the partner has got."""
    for event in reversed([event for publisher in publishers for event in publisher.events]):
        world.put_on_bus({name: value for name, value in event.items() if name not in ("type", "data")}, event["type"])
        world.settle()
    return [(each.event["type"], each.event["data"]) for each in world.events]


def stream_of(changes):
    """Makes each change in a table on the emulator, and returns the records of its stream."""
    keys = {"KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}], "BillingMode": "PAY_PER_REQUEST"}
    keys["AttributeDefinitions"] = [{"AttributeName": "id", "AttributeType": "S"}]
    stream = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    made = emulated.dynamo("CreateTable", TableName="bookings", StreamSpecification=stream, **keys)
    for operation, request in changes:
        emulated.dynamo(operation, TableName="bookings", **request)
    client, arn = emulated.session().client("dynamodbstreams"), made["TableDescription"]["LatestStreamArn"]
    (shard,) = client.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    start = client.get_shard_iterator(StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON")
    records = client.get_records(ShardIterator=start["ShardIterator"])["Records"]
    emulated.dynamo("DeleteTable", TableName="bookings")
    return records


def test_a_dynamodb_stream(world, monkeypatch):
    def put(version, days_ago=0):
        numbers = {"version": version, "updated_at": int(time.time()) - days_ago * 86_400, "total": "99.50"}
        return "PutItem", {
            "Item": {"id": {"S": "B1"}, "tenant": {"N": "7"}} | {n: {"N": str(v)} for n, v in numbers.items()}
        }

    world.create(audiences=["tenant-7"])
    _, *records = stream_of([put(1, days_ago=30), put(2), put(3), ("DeleteItem", {"Key": {"id": {"S": "B1"}}})])
    monkeypatch.setattr("hookline.client.Publisher", FakePublisher)
    instances = [runpy.run_path(str(EXAMPLES / "dynamodb_stream.py")) for _ in records]
    for instance, record in zip(instances, records, strict=True):
        instance["handler"]({"Records": [record, record]}, None)
    got = through_the_bus(world, [instance["publisher"]() for instance in instances])
    assert [(kind, data["version"], data["total"]) for kind, data in got] == [
        ("booking.changed", 2, 99.5),
        ("booking.changed", 3, 99.5),
        ("booking.deleted", 3, 99.5),
    ]


def test_a_sql_outbox(world):
    class Dying(FakePublisher):
        def publish_many(self, events):
            super().publish_many(events)
            raise HooklineError("the process died")

    world.create()
    example, publishers = runpy.run_path(str(EXAMPLES / "sql_outbox.py")), [FakePublisher(), Dying(), FakePublisher()]
    insert = "INSERT INTO outbox (type, partner, resource, payload) VALUES (?, 'acme', 'booking-1', ?)"
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(example["SCHEMA"])
        db.execute(insert, ("long ago", "0"))
        db.execute("UPDATE outbox SET published_at = datetime('now', '-8 days')")
        db.execute(insert, ("booking.created", "1"))
        assert example["publish_some"](db, publishers[0]) == 1
        db.executemany(insert, [("booking.changed", "2"), ("booking.cancelled", "3")])
        with pytest.raises(HooklineError):
            example["publish_some"](db, publishers[1])
        assert [example["publish_some"](db, publishers[2]) for _ in range(2)] == [2, 0]
    assert through_the_bus(world, publishers) == [
        ("booking.created", 1),
        ("booking.changed", 2),
        ("booking.cancelled", 3),
    ]
