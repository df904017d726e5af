"""Runs or counts a replay or a sync, which takes one API call for each stretch."""

from collections.abc import Callable, Iterable, Sequence
from uuid import uuid4

from hookline.client.api import Answer, Api, Json
from hookline.model.feed.overtaking import NO_RESOURCE

Progress = Callable[[int, int], None]
"""A callback that takes how much has been read so far, and how much there is to read in all."""
_WARNINGS = {
    "expired": "the replay is partial: up to {:,} of that time's events have expired, and cannot be sent again",
    "left_out": (
        "the replay leaves out {:,} of the events: each would overtake a later one, is a state from before a "
        "disconnection, or is outside the partner's present types and filter"
    ),
    "unchecked": NO_RESOURCE,
}
_NOT_SYNCED = (
    "the sync leaves out {:,} of the states: each is outside the partner's present types and filter, was erased for "
    "them, or is from before a disconnection"
)
_DOUBT = "some events may have been replayed; the same replay again goes on from there, unless this one has finished"


def run(api: Api, path: str, request: Json, progress: Progress | None) -> Json:
    key = str(uuid4())  # The key lets the API tell a repeat of the last call from a new replay.
    while True:
        stretch = api.call("POST", path, request, doubt=_DOUBT, key=key).body["data"]
        if progress:
            progress(stretch["read"], stretch["to_read"])
        if stretch["done"]:
            return _result(stretch["replayed"], [stretch])


def count(answers: Iterable[Answer]) -> Json:
    pages = [answer.body for answer in answers]
    states = {sequence for page in pages for sequence in page["states"]}
    return _result(len(states) + sum(page["others"] for page in pages), pages)


def synced(answers: Iterable[Answer], progress: Progress | None) -> Json:
    total = left_out = 0
    for answer in answers:
        total, left_out = total + answer.body["synced"], left_out + answer.body["left_out"]
        if progress:
            progress(round(1000 * answer.body["progress"]), 1000)
    return {"synced": total} | ({"warnings": [_NOT_SYNCED.format(left_out)]} if left_out else {})


def _result(replayed: int, parts: Sequence[Json]) -> Json:
    commands = [part["instead"] for part in parts if part["instead"]]
    result = {
        "replayed": replayed,
        "overtakes": sorted({sequence for part in parts for sequence in part["overtakes"]}),
        "instead": max(commands, key=len, default=None),
    }
    counts = {name: sum(part[name] for part in parts) for name in _WARNINGS}
    warnings = [_WARNINGS[name].format(count) for name, count in counts.items() if count]
    return result | ({"warnings": warnings} if warnings else {})
