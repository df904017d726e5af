"""Reads what it can from the text of a rejected bus event, and writes a publication as such a text."""

import json
import re
from contextlib import suppress

from hookline.model import names, rawjson
from hookline.model.errors import Invalid
from hookline.model.event import Label
from hookline.model.intake.publication import MAX_LABELS, Publication, Target
from hookline.model.times import format_us, parse_us

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
_TOKEN = re.compile(rf"(?P<text>{_STRING}|[0-9]+)(?P<names>\s*:)?|(?P<opens>[\[{{])|(?P<closes>[]}}])")


def stated(bus_event: str, *fields: str) -> set[str]:
    """Returns the values that the event's detail gives to `fields`, in any letter case, alone or in a list.

    A member of its payload is not one. The text may be malformed anywhere, so it is scanned and not parsed.
    """
    found, depth, in_detail, in_field = set(), 0, False, False
    for token in _TOKEN.finditer(bus_event):
        depth += bool(token["opens"]) - bool(token["closes"])
        if token["names"]:
            in_detail = token["text"] == '"detail"' if depth == 1 else in_detail
            in_field = in_detail and depth == 2 and (_unquoted(token["text"]) or "").lower() in fields
        elif in_field and depth in (2, 3) and token["text"] and (value := _unquoted(token["text"])) is not None:
            found.add(value)
    return found


def stated_labels(bus_event: str) -> set[Label]:
    """Returns the event's subjects and resources, also under near-miss names, which may be why it was rejected."""
    subjects = {Label(subject, is_subject=True) for subject in stated(bus_event, "subjects", "subject")}
    return subjects | set(map(Label, stated(bus_event, "resource", "resources")))


def stated_time_us(bus_event: str) -> int:
    """Returns the event's `occurred_at`, or 0 if it states none that can be read."""
    with suppress(Invalid):
        return parse_us(min(stated(bus_event, "occurred_at"), default=""), "occurred_at")
    return 0


def stated_keys(bus_event: str) -> list[tuple[Target, str]]:
    """Returns each valid target that the event names, with the event's key."""
    found = []
    with suppress(Invalid):
        default = _unquoted(rawjson.members(bus_event, "the bus event").get("id", ""))
        key = min(stated(bus_event, "key"), default=default or "").encode(errors="replace").decode()
        found += [(Target(names.integration_id(each), False), key) for each in stated(bus_event, "integration")]
        found += [(Target(names.audience(each), True), key) for each in stated(bus_event, "audience")]
    return sorted(found)[:MAX_LABELS]


def as_bus_event(publication: Publication) -> str:
    """Returns the bus event by which a producer would have made this publication."""
    content = publication.content
    envelope = rawjson.members(content.payload.decode(), "the payload")
    plain = {
        "integration": None if publication.to_audience else publication.target,
        "audience": publication.audiences or None,
        "key": publication.key,
        "occurred_at": format_us(content.occurred_us),
        "resource": content.resource,
        "subjects": content.subjects or None,
        "window": content.window and content.window.as_json(),
        "traceparent": content.traceparent,
        "data_json": envelope.pop("data"),
    }
    detail = {name: rawjson.dump(value) for name, value in plain.items()} | {"envelope": rawjson.join(envelope.items())}
    head = {"id": rawjson.dump(publication.key), "detail-type": rawjson.dump(content.type)}
    return rawjson.join([*head.items(), ("detail", rawjson.join(detail.items()))])


def _unquoted(token: str) -> str | None:
    with suppress(ValueError):
        return str(json.loads(token, parse_int=str))
    return None
