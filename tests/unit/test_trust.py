"""An integration's own authorities and client certificate, on real sockets."""

import socket
import ssl
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from ipaddress import ip_network
from threading import Barrier

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from hookline.egress.contexts import MAX_CONTEXTS, Contexts
from hookline.egress.courier import Courier
from hookline.egress.guard import Guard
from hookline.integrations.certificates import lock_key
from hookline.model.event import Outcome
from hookline.model.http.addresses import parse_url
from hookline.model.http.trust import Trust
from hookline.model.partner.policy import MAX_PARALLEL
from hookline.model.partner.request import Request
from tests.support.hostile import OK, hostile, says
from tests.support.tls import TlsReceiver, client_name, client_pair, pem_of, server_context

PUBLIC, PRIVATE, CLIENTS = trustme.CA(), trustme.CA(), trustme.CA()
SERVER = PUBLIC.issue_cert("partner.test")
UNTRUSTED = "TLS error: unable to get local issuer certificate"
REFUSED = "TLS error: the endpoint refused the client certificate"
VERSIONS = pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])


@pytest.fixture
def send():
    def through(to, trust, body=b"{}"):
        url = to if isinstance(to, str) else f"https://partner.test:{to.port}"
        return courier.send(Request(parse_url(url), 5, {}, body, trust=trust))

    guard = Guard([ip_network("127.0.0.0/8")], lambda host: ["127.0.0.1"])
    with PUBLIC.cert_pem.tempfile() as public_file, closing(Courier(guard, public_file)) as courier:
        yield through


def showing(name="client.test", authority=CLIENTS, at=None, **options):
    cert, key = client_pair(authority, name, **options)
    locked = lock_key(cert, key, "phrase", int((at.timestamp() if at else time.time()) * 1000))
    return Trust(name, certificate=cert + locked, passphrase="phrase")


@pytest.mark.parametrize(
    ("trust", "errors"),
    [
        (None, [None, UNTRUSTED]),
        (Trust("a"), [None, UNTRUSTED]),
        (Trust("a", pem_of(PRIVATE)), [UNTRUSTED, None]),
        (Trust("a", pem_of(PRIVATE), also_public=True), [None, None]),
    ],
)
def test_authorities_are_trusted_instead_of_the_public_ones_or_beside_them(send, trust, errors):
    with TlsReceiver(authority=PUBLIC) as public, TlsReceiver(authority=PRIVATE) as private:
        assert [send(receiver.url, trust).error for receiver in (public, private)] == errors


def test_an_intermediate_or_the_endpoints_own_certificate_is_an_anchor_and_the_name_is_still_checked(send):
    intermediate = PRIVATE.create_child_ca()
    issued = intermediate.issue_cert("partner.test")
    with hostile(says(OK), server_context(issued)) as server:
        for anchor in (pem_of(intermediate), issued.cert_chain_pems[0].bytes().decode()):
            assert send(server, Trust("a", anchor)) == Outcome(200)
            assert "Hostname mismatch" in send(f"https://other.test:{server.port}", Trust("a", anchor)).error
        assert send(server, Trust("a", pem_of(PRIVATE.create_child_ca()))).error == UNTRUSTED


def test_a_self_signed_certificate_is_an_anchor(send):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=partner.test")
    dates = (datetime(year, 1, 1, tzinfo=UTC) for year in (2000, 3000))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("partner.test")]), critical=False)
    pem = builder.sign(key, SHA256()).public_bytes(Encoding.PEM)
    own = trustme.LeafCert(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), pem, [])
    with hostile(says(OK), server_context(own)) as server:
        assert send(server, Trust("a", pem.decode())) == Outcome(200)
        assert send(server, None).error == "TLS error: self-signed certificate"


@VERSIONS
def test_a_connection_serves_one_trust_alone(send, version):
    one, two = showing("one.test", CLIENTS.create_child_ca()), showing("two.test")
    trusts = [one, two, replace(one, owner="twin")]
    with TlsReceiver(authority=PUBLIC, clients=CLIENTS, version=version) as receiver:
        assert [send(receiver.url, replace(trust)) for trust in trusts * 2] == [Outcome(200)] * 6
        assert send(receiver.url, None).status is None
    assert [request.client for request in receiver.requests] == ["one.test", "two.test", "one.test"] * 2
    ports = [request.from_port for request in receiver.requests]
    assert (len(set(ports)), ports[:3]) == (3, ports[3:])


def test_one_integrations_authorities_open_no_connection_for_another(send):
    with TlsReceiver() as receiver:
        assert send(receiver.url, Trust("a", receiver.ca)) == Outcome(200)
        assert [send(receiver.url, trust).error for trust in (None, Trust("a"))] == [UNTRUSTED] * 2


def test_the_certificate_is_shown_when_it_is_asked_for_after_the_handshake(send):
    tls, shown = server_context(SERVER, CLIENTS), []
    tls.post_handshake_auth = True

    def script(connection):
        shown.append(client_name(connection))
        connection.verify_client_post_handshake()
        connection.do_handshake()
        connection.settimeout(0.01)
        while not client_name(connection):
            with pytest.raises(TimeoutError):
                connection.recv(1)
        shown.append(client_name(connection))
        connection.sendall(OK)

    with hostile(script, tls) as server:
        assert send(server, showing()) == Outcome(200)
    assert shown == [None, "client.test"]


@VERSIONS
@pytest.mark.parametrize("size", [2, 5_000_000], ids=["alert after the request", "reset while it is written"])
def test_a_refusal_says_why(send, version, size):
    past = datetime(2020, 1, 1, tzinfo=UTC)
    trusts = [None, showing(authority=PRIVATE), showing(at=past, not_after=past)]
    with hostile(says(OK), server_context(SERVER, CLIENTS, version)) as server:
        missing, *refused = (send(server, trust, b"x" * size).error for trust in trusts)
    assert missing.startswith("TLS error: the endpoint ")
    assert "demands a client certificate" in missing
    assert refused == [f"{REFUSED} (unknown authority)", f"{REFUSED} (expired)"]
    assert (server.connections, server.requests) == (3, [])


@pytest.mark.parametrize("reset", [False, True])
def test_an_endpoint_that_hangs_up_with_no_alert_may_have_refused_the_certificate(send, reset):
    def hang_up(connection):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
        return False

    with hostile(hang_up, server_context(SERVER)) as server:
        assert send(server, showing()).error.endswith("may have refused the client certificate")
        assert send(server, None).error.startswith("connection error")
    assert send(server, showing()).error == "connection error: connection refused"


@pytest.mark.parametrize(
    "change",
    [{"authorities": text} for text in ("", "junk", "Zoë")]
    + [{"certificate": text} for text in ("", "junk", "Zoë")]
    + [{"passphrase": text} for text in ("wrong", None)],
    ids=str,
)
def test_a_trust_that_cannot_be_loaded_is_an_outcome(send, change):
    with hostile(says(OK), server_context(SERVER)) as server:
        outcome = send(server, replace(showing(), **change))
    assert outcome.error == "TLS error: the authorities or the client certificate could not be loaded"
    assert server.connections == 0


def test_the_keys_file_is_gone_at_once(monkeypatch, tmp_path):
    trust = replace(showing(), authorities=pem_of(PRIVATE))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Contexts(None).of(trust)
    assert list(tmp_path.iterdir()) == []


def test_lanes_that_come_at_once_share_a_context_until_it_is_the_least_used():
    contexts, trust, start = Contexts(None), Trust("a"), Barrier(MAX_PARALLEL)

    def lane(_):
        start.wait()
        return contexts.of(replace(trust))

    with ThreadPoolExecutor(MAX_PARALLEL) as lanes:
        (shared,) = set(lanes.map(lane, range(MAX_PARALLEL)))
    for owner in range(MAX_CONTEXTS):
        contexts.of(Trust(str(owner), pem_of(PRIVATE)))
    assert contexts.of(trust) is not shared
