"""Whom a rejected bus event is for, and what it is about. It may be malformed anywhere, so it is only scanned."""

import json
import re
from contextlib import suppress

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
_TOKEN = re.compile(rf"(?P<name>{_STRING})(?:\s*:\s*(?P<value>{_STRING}|[0-9]+)?)?|(?P<opens>[\[{{])|(?P<closes>[]}}])")


def stated(bus_event: str, field: str) -> set[str]:
    """The values that the event's detail gives to `field`. A member of its payload with the same name is not one."""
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
