"""An integration's own side of TLS: whom it trusts, and the certificate that it shows."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Trust:
    """Two requests share a connection only if their `Trust` is equal."""

    owner: str
    """Keeps apart two integrations that were given the same files."""
    authorities: str | None = field(default=None, repr=False)
    """The trusted authorities in PEM, or None for the public ones."""
    also_public: bool = False
    certificate: str | None = field(default=None, repr=False)
    """PEM: the chain, and then the private key, encrypted with `passphrase`."""
    passphrase: str | None = field(default=None, repr=False)
