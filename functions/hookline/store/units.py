"""What DynamoDB's write limits are charged for recording events, so that a fan-out can keep within them."""

from collections import Counter
from collections.abc import Sequence

from hookline.model.event import Content
from hookline.store.codec import content_values

_UNIT_BYTES = 1024
_BESIDE_PAYLOAD_BYTES = 350
_UNITS_FOR_ONE_RESOURCE = 500
"""All copies of a resource's events share a key in the index. This is half of what a key takes in a second."""


def recording_ms(contents: Sequence[Content], units_per_second: int) -> float:
    """Returns how long it takes to record these events in one feed, if that may use so many units a second."""
    # A transaction costs double. The counter is in it, and the counter's mark goes to the index.
    units = 2 * (1 + sum(map(_units, contents))) + 1 + sum(bool(each.resource) for each in contents)
    most_alike = max(Counter(each.resource for each in contents if each.resource).values(), default=0)
    return 1000 * max(units / units_per_second, most_alike / _UNITS_FOR_ONE_RESOURCE)


def _units(content: Content) -> int:
    """Returns the units of an event, its pointers and its key. A state also writes a head and two entries."""
    size = len(content_values(content)["payload"] or b"") + _BESIDE_PAYLOAD_BYTES
    item = -(-size // _UNIT_BYTES) + len(content.subjects)
    return 3 * item + 2 if content.is_state else item + 1
