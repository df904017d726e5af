"""Takes a rule out of Hookline's code for one test, by replacing a few words in one function.

A rule gives its function's name and no module, so moving the function needs no edit here. Its words match however
they are spaced or wrapped.
"""

import ast
import builtins
import dis
import inspect
import re
import textwrap
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from types import CodeType
from typing import NamedTuple

import hookline

_PACKAGE = Path(hookline.__path__[0])
_GAP = r"(?:\s|#.*\n)*"


class Moved(Exception):
    """A rule no longer fits the code."""


class _Function(NamedTuple):
    module: str
    name: str
    """It includes the class, for a method."""
    source: str

    def load(self):
        found = reduce(inspect.getattr_static, self.name.split("."), import_module(self.module))
        return inspect.unwrap(found.fget if isinstance(found, property) else found)


class Rule(NamedTuple):
    function: str
    """Such as `serve` or `Claim.holds`. Of several functions with this name, the one that has the text is meant."""
    text: str
    replacement: str
    checks: str
    """The checks of which one must notice that the rule is gone."""
    asserted_in: str | None = None
    """A function whose assertions are taken out too, because they would hide the fault from the checker."""

    def remove(self, monkeypatch):
        function, code = _mutated(self)
        monkeypatch.setattr(function, "__code__", code)
        if self.asserted_in:
            Rule(self.asserted_in, "assert", "assert True or", self.checks).remove(monkeypatch)

    def is_missed_in(self, violations):
        return any(f", {check}:" in each for each in violations for check in self.checks.split())


@cache
def _mutated(rule):
    """Returns the rule's function, and its code without the rule. Raises `Moved`, and says where the text is now."""
    pattern = _pattern(rule.text)
    meant = [each for each in _functions() if each.name == rule.function and pattern.search(each.source)]
    if len(meant) != 1:
        having = meant or [each for each in _functions() if pattern.search(each.source)]
        places = ", ".join(f"{each.name} of {each.module}" for each in having[:5]) or "no function"
        raise Moved(f"`{rule.text}` should be in one function named {rule.function}, and is in {places}")
    function = meant[0].load()
    module = compile(pattern.sub(lambda _: rule.replacement, meant[0].source), f"<{rule.function}>", "exec")
    code = next(each for each in _inner(module) if each.co_name == function.__name__)
    if unknown := _global_names(code) - {*function.__globals__, *vars(builtins)}:
        raise Moved(f"`{rule.replacement}` needs {sorted(unknown)}, which {rule.function} does not have")
    return function, code


def _pattern(text):
    """Returns a pattern for these whole words and signs, with any spaces, comments and trailing commas between them."""
    tokens = [f"(?:,{_GAP})?" * (each in ")]}") + re.escape(each) for each in re.findall(r"\w+|\S", text)]
    return re.compile(rf"(?!(?<=\w)\w){_GAP.join(tokens)}(?!(?<=\w)\w)")


@cache
def _functions():
    found = []
    for path in sorted(_PACKAGE.rglob("*.py")):
        module, source = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts), path.read_text()
        lines = source.splitlines(keepends=True)
        for name, node in _definitions(ast.parse(source)):
            found.append(_Function(module, name, textwrap.dedent("".join(lines[node.lineno - 1 : node.end_lineno]))))
    return found


def _definitions(parent, prefix=""):
    for node in parent.body:
        if isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node, f"{prefix}{node.name}.")


def _inner(code):
    return [each for each in code.co_consts if isinstance(each, CodeType)]


def _global_names(code):
    own = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    return own.union(*map(_global_names, _inner(code)))
