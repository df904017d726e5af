"""What the audit looks for: states that no correct run leaves behind, told apart from work that is only waiting."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from hookline.model.event import Event, EventStatus, Retry
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.feed.lines import Line
from hookline.model.partner.policy import Order
from hookline.model.signals import Alert
from hookline.model.times import DAY_MS, MINUTE_MS

EVERY_MS = 5 * MINUTE_MS
_BUSY_EVERY_MS = MINUTE_MS - 10_000
_BUSY_FROM = 2000
_IDLE_EVERY_MS = 6 * 60 * MINUTE_MS


class Fault(StrEnum):
    STRANDED = "stranded"
    UNSTAMPED = "unstamped"
    HOLE = "hole"
    RETRY = "retry"


@dataclass(frozen=True, slots=True)
class Finding:
    integration: str
    created_ms: int
    """The integration's creation time, which tells it from a deleted one of the same id."""
    fault: Fault
    sequence: int
    through: int
    """The last sequence of a hole, and otherwise the same as `sequence`."""
    found_ms: int

    def __str__(self) -> str:
        event = f"Event {self.sequence} of {self.integration}"
        match self.fault:
            case Fault.STRANDED:
                again = f"hookline redeliver {self.integration} {self.sequence} --same-data"
                return f"{event} was pending where no sender would find it. It is now dead; `{again}` sends it."
            case Fault.UNSTAMPED:
                return f"{event} was cancelled or superseded, but would never have expired. That is mended."
            case Fault.RETRY:
                return f"{event} had a retry that no sender would have served. That is mended."
        if self.through > self.sequence:
            event = f"Each event from {self.sequence} to {self.through} of {self.integration}"
        return f"{event} is missing from the table, and cannot have expired. Publish it again under a new key."

    def as_alert(self) -> Alert:
        return Alert(self.integration, f"{self.integration} failed its audit", str(self), "doctor", "audit")


@dataclass(frozen=True, slots=True)
class Position:
    sequence: int
    floor_ms: int
    """A time before every later event was recorded, so none expires until the retention has passed since then."""


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a feed is audited. An event is checked once recorded (`seen`), and once it must have `ended`."""

    created_ms: int
    """The integration's creation time, which tells it from a deleted one of the same id."""
    at_ms: int
    cancelled_through: int
    seen: Position
    ended: Position
    counted: int = 0
    """The sequence up to which the daily totals are complete."""

    @classmethod
    def of(cls, snapshot: Snapshot, stored: "Progress | None") -> "Progress":
        created_ms, before_first = snapshot.integration.created_ms, snapshot.counter.first_sequence - 1
        if stored and stored.created_ms == created_ms and stored.ended.sequence >= before_first:
            return stored
        start = Position(before_first, created_ms)
        return cls(created_ms, 0, 0, start, start, before_first)

    def is_first_of_day(self, snapshot: Snapshot, now_ms: int) -> bool:
        """Returns whether this is the day's first audit. Days count from the feed's creation, to spread the load."""
        created_ms = snapshot.integration.created_ms
        return (now_ms - created_ms) // DAY_MS > max(self.at_ms - created_ms, 0) // DAY_MS

    def is_through(self, snapshot: Snapshot) -> bool:
        """Returns whether every event of the feed has been audited and counted."""
        return min(self.ended.sequence, self.counted) >= snapshot.counter.last_sequence

    def is_due(self, snapshot: Snapshot, now_ms: int) -> bool:
        # An idle feed is audited rarely, because its audit only raises `floor_ms`. A busy one is at every sweep,
        # because a report must read all that the audit has not counted.
        is_busy = snapshot.counter.last_sequence >= self.seen.sequence + _BUSY_FROM
        every_ms = _IDLE_EVERY_MS if self.is_through(snapshot) else _BUSY_EVERY_MS if is_busy else EVERY_MS
        return not snapshot.integration.deleting and now_ms >= self.at_ms + every_ms


def ended_through(snapshot: Snapshot, waits: Iterable[Retry]) -> int:
    """Returns the sequence through which every event must be stamped as ended. `waits` are those that senders serve."""
    feed = snapshot.feed
    open_ = [*(wait.sequence for wait in waits), *(feed.batches.receipt.sequences if feed.batches.receipt else ())]
    return min(feed.passed, snapshot.counter.last_sequence, *(sequence - 1 for sequence in open_))


def is_forgotten(event: Event, snapshot: Snapshot, *, listed: bool, line: Line | None) -> bool:
    """Returns whether nothing will send or stamp the event. `listed` says whether senders can find its retry."""
    feed = snapshot.feed
    if event.status is not EventStatus.PENDING or event.sequence > feed.passed or feed.has_delivered(event.sequence):
        return False
    in_line = line is not None and line.wait.sequence <= event.sequence
    return event.sequence <= feed.cancelled_through or not (in_line or (listed and snapshot.order is Order.NONE))


def is_asleep(snapshot: Snapshot, wait: Retry, now_ms: int) -> bool:
    """Returns whether the wait is over but the feed is not due, so that not even the sweeper would wake it."""
    feed = snapshot.feed
    serving = feed.status is FeedStatus.ACTIVE and snapshot.order is not Order.FEED
    coming = feed.lease is not None or feed.due_by(now_ms + MINUTE_MS)  # Another function's clock may be ahead.
    due_ms = max(feed.retry_ms(wait), feed.braking.round_ms, feed.quiet_ms)
    return serving and due_ms <= now_ms and not coming
