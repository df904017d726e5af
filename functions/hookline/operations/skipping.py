"""Gives up the event that blocks a feed."""

from hookline.feed import transitions
from hookline.feed.event import Event, EventStatus
from hookline.log import backlog, endings
from hookline.operations import history
from hookline.platform.errors import Conflict
from hookline.runtime import Runtime


def skip(rt: Runtime, integration: str, sequence: int) -> Event:
    def write() -> Event:
        snapshot = rt.existing(integration)
        event, ordered = history.get(rt, snapshot, sequence), snapshot.integration.policy.ordered
        if event.status is not EventStatus.PENDING:
            raise Conflict(f"event {sequence} is {event.status}, so it blocks nothing")
        if ordered and (first := backlog.first_in_line(rt, snapshot)) and first.sequence != sequence:
            raise Conflict(f"event {sequence} is not first in line; event {first.sequence} is")
        feed = transitions.unblocked(snapshot.feed, rt.clock.now_ms()) if ordered else transitions.touch(snapshot.feed)
        return endings.end_for_staff(rt, snapshot, event, EventStatus.DEAD, feed)

    return rt.optimistically(write)
