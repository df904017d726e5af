"""Whether a bus's rules take an event's `Source`. EventBridge accepts, and then drops, what no rule takes."""

import json
from collections.abc import Mapping
from typing import Any

DEFAULT_SOURCE = "hookline.publisher"
RULE_DESCRIPTION = "Takes events to Hookline"
"""The description of Hookline's rule, by which a publisher tells it from the other rules on a shared bus."""


def may_take(rule: Mapping[str, Any], source: str) -> bool:
    """Returns False if this rule, as `ListRules` gives it, is sure to leave the source out."""
    if rule.get("State") == "DISABLED" or not rule.get("EventPattern"):
        return False
    wanted = json.loads(rule["EventPattern"]).get("source")
    # Only a list of plain names is sure to leave a source out. Operators are EventBridge's to judge.
    return not isinstance(wanted, list) or any(each == source or isinstance(each, dict) for each in wanted)
