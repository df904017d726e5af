"""Errors whose message is meant for the person who caused them. No message holds a secret."""

from collections.abc import Iterable, Mapping
from typing import Any


class HooklineError(Exception):
    """A request that Hookline refuses, with the reason."""

    code = "error"


class Invalid(HooklineError):
    code = "invalid"


class Unauthorized(HooklineError):
    code = "unauthorized"


class Forbidden(HooklineError):
    code = "forbidden"


class NotFound(HooklineError):
    code = "not_found"


class Conflict(HooklineError):
    """The request is well formed, but the present state does not allow it."""

    code = "conflict"


class RateLimited(HooklineError):
    code = "rate_limited"


class ProviderFailed(HooklineError):
    code = "provider_failed"


class Unavailable(HooklineError):
    """A passing fault: the same request may work in a moment."""

    code = "unavailable"


def quoted(text: str) -> str:
    """Returns a user's text, escaped and shortened for use in a message."""
    return repr(text if len(text) <= 64 else text[:64] + "...")


def explain(errors: Iterable[Mapping[str, Any]], skip: int = 0) -> str:
    """Returns pydantic's first error without its input, which may be a secret. `skip` shortens the error's path."""
    first = next(iter(errors))
    where = ".".join(map(str, first["loc"][skip:]))
    what = "unknown field" if first["type"] == "extra_forbidden" else first["msg"]
    return f"{where or 'the body'}: {what}"
