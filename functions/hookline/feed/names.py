"""What may name an integration, an audience or an event type. Each must be safe in a key, a header and a log."""

import re

from hookline.platform.errors import Invalid, quoted

_INTEGRATION = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_AUDIENCE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/-]{0,127}")
_EVENT_TYPE = re.compile(r"[!-~]([ -~]{0,126}[!-~])?")


def integration_id(text: str) -> str:
    return _matching(_INTEGRATION, text, "an integration id is 1 to 64 letters, digits, '-' and '_'")


def audience(text: str) -> str:
    return _matching(_AUDIENCE, text, "an audience is 1 to 128 letters, digits and '_.:/-'")


def event_type(text: str) -> str:
    return _matching(_EVENT_TYPE, text, "an event type is 1 to 128 printable ASCII characters")


def _matching(pattern: re.Pattern[str], text: str, rule: str) -> str:
    if not pattern.fullmatch(text):
        raise Invalid(f"{rule}, not {quoted(text)}")
    return text
