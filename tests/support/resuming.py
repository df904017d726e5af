"""Resumes a feed after a long outage, on the modelled clock."""

import json
from dataclasses import dataclass

from hookline.integrations import lifecycle
from tests.support.modelled import Modelled
from tests.support.payloads import booking_text

RESOURCES = 100


@dataclass
class Resumed:
    world: Modelled
    first_ms: int
    last_ms: int


def resume_after(count, policy="ordered"):
    """Each of `count` state events covers all dates of one of 100 resources, so only the last 100 still matter."""
    world = Modelled()
    world.create(policy=policy, held=True)
    state = {"type": "calendar.updated", "integration": "acme", "window": "all"}
    for _ in range(0, count, RESOURCES):
        events = ({"resource": f"room-{n}", "data_json": booking_text(n)} for n in range(RESOURCES))
        world.record([json.dumps(state | event) for event in events])
        world.run()
    began_ms = world.clock.now_ms()
    world.calls.clear()
    world.run(lambda: lifecycle.resume(world.rt, "acme"), for_ms=30_000)
    times_ms = (world.arrivals[0].start_ms, world.arrivals[-1].end_ms)
    return Resumed(world, *(at_ms - began_ms for at_ms in times_ms))
