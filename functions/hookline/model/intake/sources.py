"""Whether a bus's rules take an event's `Source`. EventBridge accepts, and then drops, what no rule takes."""

import json
from collections.abc import Mapping
from typing import Any

DEFAULT_SOURCE = "hookline.publisher"
RULE_DESCRIPTION = "Takes events to Hookline"
"""The description of Hookline's rules, by which a publisher tells them from the other rules on a shared bus."""


def may_take(rule: Mapping[str, Any], source: str) -> bool:
    """Returns False if this rule, as `ListRules` gives it, is sure to leave the source out."""
    if rule.get("State") == "DISABLED" or not rule.get("EventPattern"):
        return False
    wanted = json.loads(rule["EventPattern"]).get("source")
    # Only plain names, listed or excepted, are sure to leave a source out. Other operators are EventBridge's to judge.
    return not isinstance(wanted, list) or any(_may_match(each, source) for each in wanted)


def _may_match(wanted: Any, source: str) -> bool:
    if not isinstance(wanted, dict):
        return bool(wanted == source)
    return not (isinstance(others := wanted.get("anything-but"), list) and source in others)
