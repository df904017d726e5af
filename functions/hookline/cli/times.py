"""Reads times as people type them."""

from datetime import UTC, datetime

from hookline.cli.inputs import duration
from hookline.model.errors import Invalid, quoted


def moment(text: str, option: str) -> datetime:
    if text.strip()[-1:] in ("s", "m", "h", "d"):
        return datetime.now(UTC) - duration(text, option)
    try:
        given = datetime.fromisoformat(text.strip())
        return given.replace(tzinfo=given.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Invalid(f"{option} takes 2h, 7d, 2027-01-31 or 2027-01-31T09:30:00Z, not {quoted(text)}") from None


def since(text: str | None) -> datetime | None:
    return None if text is None else moment(text, "--since")
