"""Reads what staff type and the files that they save."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from hookline.cli.sheets import lists
from hookline.model.errors import Invalid, quoted
from hookline.model.http.dialects import Dialect
from hookline.model.partner.policy import PRESETS

_MAX_LINE = 2_000_000  # This leaves room for the largest body with every character escaped.
_MAX_TOML = 16_000
_MAX_PEM = 32_768
_NOT_UTF8 = "is not UTF-8 text; save it as UTF-8"
_NOT_PEM = (
    "must be PEM text, in UTF-8. Convert a .pfx or .p12 with `openssl pkcs12 -in FILE -nodes -out NEW.pem` "
    "(add -nokeys for --ca-file), a DER certificate with `openssl x509 -inform DER -in FILE -out NEW.pem`, "
    "and a DER key with `openssl pkey -inform DER -in FILE -out NEW.pem`"
)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


@contextmanager
def _opened(path: Path, undecodable: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise Invalid(f"{path} {undecodable}") from None
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None


def all_lines(path: Path, if_not_utf8: str = "") -> list[str]:
    """Returns a file's lines. It refuses an empty file, which is what a failed export leaves behind."""
    lines = list(_lines(path, if_not_utf8))
    if not any(map(str.strip, lines)):
        raise Invalid(f"{path} holds nothing")
    return lines


def _lines(path: Path, if_not_utf8: str = "") -> Iterator[str]:
    """Yields each line, and refuses one that is too long before the rest of it is read."""
    with _opened(path, _NOT_UTF8 + if_not_utf8) as file:
        for number, line in enumerate(iter(partial(file.readline, _MAX_LINE + 1), ""), 1):
            if len(line.removesuffix("\n")) > _MAX_LINE:
                raise Invalid(f"{path}, line {number}: the line is longer than {_MAX_LINE:,} characters")
            yield line


def numbered(text: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields the number and the stripped text of each line that is not blank."""
    return ((number, bare) for number, line in enumerate(text, 1) if (bare := line.strip()))


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    return numbered(_lines(path))


def check_text(name: str, value: object) -> None:
    """Refuses an argument that is not UTF-8. Python turns its bytes into lone surrogates, which cannot be sent."""
    for each in value if isinstance(value, list | tuple) else [value]:
        if isinstance(each, str) and re.search("[\ud800-\udfff]", each):
            raise Invalid(f"the {name.replace('_', ' ')} is not UTF-8 text")


def secret(path: Path | None) -> str | None:
    if path is None:
        return None
    lines = list(islice(numbered_lines(path), 2))
    if len(lines) != 1:
        raise Invalid(f"{path} must hold the secret alone, on one line")
    return lines[0][1]


def policy(text: str | None) -> str | dict[str, Any] | None:
    if text is None or text in PRESETS:
        return text
    # Only the commands that are given a file wait for pydantic to load.
    from hookline.integrations.policies import read_policy

    return _toml(_file_instead(text, "--policy", PRESETS), read_policy)


def dialect(text: str | None) -> str | dict[str, Any] | None:
    if text is None or text in list(Dialect):
        return text
    from hookline.integrations.specs import read_dialect

    return _toml(_file_instead(text, "--dialect", Dialect), read_dialect)


def oauth(path: Path | None) -> dict[str, Any] | None:
    if path is None:
        return None
    from hookline.integrations.specs import read_oauth

    return _toml(path, read_oauth)


def pem(path: Path | None) -> str | None:
    return None if path is None else text_of(path, _MAX_PEM, _NOT_PEM)


def text_of(path: Path, limit: int, undecodable: str = _NOT_UTF8) -> str:
    with _opened(path, undecodable) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise Invalid(f"{path}: the file is longer than {limit:,} characters")
    return text


def _file_instead(text: str, option: str, names: Iterable[str]) -> Path:
    if not Path(text).exists():
        raise Invalid(f"{option} takes {', '.join(names)} or a TOML file, and there is no file {quoted(text)}")
    return Path(text)


def _toml(path: Path, check: Callable[[dict[str, Any]], object]) -> dict[str, Any]:
    source = text_of(path, _MAX_TOML)
    try:
        document = tomllib.loads(source)
        if not document:
            raise Invalid("the file sets nothing")
        check(document)
    except (tomllib.TOMLDecodeError, Invalid) as error:
        raise Invalid(f"{path}: {re.sub('^(policy|dialect|oauth): ', '', str(error))}") from None
    except ValueError:
        raise Invalid(f"{path}: a number has too many digits") from None
    except RecursionError:
        raise Invalid(f"{path}: a value is nested too many levels deep") from None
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


def comma_list(text: str | None, option: str) -> list[str] | None:
    if text is None:
        return None
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise Invalid(f"{option} is empty; '*' stands for every type")
    if not all(map(lists.is_plain, items)):
        raise Invalid(f'{option} takes types with commas between them, and no brackets, quotes or "|"')
    return items


def duration(text: str, option: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,5})([smhd]?)", text.strip())
    if match is None:
        raise Invalid(f"{option} takes a duration such as 90s, 15m, 24h or 7d, not {quoted(text)}")
    return timedelta(**{_UNITS[match[2] or "s"]: int(match[1])})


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


def until(text: str | None) -> datetime | None:
    return None if text is None else moment(text, "--until")
