"""Removes each stored state once its window and its event have both been over for `retention_days`.

DynamoDB's time to live cannot do this. A pending event counts as superseded if its entry is missing, and a topic's head
and pointers must go with its last entry.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from hookline.events.state import removal
from hookline.model.jobs import Expire
from hookline.model.state.index import Entry
from hookline.model.times import DAY_MS
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import ABSENT


def expire(rt: Runtime, job: Expire) -> Expire | None:
    """Does one page of a feed's or an audience's entries, and returns what is left of the job."""
    before_ms = rt.clock.now_ms() - rt.settings.retention_days * DAY_MS
    before = datetime.fromtimestamp(max(before_ms, 0) / 1000, UTC).toordinal()
    topics, reached = rt.states.with_window_ending(job.integration, before, job.after)
    doomed = partial(_expired, rt, job.integration, before, before_ms)
    for topic in topics:
        while rt.optimistically(partial(removal.remove_some, rt, job.integration, topic, doomed)):
            pass
    return replace(job, after=reached) if reached else None


def _expired(rt: Runtime, integration: str, before: int, before_ms: int, entries: list[Entry]) -> list[Entry]:
    # An audience keeps no events, so for its states the time of receipt stands for the event's end.
    past = [entry for entry in entries if entry.window.last < before and entry.received_ms < before_ms]
    events = rt.log.get_many(integration, [entry.sequence for entry in past], payloads=False)
    kept = {sequence for sequence, event in events.items() if not event.expired(rt.clock.now_ms())}
    return [entry for entry in past if entry.sequence not in kept]


def start(rt: Runtime, owner: str) -> None:
    """Starts the job for a feed or an audience, if it has any state."""
    if rt.states.has_any(owner):
        with suppress(Refused):  # The last such job is still at work.
            rt.table.write(rt.jobs.start(Expire(owner), rt.clock.now_ms(), ABSENT))
