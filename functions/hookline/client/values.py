"""Writes a producer's Python values as JSON, in one way for `Publisher` and `Admin.publish`."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from math import isfinite
from typing import Any
from uuid import UUID

from hookline.model import rawjson
from hookline.model.errors import Invalid, quoted

_MAX_PLACES = 64


def event_texts(events: Iterable[Mapping[str, Any] | str]) -> list[str]:
    """Returns each event as JSON. One that is text already keeps its spelling."""
    texts = []
    for number, event in enumerate(events, 1):
        try:
            texts.append(event if isinstance(event, str) else rawjson.join(members(event).items()))
        except Invalid as error:
            raise Invalid(f"event {number}: {error}") from None
    return texts


def members(event: Mapping[str, Any]) -> dict[str, str]:
    """Returns each field of an event, with its value as JSON."""
    if not isinstance(event, Mapping):
        raise Invalid(f"an event must be a mapping, not {type(event).__name__}")
    if isinstance(occurred_at := event.get("occurred_at"), datetime) and occurred_at.utcoffset() is None:
        raise Invalid("occurred_at needs a time zone")
    return {name: _dump(value, name) for name, value in event.items()}


def _dump(value: object, field: str) -> str:
    try:
        try:
            return rawjson.dump(value)
        except (TypeError, ValueError):
            # `json` is much faster, but cannot be taught a Decimal's digits or a date as a key, or name a bad value.
            return _write(value, field)
    except RecursionError:
        raise _unwritable(field, "it is nested too deeply, or holds itself") from None


def _write(value: object, where: str) -> str:
    if isinstance(value, Mapping):
        named = [(_name(key, where), each) for key, each in value.items()]
        return rawjson.join((name, _write(each, f"{where}[{quoted(name)}]")) for name, each in named)
    if isinstance(value, list | tuple):
        return "[" + ",".join(_write(each, f"{where}[{index}]") for index, each in enumerate(value)) + "]"
    return _scalar(value, where)


def _name(key: object, where: str) -> str:
    return key if isinstance(key, str) else _scalar(key, f"a key of {where}").strip('"')


def _scalar(value: object, where: str) -> str:
    match value:
        case date():
            return rawjson.dump(value.isoformat())
        case UUID():
            return rawjson.dump(str(value))
        case Decimal() if value.is_finite():
            return _digits(value)
        case float() if isfinite(value):
            return rawjson.dump(value)
        case Decimal() | float():
            raise _unwritable(where, f"{value} is not a finite number")
        case str() | int() | None:
            try:
                return rawjson.dump(value)
            except ValueError:  # Python refuses to write an integer of more than some thousands of digits.
                raise _unwritable(where, "it has too many digits") from None
    raise _unwritable(where, f"its type is {type(value).__name__}")


def _digits(number: Decimal) -> str:
    # `str` alone would turn 0.00000010 into 1.0E-7, and "f" alone would write a million zeros for 1E+1000000.
    places = -int(number.as_tuple().exponent)
    return f"{number:f}" if 0 <= places <= _MAX_PLACES else str(number)


def _unwritable(where: str, why: str) -> Invalid:
    return Invalid(f"{where} cannot be written as JSON: {why}")
