"""The state of a feed, and the questions asked of it. Every change to it is in `transitions`."""

from dataclasses import dataclass
from enum import StrEnum

from hookline.model.event import Attempt, Event, Retry
from hookline.model.feed.batching import Batches
from hookline.model.feed.brake import Braking
from hookline.model.feed.renewal import Renewal
from hookline.model.feed.streak import Streak
from hookline.model.partner.integration import Integration
from hookline.model.partner.policy import Order
from hookline.model.signals import Signal
from hookline.model.times import MINUTE_MS, SECOND_MS

EARLY_MS = 2000
"""A wake-up may come this much before its time. The sender then sleeps, because no second wake-up will follow."""

CLAIM_MS = 2000
"""A request starts within this time of its claim, or is claimed again. So staff's changes apply within this time."""

CONFIRMED_MS = 500
"""One confirmation of the feed serves all claims for this long, and staff's changes wait as long before they return."""

_LATE_WRITE_MS = 5 * MINUTE_MS
"""A generous bound on the time from reading the clock until a write that holds that reading has landed."""

_REFUSING_FROM = 3
_FULL_BATCHES = Batches()
_NO_BRAKE = Braking()
_NO_RENEWAL = Renewal()


class FeedStatus(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    HELD = "held"
    DISCONNECTED = "disconnected"


@dataclass(frozen=True, slots=True)
class Lease:
    owner: str
    until_ms: int

    @staticmethod
    def owner_from(queue: str, token: str) -> str:
        return f"{queue}-{token}" if queue else token

    @property
    def queue(self) -> str:
        """The name of the queue whose wake-up started the holder. The usual queue's name is empty."""
        return self.owner.rpartition("-")[0]


@dataclass(frozen=True, slots=True)
class Touch:
    """An event that was changed in one transaction with its feed, and the wait that this gave it or its line.

    The feed's item may land before the event's. So whoever reads the log, or replaces a touch, first waits for the
    items that the feed's touches name.
    """

    sequence: int
    retry: Retry | None = None


@dataclass(frozen=True, slots=True)
class Pings:
    wanted: bool = False
    """A ping is still to be sent, which someone has asked for as a test, or the brake has."""
    for_brake: bool = False
    example: str | None = None
    """The type whose example is wanted, in the place of a ping."""
    asked_ms: int | None = None
    last: Attempt | None = None
    check: int | None = None
    """Set while a ping must go before the next event. The value is the version that asked for the check, so that a
    ping which was sent before a later change does not count for that change."""

    @property
    def is_asked(self) -> bool:
        """Whether someone is waiting for a test ping."""
        return self.wanted and not self.for_brake


@dataclass(frozen=True, slots=True)
class Told:
    """What staff have been alerted to, so that no alert is repeated."""

    deaths: int = 0
    """How many events senders have given up. Only senders write it, so the sweeper's alert cannot lose a death."""
    deaths_counted: int = 0
    """How many of those deaths an alert has counted."""
    dead_alert_ms: int | None = None
    behind: bool = False
    """Staff have been alerted to the present backlog."""
    certificate_expiry_ms: int = 0
    """The expiry of the client certificate that staff were last alerted to."""


@dataclass(frozen=True, slots=True)
class Feed:
    """The sender's state. Staff write it too; ingest never does."""

    id: str
    status: FeedStatus
    version: int
    """Fences writes to the feed and a sender's claims, and names the feed's timers and wake-ups. A lease holder's
    progress does not raise it, so a busy sender cannot starve staff."""
    cursor: int
    """Events up to here are finished, or are among the retries or in a stored line."""
    streak: Streak

    # Why the feed is stopped, and what its last disconnection cut off.
    reason: str | None = None
    returns_to: FeedStatus | None = None
    """The own status of an endpoint that was stopped along with its main integration. A resume brings it back."""
    cancelled_through: int = 0
    reconnected_ms: int | None = None

    # Who is sending, and when a sender is next needed.
    lease: Lease | None = None
    due_ms: int | None = None
    """When a sender is next needed. Nothing goes earlier if the feed is paused, or ordered as a whole."""
    quiet_ms: int = 0
    """Until then only a test goes, in any mode, because of a `Retry-After` or a failing token endpoint."""
    timers: tuple[int, ...] = ()
    """The future due times that already have a timer."""
    last_start_ms: int = 0
    """Under a rate limit, when the last request of the last turn started."""

    # The fences other than the version.
    epoch: int = 0
    """Fences waits. It rises when staff or a ping end them, and a wait from an earlier epoch is void."""
    saves: int = 0
    """Fences senders' writes, many of which keep the version. A write that was reported as failed may yet commit."""
    sender_touch: Touch | None = None
    staff_touch: Touch | None = None

    # The state of each mode of delivery.
    batches: Batches = _FULL_BATCHES
    braking: Braking = _NO_BRAKE
    renewal: Renewal = _NO_RENEWAL

    pings: Pings = Pings()
    told: Told = Told()
    signals: tuple[Signal, ...] = ()
    """The signals that the next write is to carry."""

    @property
    def last_error(self) -> str | None:
        return self.streak.last_failure.text if self.streak.last_failure else None

    @property
    def passed(self) -> int:
        """The sequence up to which no event awaits a first attempt."""
        return max(self.cursor, self.cancelled_through)

    @property
    def touches(self) -> list[Touch]:
        return [touch for touch in (self.sender_touch, self.staff_touch) if touch]

    @property
    def is_refusing(self) -> bool:
        return self.status is FeedStatus.ACTIVE and self.streak.refusals >= _REFUSING_FROM

    def has_gap_after(self, sequence: int, since_ms: int | None) -> bool:
        """Returns whether a disconnection kept events from being recorded after this sequence and this time."""
        if self.status is FeedStatus.DISCONNECTED:
            return True
        if self.reconnected_ms is None:
            return self.cancelled_through > 0 and sequence <= self.cancelled_through
        return sequence <= self.cancelled_through and (since_ms or 0) <= self.reconnected_ms

    def has_delivered(self, sequence: int) -> bool:
        return self.batches.receipt is not None and sequence in self.batches.receipt.sequences

    def leased(self, now_ms: int) -> bool:
        return self.lease is not None and now_ms < self.lease.until_ms

    def due_by(self, at_ms: int) -> bool:
        return self.due_ms is not None and self.due_ms <= at_ms

    def ping_due(self, at_ms: int) -> bool:
        return self.pings.wanted or (self.status is FeedStatus.PAUSED and self.due_by(at_ms) and at_ms >= self.quiet_ms)

    def retry_ms(self, retry: Retry) -> int:
        """Returns when a retry is due. A wait from an earlier epoch is void, so its retry is due at once."""
        return retry.due_ms if retry.epoch >= self.epoch else 0


@dataclass(frozen=True, slots=True)
class Counter:
    """Ingest's state. It is a separate item from the feed, so that ingest and the sender never conflict."""

    version: int
    """Fences appends. It rises with each, with an erasure, and with a staff change that rests on the last sequence."""
    first_sequence: int
    last_sequence: int
    recorded_ms: int | None = None
    """When the latest event was recorded, if that is known."""
    fenced_ms: int = 0
    """When an erasure last fenced this counter."""
    reserved_ms: int = 0
    """Until then producers' events wait, so that staff's copies can be recorded."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The three items of an integration, all as of one staff revision."""

    integration: Integration
    feed: Feed
    counter: Counter
    revision: int
    """Fences staff changes, and an append that was decided under older settings. All three items carry it."""

    @property
    def has_unsent(self) -> bool:
        return self.counter.last_sequence > self.feed.passed

    @property
    def is_connected(self) -> bool:
        return self.feed.status is not FeedStatus.DISCONNECTED

    @property
    def order(self) -> Order:
        return self.integration.policy.order

    def may_have_erased(self, received_ms: int) -> bool:
        """Returns whether an erasure so far, even from before the feed existed, may cover what was received then."""
        return received_ms <= max(self.counter.fenced_ms, self.integration.created_ms) + _LATE_WRITE_MS

    def repeats(self, first: Event) -> bool:
        """Returns whether a request that begins with this event is the one repeat after a 401."""
        return self.feed.renewal.is_repeat(self.integration.policy, first)

    @property
    def needs_check(self) -> bool:
        return self.feed.pings.check is not None and self.integration.policy.check_after_refusals is not None

    def may_send(self, at_ms: int) -> bool:
        return self.feed.status is FeedStatus.ACTIVE and at_ms >= self.opens_ms

    @property
    def opens_ms(self) -> int:
        """The time before which no event of the feed may go."""
        return max(self.feed.quiet_ms, (self.feed.due_ms or 0) if self.order is Order.FEED else 0)

    @property
    def reopens_ms(self) -> int | None:
        """When a feed that may not send now next needs a sender, for its events or for a ping."""
        if self.feed.status is FeedStatus.ACTIVE:
            return self.opens_ms
        return self.feed.due_ms and max(self.feed.due_ms, self.feed.quiet_ms)

    def is_held_back(self, at_ms: int) -> bool:
        """Returns whether the rate limit or the brake stops even a new event from going before the due time."""
        feed, spacing_ms = self.feed, self.integration.policy.spacing_ms
        opens_ms = max(feed.braking.opens_ms, feed.last_start_ms + spacing_ms if spacing_ms else 0)
        return feed.due_ms is not None and at_ms < feed.due_ms <= opens_ms

    def has_work(self, at_ms: int) -> bool:
        """Returns whether a sender is needed. A lease that was left behind counts, since its holder set no timer."""
        feed = self.feed
        if feed.lease is not None or feed.ping_due(at_ms):
            return True
        return self.may_send(at_ms) and not self.is_held_back(at_ms) and (self.has_unsent or feed.due_by(at_ms))

    def is_unserved(self, pending_since_ms: int, now_ms: int) -> bool:
        """Returns whether the feed's sender has died, or none has come for a minute."""
        feed = self.feed
        if feed.lease:  # A lease outlasts its holder by one request's timeout.
            return now_ms >= feed.lease.until_ms - self.integration.policy.timeout_seconds * SECOND_MS
        return now_ms >= max(pending_since_ms, feed.due_ms or 0) + MINUTE_MS

    def new_events_need_wakeup(self, now_ms: int) -> bool:
        """Returns False if a sender will come anyway, which bounds how many wake-ups a feed can have queued.

        A lease holder reads the counter again after it lets go, and a due time has its own wake-up.
        """
        feed = self.feed
        is_open = self.may_send(now_ms) and not self.is_held_back(now_ms)
        return self.has_unsent and is_open and feed.lease is None and not feed.due_by(now_ms)
