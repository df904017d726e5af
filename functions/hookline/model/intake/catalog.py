"""Reads the stored catalog as text, so that its numbers keep their spelling."""

import json

from hookline.model import rawjson
from hookline.model.event import Content
from hookline.model.intake import publication


def entries(stored: str) -> list[tuple[str, dict[str, str]]]:
    """Returns each entry's type, and the JSON text of each of its members."""
    listed = (rawjson.members(each, "an entry") for each in rawjson.elements(stored, "the catalog"))
    return [(json.loads(members["type"]), members) for members in listed]


def example_of(entry: dict[str, str]) -> Content:
    """Returns an entry's example as an event's content. Raises `Invalid` if no producer could publish it."""
    fields: dict[str, str] = {name: entry[name] for name in ("type", "resource", "window") if name in entry}
    fields |= {"integration": '"a"', "data": entry.get("example", "null"), "envelope": '{"example":true}'}
    return publication.from_request(rawjson.join(fields.items()), "-", 0).content
