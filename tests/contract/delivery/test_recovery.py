"""The sweeper, with signals dropped outright, and the way back from each dead-letter queue."""

import json

import pytest

from hookline.model.errors import Unavailable
from hookline.model.observability import Metric


def lose_timers(world):
    for timer in world.timers:
        timer.running = False


@pytest.mark.parametrize("policy", ["ordered", "unordered"])
def test_with_every_signal_lost_the_sweeper_alone_keeps_a_feed_going(world, policy):
    world.keep_signal = lambda record: False
    world.create(policy=policy, audiences=["all"])
    world.answer = lambda request: 500 if len(world.received) == 1 else 200
    world.publish()
    world.admin.publish([{"type": "t", "audience": "all", "data": 1}])
    for _ in range(6):
        world.run_for(60)
        world.sweep()
    assert world.statuses() == ["delivered", "delivered"]


def test_a_lost_ping_timer_shows_as_backlog_age_and_is_recovered(world):
    world.create()
    world.answer = lambda request: 410 if len(world.received) == 1 else 200
    world.publish()
    world.settle()
    lose_timers(world)
    world.run_for(1900)
    world.sweep()
    world.sweep()
    assert world.statuses() == ["delivered"]
    assert world.telemetry.measures[Metric.BACKLOG_AGE] == [1900, 0]
    assert world.telemetry.measures[Metric.PAUSED_FEEDS] == [1, 0]


def test_the_sweeper_leaves_held_and_waiting_feeds_alone_and_reads_no_backlog(world):
    world.create("held", held=True)
    world.publish(300, integration="held")
    world.run_for(1000)
    world.create(policy="unordered")
    world.answer = lambda request: 500
    world.publish()
    world.sweep()
    world.run_for(200)
    world.calls.clear()
    world.sweep()
    assert world.telemetry.lines[-1] == {"message": "swept", "feeds": 2, "woken": 0}
    assert world.telemetry.measures[Metric.BACKLOG_AGE] == [0, 200]
    # The directory, two feeds, one feed's retries and the jobs; and the oldest of those retries.
    assert world.calls == {"Query": 7, "BatchGetItem": 1}


def table_is_down():
    raise Unavailable("the table is down")


@pytest.mark.parametrize(
    ("queue", "failing", "detail"),
    [
        ("intake", "TransactWriteItems", {"integration": "acme"}),
        ("wakeups", "UpdateItem", {"integration": "acme"}),
        ("jobs", "GetItem JOBS", {"audience": "all"}),
    ],
)
def test_a_dead_lettered_message_comes_back_by_redrive(world, queue, failing, detail):
    world.create(audiences=["all"])
    world.put_on_bus(detail | {"data": 1})
    world.on_call = lambda operation, request: (
        not all(part in f"{operation} {request}" for part in failing.split()) or table_is_down()
    )
    receives = {"intake": 40, "wakeups": 30, "jobs": 12}[queue]
    for _ in range(receives + 1):
        world.run_for(900)
    dead_url = getattr(world.infrastructure, f"{queue.replace('intake', 'lanes')}_dead_url")
    assert (world.queued(dead_url), len(world.errors)) == (1, receives)
    world.on_call = None
    world.errors.clear()
    assert world.admin.redrive()[queue] == 1
    world.settle()
    assert (world.sequences, world.queued(dead_url)) == ([1], 0)


def test_signals_that_the_relay_gave_up_on_come_back_by_redrive(world):
    world.create()
    world.answer = lambda request: 410 if len(world.received) == 1 else 200
    world.publish()
    world.run_relay()
    world.run_sender()
    numbers = [record["dynamodb"]["SequenceNumber"] for record in world.table.new_signalling_records()]
    (shard,) = world.aws.streams.describe_stream(StreamArn=world.table.stream_arn)["StreamDescription"]["Shards"]
    batch = {"streamArn": world.table.stream_arn, "shardId": shard["ShardId"]}
    batch |= {"startSequenceNumber": numbers[0], "endSequenceNumber": numbers[-1]}
    world.aws.sqs.send_message(
        QueueUrl=world.infrastructure.relay_dead_url, MessageBody=json.dumps({"DDBStreamBatchInfo": batch})
    )
    assert world.admin.redrive()["relay"] == 1
    world.run_for(1800)
    assert (world.alerts, world.statuses()) == (["acme paused", "acme resumed"], ["delivered"])
