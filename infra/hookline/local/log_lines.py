"""Reads the functions' log lines, and words them for `hookline dev`. No line, however odd, makes either step fail."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hookline.model.observability import LogMessage

_FEED = ("{integration}", " #{sequence}", " to #{through}")
_PHRASES = {
    LogMessage.ATTEMPT: (*_FEED, " attempt {attempt}", ": {outcome}", " in {duration_ms} ms", ", {status}"),
    LogMessage.FINISHED: (*_FEED, " {status}"),
    LogMessage.PING: ("{integration}", " ping", ": {outcome}"),
    LogMessage.STATUS: ("{integration}", " is {status}", ": {reason}"),
    LogMessage.IGNORED: ("ignored", " {type}", ": {reason}"),
    LogMessage.REJECTED: ("rejected", ": {reason}"),
    LogMessage.OVERDUE: ("overdue", " {type}", " for {integration}", " for {audience}", ": its predecessor never came"),
    LogMessage.BAD_TRACEPARENT: ("dropped a bad traceparent", " of {type}"),
    LogMessage.ERROR: ("error", ": {error}"),
}
"""The kinds of line that are shown. Lines of one kind differ in their fields, so each phrase has at most one."""


def read(text: str) -> dict[str, Any]:
    """Returns the fields of a line that begins with a brace. One that is not JSON becomes an error that quotes it."""
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError):
        return {"message": LogMessage.ERROR.value, "error": f"a log line is not JSON: {text}"}


def describe(line: Mapping[str, Any]) -> str | None:
    """Returns the line in words, or None if its kind is not shown. A phrase whose field is missing is left out."""
    kind = next((kind for kind in _PHRASES if kind == line.get("message")), None)
    if kind is None:
        return None
    fields = {name: value for name, value in line.items() if value is not None}
    words = ""
    for phrase in _PHRASES[kind]:
        with suppress(KeyError):
            words += phrase.format_map(fields)
    return words
