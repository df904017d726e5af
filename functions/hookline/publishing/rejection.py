"""The text of a rejected bus event."""

import json
import re
from contextlib import suppress

from hookline.platform import rawjson
from hookline.platform.times import format_us
from hookline.publishing.publication import Publication

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
_TOKEN = re.compile(rf"(?P<name>{_STRING})(?:\s*:\s*(?P<value>{_STRING}|[0-9]+)?)?|(?P<opens>[\[{{])|(?P<closes>[]}}])")


def stated(bus_event: str, field: str) -> set[str]:
    """The values that the event's detail gives to `field`. A member of its payload with the same name is not one.

    The text may be malformed anywhere, so it is scanned and not parsed.
    """
    found, depth, in_detail = set(), 0, False
    for token in _TOKEN.finditer(bus_event):
        depth += bool(token["opens"]) - bool(token["closes"])
        if depth == 1 and token["name"]:
            in_detail = token["name"] == '"detail"'
        elif depth == 2 and in_detail and token["value"]:
            with suppress(ValueError):
                if json.loads(token["name"]) == field:
                    found.add(json.loads(token["value"], parse_int=str))
    return found


def as_bus_event(publication: Publication) -> str:
    """What a producer would have put on the bus for one integration."""
    content = publication.content
    envelope = rawjson.members(content.payload.decode(), "the payload")
    plain = {
        "integration": publication.target,
        "key": publication.key,
        "occurred_at": format_us(content.occurred_us),
        "resource": content.resource,
        "window": content.window and content.window.as_json(),
        "data_json": envelope.pop("data"),
    }
    detail = {name: rawjson.dump(value) for name, value in plain.items()} | {"envelope": rawjson.join(envelope.items())}
    head = {"id": rawjson.dump(publication.key), "detail-type": rawjson.dump(content.type)}
    return rawjson.join([*head.items(), ("detail", rawjson.join(detail.items()))])
