"""Makes a producer's events ready for the bus, and checks them as ingest will."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock
from typing import Any
from uuid import uuid4

from hookline.client import values
from hookline.model import rawjson
from hookline.model.intake import publication
from hookline.model.times import format_us


@dataclass(frozen=True, slots=True)
class Prepared:
    type: str
    key: str
    detail: str
    envelope: Mapping[str, Any] | None
    """The envelope as it was given, since reading it back from `detail` would turn a Decimal into a float."""

    def as_event(self) -> dict[str, Any]:
        """Returns an event that gives the same `detail` when it is published again."""
        envelope = {} if self.envelope is None else {"envelope": self.envelope}
        return {"type": self.type, **json.loads(self.detail), **envelope}


class Preparer:
    """Prepares events, and gives each a later time than the last. It may be shared between threads."""

    def __init__(self) -> None:
        self._last_us = 0
        self._lock = Lock()

    def prepare(self, event: Mapping[str, Any]) -> Prepared:
        members = self._stamp(values.members(event))
        # This is ingest's own check, so that the producer gets an exception now and not a rejected event later.
        read = publication.from_request(rawjson.join(members.items()), "", time.time_ns() // 1_000_000)
        del members["type"]
        return Prepared(read.content.type, read.key, rawjson.join(members.items()), event.get("envelope"))

    def _stamp(self, given: Mapping[str, str]) -> dict[str, str]:
        """Fixes the key and the time once, so that a retry is a repeat, and makes the data a string."""
        members = {name: raw for name, raw in given.items() if raw != "null" or name == "data"}
        if "data" in members and "data_json" not in members:
            members["data_json"] = rawjson.dump(members.pop("data"))
        return {"key": rawjson.dump(str(uuid4())), "occurred_at": rawjson.dump(self._rising_time()), **members}

    def _rising_time(self) -> str:
        with self._lock:
            self._last_us = max(self._last_us + 1, time.time_ns() // 1000)
            return format_us(self._last_us)
