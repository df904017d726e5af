"""Reads an EventBridge pattern into clauses, and refuses one that is unsupported or surely a mistake."""

import json
import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from hookline.model import rawjson
from hookline.model.errors import Invalid, quoted

MAX_BYTES = 4096
MAX_COMBINATIONS = 1000

Leaf = str | Decimal | bool | None
Path = tuple[str, ...]
Test = Callable[[Leaf], bool]

_OPERATORS = ("prefix", "suffix", "numeric", "exists", "anything-but")
_AFFIXES = {"prefix": str.startswith, "suffix": str.endswith}
_COMPARISONS = {"=": operator.eq, ">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_UNFILTERABLE = {"id", "sequence", "created_at", "occurred_at", "integration", "window"}
_OF_THE_BUS = {"detail", "detail-type"}
_FAR_EXPONENT = 10**17


@dataclass(frozen=True, slots=True, eq=False)
class Clause:
    """One list of a pattern. It holds if a value at `path` passes the test."""

    path: Path
    test: Test
    if_absent: bool
    """Whether the clause also holds if there is no value at `path`."""


Combination = tuple[Clause, ...]
"""Clauses that must all hold: the pattern with one branch chosen from each `$or`."""


def read_pattern(text: str) -> list[Combination]:
    """Returns the pattern's combinations. The pattern matches an event if any one of them does."""
    if (size := len(text.encode(errors="surrogatepass"))) > MAX_BYTES:
        raise Invalid(f"{_place(())} is {size:,} bytes, and may be at most {MAX_BYTES:,}")
    rawjson.check_plain(rawjson.value(text, _place(())), _place(()))
    return _all_of(text, (), _place(()))


def check_new_pattern(text: str) -> None:
    """Refuses the mistakes that `read_pattern` must let pass, because a stored filter may hold them."""
    for combination in read_pattern(text):
        for name in (clause.path[0] for clause in combination if clause.path[0] in _OF_THE_BUS):
            raise Invalid(f"{_place((name,))} is the bus's name; a filter sees the body, so write data and type")
    if _excludes_every_string(decode(text)):
        raise Invalid("filter: anything-but with an empty prefix or suffix would drop every string")


def _excludes_every_string(part: Any) -> bool:
    if isinstance(part, list):
        return any(map(_excludes_every_string, part))
    if not isinstance(part, dict):
        return False
    if isinstance(excluded := part.get("anything-but"), dict):
        return any(each == "" or (isinstance(each, list) and "" in each) for each in excluded.values())
    return any(map(_excludes_every_string, part.values()))


def decode(valid: str) -> Any:
    """Returns parsed JSON with every number as a `Decimal`, so that long ids compare exactly."""
    return _DECODER.decode(valid)


def _exact_number(spelling: str) -> Decimal:
    try:
        return Decimal(spelling)
    except InvalidOperation:
        # JSON sets no limit on an exponent, and Decimal does.
        digits, _, exponent = spelling.lower().partition("e")
        return Decimal(f"{digits}e{-_FAR_EXPONENT if exponent.startswith('-') else _FAR_EXPONENT}")


_DECODER = json.JSONDecoder(parse_int=Decimal, parse_float=_exact_number)


def _place(path: Path) -> str:
    return f"filter: {quoted('.'.join(path)) if path else 'the pattern'}"


def _all_of(raw: str, path: Path, place: str) -> list[Combination]:
    combinations: list[Combination] = [()]
    for name, value in _members(raw, place).items():
        choices = _any_of(value, path) if name == "$or" else _field(value, (*path, *name.split(".")))
        if len(combinations) * len(choices) > MAX_COMBINATIONS:
            raise Invalid(f"{place} has more than {MAX_COMBINATIONS:,} combinations of $or branches")
        combinations = [before + choice for before in combinations for choice in choices]
    return combinations


def _any_of(raw: str, path: Path) -> list[Combination]:
    place = _place((*path, "$or"))
    branches = enumerate(_elements(raw, place), 1)
    return [each for number, branch in branches for each in _all_of(branch, path, f"{place} branch {number}")]


def _field(raw: str, path: Path) -> list[Combination]:
    place = _place(path)
    if path[0] in _UNFILTERABLE:
        raise Invalid(f"{place} cannot be filtered; use type, resource, data or a member of the envelope")
    if len(path) > rawjson.MAX_DEPTH:
        raise Invalid(f"{place} is nested more than {rawjson.MAX_DEPTH} levels deep")
    if _is_stray_operator(raw, path):
        raise Invalid(f'{_place(path[:-1])} needs a list around its operator: write [{{"{path[-1]}": ...}}]')
    if path[0] in ("type", "resource") and len(path) > 1:
        raise Invalid(f"{place} can never match, because {path[0]} is a string and has no members")
    if raw.startswith("{"):
        return _all_of(raw, path, place)
    if not raw.startswith("["):
        raise Invalid(f"{place} must be a list of values: write [{raw if len(raw) <= 64 else '...'}]")
    return [(_clause(_elements(raw, place), path),)]


def _is_stray_operator(raw: str, path: Path) -> bool:
    """Returns whether an operator lacks its list. A member may really be called `prefix`, so the value decides."""
    if len(path) == 1 or path[-1] not in _OPERATORS:
        return False
    if path[-1] == "numeric" and raw.startswith("["):
        return any(f'"{sign}"' in raw for sign in _COMPARISONS)
    return path[-1] == "anything-but" or not raw.startswith(("[", "{"))


def _clause(elements: list[str], path: Path) -> Clause:
    place, if_absent = _place(path), False
    values = [raw for raw in elements if not raw.startswith("{")]
    tests = [_one_of(values, place)] if values else []
    for name, operand in (_operator(raw, place, _OPERATORS) for raw in elements if raw.startswith("{")):
        here = f"{place}: {name}"
        match name, operand:
            case "exists", "true":
                tests.append(lambda _: True)
            case "exists", "false":
                if_absent = True
            case "exists", _:
                raise Invalid(f"{here} takes true or false")
            case "numeric", _:
                tests.append(_numeric(operand, here))
            case "anything-but", _:
                tests.append(_anything_but(operand, here))
            case _:
                tests.append(_affix(name, [operand], here))
    return Clause(path, tests[0] if len(tests) == 1 else lambda leaf: any(test(leaf) for test in tests), if_absent)


def _operator(raw: str, place: str, supported: tuple[str, ...]) -> tuple[str, str]:
    members = _members(raw, place)
    if unknown := [name for name in members if name not in supported]:
        hint = f"; use {', '.join(supported)}" if supported else ""
        raise Invalid(f"{place} has the operator {quoted(unknown[0])}, which is not supported{hint}")
    if len(members) > 1:
        raise Invalid(f"{place} has {' and '.join(members)} in one object, which may hold only one operator")
    return members.popitem()


def _one_of(values: list[str], place: str) -> Test:
    if any(raw.startswith(("[", "{")) for raw in values):
        raise Invalid(f"{place} has a list or an object where a string, a number, true, false or null belongs")
    # The type is part of the key because Python holds True equal to 1.
    wanted = {(type(leaf), leaf) for leaf in map(decode, values)}
    return lambda leaf: (type(leaf), leaf) in wanted


def _affix(name: str, operands: list[str], place: str) -> Test:
    for raw in operands:
        if raw.startswith("{"):
            _operator(raw, place, supported=())
        if not raw.startswith('"'):
            raise Invalid(f"{place} takes a string")
    has, affixes = _AFFIXES[name], tuple(map(json.loads, operands))
    return lambda leaf: isinstance(leaf, str) and has(leaf, affixes)


def _anything_but(raw: str, place: str) -> Test:
    if raw.startswith("{"):
        name, operand = _operator(raw, place, tuple(_AFFIXES))
        excluded = _affix(name, _one_or_many(operand, place), f"{place} {name}")
    else:
        values = _one_or_many(raw, place)
        for value in values:
            if value.startswith("{"):
                _operator(value, f"{place}'s list", supported=())
        excluded = _one_of(values, place)
    return lambda leaf: not excluded(leaf)


def _numeric(raw: str, place: str) -> Test:
    match decode(raw):
        case [str(sign), Decimal() as limit] if sign in _COMPARISONS:
            compare = _COMPARISONS[sign]
            return lambda leaf: isinstance(leaf, Decimal) and compare(leaf, limit)
        case [">" | ">=" as lower, Decimal() as low, "<" | "<=" as upper, Decimal() as high]:
            above, below = _COMPARISONS[lower], _COMPARISONS[upper]
            if not (above(high, low) and below(low, high)):
                raise Invalid(f"{place} can never match, because no number is {lower} {low} and {upper} {high}")
            return lambda leaf: isinstance(leaf, Decimal) and above(leaf, low) and below(leaf, high)
    raise Invalid(f'{place} takes one of {" ".join(_COMPARISONS)} and a number, or a range like [">", 0, "<=", 5]')


def _members(raw: str, place: str) -> dict[str, str]:
    if members := rawjson.members(raw, place):
        return members
    raise Invalid(f"{place} has an empty object")


def _elements(raw: str, place: str) -> list[str]:
    if elements := rawjson.elements(raw, place):
        return elements
    raise Invalid(f"{place} has an empty list")


def _one_or_many(raw: str, place: str) -> list[str]:
    return _elements(raw, place) if raw.startswith("[") else [raw]
