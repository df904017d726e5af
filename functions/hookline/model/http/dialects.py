"""A dialect: how a request is signed, and the headers that say what it is."""

import binascii
import hmac
from base64 import b64decode, b64encode
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from hookline.model.errors import Invalid
from hookline.model.http.templates import Template

SECRET_PREFIX = "whsec_"
_FULL_HEADERS = ("Signature", "Event-Id", "Event-Type", "Sequence", "Delivery-Attempt", "Integration")
_COMPACT_HEADERS = ("Signature", "Delivery", "Event")
_STANDARD_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


class Dialect(StrEnum):
    FULL = "full"
    COMPACT = "compact"
    STANDARD = "standard"


class Facts(NamedTuple):
    """What the headers may say about a request."""

    id: str
    type: str
    sequence: int
    attempt: int
    integration: str
    timestamp: int


def signed_headers(
    dialect: Dialect | Template, secrets: Sequence[str], facts: Facts, body: bytes, brand: str
) -> dict[str, str]:
    if isinstance(dialect, Template):
        (secret,) = secrets
        return dialect.fill(signing_key(secret, dialect), facts._asdict(), body)
    signed = signature(dialect, secrets, facts.id, facts.timestamp, body)
    if dialect is Dialect.STANDARD:
        return dict(zip(_STANDARD_HEADERS, (facts.id, str(facts.timestamp), signed), strict=True))
    if dialect is Dialect.COMPACT:
        return dict(zip(_compact_names(brand), (signed, facts.id, facts.type), strict=True))
    values = (signed, facts.id, facts.type, str(facts.sequence), str(facts.attempt), facts.integration)
    return dict(zip(_full_names(brand), values, strict=True))


def header_names(dialect: Dialect | Template, brand: str) -> list[str]:
    if isinstance(dialect, Template):
        return list(dialect.headers)
    return {Dialect.FULL: _full_names(brand), Dialect.COMPACT: _compact_names(brand)}.get(dialect, [*_STANDARD_HEADERS])


def built_in_header_names(brand: str) -> list[str]:
    return [*_full_names(brand), *_compact_names(brand), *_STANDARD_HEADERS]


def signature(dialect: Dialect, secrets: Sequence[str], event_id: str, timestamp: int, body: bytes) -> str:
    standard = dialect is Dialect.STANDARD
    signed = (f"{event_id}.{timestamp}." if standard else f"{timestamp}.").encode() + body
    digests = [hmac.digest(signing_key(secret, dialect), signed, "sha256") for secret in secrets]
    if standard:
        return " ".join(f"v1,{b64encode(digest).decode()}" for digest in digests)
    return ",".join([f"t={timestamp}", *(f"v1={digest.hex()}" for digest in digests)])


def signing_key(secret: str, dialect: Dialect | Template) -> bytes:
    """Returns the HMAC key that `secret` stands for. Raises `Invalid` if it cannot sign in this dialect."""
    if not 8 <= len(secret) <= 512 or not secret.isprintable():
        raise Invalid("a secret is 8 to 512 printable characters")
    is_custom = isinstance(dialect, Template) and dialect.key == "base64"
    if not (is_custom or dialect is Dialect.STANDARD):
        return secret.encode()
    encoded = secret.removeprefix(SECRET_PREFIX)
    try:
        key = b64decode((encoded + "=" * (-len(encoded) % 4)).encode(), validate=True)
    except binascii.Error:
        key = b""
    if not key:
        which = 'a dialect with key = "base64"' if is_custom else "the standard dialect"
        raise Invalid(f"{which} needs a secret of the form whsec_<base64>")
    return key


def _full_names(brand: str) -> list[str]:
    return [f"X-{brand}-{name}" for name in _FULL_HEADERS]


def _compact_names(brand: str) -> list[str]:
    return [f"{brand}-{name}" for name in _COMPACT_HEADERS]
