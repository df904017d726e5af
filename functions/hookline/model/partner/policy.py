"""Delivery policies: plain data, and their presets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import UTC
from decimal import Decimal
from email.utils import parsedate_to_datetime
from enum import StrEnum
from math import ceil
from typing import Any, Literal

from hookline.model.event import Outcome
from hookline.model.times import SECOND_MS, to_us

MAX_PARALLEL = 128
MAX_TIMEOUT_SECONDS = 30
OFF = "off"
_CHECK_AFTER_REFUSALS = 3
_SPACING_MARGIN = 1.02
"""Requests take uneven times to arrive. At exactly its rate, a partner would now and then count one too many."""


class Order(StrEnum):
    """The scope within which a policy keeps events in sequence."""

    FEED = "feed"
    RESOURCE = "resource"
    NONE = "none"


@dataclass(frozen=True, slots=True)
class Policy:
    ordered: bool
    parallel: int
    retry_waits_seconds: tuple[int, ...]
    max_attempts: int
    timeout_seconds: int
    retry_statuses: tuple[int, ...] | Literal["all"]
    retry_after_seconds: tuple[int, ...] | None
    pause_after_failures: int | None
    pause_after_seconds: int | None
    ping_every_seconds: int
    supersede: bool
    check_after_refusals: int | None
    order_by: str = "feed"
    batch_size: int = 1
    batch_bytes: int = 256 * 1024
    rate_per_second: float | None = None
    pause_after_refusals: int | None = None
    keep_response_bytes: int = 0

    @property
    def order(self) -> Order:
        return Order(self.order_by) if self.ordered else Order.NONE

    @property
    def batches(self) -> bool:
        return self.batch_size > 1

    @property
    def spacing_ms(self) -> float:
        """Returns the least time from the start of one request to the start of the next."""
        return _SPACING_MARGIN * SECOND_MS / self.rate_per_second if self.rate_per_second else 0

    @property
    def contradiction(self) -> str | None:
        """Returns why the policy's values cannot go together, or None if they can."""
        if self.order_by == Order.RESOURCE and not self.ordered:
            return "order_by = 'resource' needs ordered = true, since an unordered feed keeps no order at all"
        if self.parallel > 1 and self.order is Order.FEED:
            return (
                "ordered needs parallel = 1, since requests in flight together overtake each other; "
                "for more, set order_by = 'resource' or ordered = false"
            )
        if self.batches and self.order is not Order.FEED:
            return (
                "batch_size above 1 needs ordered = true and order_by = 'feed', "
                "since a batch holds the feed's next events in sequence"
            )
        return None

    def retries(self, status: int | None) -> bool:
        if status is None or not 400 <= status < 500:
            return True
        return self.retry_statuses == "all" or status in self.retry_statuses

    def kills(self, status: int | None) -> bool:
        """Returns whether this HTTP status makes an event dead without a retry."""
        return status != 410 and not self.retries(status)

    def wait_ms(self, attempts_made: int, outcome: Outcome, now_ms: int) -> int:
        usual_ms = self.retry_waits_seconds[min(attempts_made, len(self.retry_waits_seconds)) - 1] * SECOND_MS
        asked_ms = self._asked_ms(outcome, now_ms)
        return usual_ms if asked_ms is None else asked_ms

    def quiet_ms(self, outcome: Outcome, now_ms: int) -> int:
        """Returns how long this outcome stops all of the feed's requests, whichever event they are about."""
        return self.wait_ms(1, outcome, now_ms) if outcome.no_token else self._asked_ms(outcome, now_ms) or 0

    def _asked_ms(self, outcome: Outcome, now_ms: int) -> int | None:
        if not (outcome.status == 429 and outcome.retry_after and self.retry_after_seconds):
            return None
        asked_ms, (least, most) = retry_after_ms(outcome.retry_after, now_ms), self.retry_after_seconds
        return None if asked_ms is None else min(max(asked_ms, least * SECOND_MS), most * SECOND_MS)

    def pauses(self, failures: int, unhealthy_ms: int) -> bool:
        if self.pause_after_failures is None or self.pause_after_seconds is None:
            return False
        return failures >= self.pause_after_failures and unhealthy_ms >= self.pause_after_seconds * SECOND_MS

    def pauses_for(self, refusals: int) -> bool:
        return self.pause_after_refusals is not None and refusals >= self.pause_after_refusals

    @property
    def name(self) -> str:
        return next((name for name, preset in PRESETS.items() if preset == self), "custom")

    def as_document(self) -> dict[str, Any]:
        """Returns the values as a policy file would spell them."""
        values = ((each.name, getattr(self, each.name)) for each in fields(self))
        return {key: OFF if v is None else list(v) if isinstance(v, tuple) else v for key, v in values}

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "Policy":
        """Reads what `as_document` returns. It checks nothing, so that a stored policy always opens."""
        values: dict[str, Any] = {
            key: None if value == OFF else tuple(value) if isinstance(value, list) else value
            for key, value in document.items()
        }
        return cls(**values)


ORDERED = Policy(
    ordered=True,
    parallel=1,
    retry_waits_seconds=(60, 300, 900, 1800, 3600, 7200),
    max_attempts=12,
    timeout_seconds=10,
    retry_statuses=(408, 429),
    retry_after_seconds=(60, 300),
    pause_after_failures=5,
    pause_after_seconds=21600,
    ping_every_seconds=1800,
    supersede=True,
    check_after_refusals=_CHECK_AFTER_REFUSALS,
)
UNORDERED = Policy(
    ordered=False,
    parallel=8,
    retry_waits_seconds=(60, 300, 1800, 7200, 21600, 43200, 86400),
    max_attempts=8,
    timeout_seconds=10,
    retry_statuses="all",
    retry_after_seconds=None,
    pause_after_failures=None,
    pause_after_seconds=None,
    ping_every_seconds=1800,
    supersede=False,
    check_after_refusals=None,
)
PER_RESOURCE = replace(ORDERED, order_by="resource", parallel=16)
CAUTIOUS = replace(ORDERED, retry_statuses=(401, 403, 404, 405, 408, 429), pause_after_refusals=5)
PRESETS = {"ordered": ORDERED, "unordered": UNORDERED, "per-resource": PER_RESOURCE, "cautious": CAUTIOUS}


def usual_check(retry_statuses: tuple[int, ...] | str) -> int | None:
    """Returns `check_after_refusals` for a policy that does not give it. Checks are on wherever a 4xx can kill."""
    return None if retry_statuses == "all" else _CHECK_AFTER_REFUSALS


def retry_after_ms(header: str, now_ms: int) -> int | None:
    """Returns the wait that a `Retry-After` header asks for, or None if it is unreadable."""
    header = header.strip()
    # HTTP allows whole seconds only, but rate limiters send fractions.
    if re.fullmatch(r"[0-9]{1,64}(\.[0-9]{1,64})?", header):
        return ceil(Decimal(header)) * SECOND_MS
    try:
        moment = parsedate_to_datetime(header[:64])
    except (ValueError, OverflowError):
        return None
    return to_us(moment.replace(tzinfo=moment.tzinfo or UTC)) // 1000 - now_ms
