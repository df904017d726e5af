"""Builds the answer to an SQS batch: which messages must come back, and how soon."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from hookline.runtime import Runtime

_MAX_DELAY_SECONDS = 900


def came_from(record: Any, queue_url: str) -> bool:
    """Returns whether the record came from this queue. A queue's ARN and its URL both end with its name."""
    return bool(queue_url) and str(record.get("eventSourceARN")).endswith(f":{queue_url.rpartition('/')[2]}")


def backoff_seconds(record: Any, most: int = _MAX_DELAY_SECONDS) -> int:
    return min(1 << int(record["attributes"]["ApproximateReceiveCount"]), most)


def put_off(rt: Runtime, queue_url: str, record: Any, seconds: int | None = None) -> str:
    """Has a message offered again without waiting out the visibility timeout, and returns the message's id."""
    if seconds is None:
        seconds = backoff_seconds(record)
    with suppress(Exception):  # If this fails, the message comes back after the visibility timeout.
        rt.queues.offer_again(queue_url, record["receiptHandle"], seconds)
    return str(record["messageId"])


def answer(failed_ids: Iterable[str]) -> dict[str, Any]:
    return {"batchItemFailures": [{"itemIdentifier": message_id} for message_id in failed_ids]}
