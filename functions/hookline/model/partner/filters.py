"""Decides whether an event matches an integration's filter, in one pass over the event.

As in EventBridge, clauses on a list of objects must hold in the same element, even across `$or` branches.
So each of the pattern's combinations has one bit, and the pass judges all of them at once.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from hookline.model.event import Content
from hookline.model.partner.patterns import Clause, Leaf, decode, read_pattern

_Members = Iterable[tuple[str, Any]]


@dataclass(slots=True)
class _Field:
    """A name in the pattern. Each `int` is a set of combinations."""

    clauses: list[tuple[Clause, int]] = field(default_factory=list)
    members: dict[str, "_Field"] = field(default_factory=dict)
    needed_by: int = 0
    """The combinations that fail if the event has nothing under this name."""


class _Verdict(NamedTuple):
    failed: int
    found: int
    """The combinations for which a value passed a test, as against those that hold only by absence."""


@dataclass(frozen=True, slots=True)
class Filter:
    _root: _Field
    _combinations: int

    def matches(self, content: Content) -> bool:
        document = {"type": content.type}
        if content.resource is not None:
            document["resource"] = content.resource
        if content.payload and self._root.members.keys() - {"type", "resource"}:
            document |= decode(content.payload.decode())
        return _judge_object(self._root, document.items()).failed != self._combinations


@lru_cache(maxsize=1024)
def read_filter(text: str) -> Filter:
    root, combinations = _Field(), read_pattern(text)
    users: dict[Clause, int] = defaultdict(int)
    for bit, combination in enumerate(combinations):
        for clause in combination:
            users[clause] |= 1 << bit
    for clause, bits in users.items():
        at = root
        for name in clause.path:
            at = at.members.setdefault(name, _Field())
            at.needed_by |= 0 if clause.if_absent else bits
        at.clauses.append((clause, bits))
    return Filter(root, (1 << len(combinations)) - 1)


def _judge_object(at: _Field, members: _Members) -> _Verdict:
    values: dict[str, list[Any]] = {}
    for name, value in members:
        first, dot, rest = name.partition(".")
        if first in at.members:
            values.setdefault(first, []).append({rest: value} if dot else value)
    failed = found = 0
    for name, member in at.members.items():
        if name in values:
            verdict = _judge_field(member, values[name])
            failed |= verdict.failed
            found |= verdict.found
        else:
            failed |= member.needed_by
    return _Verdict(failed, found)


def _judge_field(at: _Field, values: list[Any]) -> _Verdict:
    leaves, objects = _flatten(values)
    failed = found = 0
    if at.members:
        for members in objects or [()]:
            verdict = _judge_object(at, members)
            failed |= verdict.failed
            found |= verdict.found & ~verdict.failed
        # One element is enough to find a value, but absence alone must hold in them all.
        failed &= ~found
    for clause, bits in at.clauses:
        if any(map(clause.test, leaves)):
            found |= bits
        elif leaves or not clause.if_absent:
            failed |= bits
    return _Verdict(failed, found)


def _flatten(values: list[Any]) -> tuple[list[Leaf], list[_Members]]:
    """Returns the leaves and the objects among a name's values, through any depth of lists."""
    # Dotted names spell one object in pieces, as in {"a.b": 1, "a.c": 2}.
    pieces = [member for value in values if isinstance(value, dict) for member in value.items()]
    objects: list[_Members] = [pieces] if pieces else []
    leaves: list[Leaf] = []
    waiting = [value for value in values if not isinstance(value, dict)]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            objects.append(value.items())
        else:
            leaves.append(value)
    return leaves, objects
