"""What DynamoDB's write limits are charged for recording events, so that work in bulk can keep within them."""

from collections import Counter
from collections.abc import Sequence

from hookline.model.event import Content
from hookline.store.codec import content_values

_UNIT_BYTES = 1024
_BESIDE_PAYLOAD_BYTES = 350
_SHARE_OF_A_KEY = 500
"""Half of the units that one key takes in a second. A feed's log has one, and so has a resource in the index."""


def copying_ms(contents: Sequence[Content]) -> float:
    """Returns how long it takes to add these events to a feed's log, if they are to leave room for its live ones."""
    return 1000 * 2 * sum(map(_item_units, contents)) / _SHARE_OF_A_KEY


def recording_ms(contents: Sequence[Content], units_per_second: int) -> float:
    """Returns how long it takes to record these events in one feed, if that may use so many units a second."""
    # A transaction costs double. The counter is in it, and the counter's mark goes to the index.
    units = 2 * (1 + sum(map(_units, contents))) + 1 + sum(bool(each.resource) for each in contents)
    most_alike = max(Counter(each.resource for each in contents if each.resource).values(), default=0)
    return 1000 * max(units / units_per_second, most_alike / _SHARE_OF_A_KEY)


def _units(content: Content) -> int:
    """Returns the units of an event, its pointers and its key. A state also writes a head and two entries."""
    item = _item_units(content) + len(content.subjects)
    return 3 * item + 2 if content.is_state else item + 1


def _item_units(content: Content) -> int:
    return -(-(len(content_values(content)["payload"] or b"") + _BESIDE_PAYLOAD_BYTES) // _UNIT_BYTES)
