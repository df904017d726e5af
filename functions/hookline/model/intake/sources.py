"""Whether an event's `Source` gets it from a bus to Hookline. EventBridge accepts, and drops, what no rule takes."""

import json
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

DEFAULT_SOURCE = "hookline.publisher"
RULE_DESCRIPTION = "Takes events to Hookline"
"""By this a publisher knows Hookline's rules from a shared bus's others."""


class Route(Enum):
    OPEN = auto()
    DOUBTFUL = auto()
    CLOSED = auto()


def route(source: str, rules: Sequence[Mapping[str, Any]]) -> Route:
    """Judges by a bus's rules, as `ListRules` gives them."""
    if not rules:
        return Route.DOUBTFUL  # A bus that is still being set up, or one in a producer's tests.
    taking = [rule for rule in rules if _may_take(rule, source)]
    if not taking:
        return Route.CLOSED
    # Someone else's rule may forward the event to a Hookline, or may only log it.
    return Route.DOUBTFUL if any(map(_is_ours, rules)) and not any(map(_is_ours, taking)) else Route.OPEN


def _is_ours(rule: Mapping[str, Any]) -> bool:
    return rule.get("Description") == RULE_DESCRIPTION


def _may_take(rule: Mapping[str, Any], source: str) -> bool:
    if rule.get("State") == "DISABLED" or not rule.get("EventPattern"):
        return False
    wanted = json.loads(rule["EventPattern"]).get("source")
    # Only a list of plain names is sure to leave a source out. Operators are EventBridge's to judge.
    return not isinstance(wanted, list) or any(each == source or isinstance(each, dict) for each in wanted)
