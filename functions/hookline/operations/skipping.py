"""Gives up the event that blocks a feed, or its resource's line."""

from hookline.events import backlog, claims, endings
from hookline.model.errors import Conflict
from hookline.model.event import Event, EventStatus
from hookline.operations import history
from hookline.runtime import Runtime


def skip(rt: Runtime, integration: str, sequence: int) -> Event:
    def write() -> Event:
        snapshot = rt.existing(integration)
        event = history.get(rt, snapshot, sequence)
        if event.status is not EventStatus.PENDING:
            raise Conflict(f"event {sequence} is {event.status}, so it blocks nothing")
        if ahead := backlog.first_ahead_of(rt, snapshot, event):
            raise Conflict(f"event {sequence} is not first in line; event {ahead.sequence} is")
        ended = endings.end_for_staff(rt, snapshot, event, EventStatus.DEAD, unblocks=True)
        claims.outwait(rt, snapshot.feed)
        return ended

    return rt.optimistically(write)
