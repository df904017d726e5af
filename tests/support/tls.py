"""An HTTPS receiver on loopback, and the PEM text that staff would be given for it.

OpenSSL reads the real clock, whatever a test has set. trustme's certificates are valid from 2000 to 3000 by default.
"""

import ssl
from dataclasses import dataclass
from typing import NamedTuple

import trustme

from hookline.console.receiver import Received, Receiver


class Pair(NamedTuple):
    cert: str
    key: str


def pem_of(authority):
    return authority.cert_pem.bytes().decode()


def client_pair(authority, name="client.test", **options):
    """`options` are trustme's, such as `not_after`."""
    issued = authority.issue_cert(name, common_name=name, **options)
    chain = b"".join(blob.bytes() for blob in issued.cert_chain_pems)
    return Pair(chain.decode(), issued.private_key_pem.bytes().decode())


def server_context(certificate, clients=None, version=ssl.TLSVersion.TLSv1_3):
    """It demands a certificate from the authority `clients`, if there is one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = version
    certificate.configure_cert(context)
    if clients:
        clients.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def client_name(connection):
    subject = (connection.getpeercert() or {}).get("subject", ())
    return dict(part for (part,) in subject).get("commonName")


@dataclass(frozen=True)
class ReceivedOverTls(Received):
    client: str | None = None
    """The name that `client_pair` was given for the certificate that this came with."""


class TlsReceiver(Receiver):
    """`ca` is the PEM that verifies it, and `requests` is all that it got. `options` are `server_context`'s."""

    def __init__(self, respond=lambda request: 200, authority=None, **options):
        authority, connections = authority or trustme.CA(), {}
        context = server_context(authority.issue_cert("127.0.0.1", "localhost", "partner.test"), **options)

        def record(plain):
            client = client_name(connections[plain.from_port])
            self.requests.append(request := ReceivedOverTls(**vars(plain), client=client))
            return respond(request)

        def serve(sock, address):
            try:
                with context.wrap_socket(sock, server_side=True) as connection:
                    connections[address[1]] = connection
                    serve_plain(connection, address)
            except ssl.SSLError:
                pass  # The sender's outcome tells of it.

        super().__init__(record)
        serve_plain, self._server.finish_request = self._server.finish_request, serve
        self.url, self.ca, self.requests = self.url.replace("http:", "https:"), pem_of(authority), []
