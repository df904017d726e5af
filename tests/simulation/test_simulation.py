"""Seeds that must hold, and the proof that the checker bites: with any one rule removed, one of them fails."""

import json
import re

import pytest

from hookline.model.partner.subscription import covers
from tests.simulation.checker import violations
from tests.simulation.checker.excuses import EXCUSES, Tally
from tests.simulation.hints import run_that_needs
from tests.simulation.mutation import Moved, Rule
from tests.simulation.rules import RULES
from tests.simulation.scenario import Run, simulate
from tests.simulation.store import key_of
from tests.simulation.themes import CI_SEEDS, STORE_FAULT_RATES, THEMES
from tests.support import emulated


@pytest.fixture(scope="module")
def judged():
    tally = Tally()
    return {seed: found for seed in CI_SEEDS if (found := violations(simulate(seed), tally))}, tally


@pytest.mark.xdist_group("seeds")
def test_nothing_is_lost_reordered_stuck_or_brought_back(judged):
    assert judged[0] == {}


@pytest.mark.xdist_group("seeds")
def test_no_excuse_is_common(judged):
    _, tally = judged
    assert tally.common() == [], "\n".join(tally.lines())
    assert [name for name in EXCUSES if not tally[name, "judged"]] == []


def test_an_excuse_that_covers_too_many_cases_is_common_even_if_none_needed_it():
    tally = Tally()
    assert [tally.stands(broken=False, swept=case == 0) for case in range(100)] == [False] * 100
    assert tally.common() == []
    for _ in range(100):
        tally.stands(broken=False, swept=True)
    assert tally.common() == ["swept"]


def test_a_seed_replays_exactly():
    first, again = ([[(s.start_ms, s.body) for s in feed.seen] for feed in simulate(7).feeds] for _ in range(2))
    assert first == again
    assert any(first)


def test_every_rule_still_fits_the_code(monkeypatch):
    moved = []
    for name, rule in RULES.items():
        try:
            rule.remove(monkeypatch)
        except (Moved, SyntaxError) as error:
            moved.append(f"{name}: {error}")
    assert not moved, "\n".join(moved)


def test_a_rule_matches_its_words_however_they_are_spaced(monkeypatch):
    assert not covers(["room.*"], "bill.paid")
    Rule("covers", "return\n  any (", "return True or any(", "fitting").remove(monkeypatch)
    assert covers(["room.*"], "bill.paid")


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        (Rule("renamed", "def covers(", "", ""), "is in covers of hookline"),
        (Rule("covers", "def cover", "", ""), "is in no function"),
        (Rule("covers", "any(", "gone(", ""), "needs .'gone'."),
    ],
)
def test_a_rule_that_no_longer_fits_says_why(monkeypatch, rule, advice):
    with pytest.raises(Moved, match=advice):
        rule.remove(monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_the_simulation_fails_without_the_rule(name):
    """If this is slow, `python -m tests.simulation --hints` mends that."""
    run = run_that_needs(name)
    assert run is not None
    assert violations(simulate(*run)) == [], run


@pytest.mark.slow
def test_the_audit_notices_every_event_that_a_faulty_sender_passes_over(monkeypatch):
    RULES["a missing event is waited for"].remove(monkeypatch)
    histories = [simulate(seed) for seed in range(30)]
    assert any(finding.endswith("stranded") for history in histories for finding in history.findings)
    for history in histories:
        for feed in (feed for feed in history.feeds if feed.deleted_ms == float("inf")):
            # The audit reads in the same faulty way, and so may take such an event for a hole.
            holes = [finding for finding in history.findings if finding.startswith(feed.id) and "hole" in finding]
            assert holes or "pending" not in {event["status"] for event in feed.events.values()}


def meaning(status, answer):
    if status != 200:
        return "ConditionalCheckFailed" in json.dumps(answer) or answer
    responses = answer.get("Responses", [])
    several = sorted(*responses.values(), key=key_of) if isinstance(responses, dict) else responses
    several = ["refused" if "Error" in each else each | {"TableName": None} for each in several]
    listed = answer.get("Items", [])
    by_index = listed and "resource" in listed[0] and len(listed[0]) == 3  # Whose order among equals is open.
    return answer.get("Item"), answer.get("Attributes"), several, sorted(listed, key=key_of) if by_index else listed


@pytest.mark.parametrize("seed", range(len(THEMES)))
def test_without_its_faults_the_model_of_the_table_answers_as_ministack_does(monkeypatch, seed):
    run, table, compared = Run(seed, without=STORE_FAULT_RATES), emulated.EmulatedTable(), []
    modelled = run.cloud.store.answer

    def ask_both(operation, request):
        status, answer, ready_ms = modelled(operation, request)
        theirs = emulated.dynamo_transport(
            operation, re.sub(r'(?<=")table(?=\\?")', table.name, json.dumps(request)).encode()
        )
        compared.append((operation, meaning(status, answer), meaning(theirs[0], json.loads(theirs[1]))))
        return status, answer, ready_ms

    monkeypatch.setattr(run.cloud.store, "answer", ask_both)
    monkeypatch.setattr(run.cloud.store, "expire", lambda key: None)
    run.play()
    table.drop()
    assert len(compared) > 50
    assert [each for each in compared if each[1] != each[2]] == []
