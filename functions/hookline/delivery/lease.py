"""A feed as one sender holds it: the claims, the progress that it saves, and the release of its lease."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hookline.events import report
from hookline.model.errors import NotFound
from hookline.model.feed import transitions
from hookline.model.feed.feed import CLAIM_MS, Feed, Lease, Snapshot
from hookline.model.feed.pace import Pace
from hookline.model.partner.policy import Policy
from hookline.model.schedules import schedule_for
from hookline.model.times import SECOND_MS
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import Write

_SAVE_EVERY = 100
"""Events between writes of the cursor. After a crash the next sender reads these again, and finds them finished."""


class Busy(Exception):
    """Another sender holds the feed, and may yet crash: the wake-up must come back."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease


@dataclass(frozen=True, slots=True)
class Claim:
    """Leave to start the requests that were decided from `snapshot`."""

    snapshot: Snapshot
    asked_ms: int
    granted_ms: int

    def holds(self, at_ms: int) -> bool:
        return at_ms <= self.asked_ms + CLAIM_MS


class LeasedFeed:
    def __init__(self, rt: Runtime, snapshot: Snapshot, deadline_ms: int, owner_prefix: str = "") -> None:
        self._rt = rt
        self._owner = owner_prefix + rt.clock.token()
        self._deadline_ms = deadline_ms
        self.snapshot = snapshot
        self.read_ms = rt.clock.now_ms()
        self.schedule = schedule_for(snapshot)
        self.pace = Pace()
        self.ok_ms: int | None = None
        """The latest 2xx that the stored feed does not show yet."""
        self.confirmed_ms: int | None = None
        """When a call began that has since shown the feed to be unchanged. The next claim need not ask again."""
        self._check_lease(snapshot.feed)
        rt.log.await_touched(snapshot.feed)

    @property
    def feed(self) -> Feed:
        return self.snapshot.feed

    @property
    def policy(self) -> Policy:
        return self.snapshot.integration.policy

    @property
    def holds_lease(self) -> bool:
        return self.feed.lease is not None and self.feed.lease.owner == self._owner

    def reload(self, *, landed: bool = False) -> None:
        known, store = self.snapshot, self._rt.integrations
        self.confirmed_ms, self.read_ms = None, self._rt.clock.now_ms()
        now = (store.landed_snapshot if landed else store.snapshot)(known.feed.id)
        if now is None or now.integration.created_ms != known.integration.created_ms:
            raise NotFound(f"{known.feed.id} was deleted")
        self._check_lease(now.feed)
        if touched := now.feed.touches != known.feed.touches:
            self._rt.log.await_touched(now.feed)
        self.snapshot = now
        # A lost sender's write may have closed a batch late, and that leaves the version as it was.
        overtaken = now.feed.batches.receipt != known.feed.batches.receipt and not self.holds_lease
        if touched or overtaken or now.feed.version != known.feed.version:
            self.reschedule()
        else:
            self.schedule.extend_to(now.counter.last_sequence)

    def reschedule(self) -> None:
        self.schedule = schedule_for(self.snapshot, self.schedule)

    def confirm(self) -> None:
        """Sets `confirmed_ms`, unless the feed has changed. It takes the lease, and saves the progress now and then."""
        claimed = self.claimed()
        ends_a_streak = self.ok_ms is not None and (self.feed.last_error is not None or self.feed.streak.refusals > 0)
        if claimed.lease != self.feed.lease or claimed.cursor >= self.feed.cursor + _SAVE_EVERY or ends_a_streak:
            try:
                self.save(claimed)
            except Refused:
                self.confirmed_ms = None
        else:  # Under a lease already held, a consistent read decides exactly as the write would, at a fifth the price.
            asked_ms = self._rt.clock.now_ms()
            self.confirmed_ms = asked_ms if self.is_current() else None

    def claim(self) -> Claim | None:
        """None if the feed has changed, or may have while the answer was on its way. Then decide everything again."""
        if self.confirmed_ms is None or self._lease() != self.feed.lease:
            self.confirm()
        asked_ms, self.confirmed_ms = self.confirmed_ms, None
        claim = None if asked_ms is None else Claim(self.snapshot, asked_ms, self._rt.clock.now_ms())
        return claim if claim and claim.holds(claim.granted_ms) else None

    def is_current(self) -> bool:
        return self._rt.integrations.feed_version(self.feed.id) == self.feed.version

    def release(self, due_ms: int | None) -> bool:
        last_start_ms = self.pace.last_start_ms if self.policy.spacing_ms else 0
        try:
            self.save(transitions.release(self.progressed(), due_ms, self._rt.clock.now_ms(), last_start_ms))
        except Refused:
            return False
        return True

    def abandon(self) -> None:
        self.save_until_accepted(
            lambda feed: transitions.abandon(feed, self._rt.clock.now_ms()) if self.holds_lease else None
        )

    def save_until_accepted(self, change: Callable[[Feed], Feed | None]) -> None:
        def write() -> None:
            try:
                if feed := change(self.progressed()):
                    self.save(feed)
            except Refused:
                self.reload()
                raise

        self._rt.optimistically(write)

    def progressed(self) -> Feed:
        found_ms = self.schedule.last_ok_ms if self.schedule.last_ok_ms > (self.feed.streak.last_ok_ms or 0) else None
        return transitions.advance(self.feed, self.schedule.cursor, self.ok_ms or found_ms)

    def claimed(self) -> Feed:
        """The feed with this sender's progress and its lease."""
        return transitions.claim(self.progressed(), self._lease())

    def save(self, feed: Feed, *also: Write) -> None:
        asked_ms, feed = self._rt.clock.now_ms(), replace(feed, saves=self.feed.saves + 1)
        self._rt.table.write(self._rt.integrations.save_turn(self.feed, feed), *also)
        report.status(self._rt.telemetry, self.feed, feed)
        self.snapshot = replace(self.snapshot, feed=replace(feed, signals=()) if feed.signals else feed)
        self.ok_ms, self.confirmed_ms = None, asked_ms

    def _lease(self) -> Lease:
        # Lambda may kill the function at its deadline with a request just sent, which the partner then still serves.
        held_ms = self.feed.lease.until_ms if self.feed.lease and self.holds_lease else 0
        return Lease(self._owner, max(held_ms, self._deadline_ms + self.policy.timeout_seconds * SECOND_MS))

    def _check_lease(self, feed: Feed) -> None:
        self.pace.heed(feed.last_start_ms)
        if feed.lease and feed.lease.owner != self._owner:
            if feed.leased(self._rt.clock.now_ms()):
                raise Busy(feed.lease)
            self.pace.heed(feed.lease.until_ms)  # Its holder never said when its last request started.
