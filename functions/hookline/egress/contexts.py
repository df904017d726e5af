"""The TLS context for each `Trust`. Every one of them verifies the endpoint's certificate and its name."""

import ssl
from functools import lru_cache, partial
from tempfile import NamedTemporaryFile
from threading import Lock

import certifi

from hookline.model.errors import Invalid
from hookline.model.http.trust import Trust

MAX_CONTEXTS = 32
"""The cache is bounded because each context that trusts the public authorities holds its own copy of them."""


class Contexts:
    def __init__(self, public_file: str | None) -> None:
        self._cached = lru_cache(MAX_CONTEXTS)(partial(_build, public_file))
        self._lock = Lock()

    def of(self, trust: Trust | None) -> ssl.SSLContext:
        # Without the lock, parallel requests would each make a context, and so each get a pool of their own.
        with self._lock:
            try:
                return self._cached(trust)
            except (OSError, ValueError, TypeError):
                raise Invalid("TLS error: the authorities or the client certificate could not be loaded") from None


def load_certificate(context: ssl.SSLContext, certificate: str, passphrase: str) -> None:
    """Loads a client certificate. `ssl` reads a key only from a file, which is why the key is encrypted."""
    with NamedTemporaryFile("w", encoding="ascii") as file:
        file.write(certificate)
        file.flush()
        context.load_cert_chain(file.name, password=passphrase)


def _build(public_file: str | None, trust: Trust | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    if trust is None or trust.authorities is None or trust.also_public:
        context.load_verify_locations(public_file or certifi.where())
    if trust and trust.authorities is not None:
        context.load_verify_locations(cadata=trust.authorities)
        # Any certificate that staff name may end a chain, even an intermediate or the endpoint's own.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if trust and trust.certificate is not None:
        load_certificate(context, trust.certificate, trust.passphrase or "")
        context.post_handshake_auth = True
    return context
