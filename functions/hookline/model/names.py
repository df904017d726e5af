"""What may name an integration, an audience or an event type. Each must be safe in a key, a header and a log."""

import hashlib
import re

from hookline.model.errors import Invalid, quoted

MAIN = "main"
"""What a partner calls the endpoint of the integration itself. Each further one is the integration `ID.NAME`."""

_INTEGRATION = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_ENDPOINT = re.compile(r"[A-Za-z0-9_-]{1,32}")
_AUDIENCE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/-]{0,127}")
_EVENT_TYPE = re.compile(r"[!-~]([ -~]{0,126}[!-~])?")


def integration_id(text: str) -> str:
    main, dot, name = text.partition(".")
    if not _INTEGRATION.fullmatch(main) or (dot and not _ENDPOINT.fullmatch(name)):
        rule = "1 to 64 letters, digits, '-' and '_'" + ", and for an endpoint a dot and up to 32 more" * bool(dot)
        raise Invalid(f"an integration id is {rule}, not {quoted(text)}")
    if name.lower() == MAIN:
        raise Invalid(f"the endpoint {MAIN} is {main} itself, so there is no {text}")
    return text


def endpoint_name(text: str) -> str:
    return _matching(_ENDPOINT, text, "an endpoint's name is 1 to 32 letters, digits, '-' and '_'")


def endpoint_id(main: str, name: str) -> str:
    return main if name == MAIN else f"{main}.{name}"


def is_endpoint(integration: str) -> bool:
    """Returns whether the id is that of a further endpoint, and not of a partner's main integration."""
    return "." in integration


def main_of(integration: str) -> str:
    return integration.partition(".")[0]


def name_of(integration: str) -> str:
    return integration.partition(".")[2] or MAIN


def audience(text: str) -> str:
    return _matching(_AUDIENCE, text, "an audience is 1 to 128 letters, digits and '_.:/-'")


def audience_id(label: str) -> str:
    """Returns the id under which an audience has keys and states, as a feed does. No integration's id begins so."""
    return f"@{hashlib.sha256(label.encode()).hexdigest()[:32]}"


def is_audience(owner: str) -> bool:
    return owner.startswith("@")


def event_type(text: str) -> str:
    return _matching(_EVENT_TYPE, text, "an event type is 1 to 128 printable ASCII characters")


def _matching(pattern: re.Pattern[str], text: str, rule: str) -> str:
    if not pattern.fullmatch(text):
        raise Invalid(f"{rule}, not {quoted(text)}")
    return text
