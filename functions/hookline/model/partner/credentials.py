"""Signing secrets, API keys and sign-in links: their forms, and what staff may import."""

import hashlib
import re
from base64 import b64encode, urlsafe_b64encode
from dataclasses import dataclass

from hookline.model.errors import Invalid
from hookline.model.http.dialects import SECRET_PREFIX
from hookline.model.names import is_endpoint, main_of
from hookline.model.partner.integration import Integration

LINK_PREFIX = "hlp_"


@dataclass(frozen=True, slots=True)
class Link:
    integration: str
    created_ms: int
    """The integration's creation time, so that the link cannot open a later integration of the same id."""
    generation: int
    manages: bool
    expires_ms: int

    def opens(self, main: Integration) -> bool:
        return not main.deleting and (main.created_ms, main.link_generation) == (self.created_ms, self.generation)


def make_secret(random: bytes) -> str:
    return SECRET_PREFIX + b64encode(random).decode()


def make_api_key(random: bytes) -> str:
    return "hlk_" + urlsafe_b64encode(random).decode().rstrip("=")


def make_link_token(random: bytes) -> str:
    return LINK_PREFIX + urlsafe_b64encode(random).decode().rstrip("=")


def hash_api_key(api_key: str) -> str:
    return hashlib.sha256(api_key.encode(errors="replace")).hexdigest()


def check_api_key(api_key: str) -> None:
    if not re.fullmatch(r"[!-~]{16,512}", api_key):
        raise Invalid("an API key is 16 to 512 printable ASCII characters without spaces")


def require_main(integration: str) -> None:
    if is_endpoint(integration):
        main = main_of(integration)
        raise Invalid(f"{integration} has no API key or links of its own: those of {main} serve all of its endpoints")
