"""The address guard: which URLs may be registered, and which addresses may be dialled."""

import re
from base64 import b64encode
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import quote, unquote_to_bytes, urlsplit

import idna

from hookline.model.errors import Invalid

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network
Origin = tuple[bool, str, int]

MAX_URL_LENGTH = 2048
HIDDEN = "***"
"""Stands for the password in a URL that is stored or shown."""
_RESOLVES_TO = re.compile(r" resolves to \S+, which is not public")
_ASCII_HOST = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")

# The networks are spelled out, because `is_global` passes several of these and differs between Python versions.
_GLOBAL_UNICAST_V6 = ip_network("2000::/3")
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
        *("192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24"),
        *("203.0.113.0/24", "224.0.0.0/3", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"),
    )
]


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A URL taken apart. Only `host` may appear in a log or an error."""

    tls: bool
    host: str
    port: int
    target: str = field(repr=False)
    basic_auth: str | None = field(repr=False)
    by_partner: bool = False
    """A partner chose the URL, so the networks that staff opened for their own URLs are closed to it."""

    @property
    def origin(self) -> Origin:
        return self.tls, self.host, self.port

    @property
    def host_header(self) -> str:
        name = f"[{self.host}]" if ":" in self.host else self.host
        return name if self.port == (443 if self.tls else 80) else f"{name}:{self.port}"


@lru_cache(maxsize=1024)
def parse_url(url: str) -> Endpoint:
    if len(url) > MAX_URL_LENGTH:
        raise Invalid(f"the URL is longer than {MAX_URL_LENGTH} characters")
    if not url.isprintable() or " " in url or "\\" in url:
        raise Invalid("the URL holds a space, a backslash or a control character")
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise Invalid("the URL's host or port is malformed") from None
    if parts.scheme not in ("https", "http") or not parts.hostname:
        raise Invalid("the URL must begin with https:// and a host")
    if port == 0:
        raise Invalid("the URL's host or port is malformed")
    tls = parts.scheme == "https"
    target = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), safe="%/?:@!$&'()*+,;=[]")
    userinfo = None if parts.username is None else unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    basic_auth = None if userinfo is None else f"Basic {b64encode(userinfo).decode()}"
    return Endpoint(tls, _ascii_host(parts.hostname), port or (443 if tls else 80), target, basic_auth)


def password_of(url: str) -> str | None:
    """Returns the URL's password as it is spelled there, without decoding it."""
    return urlsplit(url).password or None


def with_password(url: str, password: str) -> str:
    """Replaces the password of a URL that has one."""
    parts = urlsplit(url)
    old = f"{parts.username}:{parts.password}@"
    return url.replace(old, f"{parts.username}:{password}@", 1) if parts.password else url


@lru_cache(maxsize=1024)
def literal_address(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def vet(
    endpoint: Endpoint, addresses: Collection[Address], allowed: Sequence[Network], closed: Sequence[Network] = ()
) -> list[Address]:
    """Returns the addresses in the order to dial them, or raises `Invalid` if any of them may not be dialled.

    Addresses in the `closed` networks count as private.
    """
    if not addresses:
        raise _refusal(endpoint, f"DNS error: {endpoint.host} does not resolve")
    for address in addresses:
        plain = (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
        if any(plain in network for network in allowed):
            continue
        if not _is_public(plain) or any(plain in network for network in closed):
            raise _refusal(endpoint, f"blocked address: {endpoint.host} resolves to {address}, which is not public")
        if not endpoint.tls:
            why = "" if endpoint.by_partner else ", since it is outside allow_networks"
            raise Invalid(f"blocked address: {endpoint.host} needs https{why}")
    # Lambda has no route to IPv6 unless its VPC was built for it.
    return sorted(dict.fromkeys(addresses), key=lambda address: address.version)


def without_private_address(text: str) -> str:
    """Returns a text that may quote one of `vet`'s refusals as a partner may read it."""
    return _RESOLVES_TO.sub(" is not public, or does not exist", text)


def _refusal(endpoint: Endpoint, reason: str) -> Invalid:
    """Returns the error to raise. A partner gets a vague one, since the reason could reveal internal names."""
    vague = f"blocked address: {endpoint.host} is not public, or does not exist"
    return Invalid(vague if endpoint.by_partner else reason)


def _is_public(address: Address) -> bool:
    routable = address.version == 4 or address in _GLOBAL_UNICAST_V6
    return routable and not any(address in network for network in _NOT_PUBLIC)


def _ascii_host(host: str) -> str:
    if "%" not in host and literal_address(host):
        return host
    try:
        # The name is encoded label by label, because IDNA refuses the underscores that real hosts have.
        labels = idna.uts46_remap(host, std3_rules=False).split(".")
        name = ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)
    except UnicodeError:
        name = ""
    if len(name) > 253 or not _ASCII_HOST.fullmatch(name):
        raise Invalid("the URL's host is not a valid name")
    return name
