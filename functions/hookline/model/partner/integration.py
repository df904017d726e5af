"""An integration's settings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hookline.model.http.addresses import HIDDEN, Endpoint, parse_url, with_password
from hookline.model.http.dialects import Dialect
from hookline.model.http.templates import Template
from hookline.model.http.trust import Trust
from hookline.model.names import endpoint_id
from hookline.model.partner.policy import Policy
from hookline.model.partner.shape import Shape
from hookline.model.partner.subscription import Subscription

_EVERYTHING = Subscription()
_USUAL_SHAPE = Shape()
_CREDENTIALS = ("sealed_headers", "oauth", "certificate", "dialect")


@dataclass(frozen=True, slots=True)
class Authorities:
    pem: str = field(repr=False)
    subjects: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ClientCertificate:
    """KMS encrypts at most 4 KB, which a key may exceed. So the key is locked with a passphrase, and that is sealed."""

    chain: str = field(repr=False)
    subject: str
    expires_ms: int
    locked_key: str = field(repr=False)
    sealed_passphrase: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class OAuthClient:
    token_url: str = field(repr=False)
    client_id: str
    scope: str | None
    audience: str | None
    client_auth: str
    sealed_secret: bytes = field(repr=False)
    form: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def as_document(self) -> dict[str, Any]:
        """Returns the settings as an OAuth file would spell them, without the secret."""
        names = ("token_url", "client_id", "scope", "audience", "client_auth")
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return given | ({"form": dict(self.form)} if self.form else {})


class OldSecret(NamedTuple):
    """A secret that has been replaced, and signs until its overlap ends."""

    sealed: bytes
    until_ms: int


class Further(NamedTuple):
    """One of a partner's further endpoints, as their main integration lists it."""

    name: str
    after: int
    """The main feed's last sequence when the endpoint was added. The endpoint gets no repeat of those events."""
    created_ms: int


@dataclass(frozen=True, slots=True)
class Integration:
    id: str
    name: str
    created_ms: int
    policy: Policy
    dialect: Dialect | Template
    url: str | None = field(repr=False)
    api_key_hash: str | None = field(repr=False)
    sealed_secret: bytes = field(repr=False)
    old_secrets: tuple[OldSecret, ...] = field(default=(), repr=False)
    """The replaced secrets, newest first. Some may have stopped signing."""
    sealed_headers: bytes | None = field(default=None, repr=False)
    header_names: tuple[str, ...] = ()
    subscription: Subscription = _EVERYTHING
    contact: str | None = None
    deleting: bool = False
    sealed_password: bytes | None = field(default=None, repr=False)
    """The URL's password. Without it, `url` is whole."""
    user_agent: str | None = None
    """The one staff header whose value is no secret. It is among the sealed ones too."""
    oauth: OAuthClient | None = None
    authorities: Authorities | None = None
    certificate: ClientCertificate | None = None
    shape: Shape = _USUAL_SHAPE
    bare_through: int = 0
    """The last sequence that was recorded while bodies were data alone."""
    url_by_partner: bool = False
    endpoints: tuple[Further, ...] = ()
    link_generation: int = 0
    """Raising this number ends every sign-in link that was made before."""

    @property
    def endpoint_ids(self) -> list[str]:
        return [endpoint_id(self.id, each.name) for each in self.endpoints]

    @property
    def shown_url(self) -> str | None:
        return self.url and with_password(self.url, HIDDEN)

    def whole_url(self, unseal: Callable[[str, bytes], str]) -> str | None:
        if self.url and self.sealed_password:
            return with_password(self.url, unseal(self.id, self.sealed_password))
        return self.url

    def endpoint_at(self, url: str) -> Endpoint:
        return replace(parse_url(url), by_partner=True) if self.url_by_partner else parse_url(url)

    def trust(self, unseal: Callable[[str, bytes], str], url: str) -> Trust | None:
        """Returns the TLS settings for `url`. A token endpoint on another host may use the public authorities too."""
        ours, certificate = self.authorities, self.certificate
        if not (ours or certificate):
            return None
        return Trust(
            owner=f"{self.id}/{self.created_ms}",
            authorities=ours.pem if ours else None,
            also_public=parse_url(url).host != parse_url(self.url or url).host,
            certificate=certificate.chain + certificate.locked_key if certificate else None,
            passphrase=unseal(self.id, certificate.sealed_passphrase) if certificate else None,
        )

    @property
    def locks_url(self) -> bool:
        """Whether staff have given it credentials, which a partner must not be able to send elsewhere."""
        headers = {name.lower() for name in self.header_names} - {"user-agent"}
        return bool(headers or self.oauth or self.certificate)

    def has_credentials_of(self, earlier: "Integration", now_ms: int) -> bool:
        """Whether a receiver that accepted the `earlier` settings' requests has no new reason to refuse these."""
        same = all(getattr(self, name) == getattr(earlier, name) for name in _CREDENTIALS)
        return same and set(earlier.signing_secrets(now_ms)) <= set(self.signing_secrets(now_ms))

    def has_url_of(self, other: "Integration") -> bool:
        return (self.url, self.sealed_password) == (other.url, other.sealed_password)

    def overlapping(self, now_ms: int) -> tuple[OldSecret, ...]:
        return tuple(old for old in self.old_secrets if now_ms < old.until_ms)

    def overlap_ends_ms(self, now_ms: int) -> int | None:
        """Returns when the last of the old secrets stops signing, if any still signs."""
        return max((old.until_ms for old in self.overlapping(now_ms)), default=None)

    def signs_from_ms(self, now_ms: int) -> int | None:
        """Returns when the newest secret begins to sign, if it must wait for a custom dialect's one signature."""
        return self.overlap_ends_ms(now_ms) if isinstance(self.dialect, Template) else None

    def secrets(self, now_ms: int) -> list[bytes]:
        """Returns the sealed secrets that are in force, newest first."""
        return [self.sealed_secret, *(old.sealed for old in self.overlapping(now_ms))]

    def signing_secrets(self, now_ms: int) -> list[bytes]:
        secrets = self.secrets(now_ms)
        return secrets[-1:] if isinstance(self.dialect, Template) else secrets


def default_dialect(policy: Policy) -> Dialect:
    return Dialect.FULL if policy.ordered else Dialect.COMPACT
