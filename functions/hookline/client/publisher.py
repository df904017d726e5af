"""Puts events on the bus, and makes sure that they got there."""

import logging
import os
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from hookline.client.batching import batches
from hookline.client.preparing import Prepared, Preparer
from hookline.model.errors import HooklineError, Invalid, quoted
from hookline.model.intake.sources import DEFAULT_SOURCE, RULE_DESCRIPTION, may_take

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
        self._preparer = Preparer()

    def publish(self, type: str, **fields: Any) -> str:
        """Publishes one event, whose `fields` are those of the bus's `Detail`. Returns its key."""
        return self.publish_many([{"type": type, **fields}])[0]

    def publish_many(self, events: Iterable[Mapping[str, Any]]) -> list[str]:
        """Publishes events, each with its `type`, and returns their keys. If one is malformed, none is sent."""
        prepared = self._preparer.prepare(events)
        self._send(prepared)
        return [event.key for event in prepared]

    def _send(self, events: Sequence[Prepared]) -> None:
        sizes = [len(f"{self._source}{event.type}{event.detail}".encode()) for event in events]
        sent = 0
        for batch in batches(events, sizes, _MAX_ENTRIES, _MAX_BYTES):
            sent += len(batch)
            if failure := self._put(batch):
                unsent = [event.as_event() for event in (*batch, *events[sent:])]
                raise PublishError(f"{len(unsent)} of {len(events)} events were not published: {failure}", unsent)

    def _entry(self, event: Prepared) -> "Entry":
        return {"EventBusName": self._bus, "Source": self._source, "DetailType": event.type, "Detail": event.detail}

    def _put(self, batch: list[Prepared]) -> str | None:
        """Sends `batch`, and removes from it what the bus accepts. Returns why anything is left, or None."""
        try:
            self._check_once()
            for tries in range(1, _MAX_TRIES + 1):
                # Entries fail one by one, under HTTP 200.
                results = self._events.put_events(Entries=[self._entry(event) for event in batch])["Entries"]
                codes = {result["ErrorCode"] for result in results if result.get("ErrorCode")}
                batch[:] = [event for event, result in zip(batch, results, strict=True) if result.get("ErrorCode")]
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
            # A producer that may call only PutEvents must still be able to publish.
            _LOG.warning("could not check that the bus %r exists: events:DescribeEventBus is denied", self._bus)

    def _check_source(self) -> None:
        try:
            pages = self._events.get_paginator("list_rules").paginate(EventBusName=self._bus)
            rules = [rule for page in pages for rule in page["Rules"]]
        except ClientError as error:
            code = error.response["Error"]["Code"]
            _LOG.warning("could not check that a rule takes the source %r: events:ListRules: %s", self._source, code)
            return
        what = f"the bus {quoted(self._bus)} takes the source {quoted(self._source)}"
        remedy = "give Publisher one of the deployment's `sources`, such as its HooklineSource output"
        taking = [rule for rule in rules if may_take(rule, self._source)]
        if rules and not taking:  # A bus with no rules at all may be one in a producer's tests.
            raise Invalid(f"no rule of {what}; {remedy}")
        if not any(rule.get("Description") == RULE_DESCRIPTION for rule in taking):
            _LOG.warning("no rule of Hookline's on %s, so its events may be dropped; %s", what, remedy)
