"""Instants are integers since the Unix epoch: `_ms` for scheduling, `_us` where producers rank events."""

import re
from datetime import UTC, datetime, timedelta

from hookline.model.errors import Invalid, quoted

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
DAY_MS = 24 * 60 * MINUTE_MS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)", re.ASCII)


def parse_us(text: str, field: str) -> int:
    problem = Invalid(f"{field} must be an RFC 3339 time such as 2027-01-31T09:30:00.000000Z, not {quoted(text)}")
    if not _RFC_3339.fullmatch(text.upper()):
        raise problem
    try:
        return to_us(datetime.fromisoformat(text.upper()).astimezone(UTC))
    except (ValueError, OverflowError):
        raise problem from None


def to_us(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def format_us(at_us: int) -> str:
    return _format(at_us, "microseconds")


def format_ms(at_ms: int) -> str:
    return _format(at_ms * 1000, "milliseconds")


def format_second_after(at_ms: int) -> str:
    """Returns the first whole second that is not before `at_ms`, in RFC 3339."""
    return _format((at_ms + 999) * 1000, "seconds")


def _format(at_us: int, timespec: str) -> str:
    return (_EPOCH + timedelta(microseconds=at_us)).isoformat(timespec=timespec).replace("+00:00", "Z")
