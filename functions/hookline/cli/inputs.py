"""Reads what staff type and the files that they save."""

import re
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from hookline.core.errors import Invalid, quoted
from hookline.core.policy import PRESETS, read_policy

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    # Not splitlines(), which also breaks at characters that a JSON string may hold.
    return [(number, text) for number, line in enumerate(read_text(path).split("\n"), 1) if (text := line.strip())]


def secret(path: Path | None) -> str | None:
    if path is None:
        return None
    lines = numbered_lines(path)
    if len(lines) != 1:
        raise Invalid(f"{path} must hold the secret alone, on one line")
    return lines[0][1]


def policy(text: str | None) -> str | dict[str, Any] | None:
    if text is None or text in PRESETS:
        return text
    if not Path(text).exists():
        raise Invalid(f"--policy takes ordered, unordered or a TOML file, and there is no file {quoted(text)}")
    source = read_text(Path(text))
    try:
        document = tomllib.loads(source)
        if not document:
            raise Invalid("the file sets nothing")
        read_policy(document)
    except (tomllib.TOMLDecodeError, Invalid) as error:
        raise Invalid(f"{text}: {str(error).removeprefix('policy: ')}") from None
    return document


def headers(lines: list[str] | None) -> dict[str, str] | None:
    if not lines:
        return None
    found: dict[str, str] = {}
    for line in lines:
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon:
            raise Invalid("--header takes 'Name: value'")
        if name in found:
            raise Invalid(f"the header {quoted(name)} is given twice")
        found[name] = value
    return found


def comma_list(text: str | None) -> list[str] | None:
    if text is None:
        return None
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise Invalid("--event-types is empty; '*' stands for every type")
    return items


def duration(text: str, option: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,5})([smhd]?)", text.strip())
    if match is None:
        raise Invalid(f"{option} takes a duration such as 90s, 15m, 24h or 7d, not {quoted(text)}")
    return timedelta(**{_UNITS[match[2] or "s"]: int(match[1])})


def since(text: str | None) -> datetime | None:
    if text is None:
        return None
    if text.strip()[-1:] in _UNITS:
        return datetime.now(UTC) - duration(text, "--since")
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Invalid(f"--since takes 2h, 7d, 2027-01-31 or 2027-01-31T09:30:00Z, not {quoted(text)}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
