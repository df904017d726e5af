"""What a connection's past leaves on it is not taken for the next request's answer. On real sockets, plain and TLS."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from ipaddress import ip_network
from threading import Barrier, Event, Thread

import psutil
import pytest
import time_machine
import trustme

from hookline.egress.courier import Courier
from hookline.egress.guard import Guard
from hookline.model.event import Outcome, Timeout
from hookline.model.http.addresses import parse_url
from hookline.model.partner.policy import MAX_PARALLEL
from hookline.model.partner.request import Request
from tests.support.hostile import OK, hostile, read_request, says

BUSY = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n"
IDLE = b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"
AUTHORITY = trustme.CA()
CERTIFICATE = AUTHORITY.issue_cert("partner.test")


def server_tls(scheme):
    if scheme == "http":
        return None
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    CERTIFICATE.configure_cert(tls)
    return tls


@contextmanager
def loopback_courier():
    guard = Guard([ip_network("127.0.0.0/8")], lambda host: ["127.0.0.1"])
    with AUTHORITY.cert_pem.tempfile() as ca_file, closing(Courier(guard, ca_file)) as courier:
        yield courier


class Partner:
    """Runs the scripts in `next`, one for each request, and then answers 200."""

    def __init__(self, scheme, exits):
        self.next, self.wires, self.tls = [], [], server_tls(scheme)
        self.server = exits.enter_context(hostile(self._serve, self.tls))
        self._endpoint = parse_url(f"{scheme}://partner.test:{self.server.port}/hook")
        self._courier = exits.enter_context(loopback_courier())

    def send(self, *scripts, timeout=5, **permits):
        self.next += scripts
        return self._courier.send(Request(self._endpoint, timeout, {}, b"{}", **permits))

    def send_and_then(self, afterwards):
        """A request is answered 200. Once the courier has returned, the partner does more on that connection."""
        step = Barrier(2, timeout=5)

        def script(wire):
            wire.sendall(OK)
            step.wait()
            afterwards(wire)
            step.wait()

        assert self.send(script) == Outcome(200)
        step.wait()
        step.wait()

    def keeps_connections(self):
        assert [self.send(), self.send()] == [Outcome(200)] * 2
        return self.wires[-1] is self.wires[-2]

    def _serve(self, wire):
        self.wires.append(wire)
        return (self.next.pop(0) if self.next else says(OK))(wire)


@pytest.fixture(params=["http", "https"])
def partner(request):
    with ExitStack() as exits:
        yield Partner(request.param, exits)


@pytest.mark.parametrize("stray", [OK, b"\r\n", b"debug output", OK[:10]])
def test_bytes_that_come_while_a_connection_is_idle_are_not_the_next_answer(partner, stray):
    partner.send_and_then(says(stray))
    assert partner.send(says(BUSY)) == Outcome(503)
    assert (len(partner.wires), partner.keeps_connections()) == (2, False)


def padded(size):
    """A 200 of exactly `size` bytes."""
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %05d\r\n\r\n"
    return (head % (size - len(head % 0))).ljust(size, b"x")


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        pytest.param(OK + OK, 200, id="a second response"),
        pytest.param(padded(8192) + OK, 200, id="a second response just beyond a read buffer"),
        pytest.param(b"HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\nok", 204, id="a body after 204"),
        pytest.param(b"HTTP/1.1 304 Not Modified\r\nContent-Length: 38\r\n\r\n" + OK, 304, id="a body after 304"),
        pytest.param(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokay", 200, id="beyond Content-Length"),
        pytest.param(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + OK, 200, id="beyond chunks"),
    ],
)
def test_bytes_that_come_with_an_answer_are_not_the_next_answer(partner, answer, status):
    assert [partner.send(says(answer)), partner.send(says(BUSY))] == [Outcome(status), Outcome(503)]
    assert (len(partner.wires), partner.keeps_connections()) == (2, False)


doubtful_answers = pytest.mark.parametrize(
    ("late", "trusted"),
    [
        pytest.param(says(b"", close=True), True, id="a close"),
        pytest.param(says(IDLE), True, id="408"),
        pytest.param(says(b"HTTP/1.1 2", close=True), False, id="half a status line"),
        pytest.param(says(b"debug output" + OK), False, id="no HTTP"),
        pytest.param(says(OK + BUSY), False, id="two responses"),
    ],
)


@doubtful_answers
def test_a_doubtful_answer_on_a_kept_connection_is_asked_for_again_on_a_new_one(partner, late, trusted):
    partner.send()
    assert partner.send(late, says(BUSY)) == Outcome(503)
    first, kept, new = partner.wires
    assert first is kept is not new
    assert partner.keeps_connections() == trusted


@doubtful_answers
def test_a_request_that_may_not_repeat_goes_once_and_reports_its_doubt(partner, late, trusted):
    partner.send()
    assert partner.send(late, may_repeat=False).in_doubt
    assert len(partner.wires) == 2
    assert partner.send(says(BUSY), may_repeat=False, may_reuse=False) == Outcome(503)
    assert partner.keeps_connections() == trusted


@doubtful_answers
def test_a_request_that_may_not_reuse_passes_over_a_good_connection_and_is_never_in_doubt(partner, late, trusted):
    partner.send()
    assert not partner.send(late, may_repeat=False, may_reuse=False).in_doubt
    first, new = partner.wires
    assert first is not new


def test_a_plain_answer_on_a_kept_connection_is_not_in_doubt(partner):
    outcomes = [partner.send(says(answer), may_repeat=False) for answer in (OK, BUSY, OK)]
    assert (outcomes, partner.server.connections) == ([Outcome(200), Outcome(503), Outcome(200)], 1)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [(IDLE, Outcome(408)), (b"nonsense\r\n", Outcome(error="protocol error: the answer is not HTTP"))],
)
def test_the_new_connection_has_the_last_word(partner, answer, outcome):
    partner.send()
    assert partner.send(says(answer), says(answer)) == outcome
    assert len(partner.wires) == 3


@pytest.mark.parametrize("may_repeat", [True, False])
def test_a_timeout_on_a_kept_connection_is_neither_repeated_nor_in_doubt(partner, may_repeat):
    partner.send()
    outcome = partner.send(lambda wire: wire.recv(1), timeout=0.3, may_repeat=may_repeat)
    assert outcome == Outcome(error="timeout: no answer within 0.3 s", timeout=Timeout.ENDPOINT)
    assert partner.server.connections == 1


def test_a_200_that_comes_before_the_request_could_be_written_whole_is_not_its_answer():
    def script(wire):
        wire.recv(65536)
        if server.connections > 1:
            return says(BUSY, close=True)(wire)
        wire.sendall(OK)
        return len(server.requests) == 1

    courier = Courier(Guard([ip_network("127.0.0.0/8")]))
    with hostile(script, respond_at_once=True) as server:
        endpoint = parse_url(f"http://127.0.0.1:{server.port}")
        statuses = [courier.send(Request(endpoint, 5, {}, body)).status for body in (b"", b"x" * 30_000_000)]
    assert statuses == [200, 503]


@pytest.mark.parametrize("goodbye", [says(IDLE), lambda wire: socket.socket.shutdown(wire, socket.SHUT_WR)])
def test_an_idle_connection_that_was_ended_is_not_used_and_is_held_against_nobody(partner, goodbye):
    partner.send_and_then(goodbye)
    assert partner.send(says(BUSY)) == Outcome(503)
    assert (len(partner.wires), partner.keeps_connections()) == (2, True)


@pytest.mark.parametrize("partner", ["https"], indirect=True)
def test_session_tickets_are_not_stray_bytes(partner):
    assert partner.keeps_connections()
    assert (partner.wires[0].version(), partner.tls.num_tickets) == ("TLSv1.3", 2)


def test_an_origin_that_was_caught_loses_all_its_kept_connections_for_an_hour(partner):
    both = Barrier(2, timeout=5)
    partner.next += [lambda wire: (both.wait(), wire.sendall(OK))] * 2
    with time_machine.travel(datetime.now(UTC), tick=False) as clock:
        other = Thread(target=partner.send)
        other.start()
        partner.send()
        other.join()
        partner.send_and_then(says(OK))
        partner.send()
        assert partner.server.connections == 3
        clock.shift(3599)
        assert not partner.keeps_connections()
        clock.shift(1)
        assert partner.keeps_connections()


@pytest.mark.parametrize(("idle_seconds", "connections"), [(50, 1), (51, 2)])
def test_a_connection_is_not_used_after_50_idle_seconds(partner, idle_seconds, connections):
    with time_machine.travel(datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1), tick=False) as clock:
        partner.send()
        clock.shift(idle_seconds)
        assert (partner.send(), partner.server.connections) == (Outcome(200), connections)


@contextmanager
def lanes(scheme="http"):
    """Gives a server, and a function that has `MAX_PARALLEL` requests in flight there at once, for one host name."""
    together = Barrier(MAX_PARALLEL, timeout=30)

    def echo(wire):
        head = read_request(wire)
        if head:
            together.wait()
            wire.sendall(b"HTTP/1.1 %s X\r\nContent-Length: 0\r\n\r\n" % head.split()[1][1:].encode())
        return bool(head)

    def send(host, status):
        return courier.send(Request(parse_url(f"{scheme}://{host}:{server.port}/{status}"), 30, {}, b"{}")).status

    def fill(host):
        statuses = list(range(450, 450 + MAX_PARALLEL))
        assert list(threads.map(partial(send, host), statuses)) == statuses, "each gets its own answer"

    listener = socket.create_server(("127.0.0.1", 0), backlog=MAX_PARALLEL)
    with (
        hostile(echo, server_tls(scheme), respond_at_once=True, listener=listener) as server,
        loopback_courier() as courier,
        ThreadPoolExecutor(MAX_PARALLEL) as threads,
    ):
        yield server, fill


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_every_lane_keeps_its_connection(scheme):
    with lanes(scheme) as (server, fill):
        for _ in range(3):
            fill("partner.test")
    assert server.connections == MAX_PARALLEL


def test_many_origins_keep_256_sockets_in_all_and_the_longest_idle_go_first():
    def kept():
        return sum(each.raddr[1:] == (server.port,) for each in psutil.Process().net_connections())

    with lanes() as (server, fill):
        for host in ("a.test", "b.test", "c.test", "b.test", "d.test", "b.test"):
            fill(host)
        assert (kept(), server.connections) == (256, 4 * MAX_PARALLEL)
        fill("a.test")
        assert (kept(), server.connections) == (256, 5 * MAX_PARALLEL)


def test_closing_the_courier_closes_what_it_kept():
    closed = Event()

    def script(wire):
        wire.sendall(OK)
        if not wire.recv(1):
            closed.set()

    with hostile(script) as server, closing(Courier(Guard([ip_network("127.0.0.0/8")]))) as courier:
        assert courier.send(Request(parse_url(f"http://127.0.0.1:{server.port}"), 5, {}, b"{}")) == Outcome(200)
    assert closed.wait(5)
