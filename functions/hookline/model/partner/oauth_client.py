"""Hookline as a client of a partner's token endpoint."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class OAuthClient:
    token_url: str = field(repr=False)
    client_id: str
    scope: str | None
    audience: str | None
    client_auth: str
    sealed_secret: bytes = field(repr=False)

    def as_document(self) -> dict[str, str]:
        """Returns the settings as an OAuth file would spell them, without the secret."""
        names = ("token_url", "client_id", "scope", "audience", "client_auth")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}
