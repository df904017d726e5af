"""Values that several kinds of item hold."""

import json
import zlib
from collections.abc import Sequence

from hookline.model.event import Attempt, Content, Outcome
from hookline.model.feed.batching import Receipt
from hookline.model.window import Window
from hookline.store.table import Item

BLANK: Item = dict.fromkeys(("payload", "resource", "subjects", "window"))
"""The values that erase an item's content."""


def content_values(content: Content) -> Item:
    window = content.window
    return {
        "type": content.type,
        "occurred": content.occurred_us,
        "payload": zlib.compress(content.payload) if content.payload else None,
        "resource": content.resource,
        "window": window and (window.first, window.last),
        "received": content.received_ms or None,
        "subjects": content.subjects or None,
        "trace": content.traceparent,
    }


def read_content(item: Item) -> Content:
    return Content(
        type=item["type"],
        occurred_us=item["occurred"],
        payload=zlib.decompress(item["payload"]) if "payload" in item else b"",
        resource=item.get("resource"),
        window=Window(*item["window"]) if "window" in item else None,
        received_ms=item.get("received", 0),
        subjects=item.get("subjects", ()),
        traceparent=item.get("trace"),
    )


def dump_attempts(attempts: Sequence[Attempt]) -> str | None:
    """Returns the attempts as JSON. Conditional writes compare this text, so its spelling can never change."""
    rows = [[a.started_ms, a.duration_ms, a.host, a.outcome.status or a.outcome.error] for a in attempts]
    return json.dumps(rows, separators=(",", ":")) if rows else None


def read_attempts(text: str | None) -> tuple[Attempt, ...]:
    return tuple(
        Attempt(started_ms, duration_ms, host, Outcome(status=end) if isinstance(end, int) else Outcome(error=end))
        for started_ms, duration_ms, host, end in json.loads(text or "[]")
    )


def dump_receipt(receipt: Receipt) -> tuple[str | None, tuple[int, ...], tuple[int, ...]]:
    """Returns the attempt, and the first and the last sequence of each run without a gap."""
    sequences = sorted(receipt.sequences)
    firsts = tuple(sequence for sequence in sequences if sequence - 1 not in receipt.sequences)
    lasts = tuple(sequence for sequence in sequences if sequence + 1 not in receipt.sequences)
    return dump_attempts([receipt.attempt]), firsts, lasts


def read_receipt(attempt: str, firsts: tuple[int, ...], lasts: tuple[int, ...]) -> Receipt:
    runs = (range(first, last + 1) for first, last in zip(firsts, lasts, strict=True))
    return Receipt(frozenset().union(*runs), read_attempts(attempt)[0])


def changes(before: Item, after: Item) -> Item:
    """Returns the attributes that differ. Writing only these keeps what someone else has written since."""
    return {name: value for name, value in after.items() if value != before[name]}


def ttl(expires_ms: int | None) -> int | None:
    """Returns the expiry in seconds, rounded up, as DynamoDB's time to live needs it."""
    return None if expires_ms is None else -(-expires_ms // 1000)
