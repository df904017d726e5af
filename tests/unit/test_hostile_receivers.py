"""The courier, on real sockets. A receiver that never finishes makes a test hang unless the deadline holds."""

import errno
import logging
import socket
import ssl
import struct
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from ipaddress import ip_network
from threading import Event
from types import SimpleNamespace

import pytest
import trustme
from urllib3.util import SKIP_HEADER

from hookline.egress import dialling
from hookline.egress.courier import Courier
from hookline.egress.guard import Guard
from hookline.model.event import Outcome, Timeout
from hookline.model.http.addresses import parse_url
from hookline.model.partner.request import Request
from tests.support.hostile import OK, hostile, says

LOOPBACK = [ip_network("127.0.0.0/8"), ip_network("::1/128")]
TIMED_OUT = Outcome(error="timeout: no answer within 0.3 s", timeout=Timeout.ENDPOINT)
TOO_LONG = "protocol error: the answer's headers are longer than 256 KiB"


@pytest.fixture
def send():
    """Sends through one courier, whose resolver knows only what `send.dns` holds."""

    def through(server, host="partner.test", scheme="http", timeout=5, body=b"{}", read_bytes=0):
        endpoint = parse_url(f"{scheme}://{host}:{server.port}/hook")
        return through.courier.send(Request(endpoint, timeout, {}, body, read_bytes=read_bytes))

    through.dns = {"partner.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]}
    through.guard = Guard(LOOPBACK, lambda host: through.dns.get(host, []))
    through.courier = Courier(through.guard)
    yield through
    through.courier.close()


def endless(start, chunk, pause=0.0):
    def script(connection):
        connection.sendall(start)
        while True:
            connection.sendall(chunk)
            time.sleep(pause)

    return script


def test_a_200_with_a_50_mb_body_is_delivered_once_in_flat_memory(send):
    with hostile(endless(b"HTTP/1.1 200 OK\r\nContent-Length: 52428800\r\n\r\n", b"x" * 65536)) as server:
        tracemalloc.start()
        outcome = send(server)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (outcome, len(server.requests)) == (Outcome(200), 1)
    assert peak < 1_000_000


@pytest.mark.parametrize(
    "script",
    [
        endless(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"x", 0.05),
        endless(b"", b"HTTP/1.1 100 Continue\r\n\r\n", 0.05),
        endless(b"", b"HTTP/1.1 102 Processing\r\n\r\n", 0.05),
        lambda connection: connection.recv(1),
    ],
)
def test_an_answer_that_drips_or_never_comes_ends_at_the_deadline(send, script):
    with hostile(script) as server:
        assert send(server, timeout=0.3) == TIMED_OUT


@pytest.mark.parametrize(
    ("scheme", "start", "size"),
    [("https", b"\x16\x03\x03\x30\x00", 2), ("http", b"", 30_000_000)],
    ids=["handshake", "upload"],
)
def test_the_deadline_covers_the_handshake_and_the_upload(send, scheme, start, size):
    with hostile(endless(start, b"\x00", 0.05), respond_at_once=True) as server:
        assert send(server, scheme=scheme, timeout=0.3, body=b"x" * size) == TIMED_OUT


def test_a_resolver_that_hangs_ends_at_the_deadline(send):
    released = Event()
    courier = Courier(Guard(LOOPBACK, lambda host: released.wait()))
    outcome = courier.send(Request(parse_url("https://partner.test"), 0.1, {}, b""))
    released.set()
    assert outcome == Outcome(error="DNS error: no answer for partner.test within 0.1 s", timeout=Timeout.DNS)


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        (
            endless(b"HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\nTransfer-Encoding: chunked\r\n\r\n", b"1\r\nx\r\n"),
            302,
        ),
        (says(b"HTTP/1.1 302 Found\r\nLocation: http://[broken\r\nContent-Length: 0\r\n\r\n"), 302),
        (endless(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n", b"x", 0.05), 200),
        (says(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nshort", close=True), 200),
        (says(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnonsense\r\n"), 200),
        (says(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 3\r\n\r\nbad"), 200),
        (says(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\nok"), 200),
        (says(b"HTTP/1.1 101 Switching Protocols\r\n\r\n"), 101),
        (says(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK), 200),
        (says(b"HTTP/1.0 204\n\n", close=True), 204),
        (says(b"SECRET\r\n\r\n"), "protocol error: the answer is not HTTP"),
        (endless(b"HTTP/1.1 200 OK\r\n", b"X: y\r\n" * 1000), TOO_LONG),
        (endless(b"HTTP/1.1 200 OK\r\nX: ", b"y" * 4096), TOO_LONG),
        (says(b"HTTP/1.1 100 Continue\r\n" + b"X: y\r\n" * 120 + b"\r\n" + OK), 200),
        (says(b"", close=True), "connection error: closed without an answer"),
    ],
)
def test_the_status_decides_and_the_next_request_is_unharmed(send, script, outcome):
    expected = Outcome(status=outcome) if isinstance(outcome, int) else Outcome(error=outcome)
    with hostile(script) as server:
        assert [send(server), send(server)] == [expected, expected]
    assert [head.split()[:2] for head in server.requests] == [["POST", "/hook"]] * 2


@pytest.mark.parametrize(
    "lines",
    [
        b"".join(b"Set-Cookie: c%d=1\r\n" % n for n in range(120)),
        b"Connection: keep-alive\r\n" * 120,
        b"Content-Security-Policy: " + b"x" * 100_000 + b"\r\n",
    ],
    ids=["120 lines", "120 repeats", "one long line"],
)
def test_many_header_lines_hide_neither_the_status_nor_the_headers_after_them(send, lines):
    with hostile(says(b"HTTP/1.1 200 OK\r\n" + lines + b"retry-after: 7\r\nContent-Length: 2\r\n\r\nok")) as server:
        assert [send(server), send(server)] == [Outcome(200, retry_after="7")] * 2
    assert (len(server.requests), server.connections) == (2, 1)


CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("rest", "close", "body", "kept"),
    [
        (b"Content-Length: 0\r\n\r\n", False, b"", True),
        (b"Content-Length: 5\r\n\r\nshort", False, b"short", True),
        (b"Content-Length: 8\r\n\r\n12345678", False, b"12345678", True),
        (b"Content-Length: 9\r\n\r\n123456789", False, b"12345678", True),
        (b"Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\n\x1f\x8b", False, b"\x1f\x8b", True),
        (CHUNKED + b"2\r\nab\r\n1;x=y\r\nc\r\n0\r\nTrailer: 1\r\n\r\n", False, b"abc", True),
        (CHUNKED + b"5\r\n12345\r\n5\r\n67890\r\n0\r\n\r\n", False, b"12345678", True),
        (b"Connection: close\r\nContent-Length: 2\r\n\r\nok", False, b"ok", False),
        (b"\r\nto close", True, b"to close", False),
        (b"\r\nclose", True, b"close", False),
        (b"Content-Length: 2\r\n\r\nokmore", False, b"ok", False),
        (b"Content-Length: 99\r\n\r\ncut", True, b"cut", False),
        (b"Content-Length: 99\r\n\r\nstalls", False, b"stalls", False),
        (b"Content-Length: 99\r\n\r\nstalls later", False, b"stalls l", False),
        (CHUNKED + b"5\r\ncut", True, b"cut", False),
        (CHUNKED + b"2\r\nok\r\nnonsense\r\n", False, b"ok", False),
    ],
)
def test_the_body_is_returned_as_far_as_it_came_and_only_a_clean_connection_is_kept(send, rest, close, body, kept):
    with hostile(says(b"HTTP/1.1 400 Bad\r\n" + rest, close)) as server:
        assert [send(server, timeout=0.3, read_bytes=8) for _ in range(2)] == [Outcome(400, body=body)] * 2
    assert (len(server.requests), server.connections) == (2, 1 if kept else 2)


def test_a_body_that_is_asked_for_is_awaited_until_the_deadline_and_no_longer(send):
    with hostile(endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x", 0.05)) as server:
        assert send(server, read_bytes=6) == Outcome(200, body=b"x" * 6)
        outcome = send(server, timeout=0.3, read_bytes=65536)
    assert (outcome.status, set(outcome.body)) == (200, set(b"x"))


@pytest.mark.parametrize("rest", [b"\r\n", CHUNKED + b"ffffffff\r\n", CHUNKED + b"-1\r\n"])
def test_no_more_of_an_endless_body_is_returned_than_was_asked_for(send, rest):
    with hostile(endless(b"HTTP/1.1 200 OK\r\n" + rest, b"x" * 65536)) as server:
        tracemalloc.start()
        outcome = send(server, read_bytes=65_000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (outcome, peak < 1_000_000) == (Outcome(200, body=b"x" * 65_000), True)


def test_endless_headers_are_read_in_flat_memory(send):
    with hostile(endless(b"HTTP/1.1 200 OK\r\n", b"Connection: keep-alive\r\n" * 1000)) as server:
        tracemalloc.start()
        outcome = send(server)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (outcome.error, peak < 2_000_000) == (TOO_LONG, True)


def test_the_connection_is_kept_and_cookies_proxies_and_netrc_are_not_used(send, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine partner.test login user password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    with hostile(says(b"HTTP/1.1 200 OK\r\nSet-Cookie: a=b\r\nContent-Length: 2\r\n\r\nok")) as server:
        assert [send(server).status for _ in range(3)] == [200] * 3
    assert server.connections == 1
    assert {line.partition(":")[0] for line in server.requests[-1].splitlines()[1:]} == {
        "Host",
        "Accept-Encoding",
        "Content-Length",
    }


@pytest.mark.parametrize("target", ["/a/../b/./c//d", "//a", "/%7euser/%2f?q=%3a", "/100%?a[]=1&b=%zz%20"])
def test_the_request_goes_out_as_it_was_given(send, target):
    headers = {"Accept": "application/json", "user-agent": "Ours/1", "X-Staff": SKIP_HEADER}
    with hostile(says(OK)) as server:
        send.courier.send(Request(parse_url(f"http://partner.test:{server.port}{target}"), 5, headers, b"{}"))
    assert server.requests[0].splitlines() == [
        f"POST {target} HTTP/1.1",
        "Accept-Encoding: identity",
        "Content-Length: 2",
        f"Host: partner.test:{server.port}",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]


@pytest.mark.parametrize("answer", [OK, b"", b"HTTP/1.1 200 OK\r\nKeep-Alive: a\rb\r\nContent-Length: 0\r\n\r\n"])
def test_urllib3_logs_nothing_of_the_url_but_its_origin(send, caplog, answer):
    caplog.set_level(logging.DEBUG, "urllib3")
    with hostile(says(answer, close=True)) as server:
        url = f"http://user:SECRET@partner.test:{server.port}/SECRET?token=SECRET"
        outcome = send.courier.send(Request(parse_url(url), 5, {}, b"{}"))
    assert "partner.test" in caplog.text
    assert "SECRET" not in caplog.text + repr(outcome)


def test_a_reset_while_connecting_is_a_connection_error(send, monkeypatch):
    class Reset(socket.socket):
        def connect(self, address):
            raise ConnectionResetError(errno.ECONNRESET, "reset")

    monkeypatch.setattr(socket, "socket", Reset)
    assert send(SimpleNamespace(port=9)).error == "connection error: connection reset by peer"


def test_a_kept_connection_that_closes_before_answering_is_retried_once(send):
    answers = iter([OK, b"", OK, b"", b""])

    def script(connection):
        answer = next(answers)
        connection.sendall(answer)
        return bool(answer)

    with hostile(script) as server:
        assert [send(server).status for _ in range(3)] == [200, 200, None]
    assert len(server.requests) == 5


def test_a_kept_connection_is_not_used_once_the_name_points_elsewhere(send):
    with hostile(says(OK)) as server:
        send(server)
        send.dns["partner.test"] = ["127.0.0.2"]
        assert send(server).error == "connection error: connection refused"


def test_an_unreachable_ipv6_address_does_not_cost_the_attempt(send):
    send.dns["partner.test"] = ["::1", "127.0.0.1"]
    with hostile(says(OK)) as server:
        assert send(server) == Outcome(200)


def test_an_address_that_never_accepts_leaves_time_for_the_next(send):
    send.dns["partner.test"] = ["127.0.0.2", "127.0.0.1"]
    with hostile(says(OK)) as server, ExitStack() as sockets:
        # Linux ignores connections beyond a full backlog, as a firewall that drops packets would.
        full = sockets.enter_context(socket.create_server(("127.0.0.2", server.port), backlog=0))
        sockets.enter_context(socket.create_connection(full.getsockname()))
        assert send(server, timeout=2) == Outcome(200)


def test_a_host_with_many_silent_addresses_holds_four_sockets_and_its_last_address_is_reached(send, monkeypatch):
    monkeypatch.setattr(dialling, "_HEAD_START_SECONDS", 0.02)
    silent, dialled, open_at_once = [f"127.0.0.{n}" for n in range(2, 12)], [], []

    def connecting(*where, real=dialling._connecting):
        dialled.append(real(*where))
        open_at_once.append(sum(sock.fileno() >= 0 for sock in dialled))
        return dialled[-1]

    monkeypatch.setattr(dialling, "_connecting", connecting)
    send.dns["partner.test"] = [*silent, "127.0.0.1"]
    with hostile(says(OK)) as server, ExitStack() as sockets:
        for address in silent:
            full = sockets.enter_context(socket.create_server((address, server.port), backlog=0))
            sockets.enter_context(socket.create_connection(full.getsockname()))
        assert send(server, timeout=10) == Outcome(200)
    assert open_at_once == [1, 2, 3] + [4] * 8


@pytest.fixture
def no_ipv6(monkeypatch):
    """As on Lambda. The event is set when IPv6 is tried."""
    tried = Event()

    class Ipv4Only(socket.socket):
        def __init__(self, family=-1, *args, **kwargs):
            if family == socket.AF_INET6:
                tried.set()
                raise OSError(errno.EAFNOSUPPORT, "Address family not supported by protocol")
            super().__init__(family, *args, **kwargs)

    monkeypatch.setattr(socket, "socket", Ipv4Only)
    return tried


@pytest.mark.parametrize(
    ("addresses", "error"),
    [
        (["::1", "127.0.0.2"], "connection refused"),
        (["::1"], "partner.test has only IPv6 addresses, and the sender has no route to IPv6"),
    ],
)
def test_without_ipv6_the_error_is_the_one_that_the_partner_can_act_on(send, no_ipv6, addresses, error):
    send.dns["partner.test"] = addresses
    with hostile(says(OK)) as server:
        assert send(server).error == f"connection error: {error}"


def test_without_ipv6_a_slow_ipv4_address_has_all_the_time(send, no_ipv6):
    send.dns["partner.test"] = ["::1", "127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, ThreadPoolExecutor() as threads:
        socket.create_connection(full.getsockname()).close()
        outcome = threads.submit(send, SimpleNamespace(port=full.getsockname()[1]), timeout=10)
        assert no_ipv6.wait(10)
        with hostile(says(OK), listener=full):  # It begins to accept only after IPv6 has had its turn.
            assert outcome.result() == Outcome(200)


@pytest.mark.parametrize(
    ("host", "certificate", "trusted", "error"),
    [
        ("partner.test", {}, True, None),
        ("other.test", {}, True, "TLS error: Hostname mismatch, certificate is not valid for 'other.test'."),
        ("partner.test", {"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, True, "TLS error: certificate has expired"),
        ("partner.test", {}, False, "TLS error: unable to get local issuer certificate"),
    ],
)
def test_tls_checks_the_name_through_a_pinned_address(send, host, certificate, trusted, error):
    authority, tls, asked_for = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("partner.test", **certificate).configure_cert(tls)
    tls.sni_callback = lambda connection, name, context: asked_for.append(name)
    with authority.cert_pem.tempfile() as ca_file, hostile(says(OK), tls) as server:
        send.courier = Courier(send.guard, ca_file if trusted else None)
        assert [send(server, host, "https").error for _ in range(2)] == [error, error]
    assert asked_for == [host] * (2 if error else 1)
    assert all(f"Host: partner.test:{server.port}\r\n" in head for head in server.requests)


def test_an_address_that_hangs_up_in_the_handshake_gives_way_to_the_next(send):
    def reset(connection):
        connection.recv(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return False

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("partner.test").configure_cert(tls)
    send.dns["partner.test"] = ["127.0.0.2", "127.0.0.1"]
    with (
        authority.cert_pem.tempfile() as ca_file,
        hostile(says(OK), tls) as server,
        hostile(reset, respond_at_once=True, listener=socket.create_server(("127.0.0.2", server.port))) as broken,
    ):
        send.courier = Courier(send.guard, ca_file)
        assert (send(server, scheme="https"), broken.connections) == (Outcome(200), 1)


def test_a_ca_file_is_trusted_instead_of_the_public_authorities(send, monkeypatch):
    public, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    public.issue_cert("partner.test").configure_cert(tls)
    with (
        public.cert_pem.tempfile() as public_file,
        trustme.CA().cert_pem.tempfile() as own_file,
        hostile(says(OK), tls) as server,
    ):
        monkeypatch.setattr("certifi.where", lambda: public_file)
        monkeypatch.setattr("requests.adapters.DEFAULT_CA_BUNDLE_PATH", public_file)
        assert send(server, scheme="https") == Outcome(200)
        send.courier.close()
        send.courier = Courier(send.guard, own_file)
        assert send(server, scheme="https").error == "TLS error: unable to get local issuer certificate"
