"""A stand-in for `Publisher`, for a producer's own tests."""

import json
from collections.abc import Sequence
from typing import Any

import boto3

from hookline.client.preparing import Prepared, Preparer
from hookline.client.publisher import Publisher
from hookline.model.intake.sources import DEFAULT_SOURCE

__all__ = ["FakePublisher"]


class FakePublisher(Publisher):
    """A `Publisher` that makes the same checks, and keeps the events instead of sending them."""

    def __init__(
        self, bus: str | None = None, *, source: str = DEFAULT_SOURCE, session: boto3.Session | None = None
    ) -> None:
        self._preparer = Preparer()
        self.events: list[dict[str, Any]] = []
        """The events so far, oldest first. Each has its `type`, its `Detail`'s fields, and the parsed `data`."""

    def _send(self, events: Sequence[Prepared]) -> None:
        self.events.extend([_as_kept(event) for event in events])


def _as_kept(event: Prepared) -> dict[str, Any]:
    detail = json.loads(event.detail)
    return {"type": event.type, **detail, "data": json.loads(detail["data_json"])}
