"""Finds, for each rule, a run that fails without it, and remembers that run as the rule's hint.

Any change to Hookline's calls reshuffles every run, so hints go stale often. But a seed that once showed a rule has
the policy, the commands and the faults that the rule needs. Its variations are therefore tried first.
"""

import json
from multiprocessing import Pool
from pathlib import Path

import pytest

from tests.simulation.checker import violations
from tests.simulation.rules import RULES
from tests.simulation.scenario import simulate
from tests.simulation.themes import mode_of, theme_of

_FILE = Path(__file__).with_suffix(".json")
_VARIATIONS_FIRST = 30
_OTHER_SEEDS = range(2000)


def run_that_needs(name):
    """Returns the seed and the variation of a run that fails without the rule, or None."""
    rule = RULES[name]
    with pytest.MonkeyPatch.context() as monkeypatch:
        rule.remove(monkeypatch)
        runs = _likeliest_first(*_stored().get(name, (0, 0)))
        return next((run for run in runs if rule.is_missed_in(violations(simulate(*run)))), None)


def refresh(processes):
    """Stores each new hint as it is found. Returns the names of the rules that no run needs."""
    hints, missing = {name: hint for name, hint in _stored().items() if name in RULES}, []
    with Pool(processes) as pool:
        for name, run in pool.imap_unordered(_named_run, RULES):
            print(f"{run!s:>12}  {name}", flush=True)
            if run is None:
                missing.append(name)
            else:
                _store(hints := hints | {name: run})
    return missing


def _named_run(name):
    return name, run_that_needs(name)


def _likeliest_first(seed, variation):
    """Yields the hint and its seed's variations, and then other seeds too, beginning with its theme and mode."""

    def rank(other):
        unlike = (theme_of(other) is not theme_of(seed)) + (mode_of(other) != mode_of(seed))
        return (other + 1) * (1, 8, 16)[unlike]

    yield seed, variation
    yield from ((seed, each) for each in range(_VARIATIONS_FIRST) if each != variation)
    for each, other in enumerate(sorted(_OTHER_SEEDS, key=rank), _VARIATIONS_FIRST):
        yield seed, each
        yield other, 0


def _stored():
    return json.loads(_FILE.read_text())


def _store(hints):
    """Replaces the file in one step, because the other processes read it meanwhile."""
    lines = (f"  {json.dumps(name)}: {json.dumps(hint)}" for name, hint in sorted(hints.items()))
    draft = _FILE.with_suffix(".new")
    draft.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    draft.replace(_FILE)
