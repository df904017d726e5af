"""Delivery policies: plain data, with two presets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC
from decimal import Decimal
from email.utils import parsedate_to_datetime
from math import ceil
from typing import Any, Literal

from hookline.feed.event import Outcome
from hookline.platform.times import SECOND_MS, to_us

MAX_PARALLEL = 32
MAX_TIMEOUT_SECONDS = 30
OFF = "off"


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
    unknown: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """What a later release stored. It has no effect here, and is written back so that a rollback loses nothing."""

    def retries(self, status: int | None) -> bool:
        if status is None or not 400 <= status < 500:
            return True
        return self.retry_statuses == "all" or status in self.retry_statuses

    def wait_ms(self, attempts_made: int, outcome: Outcome, now_ms: int) -> int:
        if outcome.status == 429 and outcome.retry_after and self.retry_after_seconds:
            asked_ms = retry_after_ms(outcome.retry_after, now_ms)
            if asked_ms is not None:
                least, most = self.retry_after_seconds
                return min(max(asked_ms, least * SECOND_MS), most * SECOND_MS)
        return self.retry_waits_seconds[min(attempts_made, len(self.retry_waits_seconds)) - 1] * SECOND_MS

    def pauses(self, failures: int, unhealthy_ms: int) -> bool:
        if self.pause_after_failures is None or self.pause_after_seconds is None:
            return False
        return failures >= self.pause_after_failures and unhealthy_ms >= self.pause_after_seconds * SECOND_MS

    @property
    def name(self) -> str:
        return next((name for name, preset in PRESETS.items() if preset == self), "custom")

    def as_document(self) -> dict[str, Any]:
        """The values as a policy file would spell them."""
        values = ((key, getattr(self, key)) for key in _KEYS)
        known = {key: OFF if v is None else list(v) if isinstance(v, tuple) else v for key, v in values}
        return {**known, **self.unknown}

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "Policy":
        """The inverse of `as_document`, without checks: a stored policy must open even if a limit has changed."""
        values: dict[str, Any] = {
            key: None if value == OFF else tuple(value) if isinstance(value, list) else value
            for key, value in document.items()
            if key in _KEYS
        }
        return cls(**values, unknown={key: value for key, value in document.items() if key not in _KEYS})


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
)
PRESETS = {"ordered": ORDERED, "unordered": UNORDERED}

_KEYS = [each.name for each in fields(Policy) if each.name != "unknown"]


def retry_after_ms(header: str, now_ms: int) -> int | None:
    """The wait that a `Retry-After` header asks for, or None if it is unreadable."""
    header = header.strip()
    # HTTP allows whole seconds only, but rate limiters send fractions.
    if re.fullmatch(r"[0-9]{1,64}(\.[0-9]{1,64})?", header):
        return ceil(Decimal(header)) * SECOND_MS
    try:
        moment = parsedate_to_datetime(header[:64])
    except (ValueError, OverflowError):
        return None
    return to_us(moment.replace(tzinfo=moment.tzinfo or UTC)) // 1000 - now_ms
