"""The bus's rules, as the construct makes them, judged by moto's matcher."""

import json
from functools import cache

from moto.events.models import EventPattern

from hookline.model.intake import lanes


def lanes_for(text, routes, sources=None):
    """Returns the lanes whose rules take a bus event. One that is not JSON is taken to name no target."""
    try:
        event = json.loads(text)
    except (ValueError, RecursionError):
        return ["no-target"]
    detail = event["detail"] if isinstance(event["detail"], dict) else {}
    named = {field: detail[field] for field in ("integration", "audience") if field in detail}
    return _lanes(
        json.dumps({"source": event["source"], "detail-type": event["detail-type"], "detail": named}), routes, sources
    )


@cache
def _lanes(head, routes, sources):
    patterns = lanes.of_targets(sources, routes) | lanes.of_routed_sources(sources, routes)
    return [lane for lane, pattern in patterns.items() if EventPattern(None, pattern).matches_event(json.loads(head))]
