"""Takes JSON apart without re-spelling it, so `1.10` and 19-digit ids reach partners as they were written."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NoReturn

from hookline.core.errors import Invalid, quoted

WHITESPACE = " \t\r\n"
_SPACE = re.compile(r"[ \t\r\n]*")
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_BRACKET = re.compile(r"[][{}]")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


# Numbers are only stepped over: converting them would cost time and hit Python's limit on digits.
_DECODER = json.JSONDecoder(parse_int=len, parse_float=len, parse_constant=_refuse_constant)


def value(text: str, what: str) -> str:
    """`text` without outer white space, provided that it is exactly one JSON value."""
    text = text.strip(WHITESPACE)
    if _end_of_value(text, 0, what) != len(text):
        raise Invalid(f"{what} is not valid JSON: more text follows the value")
    return text


def members(text: str, what: str) -> dict[str, str]:
    """Each member of a JSON object, in order, with its value's own text."""
    parts = _parts(text, "{", what, "an object")
    found: dict[str, str] = {}
    for raw_name, raw_value in zip(parts, parts, strict=True):
        name = json.loads(raw_name)
        if name in found:
            raise Invalid(f"{what} has {quoted(name)} twice")
        found[name] = raw_value
    return found


def elements(text: str, what: str) -> list[str]:
    """The text of each element of a JSON array."""
    return list(_parts(text, "[", what, "a list"))


def join(pairs: Iterable[tuple[str, str]]) -> str:
    """The inverse of `members`."""
    return "{" + ",".join(f"{dump(name)}:{raw}" for name, raw in pairs) + "}"


def dump(plain: object) -> str:
    return json.dumps(plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def depth(valid: str) -> int:
    brackets = _BRACKET.findall(_STRING.sub("", valid))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)


def _parts(text: str, opener: str, what: str, shape: str) -> Iterator[str]:
    text = value(text, what)
    if not text.startswith(opener):
        raise Invalid(f"{what} must be {shape}")
    # The text is valid, so exactly one punctuation mark follows each part.
    at = _skip_space(text, 1)
    while at < len(text) - 1:
        end = _end_of_value(text, at, what)
        yield text[at:end]
        at = _skip_space(text, _skip_space(text, end) + 1)


def _skip_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at


def _end_of_value(text: str, at: int, what: str) -> int:
    try:
        return _DECODER.raw_decode(text, at)[1]
    except json.JSONDecodeError as error:
        raise Invalid(f"{what} is not valid JSON: {error.msg} at character {error.pos + 1}") from None
    except ValueError as error:
        raise Invalid(f"{what} is not valid JSON: {error}") from None
    except RecursionError:
        raise Invalid(f"{what} is nested too many levels deep") from None
