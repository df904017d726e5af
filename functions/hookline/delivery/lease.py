"""A sender's writes: its claims, the outcomes, and the release of its lease."""

from collections.abc import Callable
from dataclasses import replace

from hookline.delivery.schedules import Delivery, EventsWanted, schedule_for
from hookline.feed import transitions
from hookline.feed.event import Attempt, Event, EventStatus
from hookline.feed.feed import Feed, Lease, Snapshot
from hookline.log import endings, report
from hookline.platform.errors import NotFound
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import Write

_SAVE_EVERY = 100
"""Events between writes of the cursor. After a crash the next sender reads these again, and finds them finished."""


class Busy(Exception):
    """Another sender holds the feed, and may yet crash: the wake-up must come back."""

    def __init__(self, until_ms: int) -> None:
        self.until_ms = until_ms


class LeasedFeed:
    def __init__(self, rt: Runtime, snapshot: Snapshot, owner: str) -> None:
        self._rt = rt
        self._owner = owner
        self._ok_ms: int | None = None
        self.snapshot = snapshot
        self.schedule = schedule_for(snapshot)
        self._check_lease(snapshot.feed)
        rt.log.await_touched(snapshot.feed)

    @property
    def feed(self) -> Feed:
        return self.snapshot.feed

    @property
    def holds_lease(self) -> bool:
        return self.feed.lease is not None and self.feed.lease.owner == self._owner

    def reload(self, *, landed: bool = False) -> None:
        known, store = self.snapshot, self._rt.integrations
        now = (store.landed_snapshot if landed else store.snapshot)(known.feed.id)
        if now is None or now.integration.created_ms != known.integration.created_ms:
            raise NotFound(f"{known.feed.id} was deleted")
        self._check_lease(now.feed)
        if touched := now.feed.touches != known.feed.touches:
            self._rt.log.await_touched(now.feed)
        self.snapshot = now
        if touched or now.feed.version != known.feed.version:
            self.schedule = schedule_for(now, self.schedule)
        else:
            self.schedule.extend_to(now.counter.last_sequence)

    def take(self, now_ms: int) -> Delivery | None:
        """What may go next, if one more page of the log holds any."""
        for wanted in self.schedule.wants(now_ms):
            if isinstance(wanted, EventsWanted):
                wanted.found = self._rt.log.get_many(self.feed.id, wanted.sequences)
            else:
                wanted.found = self._rt.log.retries(self.feed.id, wanted.count)
        return self.schedule.take()

    def claim(self, until_ms: int) -> bool:
        """False if the feed has changed: whatever was decided from the old one must be decided again."""
        held = self.feed.lease.until_ms if self.feed.lease and self.holds_lease else 0
        # Under a lease already held, a consistent read decides exactly as the write would, at a fifth of the price.
        if until_ms <= held and self.schedule.cursor < self.feed.cursor + _SAVE_EVERY and not self._ends_a_streak:
            return self._is_current()
        try:
            self._save(transitions.claim(self._progressed(), Lease(self._owner, max(held, until_ms))))
        except Refused:
            return False
        return True

    def true_status(self, event: Event) -> EventStatus:
        return transitions.true_status(event, self.feed, covered=bool(self._rt.states.covered([event])))

    def stamp_ended(self, delivery: Delivery) -> bool:
        """True if any of its events has ended without being sent. Those are stored so, and the rest are put back."""
        statuses = [(event, self.true_status(event)) for event in delivery.events]
        if all(status is EventStatus.PENDING for _, status in statuses):
            return False
        # A cancellation is read off the feed, and by now the id and the events may be a namesake's.
        if any(status is EventStatus.CANCELLED for _, status in statuses) and not self._is_current():
            self.schedule.put_back(delivery.events)
            self.reload()
            return True
        for event, status in reversed(statuses):
            self.schedule.done(event if status is EventStatus.PENDING else endings.stamp(self._rt, event, status))
        return True

    def close(self, delivery: Delivery, attempt: Attempt, claimed: Snapshot) -> None:
        """Records an attempt's outcome, whatever has happened to the feed or the events since it was `claimed`."""
        answered = delivery.events if attempt.outcome.ok else delivery.events[:1]
        # Only those still out, since a call that failed midway is made again.
        self.schedule.put_back(filter(self.schedule.is_out, delivery.events[len(answered) :]))
        for event in filter(self.schedule.is_out, answered):
            self._close_event(event, attempt, claimed)

    def _close_event(self, event: Event, attempt: Attempt, claimed: Snapshot) -> None:
        rt, made_before = self._rt, len(event.attempts)

        def write() -> Event | None:
            nonlocal event
            if any(made.started_ms == attempt.started_ms for made in event.attempts[made_before:]):
                return event  # An earlier try of this write went through.
            try:
                if attempt.outcome.ok:
                    return self._write_success(event, attempt)
                if not self.snapshot.integration.has_url_of(claimed.integration):
                    # The old URL's failure says nothing about the event. No write will tell if staff have ended it.
                    event = rt.log.again(event) or _deleted(event)
                    return None
                return self._write_failure(event, attempt, claimed.feed.epoch)
            except Refused:
                # If the event shows that an earlier try went through, the feed must show its wait.
                event = rt.log.again(event) or _deleted(event)
                self.reload(landed=True)
                raise

        closed = rt.optimistically(write)
        if attempt.outcome.ok:
            self._ok_ms = attempt.ended_ms
        self.schedule.done(closed or event)
        report.attempt(rt.telemetry, closed or replace(event, attempts=(*event.attempts, attempt)))

    def close_ping(self, attempt: Attempt) -> None:
        asked_ms = self.feed.ping_asked_ms

        def change(feed: Feed) -> Feed | None:
            recorded = feed.last_ping is not None and feed.last_ping.started_ms == attempt.started_ms
            if recorded and not feed.ping_due(attempt.started_ms):
                return None
            return transitions.pinged(feed, self.snapshot.integration.policy, attempt, asked_ms)

        self._save_until_accepted(change)
        self.schedule = schedule_for(self.snapshot, self.schedule)

    def release(self, due_ms: int | None) -> bool:
        try:
            self._save(transitions.release(self._progressed(), due_ms, self._rt.clock.now_ms()))
        except Refused:
            return False
        return True

    def abandon(self) -> None:
        self._save_until_accepted(
            lambda feed: transitions.abandon(feed, self._rt.clock.now_ms()) if self.holds_lease else None
        )

    def _write_success(self, event: Event, attempt: Attempt) -> Event:
        delivered = transitions.succeed(event, attempt, self._rt.expiry_ms())
        self._rt.table.write(*self._rt.log.revise(event, delivered))
        return delivered

    def _write_failure(self, event: Event, attempt: Attempt, epoch: int) -> Event:
        feed, failed = transitions.fail(
            self._progressed(),
            self.snapshot.integration.policy,
            event,
            attempt,
            status=self.true_status(event),
            epoch=epoch,
            expires_ms=self._rt.expiry_ms(),
        )
        self._save(feed, *self._rt.log.revise(event, failed))
        return failed

    def _save_until_accepted(self, change: Callable[[Feed], Feed | None]) -> None:
        def write() -> None:
            try:
                if feed := change(self._progressed()):
                    self._save(feed)
            except Refused:
                self.reload()
                raise

        self._rt.optimistically(write)

    @property
    def _ends_a_streak(self) -> bool:
        return self._ok_ms is not None and self.feed.last_error is not None

    def _is_current(self) -> bool:
        return self._rt.integrations.feed_version(self.feed.id) == self.feed.version

    def _progressed(self) -> Feed:
        found_ms = self.schedule.last_ok_ms if self.schedule.last_ok_ms > (self.feed.last_ok_ms or 0) else None
        return transitions.advance(self.feed, self.schedule.cursor, self._ok_ms or found_ms)

    def _save(self, feed: Feed, *also: Write) -> None:
        self._rt.table.write(self._rt.integrations.save_turn(self.feed, feed), *also)
        report.status(self._rt.telemetry, self.feed, feed)
        self.snapshot = replace(self.snapshot, feed=replace(feed, signals=()) if feed.signals else feed)
        self._ok_ms = None

    def _check_lease(self, feed: Feed) -> None:
        if feed.lease and feed.lease.owner != self._owner and feed.leased(self._rt.clock.now_ms()):
            raise Busy(feed.lease.until_ms)


def _deleted(event: Event) -> Event:
    raise NotFound(f"{event.integration} was deleted")
