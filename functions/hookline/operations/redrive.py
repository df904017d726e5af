"""Moves dead-lettered messages back to where they will be tried again."""

from dataclasses import dataclass

from hookline.runtime import Runtime
from hookline.store.schema import signal_of


@dataclass(frozen=True, slots=True)
class Redriven:
    intake: int
    wakeups: int
    jobs: int
    relay: int
    relay_expired: int
    """How many relay failures have no stream record left. The sweeper covers their wake-ups, but alerts are lost."""


def redrive(rt: Runtime) -> Redriven:
    """Brings back one batch from each queue."""
    at = rt.infrastructure
    relayed = [_signal_again(rt, message["Body"]) for message in rt.queues.drain(at.relay_dead_url)]
    return Redriven(
        intake=_move(rt, at.lanes_dead_url, at.lanes_url) + _move(rt, at.intake_dead_url, at.intake_url),
        wakeups=_move(rt, at.wakeups_dead_url, at.wakeups_url),
        jobs=_move(rt, at.jobs_dead_url, at.jobs_url),
        relay=relayed.count(True),
        relay_expired=relayed.count(False),
    )


def _move(rt: Runtime, dead_url: str, url: str) -> int:
    moved = 0
    for message in rt.queues.drain(dead_url):
        rt.queues.send_back(url, message)
        moved += 1
    return moved


def _signal_again(rt: Runtime, failure: str) -> bool:
    records = rt.queues.records_given_up(failure)
    for each in filter(None, map(signal_of, records or [])):
        rt.table.write(rt.jobs.signal_again(rt.clock.token(), each, rt.clock.now_ms()))
    return records is not None
