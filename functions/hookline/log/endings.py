"""Ends a pending event without an attempt."""

from hookline.feed import transitions
from hookline.feed.event import Event, EventStatus
from hookline.feed.feed import Feed, Snapshot
from hookline.log import report
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused


def stamp(rt: Runtime, event: Event, status: EventStatus) -> Event:
    """Stores the status that a disconnect or a newer event has given it, unless it has ended otherwise meanwhile."""

    def write() -> Event:
        nonlocal event
        if event.status is not EventStatus.PENDING:
            return event
        ended = transitions.finish(event, status, rt.expiry_ms())
        try:
            rt.table.write(*rt.log.revise(event, ended))
        except Refused:
            event = rt.log.again(event) or ended
            raise
        report.finished(rt.telemetry, ended)
        return ended

    return rt.optimistically(write)


def end_for_staff(rt: Runtime, snapshot: Snapshot, event: Event, status: EventStatus, changed: Feed) -> Event:
    """Commits together with a change of the feed, which refuses the next claim of a sender that has read the event."""
    rt.log.await_touched(snapshot.feed)
    ended = transitions.finish(event, status, rt.expiry_ms())
    feed = transitions.ended_by_staff(changed, ended)
    rt.table.write(rt.integrations.save_feed(snapshot.feed, feed), *rt.log.revise(event, ended))
    report.finished(rt.telemetry, ended)
    return ended
