"""Takes JSON apart without re-spelling it, so `1.10` and 19-digit ids reach partners as they were written."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, cycle, islice
from typing import Any, NoReturn

from hookline.model.errors import Invalid, quoted

WHITESPACE = " \t\r\n"
MAX_DEPTH = 64
_MAX_DIGITS = 64
_SPACE = re.compile(r"[ \t\r\n]*")
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_STRING_OR_SPACE = re.compile(rf"({_STRING.pattern})|[ \t\r\n]+")
_BRACKET = re.compile(r"[][{}]")
_WHOLE_ESCAPE = re.compile(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..")
_HALF_PAIR = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _whole_number(digits: str) -> int:
    if len(digits) > _MAX_DIGITS:
        raise ValueError(f"a number has more than {_MAX_DIGITS} digits")
    return int(digits)


def _fraction(digits: str) -> float:
    if math.isinf(number := float(digits)):
        raise ValueError(f"the number {quoted(digits)} is too large")
    return number


# Numbers are only stepped over: converting them would cost time and hit Python's limit on digits.
_DECODER = json.JSONDecoder(parse_int=len, parse_float=len, parse_constant=_refuse_constant)


def value(text: str, what: str) -> str:
    """Returns `text` without outer white space, and refuses it unless it is exactly one JSON value."""
    text = text.strip(WHITESPACE)
    if _end_of_value(text, 0, what) != len(text):
        raise Invalid(f"{what} is not valid JSON: more text follows the value")
    return text


def load(text: str, what: str) -> dict[str, Any]:
    """Returns a JSON object as Python values, and refuses any that could not be stored or written as JSON again."""
    members(text, what)
    check_plain(text, what)
    try:
        loaded: dict[str, Any] = json.loads(text, parse_int=_whole_number, parse_float=_fraction)
    except ValueError as error:
        raise Invalid(f"{what} cannot be read: {error}") from None
    return loaded


def check_plain(valid: str, what: str) -> None:
    """Refuses what JSON's grammar allows, but common parsers do not."""
    if _HALF_PAIR.search(_WHOLE_ESCAPE.sub("", valid)):
        raise Invalid(f"{what} holds half of a surrogate pair, which is not text")
    if depth(valid) > MAX_DEPTH:
        raise Invalid(f"{what} is nested more than {MAX_DEPTH} levels deep")


def members(text: str, what: str) -> dict[str, str]:
    """Returns the text of each value of a JSON object, by name and in order."""
    parts = _parts(text, "{}", what, "an object, in JSON")
    found: dict[str, str] = {}
    for raw_name, raw_value in zip(parts, parts, strict=True):
        name = json.loads(raw_name)
        if name in found:
            raise Invalid(f"{what} has {quoted(name)} twice")
        found[name] = raw_value
    return found


def elements(text: str, what: str, limit: int | None = None) -> list[str]:
    """Returns the text of each element of a JSON array. It refuses more than `limit` without reading on."""
    found = list(islice(_parts(text, "[]", what, "a list, in JSON"), None if limit is None else limit + 1))
    if limit is not None and len(found) > limit:
        raise Invalid(f"{what} is too long: the list may hold at most {limit} elements")
    return found


def join(pairs: Iterable[tuple[str, str]]) -> str:
    """Returns the JSON object with these names and value texts. It is the inverse of `members`."""
    return "{" + ",".join(f"{dump(name)}:{raw}" for name, raw in pairs) + "}"


def dump(plain: object) -> str:
    return json.dumps(plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def compact(valid: str) -> str:
    return _STRING_OR_SPACE.sub(r"\1", valid)


def depth(valid: str) -> int:
    brackets = _BRACKET.findall(_STRING.sub("", valid))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)


def _parts(text: str, brackets: str, what: str, shape: str) -> Iterator[str]:
    """Yields an array's elements, or an object's names and values in turn, each checked as it is reached."""
    text, (opener, closer) = text.strip(WHITESPACE), tuple(brackets)
    if not text.startswith(opener):
        raise Invalid(f"{what} must be {shape}")
    at = _skip_space(text, 1)
    if text[at:] == closer:
        return
    for mark in cycle(":," if opener == "{" else ","):
        if mark == ":" and not text.startswith('"', at):
            raise _malformed(what, "Expecting a name in double quotes", at)
        end = _end_of_value(text, at, what)
        yield text[at:end]
        at = _skip_space(text, end)
        if mark == "," and text.startswith(closer, at):
            break
        if not text.startswith(mark, at):
            raise _malformed(what, f"Expecting '{mark}' delimiter", at)
        at = _skip_space(text, at + 1)
    if at + 1 < len(text):
        raise _malformed(what, "Extra data", at + 1)


def _malformed(what: str, problem: str, at: int) -> Invalid:
    return Invalid(f"{what} is not valid JSON: {problem.removesuffix(' at')} at character {at + 1}")


def _skip_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at


def _end_of_value(text: str, at: int, what: str) -> int:
    try:
        return _DECODER.raw_decode(text, at)[1]
    except json.JSONDecodeError as error:
        raise _malformed(what, error.msg, error.pos) from None
    except ValueError as error:
        raise Invalid(f"{what} is not valid JSON: {error}") from None
    except RecursionError:
        raise Invalid(f"{what} is nested too many levels deep") from None
