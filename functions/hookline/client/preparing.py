"""Makes a producer's events ready for the bus, and checks them as ingest will."""

import json
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from threading import Lock
from typing import Any
from uuid import uuid4

from hookline.client import values
from hookline.model import rawjson
from hookline.model.intake import publication
from hookline.model.intake.publication import Publication
from hookline.model.times import format_us

_LINKED_SECONDS = 60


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
        # An event that names itself has no predecessor. Without that it could be put behind its own successor.
        return {"type": self.type, "after": self.key, **json.loads(self.detail), **envelope}


class Preparer:
    """Gives each event a later time than the last, and its predecessor. It may be shared between threads."""

    def __init__(self) -> None:
        self._last_us = 0
        self._lock = Lock()
        self._last_keys = _Recent()
        """The latest key, by target and resource."""
        self._predecessors = _Recent()
        """Each event's `after`, by target and key. An event that is published again keeps its place."""

    def prepare(self, events: Iterable[Mapping[str, Any]]) -> list[Prepared]:
        """Returns the events ready to send. If one is malformed, none is remembered as a predecessor."""
        checked = [(*self._check(event), event.get("envelope")) for event in events]
        prepared = []
        with self._lock:
            for members, read, envelope in checked:
                after = self._link(read, is_given="after" in members)
                detail = {name: raw for name, raw in members.items() if name not in ("type", "after")}
                link = [("after", rawjson.dump(after))] if after else []
                prepared.append(Prepared(read.content.type, read.key, rawjson.join([*link, *detail.items()]), envelope))
        return prepared

    def _check(self, event: Mapping[str, Any]) -> tuple[dict[str, str], Publication]:
        members = self._stamp(values.members(event))
        # This is ingest's own check, so that the producer gets an exception now and not a rejected event later.
        return members, publication.from_request(rawjson.join(members.items()), "", time.time_ns() // 1_000_000)

    def _link(self, event: Publication, *, is_given: bool) -> str:
        """Returns the key of the event's predecessor, or an empty string if it has none."""
        if event.other_audiences:
            return ""
        (target,), now = event.targets, time.monotonic()
        after = self._predecessors.get((target, event.key), now)
        if after is None:
            after = self._last_keys.get((target, event.content.resource), now) or ""
            self._last_keys.put((target, event.content.resource), event.key, now)
        after = (event.after or "") if is_given else after
        self._predecessors.put((target, event.key), after, now)
        return after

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


class _Recent:
    """A mapping that forgets each entry a minute after it was put."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[str, float]] = OrderedDict()

    def get(self, name: Hashable, now: float) -> str | None:
        while self._entries and next(iter(self._entries.values()))[1] <= now - _LINKED_SECONDS:
            self._entries.popitem(last=False)
        return self._entries[name][0] if name in self._entries else None

    def put(self, name: Hashable, value: str, now: float) -> None:
        self._entries[name] = value, now
        self._entries.move_to_end(name)
