"""Checks JSON Schemas and their examples, in a process of its own.

A small schema can make a validator take any amount of time or memory, and no library sets a limit to that. The
operating system does. So this file is also the program that the process runs, and imports nothing of Hookline's.
"""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple
from urllib.parse import unquote

_MAX_CPU_SECONDS = 5
_MAX_MEMORY_BYTES = 256 * 1024 * 1024
_MAX_COMPLAINT = 200
_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
"""The keywords whose schemas judge the value that their parent judges, and not a part of it."""


class Case(NamedTuple):
    name: str
    """The name by which an error message refers to the case."""
    schema: Any
    examples: Sequence[Any]


def first_fault(cases: Sequence[Case]) -> tuple[int, str] | None:
    """Returns the position of the first case that is at fault, and the fault."""
    if not cases:
        return None
    ran = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps(cases).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # Lambda adds the bundle to `sys.path` only.
    )
    if not ran.stdout:
        raise RuntimeError(f"the check of schemas did not start: {ran.stderr.decode(errors='replace')}")
    position, fault = json.loads(ran.stdout.splitlines()[-1])
    return (position, fault) if fault else None


def _verdicts(cases: Sequence[Case]) -> Iterator[tuple[int, str | None]]:
    """Yields, before each step that could exceed a limit, the fault to report if it does. The last verdict counts."""
    import jsonschema_rs  # Only the checking process needs this library.

    for position, (name, schema, examples) in enumerate(cases):
        yield position, f"the schema of {name} takes too much work to check; simplify its patterns and references"
        try:
            validator = jsonschema_rs.validator_for(schema, offline=True, validate_formats=False)
        except ValueError as error:
            unresolved = isinstance(getattr(error, "kind", None), jsonschema_rs.ValidationErrorKind.Referencing)
            what = "has a reference which is not within it" if unresolved else "is not a JSON Schema"
            yield position, f"the schema of {name} {what}: {_complaint(error)}"
            return
        if _loops(schema):
            yield position, f"the schema of {name} refers to itself without end"
            return
        for example in examples:
            if not validator.is_valid(example):
                # Explaining a misfit can exceed the limits, so the bare fault is reported first.
                yield position, (misfit := f"the example of {name} does not fit its schema")
                yield position, f"{misfit}: {_complaint(next(validator.iter_errors(example)))}"
                return
    yield len(cases), None


def _complaint(error: Any) -> str:
    steps = "".join(
        f"[{step}]" if isinstance(step, int) else f".{step}" for step in getattr(error, "instance_path", ())
    )
    return f"{f'at ${steps}, ' if steps else ''}{getattr(error, 'message', error)}"[:_MAX_COMPLAINT]


def _loops(schema: Any) -> bool:
    """Returns whether a part of the schema applies itself to the same value, which would hang a validator."""
    leads_to = {id(part): list(map(id, _applied_by(part, schema))) for part in _objects(schema)}
    try:
        TopologicalSorter(leads_to).prepare()
    except CycleError:
        return True
    return False


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(child)


def _applied_by(part: dict[str, Any], root: Any) -> Iterator[Any]:
    for applied in (part[keyword] for keyword in _SAME_VALUE if keyword in part):
        yield from applied if isinstance(applied, list) else [applied]
    if isinstance(reference := part.get("$ref"), str) and reference.partition("/")[0] == "#":
        with suppress(LookupError, TypeError, ValueError):  # The validator has refused any bad reference in use.
            for step in unquote(reference).split("/")[1:]:
                root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
            yield root


def _main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU_SECONDS, _MAX_CPU_SECONDS))
    if sys.platform == "linux":  # macOS, where a local stack may run, has no limit on memory.
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    for verdict in _verdicts(json.load(sys.stdin)):
        print(json.dumps(verdict), flush=True)


if __name__ == "__main__":
    _main()
