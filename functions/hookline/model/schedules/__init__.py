"""What may go next, for each kind of order. A schedule reads and writes nothing itself: it asks, and the sender does.

What a schedule has read holds for one version of the feed. After a refused claim, make another with `schedule_for`.
"""

from hookline.model.feed.feed import Snapshot
from hookline.model.partner.policy import Order
from hookline.model.schedules.base import Schedule
from hookline.model.schedules.by_resource import ByResource
from hookline.model.schedules.in_sequence import InSequence
from hookline.model.schedules.unordered import Unordered

_SCHEDULES: dict[Order, type[Schedule]] = {
    Order.FEED: InSequence,
    Order.RESOURCE: ByResource,
    Order.NONE: Unordered,
}


def schedule_for(snapshot: Snapshot, earlier: Schedule | None = None) -> Schedule:
    """Returns a new schedule, which takes over the cursor of an `earlier` one and the events that it has out."""
    return _SCHEDULES[snapshot.order](snapshot, earlier)
