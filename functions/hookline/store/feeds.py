"""The attributes of a feed's item.

A write sets only the attributes that changed, so that staff, the sweeper and a sender do not undo each other. Fields
that different writers change must therefore stay separate attributes, however the model groups them.
"""

from dataclasses import astuple

from hookline.model.event import Retry, Timeout
from hookline.model.feed.batching import Batches, Batching
from hookline.model.feed.brake import Brake, Braking
from hookline.model.feed.feed import Feed, FeedStatus, Lease, Pings, Told, Touch
from hookline.model.feed.renewal import Renewal
from hookline.model.feed.streak import Failure, Streak
from hookline.store.codec import dump_attempts, dump_receipt, read_attempts, read_receipt
from hookline.store.fields import Field, Fields
from hookline.store.table import Item

_TIMEOUTS_BY_TEXT = {
    "timeout": Timeout.ENDPOINT,
    "DNS error: no answer": Timeout.DNS,
    "token endpoint: timeout": Timeout.TOKEN,
    "token endpoint: DNS error: no answer": Timeout.TOKEN,
}
"""Earlier formats stored a failure as its text alone, and these are the beginnings that meant a timeout."""


def feed_values(feed: Feed) -> Item:
    return _FIELDS.dump(feed)


def read_feed(integration: str, item: Item) -> Feed:
    return Feed(id=integration, **_FIELDS.read(item))


def _dump_failure(failure: Failure) -> tuple[str, ...]:
    return (failure.text, failure.timeout.value) if failure.timeout else (failure.text,)


def _read_failure(stored: tuple[str, ...] | str) -> Failure:
    if isinstance(stored, str):
        return Failure(
            stored, next((kind for text, kind in _TIMEOUTS_BY_TEXT.items() if stored.startswith(text)), None)
        )
    return Failure(stored[0], *map(Timeout, stored[1:]))


def _read_words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _dump_touch(touch: Touch) -> tuple[int, ...]:
    """Returns a touch's numbers. The wait's own sequence is among them only if it is another event's."""
    if touch.retry is None:
        return (touch.sequence,)
    own = () if touch.retry.sequence == touch.sequence else (touch.retry.sequence,)
    return touch.sequence, touch.retry.epoch, touch.retry.due_ms, *own


def _read_touch(sequence: int, epoch: int | None = None, due_ms: int = 0, own: int | None = None) -> Touch:
    return Touch(sequence, None if epoch is None else Retry(epoch, due_ms, sequence if own is None else own))


_FIELDS = Fields(
    {
        "status": Field("status", str, FeedStatus),
        "version": Field("version"),
        "cursor": Field("cursor"),
        "reason": Field("reason"),
        "returns_to": Field("returns_to", str, FeedStatus),
        "cancelled_through": Field("cancelled_through"),
        "reconnected": Field("reconnected_ms"),
        "lease": Field("lease", lambda lease: (lease.owner, lease.until_ms), lambda row: Lease(*row)),
        "due": Field("due_ms"),
        "quiet": Field("quiet_ms", absent=0),
        "timers": Field("timers"),
        "last_start": Field("last_start_ms", absent=0),
        "epoch": Field("epoch"),
        "saves": Field("saves", absent=0),
        "sender_touch": Field("sender_touch", _dump_touch, lambda row: _read_touch(*row)),
        "staff_touch": Field("staff_touch", _dump_touch, lambda row: _read_touch(*row)),
        "healthy": Field("streak.healthy_ms"),
        "last_ok": Field("streak.last_ok_ms"),
        "failures": Field("streak.failures"),
        "last_error": Field("streak.last_failure", _dump_failure, _read_failure),
        "refusals": Field("streak.refusals", absent=0),
        "recent_refusals": Field("streak.recent_refusals", absent=0),
        "batching": Field("batches.sizing", astuple, lambda row: Batching(*row), absent=Batching()),
        "receipt": Field("batches.receipt", dump_receipt, lambda row: read_receipt(*row)),
        "brake": Field("braking.brake", astuple, lambda row: Brake(*row)),
        "failing": Field("braking.failing", " ".join, _read_words, absent=()),
        "failing_until": Field("braking.failing_ms", absent=0),
        "failed": Field("streak.counted_ms", absent=0),
        "token_generation": Field("renewal.generation", absent=0),
        "repeating": Field("renewal.repeating", " ".join, _read_words, absent=()),
        "ping_wanted": Field("pings.wanted"),
        "ping_for_brake": Field("pings.for_brake", absent=False),
        "ping_example": Field("pings.example"),
        "ping_asked": Field("pings.asked_ms"),
        "last_ping": Field("pings.last", lambda ping: dump_attempts([ping]), lambda text: read_attempts(text)[0]),
        "check": Field("pings.check"),
        "deaths": Field("told.deaths", absent=0),
        "deaths_told": Field("told.deaths_counted", absent=0),
        "dead_alert": Field("told.dead_alert_ms"),
        "told_behind": Field("told.behind", absent=False),
        "warned_of": Field("told.certificate_expiry_ms", absent=0),
    },
    {"streak": Streak, "batches": Batches, "braking": Braking, "renewal": Renewal, "pings": Pings, "told": Told},
)
