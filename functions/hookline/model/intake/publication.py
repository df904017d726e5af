"""Reads what a producer publishes, from the bus or from `POST /admin/events`."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from hookline.model import names, rawjson
from hookline.model.errors import Invalid, quoted
from hookline.model.event import OUR_MEMBERS, PING, Content, Event
from hookline.model.intake.tracing import traceparent_in
from hookline.model.times import MINUTE_MS, parse_us
from hookline.model.window import ALL, Window

MAX_BODY_BYTES = 256 * 1024
MAX_TEXT_LENGTH = 256
MAX_AHEAD_MS = 5 * MINUTE_MS
MAX_EVENTS_PER_REQUEST = 500
MAX_LABELS = 10
"""The most subjects that an event may have, and also the most audiences."""

_FIELDS = {
    *("integration", "audience", "data", "data_json", "key", "after"),
    *("occurred_at", "resource", "subjects", "window", "envelope", "traceparent"),
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_SURROGATE = re.compile("[\ud800-\udfff]")

Fields = Mapping[str, str]


class Target(NamedTuple):
    """An integration or one audience. Order is kept among the events of one target."""

    name: str
    is_audience: bool

    @property
    def owner(self) -> str:
        """The id under which its keys and states are stored."""
        return names.audience_id(self.name) if self.is_audience else self.name

    @property
    def for_log(self) -> dict[str, str]:
        return {"audience" if self.is_audience else "integration": self.name}


@dataclass(frozen=True, slots=True)
class Publication:
    target: str
    """An integration's id, or an audience."""
    to_audience: bool
    key: str
    content: Content
    other_audiences: tuple[str, ...] = ()
    is_timed: bool = False
    """Whether its producer stated `occurred_at`."""
    after: str | None = None
    """The key of its *predecessor*, an earlier event for its target that must be dealt with first."""
    lost_its_trace: bool = False
    """Whether it had a malformed `traceparent`, which was dropped."""
    in_bulk: bool = False
    """Whether it is one member's copy in the fan-out to a large audience."""

    @property
    def audiences(self) -> tuple[str, ...]:
        return (self.target, *self.other_audiences) if self.to_audience else ()

    @property
    def targets(self) -> list[Target]:
        return [Target(name, self.to_audience) for name in (self.target, *self.other_audiences)]


def from_bus(text: str, received_ms: int) -> Publication:
    """Reads an EventBridge event, as the intake queue holds it."""
    outer = rawjson.members(text, "the bus event")
    fields = rawjson.members(outer.get("detail", "null"), "detail")
    stated = _occurred_us(fields, received_ms)
    occurred_us = parse_us(_required(outer, "time"), "time") if stated is None else stated
    publication = _read(fields, _required(outer, "detail-type"), _required(outer, "id"), occurred_us)
    if stated is None and publication.content.is_state:
        raise Invalid("a state event needs occurred_at: the bus's own time is too coarse to rank it")
    content = replace(publication.content, received_ms=received_ms)
    return replace(publication, content=content, is_timed=stated is not None)


def from_request(text: str, default_key: str, now_ms: int, default_us: int | None = None) -> Publication:
    """Reads one element of the list given to `POST /admin/events`. Its time is by default `default_us`, or now."""
    fields = rawjson.members(text, "the event")
    event_type = _required(fields, "type")
    del fields["type"]
    stated = _occurred_us(fields, now_ms)
    occurred_us = (default_us or now_ms * 1000) if stated is None else stated
    publication = _read(fields, event_type, default_key, occurred_us)
    return replace(publication, content=replace(publication.content, received_ms=now_ms), is_timed=stated is not None)


def read_payload(fields: Fields, envelope: Fields) -> bytes:
    """Builds `Content.payload` from the `data` or `data_json` in `fields`."""
    as_string = _text(fields, "data_json", limit=None)
    if ("data" in fields) == (as_string is not None):
        raise Invalid("give exactly one of data and data_json")
    data = fields["data"] if as_string is None else rawjson.value(as_string, "data_json")
    text = rawjson.join([*envelope.items(), ("data", data)])
    payload = text.encode(errors="surrogatepass")
    _check_size(len(payload))
    rawjson.check_plain(text, "the body")
    return payload


def check_body(content: Content, integration: str) -> None:
    _check_size(len(Event(integration, 1, "0" * 26, 0, content).body()))


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Invalid(f"the body is too large: {size} bytes, where {MAX_BODY_BYTES} (256 KiB) are allowed")


def _read(fields: Fields, event_type: str, default_key: str, occurred_us: int) -> Publication:
    if unknown := sorted(fields.keys() - _FIELDS):
        raise Invalid(f"unknown field {quoted(unknown[0])}")
    if names.event_type(event_type) == PING:
        raise Invalid("the type 'ping' is reserved")
    integration, audiences = _text(fields, "integration"), _audiences(fields)
    if (integration is None) != bool(audiences):
        raise Invalid("give exactly one of integration and audience")
    target = audiences[0] if audiences else names.integration_id(integration or "")
    payload = read_payload(fields, _envelope(fields))
    subjects = _labels(fields, "subjects")
    given = fields.get("traceparent", "null")
    trace = traceparent_in(json.loads(given)) if given.startswith('"') else None
    content = Content(event_type, occurred_us, payload, _text(fields, "resource"), _window(fields), 0, subjects, trace)
    check_body(content, target)
    key, after = _text(fields, "key") or default_key, _text(fields, "after")
    after = None if after == key else after
    if after and audiences[1:]:
        raise Invalid("after needs one integration or one audience, and not a list of audiences")
    return Publication(
        target, bool(audiences), key, content, audiences[1:], after=after, lost_its_trace=given != "null" and not trace
    )


def _audiences(fields: Fields) -> tuple[str, ...]:
    if not fields.get("audience", "").startswith("["):
        return (names.audience(audience),) if (audience := _text(fields, "audience")) else ()
    if not (audiences := _labels(fields, "audience")):
        raise Invalid("audience is an empty list")
    return tuple(map(names.audience, audiences))


def _occurred_us(fields: Fields, now_ms: int) -> int | None:
    text = _text(fields, "occurred_at")
    if text is None:
        return None
    occurred_us = parse_us(text, "occurred_at")
    # An event from the future would outrank, and so drop, every true one until then.
    if occurred_us > (now_ms + MAX_AHEAD_MS) * 1000:
        raise Invalid(f"occurred_at {text} is more than 5 minutes ahead")
    return occurred_us


def _envelope(fields: Fields) -> Fields:
    if fields.get("envelope", "null") == "null":
        return {}
    envelope = rawjson.members(fields["envelope"], "envelope")
    if ours := sorted(envelope.keys() & OUR_MEMBERS):
        raise Invalid(f"envelope cannot replace {quoted(ours[0])}")
    return envelope


def _window(fields: Fields) -> Window | None:
    raw = fields.get("window", "null")
    if raw == "null":
        return None
    if raw.startswith('"') and json.loads(raw) == "all":
        return ALL
    ends = rawjson.members(raw, "window") if raw.startswith("{") else {}
    if ends.keys() != {"from", "to"}:
        raise Invalid('window must be "all" or {"from": "2027-01-01", "to": "2027-01-31"}')
    window = Window(_day(ends, "from"), _day(ends, "to"))
    if window.first > window.last:
        raise Invalid("window ends before it begins")
    return window


def _day(ends: Fields, name: str) -> int:
    text = _required(ends, name)
    with suppress(ValueError):
        if _DATE.fullmatch(text):
            return date.fromisoformat(text).toordinal()
    raise Invalid(f"window.{name} must be a date such as 2027-01-31, not {quoted(text)}")


def _labels(fields: Fields, name: str) -> tuple[str, ...]:
    raw = fields.get(name, "null")
    if raw == "null":
        return ()
    each = f"each member of {name}"
    members = rawjson.elements(raw, name, MAX_LABELS)
    return tuple(dict.fromkeys(_required({each: member}, each) for member in members))


def _required(fields: Fields, name: str) -> str:
    text = _text(fields, name)
    if text is None:
        raise Invalid(f"{name} is missing")
    return text


def _text(fields: Fields, name: str, limit: int | None = MAX_TEXT_LENGTH) -> str | None:
    raw = fields.get(name, "null")
    if raw == "null":
        return None
    if not raw.startswith('"'):
        raise Invalid(f"{name} must be a string")
    text: str = json.loads(raw)
    if not text:
        raise Invalid(f"{name} is empty")
    if limit is not None and len(text) > limit:
        raise Invalid(f"{name} is longer than {limit} characters")
    if _SURROGATE.search(text):
        raise Invalid(f"{name} holds half of a surrogate pair, which is not text")
    return text
