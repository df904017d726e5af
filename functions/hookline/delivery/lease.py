"""A feed as one sender holds it.

Only one sender at a time may send a feed's requests. It takes a *lease* with its first write, and other senders stay
away until the lease is released or runs out. The lease lasts one request's timeout longer than the function can live,
so the request of a sender that was killed is over before the next sender starts one.

Staff change a feed without waiting for the lease, and each of their changes raises the feed's version. So before every
request the sender needs a *claim*: proof, at most `CLAIM_MS` old, that the version is still the one from which it
decided. Any conditional write of the feed is such a *confirmation*, and so is a consistent read of the version. One
confirmation serves every claim for `CONFIRMED_MS`. When a claim is refused, the sender reloads the feed and decides
again.

A delivery writes only its event. The cursor and the time of the last 2xx are kept in memory, and go into whichever
write of the feed comes next. A crash loses nothing by this, since the next sender finds those events finished.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hookline.events import report
from hookline.model.errors import NotFound
from hookline.model.feed import transitions
from hookline.model.feed.feed import CLAIM_MS, CONFIRMED_MS, Feed, Lease, Snapshot
from hookline.model.feed.pace import Pace
from hookline.model.partner.policy import Policy
from hookline.model.schedules import schedule_for
from hookline.model.times import SECOND_MS
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import Write

_SAVE_EVERY = 100
"""How many events may be finished between writes of the cursor. After a crash the next sender reads them again."""


class Busy(Exception):
    """Another sender holds the feed, and may yet crash: the wake-up must come back."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease


@dataclass(frozen=True, slots=True)
class Claim:
    """Permission to start the requests that were decided from `snapshot`."""

    snapshot: Snapshot
    asked_ms: int
    granted_ms: int

    def holds(self, at_ms: int) -> bool:
        return at_ms <= self.asked_ms + CLAIM_MS


class LeasedFeed:
    def __init__(self, rt: Runtime, snapshot: Snapshot, deadline_ms: int, queue: str = "") -> None:
        self._rt = rt
        self._owner = Lease.owner_from(queue, rt.clock.token())
        self._deadline_ms = deadline_ms
        self.snapshot = snapshot
        self.read_ms = rt.clock.now_ms()
        self.schedule = schedule_for(snapshot)
        self.pace = Pace()
        self._ok_ms: int | None = None
        """The latest 2xx that the stored feed does not show yet."""
        self._confirmed_ms: int | None = None
        """When the call began that last confirmed the feed."""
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
        self._confirmed_ms, self.read_ms = None, self._rt.clock.now_ms()
        now = (store.landed_snapshot if landed else store.snapshot)(known.feed.id)
        if now is None or now.integration.created_ms != known.integration.created_ms:
            raise NotFound(f"{known.feed.id} was deleted")
        self._check_lease(now.feed)
        if touched := now.feed.touches != known.feed.touches:
            self._rt.log.await_touched(now.feed)
        self.snapshot = now
        if self._ok_ms == now.feed.streak.last_ok_ms:  # A write that seemed refused has stored this 2xx after all.
            self._ok_ms = None
        # A dead sender's write may have committed late and closed a batch, which does not raise the version.
        overtaken = now.feed.batches.receipt != known.feed.batches.receipt and not self.holds_lease
        if touched or overtaken or now.feed.version != known.feed.version:
            self.reschedule()
        else:
            self.schedule.extend_to(now.counter.last_sequence)

    def reschedule(self) -> None:
        self.schedule = schedule_for(self.snapshot, self.schedule)

    def note_success(self, ended_ms: int) -> None:
        """Remembers a 2xx for the next write of the feed."""
        self._ok_ms = ended_ms

    def needs_confirming(self, within_ms: int = 0) -> bool:
        """Returns whether a claim that is made within this time would have to ask the table."""
        is_fresh = self._rt.clock.now_ms() + within_ms < (self._confirmed_ms or 0) + CONFIRMED_MS
        return not is_fresh or self._needs_saving

    def confirm(self) -> None:
        """Confirms the feed, unless it has changed. This takes the lease, and saves the progress now and then."""
        if self._needs_saving:
            try:
                self.save(self.claimed())
            except Refused:
                self._confirmed_ms = None
        else:  # Under a lease already held, a consistent read decides exactly as the write would, at a fifth the price.
            asked_ms = self._rt.clock.now_ms()
            self._confirmed_ms = asked_ms if self.is_current() else None

    def claim(self) -> Claim | None:
        """Returns a claim, or None if the feed has changed or the confirmation took too long to be trusted."""
        if self.needs_confirming():
            self.confirm()
        if self._confirmed_ms is None:
            return None
        assert self.holds_lease, "only the holder of the lease sends"
        claim = Claim(self.snapshot, self._confirmed_ms, self._rt.clock.now_ms())
        return claim if claim.holds(claim.granted_ms) else None

    def is_current(self) -> bool:
        return self._rt.integrations.feed_version(self.feed.id) == self.feed.version

    def release(self, due_ms: int | None) -> bool:
        """Gives up the lease. Returns False if the feed has changed, and must be read again."""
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

    def save_until_accepted(self, change: Callable[[Feed], Feed | None], *also: Write) -> None:
        """Applies `change` to the feed, reloading after each refusal. A change that returns None writes nothing."""

        def write() -> None:
            try:
                if feed := change(self.progressed()):
                    self.save(feed, *also)
            except Refused:
                self.reload()
                raise

        self._rt.optimistically(write)

    def progressed(self) -> Feed:
        """Returns the feed with the progress that this sender has not stored yet."""
        # A 2xx that a dead sender left in the log ends no streak of failures that has gone on since.
        known_ms = max(self.feed.streak.last_ok_ms or 0, self.feed.streak.counted_ms)
        found_ms = self.schedule.last_ok_ms if self.schedule.last_ok_ms > known_ms else None
        return transitions.advance(self.feed, self.schedule.cursor, self._ok_ms or found_ms)

    def claimed(self) -> Feed:
        """Returns the feed with this sender's progress and its lease."""
        return transitions.claim(self.progressed(), self._lease())

    def save(self, feed: Feed, *also: Write) -> None:
        assert feed.cursor >= self.feed.cursor, "the cursor never goes back"
        asked_ms, feed = self._rt.clock.now_ms(), replace(feed, saves=self.feed.saves + 1)
        self._rt.table.write(self._rt.integrations.save_turn(self.feed, feed), *also)
        report.status(self._rt.telemetry, self.feed, feed)
        self.snapshot = replace(self.snapshot, feed=replace(feed, signals=()) if feed.signals else feed)
        self._ok_ms, self._confirmed_ms = None, asked_ms

    @property
    def _needs_saving(self) -> bool:
        feed = self.feed
        ends_a_streak = self._ok_ms is not None and (feed.last_error is not None or feed.streak.refusals > 0)
        return self._lease() != feed.lease or self.schedule.cursor >= feed.cursor + _SAVE_EVERY or ends_a_streak

    def _lease(self) -> Lease:
        # Lambda may kill the function at its deadline with a request just sent, which the partner then still serves.
        held_ms = self.feed.lease.until_ms if self.feed.lease and self.holds_lease else 0
        return Lease(self._owner, max(held_ms, self._deadline_ms + self.policy.timeout_seconds * SECOND_MS))

    def _check_lease(self, feed: Feed) -> None:
        self.pace.heed(feed.last_start_ms)
        if feed.lease and feed.lease.owner != self._owner:
            if feed.leased(self._rt.clock.now_ms()):
                raise Busy(feed.lease)
            self.pace.heed(feed.lease.until_ms)  # The dead holder did not store when its last request started.
