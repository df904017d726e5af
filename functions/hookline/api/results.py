"""The totals of a period, as staff's report and a partner's statistics show them."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

from hookline.model.feed.totals import ENDINGS, Totals
from hookline.model.times import format_ms
from hookline.operations.counting import Counted


class Results(BaseModel):
    recorded: int = Field(description="Published events, without copies")
    delivered: int
    first_attempt: int = Field(description="Those that were delivered at the first attempt")
    dead: int
    superseded: int
    cancelled: int
    pending: int
    resent: int = Field(description="Copies, by a redelivery, a replay, a sync or a repair")
    latency_p50_ms: int | None = Field(description="From the event's receipt to the 2xx, to within 10%")
    latency_p95_ms: int | None

    @classmethod
    def of(cls, days: Iterable[Totals]) -> "Results":
        totals = Totals.of(days)
        counts = {name: totals.counts[name] for name in ("recorded", "first_attempt", "resent", *ENDINGS)}
        latencies = {f"latency_p{percent}_ms": totals.latency_ms(percent) for percent in (50, 95)}
        return cls.model_validate({"pending": totals.pending, **counts, **latencies})


def warnings(counted: Counted, since_ms: int, created_ms: int) -> list[str]:
    """Returns what the figures lack, of a feed that was created at `created_ms`."""
    lacking = {
        f"the totals begin at {format_ms(counted.whole_from_ms)}, and lack earlier events that had expired": (
            max(since_ms, created_ms) < counted.whole_from_ms
        ),
        f"the latest {counted.unseen:,} events are still to be counted; ask again in some minutes": counted.unseen,
        f"up to {counted.unjudged:,} events count as pending, though some may have ended": counted.unjudged,
    }
    return [warning for warning, applies in lacking.items() if applies]
