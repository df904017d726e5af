"""Sorts the bus's events into *lanes*, which are the message groups of one FIFO queue.

A bus rule can give its events only a constant group. So there is a rule for each lane, which takes the targets whose
names end in certain characters. One more takes the events that name no such target, and each routed source has its own.
"""

from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from hookline.model.intake.routes import Routes
from hookline.model.jobs import digest

_ENDINGS = digits + ascii_lowercase + ascii_uppercase + "_.:/-"
"""Every character that can end an integration's id or an audience's label."""
_LANES = 10
"""With ten lanes each digit has its own, so numbered names spread evenly."""
_TARGET_FIELDS = ("integration", "audience")
_NO_NAME = [
    {"exists": False},
    {"anything-but": {"suffix": list(_ENDINGS)}},
    # AWS documents `anything-but` with a suffix only for strings, so the other values are spelt out.
    *({"numeric": ["<", 0]}, {"numeric": [">=", 0]}, None, True, False),
]

Pattern = dict[str, Any]


def lane_of(target: str) -> str:
    return f"lane-{_ENDINGS.index(target[-1]) % _LANES}"


def of_targets(sources: Sequence[str] | None, routes: Routes) -> dict[str, Pattern]:
    """Returns each lane's pattern for the events that have Hookline's `Detail`. `sources` is None for any source."""
    source: list[Any]
    if sources is None:
        source = [{"anything-but": routes.sources} if routes.sources else {"prefix": ""}]
    elif not (source := [each for each in sources if each not in routes.sources]):
        return {}
    details: dict[str, Pattern] = {}
    for number in range(_LANES):
        endings = [{"suffix": each} for each in _ENDINGS[number::_LANES]]
        details[lane_of(str(number))] = {"$or": [{field: endings} for field in _TARGET_FIELDS]}
    details["no-target"] = dict.fromkeys(_TARGET_FIELDS, _NO_NAME)
    return {lane: {"source": source, "detail": detail} for lane, detail in details.items()}


def of_routed_sources(sources: Sequence[str] | None, routes: Routes) -> dict[str, Pattern]:
    """Returns each routed source's pattern, by its lane. Only one that is among `sources` has all its events read."""
    return {
        f"source-{digest(source)[:12]}": {"source": [source]}
        | ({} if source in (sources or ()) else {"detail-type": routes.detail_types(source)})
        for source in routes.sources
    }
