"""Turns a company's own bus events into Hookline's, as the setting `routes` describes."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from hookline.model import names, rawjson
from hookline.model.errors import Invalid, quoted
from hookline.model.event import PING
from hookline.model.intake.publication import MAX_LABELS, MAX_TEXT_LENGTH

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_TOP = ("detail", "id", "source", "detail-type", "time", "account", "region", "resources")
_PATH = re.compile(rf"({'|'.join(_TOP)})(\.[^.{{}}\s]+)*")
_WHOLE_NUMBER = re.compile(r"-?[0-9]+")
_VARYING = ("key", "occurred_at", "after")
"""The fields that make no sense with the same value for every event."""
_TEMPLATES = ("integration", "audience", "resource", *_VARYING)
_FIELDS = ("source", "detail_type", "type", "data", "subjects", *_TEMPLATES)


@dataclass(frozen=True, slots=True)
class Route:
    source: str
    detail_type: str
    type: str
    data: str
    """The path of the payload."""
    templates: Mapping[str, str]
    """Text with `{paths}`, for each of the other fields of the `Detail` that the route gives."""
    subjects: tuple[str, ...]

    def translate(self, event: "_BusEvent") -> str:
        """Returns the event in Hookline's form. Raises `Invalid` if it lacks a path."""
        detail = {name: event.fill(each, may_be_null=name == "after") for name, each in self.templates.items()}
        detail["subjects"] = f"[{','.join(map(event.fill, self.subjects))}]"
        return self._with(event, detail | {"data": event.at(self.data)})

    def labels(self, event: "_BusEvent") -> str:
        """Returns the event in Hookline's form, without its payload and without whatever cannot be filled in."""
        detail, subjects = {}, []
        for name, template in self.templates.items():
            with suppress(Invalid):
                detail[name] = event.fill(template)
        for template in self.subjects:
            with suppress(Invalid):
                subjects.append(event.fill(template))
        return self._with(event, detail | {"subjects": f"[{','.join(subjects)}]"})

    def _with(self, event: "_BusEvent", detail: Mapping[str, str]) -> str:
        head = [(name, event.members.get(name, "null")) for name in ("id", "time")]
        return rawjson.join([*head, ("detail-type", rawjson.dump(self.type)), ("detail", rawjson.join(detail.items()))])


class Routes:
    def __init__(self, given: object = ()) -> None:
        """Takes the setting's value, and raises `Invalid` for the first thing that is wrong with it."""
        if not isinstance(given, list | tuple):
            raise Invalid("routes must be a list of objects, in JSON")
        self._by_kind: dict[tuple[str, str], Route] = {}
        for number, fields in enumerate(given, 1):
            try:
                route = _read(fields)
                if self._by_kind.setdefault((route.source, route.detail_type), route) is not route:
                    raise Invalid("an earlier route has the same source and detail_type")
            except Invalid as error:
                raise Invalid(f"route {number}: {error}") from None
        self.sources = sorted({source for source, _ in self._by_kind})

    def detail_types(self, source: str) -> list[str]:
        return sorted(detail_type for own, detail_type in self._by_kind if own == source)

    def translate(self, bus_event: str) -> str:
        """Returns a routed event in Hookline's form, and any other as it is."""
        return self._apply(Route.translate, bus_event) or bus_event

    def labels(self, bus_event: str) -> str | None:
        """Returns what can be read of a routed event's target, key and labels, in Hookline's form."""
        return self._apply(Route.labels, bus_event)

    def _apply(self, how: Callable[[Route, "_BusEvent"], str], bus_event: str) -> str | None:
        event = _BusEvent(bus_event)
        try:
            route = self._by_kind and self._by_kind.get((event.text_at("source"), event.text_at("detail-type")))
        except Invalid:
            return None
        return how(route, event) if route else None


class _BusEvent:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def members(self) -> dict[str, str]:
        return rawjson.members(self._text, "the bus event")

    def at(self, path: str) -> str:
        """Returns the JSON text of the value at a path. In a list, a step is a position from 0."""
        children: Mapping[str, str] = self.members
        *parents, last = path.split(".")
        for step in parents:
            children = _children(children.get(step, "null"), path)
        if last not in children:
            raise Invalid(f"its route needs {path}, which the event lacks")
        return children[last]

    def text_at(self, path: str) -> str:
        raw = self.at(path)
        if not (raw.startswith('"') or _WHOLE_NUMBER.fullmatch(raw)):
            raise Invalid(f"its route needs {path} to be text or a whole number")
        if raw == '""':
            raise Invalid(f"its route needs {path}, which is empty")
        return str(json.loads(raw, parse_int=str))

    def fill(self, template: str, *, may_be_null: bool = False) -> str:
        """Returns the template as a JSON string, with each path replaced once. What a path holds is never expanded."""
        if may_be_null and any(self.at(path) == "null" for path in _PLACEHOLDER.findall(template)):
            return "null"
        return json.dumps(_PLACEHOLDER.sub(lambda match: self.text_at(match[1]), template))


def _children(raw: str, path: str) -> Mapping[str, str]:
    if raw.startswith("["):
        return {str(position): each for position, each in enumerate(rawjson.elements(raw, path))}
    return rawjson.members(raw, path) if raw.startswith("{") else {}


def _read(fields: object) -> Route:
    if not isinstance(fields, Mapping):
        raise Invalid("it must be an object, in JSON")
    if unknown := [str(name) for name in fields if name not in _FIELDS]:
        near = get_close_matches(unknown[0], _FIELDS, 1)
        raise Invalid(f"unknown field {quoted(unknown[0])}" + "".join(f"; did you mean {each}?" for each in near))
    texts = {name: _text(name, value) for name, value in fields.items() if name != "subjects"}
    if missing := [name for name in ("source", "detail_type") if name not in texts]:
        raise Invalid(f"{missing[0]} is missing")
    if ("integration" in texts) == ("audience" in texts):
        raise Invalid("give exactly one of integration and audience")
    event_type = names.event_type(texts.get("type", texts["detail_type"]))
    if event_type == PING or _PLACEHOLDER.search(event_type):
        raise Invalid(f"type is plain text and not 'ping', so it cannot be {quoted(event_type)}")
    subjects = fields.get("subjects", [])
    if not isinstance(subjects, list | tuple) or len(subjects) > MAX_LABELS:
        raise Invalid(f"subjects must be a list of up to {MAX_LABELS}")
    return Route(
        texts["source"],
        texts["detail_type"],
        event_type,
        _path("data", texts.get("data", "detail")),
        {name: _template(name, texts[name]) for name in _TEMPLATES if name in texts},
        tuple(_template("a subject", _text("a subject", each)) for each in subjects),
    )


def _text(name: str, value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= MAX_TEXT_LENGTH:
        raise Invalid(f"{name} must be text of 1 to {MAX_TEXT_LENGTH} characters")
    return value.strip()


def _path(name: str, path: str) -> str:
    if not _PATH.fullmatch(path):
        raise Invalid(f"{name} has {quoted(path)}, which is no path into a bus event, such as detail.booking.id")
    return path


def _template(name: str, template: str) -> str:
    paths = [_path(name, each) for each in _PLACEHOLDER.findall(template)]
    example = _PLACEHOLDER.sub("x", template)
    if "{" in example or "}" in example:
        raise Invalid(f"{name} has a brace that is not part of a {{path}}")
    if not paths and (name in _VARYING or template.startswith("detail.")):
        raise Invalid(f"{name} would be {quoted(template)} for every event; put a path in braces, as in {{detail.id}}")
    if check := {"integration": names.integration_id, "audience": names.audience}.get(name):
        check(example)
    return template
