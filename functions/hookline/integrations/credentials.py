"""Signing secrets and API keys: their forms, and what staff may import."""

import binascii
import hashlib
import re
from base64 import b64decode, b64encode, urlsafe_b64encode

from hookline.integrations.integration import Dialect
from hookline.platform.errors import Invalid

_SECRET_PREFIX = "whsec_"


def make_secret(random: bytes) -> str:
    return _SECRET_PREFIX + b64encode(random).decode()


def make_api_key(random: bytes) -> str:
    return "hlk_" + urlsafe_b64encode(random).decode().rstrip("=")


def hash_api_key(api_key: str) -> str:
    return hashlib.sha256(api_key.encode(errors="replace")).hexdigest()


def check_api_key(api_key: str) -> None:
    if not re.fullmatch(r"[!-~]{16,512}", api_key):
        raise Invalid("an API key is 16 to 512 printable ASCII characters without spaces")


def signing_key(secret: str, dialect: Dialect) -> bytes:
    """The HMAC key that `secret` stands for. Raises `Invalid` if it cannot sign in this dialect."""
    if not 8 <= len(secret) <= 512 or not secret.isprintable():
        raise Invalid("a secret is 8 to 512 printable characters")
    if dialect is not Dialect.STANDARD:
        return secret.encode()
    encoded = secret.removeprefix(_SECRET_PREFIX)
    try:
        key = b64decode((encoded + "=" * (-len(encoded) % 4)).encode(), validate=True)
    except binascii.Error:
        key = b""
    if not key:
        raise Invalid("the standard dialect needs a secret of the form whsec_<base64>")
    return key
