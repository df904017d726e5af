"""Stores the end of an event: a stamp, a delivery, or an end that staff give it."""

from collections.abc import Sequence
from dataclasses import replace

from hookline.events import report
from hookline.model.errors import NotFound
from hookline.model.event import Attempt, Event, EventStatus
from hookline.model.feed import transitions
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.lines import Line, line_of
from hookline.model.partner.policy import Order
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused


def stamp(rt: Runtime, event: Event, status: EventStatus) -> Event:
    """Stores the status that a disconnect or a newer event gave a pending event. Returns the event as it ended."""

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


def stamp_each(rt: Runtime, statuses: Sequence[tuple[Event, EventStatus]]) -> list[Event]:
    """Stamps many events in few calls, and returns them as they ended."""
    expires_ms = rt.expiry_ms()
    stamped = _revised(rt, [(event, transitions.finish(event, status, expires_ms)) for event, status in statuses])
    for ended in stamped.values():
        report.finished(rt.telemetry, ended)
    return [stamped.get(event.sequence) or stamp(rt, event, status) for event, status in statuses]


def _deliver(rt: Runtime, event: Event, attempt: Attempt) -> Event:
    """Stores a 2xx, which outweighs any other end that the event has come to meanwhile."""

    def write() -> Event:
        nonlocal event
        if event.status is EventStatus.DELIVERED:
            return event  # An earlier try of this write went through.
        delivered = transitions.succeed(event, attempt, rt.expiry_ms())
        try:
            rt.table.write(*rt.log.revise(event, delivered))
        except Refused:
            event = again(rt, event)
            raise
        return delivered

    return rt.optimistically(write)


def deliver_each(rt: Runtime, answered: Sequence[tuple[Event, Attempt]]) -> list[Event]:
    """Stores many 2xx answers in few calls, and returns the events as they are stored."""
    expires_ms = rt.expiry_ms()
    delivered = _revised(rt, [(event, transitions.succeed(event, attempt, expires_ms)) for event, attempt in answered])
    left = [(event, attempt) for event, attempt in answered if event.sequence not in delivered]
    delivered |= {event.sequence: event for event in rt.threads.each(lambda each: _deliver(rt, *each), left)}
    return [delivered.get(event.sequence, event) for event, _ in answered]


def again(rt: Runtime, event: Event) -> Event:
    if stored := rt.log.again(event):
        return stored
    raise NotFound(f"{event.integration} was deleted")


def end_for_staff(rt: Runtime, snapshot: Snapshot, event: Event, status: EventStatus, *, unblocks: bool) -> Event:
    """Ends an event and changes its feed in one write, so that a sender which has read it is refused its claim.

    With `unblocks`, the wait that the event's feed or line was in ends too.
    """
    rt.log.await_touched(snapshot.feed)
    ended, feed = transitions.finish(event, status, rt.expiry_ms()), snapshot.feed
    ended = replace(ended, skipped=status is EventStatus.DEAD)
    waiting = _waiting_line(rt, snapshot, event) if unblocks else None
    ready = waiting and Line.ready(waiting.name, waiting.wait.sequence)
    if ready:
        changed = transitions.rouse(feed, rt.clock.now_ms())
    elif unblocks and snapshot.order is Order.FEED:
        changed = transitions.unblocked(feed, rt.clock.now_ms())
    else:
        changed = transitions.touch(feed)
    saved = rt.integrations.save_feed(feed, transitions.ended_by_staff(changed, ended, ready))
    rt.table.write(saved, *rt.log.revise(event, ended), *rt.lines.replace(feed, waiting, ready))
    report.finished(rt.telemetry, ended)
    return ended


def _waiting_line(rt: Runtime, snapshot: Snapshot, event: Event) -> Line | None:
    lines = rt.lines.named(snapshot.feed, [line_of(event)]) if snapshot.order is Order.RESOURCE else {}
    return next((line for line in lines.values() if line.has_failed), None)


def _revised(rt: Runtime, changes: Sequence[tuple[Event, Event]]) -> dict[int, Event]:
    """Tries the changes once in bulk, and returns the stored events by sequence. A lone change is not tried."""
    return {new.sequence: new for new in rt.log.revise_each(changes)} if len(changes) > 1 else {}
