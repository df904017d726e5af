"""Checks that a webhook came from Hookline. Standard library only: receivers may copy this one file."""

import hmac
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping

__all__ = ["VerificationError", "verify"]

_MAX_HEADER_LENGTH = 4096


class VerificationError(Exception):
    """The request is not signed with any of the secrets, or is too old. Answer 401."""


def verify(
    body: bytes,
    headers: Mapping[str, str],
    secrets: str | Iterable[str],
    *,
    tolerance_seconds: float = 300,
    now: float | None = None,
) -> None:
    """Raises `VerificationError` unless one of `secrets` signed `body` within the tolerance, before or after `now`.

    `body` is the bytes as they arrived, not JSON that was parsed and written again. The dialect and the brand are
    taken from the headers, whatever their case.
    """
    keys = [secrets] if isinstance(secrets, str) else list(secrets)
    if not keys or not all(keys):
        raise ValueError("a secret is missing or empty, and anyone could sign with an empty one")
    found = {name.lower(): value.strip() for name, value in headers.items() if len(value) <= _MAX_HEADER_LENGTH}
    read = _standard if {"webhook-id", "webhook-signature"} <= found.keys() else _timestamped
    timestamp, given, expected = read(body, found, keys)
    if not re.fullmatch(r"[0-9]{1,12}", timestamp):
        raise VerificationError("the signature has no readable timestamp")
    if not any(hmac.compare_digest(_raw(one), other) for one in given for other in expected):
        raise VerificationError("no signature matches")
    if abs((time.time() if now is None else now) - int(timestamp)) > tolerance_seconds:
        raise VerificationError(f"the timestamp is more than {tolerance_seconds:g} seconds from now")


def _timestamped(body: bytes, headers: dict[str, str], secrets: list[str]) -> tuple[str, list[str], list[bytes]]:
    header = next((v for name, v in headers.items() if name.endswith("-signature") and v.startswith("t=")), None)
    if header is None:
        raise VerificationError("the request has no signature header")
    timestamp, *rest = (part.strip() for part in header.removeprefix("t=").split(","))
    signed = _raw(f"{timestamp}.") + body
    expected = [hmac.digest(secret.encode(), signed, "sha256").hex().encode() for secret in secrets]
    return timestamp, [part[3:] for part in rest if part.startswith("v1=")], expected


def _standard(body: bytes, headers: dict[str, str], secrets: list[str]) -> tuple[str, list[str], list[bytes]]:
    timestamp = headers.get("webhook-timestamp", "")
    signed = _raw(f"{headers.get('webhook-id', '')}.{timestamp}.") + body
    expected = [b64encode(hmac.digest(key, signed, "sha256")) for key in map(_decoded, secrets) if key]
    return timestamp, [part[3:] for part in headers["webhook-signature"].split() if part.startswith("v1,")], expected


def _decoded(secret: str) -> bytes | None:
    # The caller picks the dialect by its headers, so a secret that is not base64 must be a refusal, not a crash.
    encoded = secret.removeprefix("whsec_")
    try:
        return b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return None


def _raw(text: str) -> bytes:
    return text.encode(errors="replace")
