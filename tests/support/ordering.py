"""Loads from the bus, on the modelled clock."""

import json
import random
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial

import time_machine

from hookline.background.sweeper import remind_lanes
from hookline.client.preparing import Preparer
from hookline.handlers import ingest
from hookline.model.times import MINUTE_MS
from tests.support.doubles import Crash, bus_event
from tests.support.modelled import Modelled
from tests.support.write_limits import TABLE_UNITS

STEPS = ("created", "changed", "paid", "cancelled")


def shuffled_bookings(count, *, linked=True, seed=0):
    """Returns how many bookings a partner got out of order, and how often ingest crashed.

    A `Publisher` sends each booking's four events at once, to an integration or an audience, for 20 bookings a second.
    The bus delays each event by up to a second. Without `linked`, the events name no predecessor.
    """
    model, rng, preparer, crashes = Modelled(seed), random.Random(seed), Preparer(), []
    for number in range(10):
        model.create(f"p{number}", audiences=[f"hotel-{number}"], policy={"batch_size": 100})
    began_ms, transport = model.clock.now_ms(), model.cloud.transport

    def crash_at_times(operation, request):
        answer = transport(operation, request)
        if model.clock.task and model.clock.task.invocation.handler is ingest and rng.random() < 0.003:
            crashes.append(operation)
            raise Crash
        return answer

    model.rt.table._dynamo._transport = crash_at_times
    for booking in range(count):
        at_ms, number = began_ms + 50 * booking, rng.randrange(10)
        target = rng.choice([{"integration": f"p{number}"}, {"audience": f"hotel-{number}"}])
        events = [{"type": step, "resource": f"booking-{booking}", "data": 1, **target} for step in STEPS]
        with time_machine.travel(datetime.fromtimestamp(at_ms / 1000, UTC), tick=False):
            prepared = preparer.prepare(events)
        for each in prepared:
            detail = json.loads(each.detail) | ({} if linked else {"after": None})
            text = bus_event(each.key, each.type, detail, at_ms)
            model.clock.at(at_ms + rng.randint(0, 1000), partial(model.cloud.from_bus, text))
    for minute in range(1, 60):
        model.clock.at(began_ms + minute * MINUTE_MS, partial(model.clock.spawn, partial(remind_lanes, model.rt)))
    model.run()
    got = defaultdict(list)
    for event in (event for each in model.arrivals for event in json.loads(each.request.body)["data"]):
        got[event["resource"]].append(event["type"])
    assert [sorted(steps) for steps in got.values()] == [sorted(STEPS)] * count
    return sum(steps != list(STEPS) for steps in got.values()), len(crashes)


def recording_ms(feeds, table_units=TABLE_UNITS):
    """Puts an event on the bus for each of these feeds, all at once. Returns when each feed had its last one."""
    model, last_keys = Modelled(), {}
    model.cloud.store.limits.table_units = table_units
    for feed in dict.fromkeys(feeds):
        model.create(feed, held=True)
    model.rest(10 * MINUTE_MS)  # In its first minutes a feed also looks for erasures.
    began_ms = model.clock.now_ms()
    for number, feed in enumerate(feeds):
        detail = {"integration": feed, "key": f"key-{number}", "after": last_keys.get(feed), "data": number}
        last_keys[feed] = detail["key"]
        model.cloud.from_bus(bus_event(str(number), "t", detail, began_ms))
    model.run()
    written = (call for call in model.calls if call.operation == "TransactWriteItems")
    counters = ((call.request["TransactItems"][0]["Update"]["Key"]["pk"]["S"], call.end_ms) for call in written)
    return {pk.partition("#")[2]: end_ms - began_ms for pk, end_ms in counters}
