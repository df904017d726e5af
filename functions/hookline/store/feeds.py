"""The attributes of a feed's item."""

from dataclasses import astuple

from hookline.model.event import Retry
from hookline.model.feed.batching import Batching, Receipt
from hookline.model.feed.brake import Brake
from hookline.model.feed.feed import Feed, FeedStatus, Lease, Touch
from hookline.model.feed.renewal import Renewal
from hookline.store.codec import dump_attempts, read_attempts
from hookline.store.table import Item


def feed_values(feed: Feed) -> Item:
    return {
        "status": feed.status.value,
        "version": feed.version,
        "saves": feed.saves or None,
        "generation": feed.generation,
        "cursor": feed.cursor,
        "healthy": feed.healthy_ms,
        "epoch": feed.epoch,
        "cancelled_through": feed.cancelled_through,
        "reconnected": feed.reconnected_ms,
        "due": feed.due_ms,
        "timers": feed.timers,
        "lease": feed.lease and (feed.lease.owner, feed.lease.until_ms),
        "failures": feed.failures,
        "last_ok": feed.last_ok_ms,
        "last_error": feed.last_error,
        "reason": feed.reason,
        "returns_to": feed.returns_to and feed.returns_to.value,
        "deaths": feed.deaths or None,
        "deaths_told": feed.deaths_told or None,
        "dead_alert": feed.dead_alert_ms,
        "told_behind": feed.told_behind or None,
        "ping_wanted": feed.ping_wanted,
        "ping_asked": feed.ping_asked_ms,
        "last_ping": feed.last_ping and dump_attempts([feed.last_ping]),
        "sender_touch": _dump_touch(feed.sender_touch),
        "staff_touch": _dump_touch(feed.staff_touch),
        "last_start": feed.last_start_ms or None,
        "batching": astuple(feed.batching) if feed.batching != Batching() else None,
        "receipt": _dump_receipt(feed.receipt),
        "failing": " ".join(feed.failing) or None,
        "brake": feed.brake and astuple(feed.brake),
        "failed": feed.failed_ms or None,
        "failing_until": feed.failing_ms or None,
        "refusals": feed.refusals or None,
        "recent_refusals": feed.recent_refusals or None,
        "check": feed.check,
        "token_generation": feed.renewal.generation or None,
        "repeating": " ".join(feed.renewal.repeating) or None,
        "warned_of": feed.warned_of_ms or None,
    }


def read_feed(integration: str, item: Item) -> Feed:
    return Feed(
        id=integration,
        status=FeedStatus(item["status"]),
        version=item["version"],
        saves=item.get("saves", 0),
        generation=item["generation"],
        cursor=item["cursor"],
        healthy_ms=item["healthy"],
        epoch=item["epoch"],
        cancelled_through=item["cancelled_through"],
        reconnected_ms=item.get("reconnected"),
        due_ms=item.get("due"),
        timers=item["timers"],
        lease=Lease(*item["lease"]) if "lease" in item else None,
        failures=item["failures"],
        last_ok_ms=item.get("last_ok"),
        last_error=item.get("last_error"),
        reason=item.get("reason"),
        returns_to=FeedStatus(item["returns_to"]) if "returns_to" in item else None,
        deaths=item.get("deaths", 0),
        deaths_told=item.get("deaths_told", 0),
        dead_alert_ms=item.get("dead_alert"),
        told_behind=item.get("told_behind", False),
        ping_wanted=item["ping_wanted"],
        ping_asked_ms=item.get("ping_asked"),
        last_ping=next(iter(read_attempts(item.get("last_ping"))), None),
        sender_touch=_read_touch(*item["sender_touch"]) if "sender_touch" in item else None,
        staff_touch=_read_touch(*item["staff_touch"]) if "staff_touch" in item else None,
        last_start_ms=item.get("last_start", 0),
        batching=Batching(*item.get("batching", ())),
        receipt=_read_receipt(*item["receipt"]) if "receipt" in item else None,
        failing=tuple(item.get("failing", "").split()),
        brake=Brake(*item["brake"]) if "brake" in item else None,
        failed_ms=item.get("failed", 0),
        failing_ms=item.get("failing_until", 0),
        refusals=item.get("refusals", 0),
        recent_refusals=item.get("recent_refusals", 0),
        check=item.get("check"),
        renewal=Renewal(item.get("token_generation", 0), tuple(item.get("repeating", "").split())),
        warned_of_ms=item.get("warned_of", 0),
    )


def _dump_touch(touch: Touch | None) -> tuple[int, ...] | None:
    """The wait's own sequence is stored only if it differs: a line may wait in the name of an event that has ended."""
    if touch is None or touch.retry is None:
        return (touch.sequence,) if touch else None
    own = () if touch.retry.sequence == touch.sequence else (touch.retry.sequence,)
    return touch.sequence, touch.retry.epoch, touch.retry.due_ms, *own


def _read_touch(sequence: int, epoch: int | None = None, due_ms: int = 0, own: int | None = None) -> Touch:
    return Touch(sequence, None if epoch is None else Retry(epoch, due_ms, sequence if own is None else own))


def _dump_receipt(receipt: Receipt | None) -> tuple[str | None, tuple[int, ...], tuple[int, ...]] | None:
    """The attempt, and the first and the last sequence of each run without a gap."""
    if receipt is None:
        return None
    sequences = sorted(receipt.sequences)
    firsts = tuple(sequence for sequence in sequences if sequence - 1 not in receipt.sequences)
    lasts = tuple(sequence for sequence in sequences if sequence + 1 not in receipt.sequences)
    return dump_attempts([receipt.attempt]), firsts, lasts


def _read_receipt(attempt: str, firsts: tuple[int, ...], lasts: tuple[int, ...]) -> Receipt:
    runs = (range(first, last + 1) for first, last in zip(firsts, lasts, strict=True))
    return Receipt(frozenset().union(*runs), read_attempts(attempt)[0])
