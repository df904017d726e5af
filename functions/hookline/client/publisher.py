"""Puts events on the bus, and makes sure that they got there."""

import logging
import os
import random
import time
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from threading import Lock
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from hookline.client.batching import batches
from hookline.platform import rawjson
from hookline.platform.errors import HooklineError, Invalid, quoted
from hookline.platform.times import format_us
from hookline.publishing import publication
from hookline.publishing.sources import DEFAULT_SOURCE, Route, route

if TYPE_CHECKING:
    from types_boto3_events.type_defs import PutEventsRequestEntryTypeDef as Entry

_LOG = logging.getLogger(__name__)
_MAX_ENTRIES = 10
_MAX_BYTES = 990_000  # PutEvents takes under 1 MB.
_MAX_TRIES = 6
_PASSING = {"InternalFailure", "InternalException", "ThrottlingException"}


class PublishError(HooklineError):
    """Some events may not be on the bus. `unsent` holds them with their keys, so publishing them again is safe."""

    code = "not_published"

    def __init__(self, message: str, unsent: list[dict[str, Any]]) -> None:
        super().__init__(message)
        self.unsent = unsent


class Publisher:
    """Publishes to `bus` (by default `HOOKLINE_BUS`). It may be shared between threads."""

    def __init__(
        self, bus: str | None = None, *, source: str = DEFAULT_SOURCE, session: boto3.Session | None = None
    ) -> None:
        self._bus = bus or os.environ.get("HOOKLINE_BUS", "")
        if not self._bus:
            raise Invalid("name the bus, or set HOOKLINE_BUS to the stack's HooklineBus output")
        self._source = source
        config = Config(connect_timeout=2, read_timeout=10, retries={"mode": "standard", "total_max_attempts": 4})
        self._events = (session or boto3.Session()).client("events", config=config)
        self._checked = False
        self._last_us = 0
        self._lock = Lock()

    def publish(self, type: str, **fields: Any) -> str:
        """Publishes one event, whose `fields` are those of the bus's `Detail`. Returns its key."""
        return self.publish_many([{"type": type, **fields}])[0]

    def publish_many(self, events: Iterable[Mapping[str, Any]]) -> list[str]:
        """Publishes events, each with its `type`, and returns their keys. If one is malformed, none is sent."""
        stamped = [self._stamp(event) for event in events]
        pairs = [(event, self._entry(event)) for event in stamped]
        sizes = [len(f"{entry['Source']}{entry['DetailType']}{entry['Detail']}".encode()) for _, entry in pairs]
        sent = 0
        for batch in batches(pairs, sizes, _MAX_ENTRIES, _MAX_BYTES):
            sent += len(batch)
            if failure := self._put(batch):
                unsent = [event for event, _ in batch] + stamped[sent:]
                raise PublishError(f"{len(unsent)} of {len(stamped)} events were not published: {failure}", unsent)
        return [event["key"] for event in stamped]

    def _stamp(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """Fixes the key and the time once, so that a retry is a repeat, and spells the data once, as a string."""
        fields = {name: value for name, value in event.items() if value is not None or name == "data"}
        if "data" in fields and "data_json" not in fields:
            fields["data_json"] = _dump(fields.pop("data"), "data")
        if isinstance(occurred_at := fields.get("occurred_at"), datetime):
            if occurred_at.utcoffset() is None:
                raise Invalid("occurred_at needs a time zone")
            fields["occurred_at"] = occurred_at.isoformat()
        if isinstance(window := fields.get("window"), Mapping):
            fields["window"] = {end: day.isoformat() if isinstance(day, date) else day for end, day in window.items()}
        return {"key": str(uuid4()), "occurred_at": self._rising_time(), **fields}

    def _rising_time(self) -> str:
        with self._lock:
            self._last_us = max(self._last_us + 1, time.time_ns() // 1000)
            return format_us(self._last_us)

    def _entry(self, event: dict[str, Any]) -> "Entry":
        # Ingest's own check: better an exception here than a rejected event later.
        publication.from_request(_dump(event, "the event"), "", time.time_ns() // 1_000_000)
        detail = rawjson.dump({name: value for name, value in event.items() if name != "type"})
        return {"EventBusName": self._bus, "Source": self._source, "DetailType": event["type"], "Detail": detail}

    def _put(self, batch: list[tuple[dict[str, Any], "Entry"]]) -> str | None:
        """Takes what the bus accepts out of `batch`, and returns why anything is left."""
        try:
            self._check_once()
            for tries in range(1, _MAX_TRIES + 1):
                # Entries fail one by one, under HTTP 200.
                results = self._events.put_events(Entries=[entry for _, entry in batch])["Entries"]
                codes = {result["ErrorCode"] for result in results if result.get("ErrorCode")}
                batch[:] = [pair for pair, result in zip(batch, results, strict=True) if result.get("ErrorCode")]
                if not codes & _PASSING or tries == _MAX_TRIES:
                    break
                time.sleep(random.uniform(0, 0.05 * 2**tries))
        except (BotoCoreError, ClientError, Invalid) as error:
            return str(error)
        return ", ".join(sorted(codes)) or None

    def _check_once(self) -> None:
        # PutEvents reports success, and drops the events, if the bus does not exist or no rule takes them.
        if not self._checked:
            self._check_bus()
            self._check_source()
            self._checked = True

    def _check_bus(self) -> None:
        try:
            self._events.describe_event_bus(Name=self._bus)
        except self._events.exceptions.ResourceNotFoundException:
            raise Invalid(f"there is no event bus {quoted(self._bus)}") from None
        except ClientError as error:
            if not error.response["Error"]["Code"].startswith("AccessDenied"):
                raise
            # Leave to publish must be enough to publish.
            _LOG.warning("could not check that the bus %r exists: events:DescribeEventBus is denied", self._bus)

    def _check_source(self) -> None:
        try:
            pages = self._events.get_paginator("list_rules").paginate(EventBusName=self._bus)
            found = route(self._source, [rule for page in pages for rule in page["Rules"]])
        except ClientError as error:
            code = error.response["Error"]["Code"]
            _LOG.warning("could not check that a rule takes the source %r: events:ListRules: %s", self._source, code)
            return
        what = f"the bus {quoted(self._bus)} takes the source {quoted(self._source)}"
        remedy = "give Publisher one of the deployment's `sources`, such as its HooklineSource output"
        if found is Route.CLOSED:
            raise Invalid(f"no rule of {what}; {remedy}")
        if found is Route.DOUBTFUL:
            _LOG.warning("no rule of Hookline's on %s, so its events may be dropped; %s", what, remedy)


def _dump(value: object, what: str) -> str:
    try:
        return rawjson.dump(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"{what} cannot be written as JSON: {error}") from None
