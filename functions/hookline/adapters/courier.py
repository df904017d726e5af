"""Sends requests to partners: vets the address, keeps connections, and turns every ending into an `Outcome`."""

import os
import ssl
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property
from http.client import HTTPException
from threading import Lock
from typing import TypeVar

import certifi

from hookline.adapters.connection import Connection
from hookline.adapters.dialling import dial
from hookline.adapters.guard import Guard
from hookline.core.addresses import Address, Endpoint
from hookline.core.errors import Invalid
from hookline.core.event import Outcome
from hookline.core.policy import MAX_PARALLEL
from hookline.core.request import Request

_MAX_IDLE_CONNECTIONS = 128
# A NAT gateway forgets an idle flow without a word, and a request sent on it would wait out the whole timeout.
_MAX_IDLE_SECONDS = 50

T = TypeVar("T")


class Courier:
    def __init__(self, guard: Guard, ca_file: str | None = None) -> None:
        self._guard = guard
        self._ca_file = ca_file
        self._idle: list[tuple[float, Connection]] = []
        self._lock = Lock()

    def send(self, request: Request) -> Outcome:
        deadline = time.monotonic() + request.timeout_seconds
        try:
            addresses = self._guard.addresses(request.endpoint, request.timeout_seconds)
            kept = self._take_idle(request.endpoint, addresses)
            outcome = kept and self._post_on_kept(kept, request, deadline)
            tls = self._tls if request.endpoint.tls else None
            return outcome or self._post(dial(request.endpoint, addresses, tls, deadline), request, deadline)
        except Invalid as error:
            return Outcome(error=str(error))
        except (OSError, HTTPException) as error:
            return Outcome(error=_describe(error, request.timeout_seconds))

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    def _post_on_kept(self, connection: Connection, request: Request, deadline: float) -> Outcome | None:
        """None if the peer had closed the connection, which is no fault of the endpoint."""
        try:
            return self._post(connection, request, deadline)
        except (ConnectionError, ssl.SSLError):
            if connection.answered:
                raise
            return None

    def _post(self, connection: Connection, request: Request, deadline: float) -> Outcome:
        try:
            return connection.post(request, deadline)
        finally:
            if connection.reusable:
                self._keep(connection)
            else:
                connection.close()

    def _take_idle(self, endpoint: Endpoint, addresses: Sequence[Address]) -> Connection | None:
        routes = [(endpoint.tls, endpoint.host, endpoint.port, address) for address in addresses]
        with self._lock:
            # Wall time, because a frozen Lambda's monotonic clock may stand still.
            while self._idle and self._idle[0][0] < time.time() - _MAX_IDLE_SECONDS:
                self._idle.pop(0)[1].close()
            for position in reversed(range(len(self._idle))):
                if self._idle[position][1].route in routes:
                    return self._idle.pop(position)[1]
        return None

    def _keep(self, connection: Connection) -> None:
        with self._lock:
            self._idle.append((time.time(), connection))
            if len(self._idle) > _MAX_IDLE_CONNECTIONS:
                self._idle.pop(0)[1].close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self._ca_file or certifi.where())
        return context


class Lanes:
    """Runs an unordered feed's requests side by side."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_PARALLEL)

    def start(self, work: Callable[[], T]) -> Future[T]:
        return self._threads.submit(work)

    def wait_for_any(self, started: Collection[Future[T]], timeout_ms: int) -> None:
        wait(started, timeout_ms / 1000, FIRST_COMPLETED)


def _describe(error: Exception, timeout_seconds: float) -> str:
    """Our own words only: a library's message may quote the URL, or what the peer sent."""
    match error:
        case TimeoutError():
            return f"timeout: no answer within {timeout_seconds:g} s"
        case ssl.SSLCertVerificationError():
            return f"TLS error: {error.verify_message}"
        case ssl.SSLError():
            return f"TLS error: {error.reason or 'the handshake failed'}"
        case OSError(errno=int(number)):
            return f"connection error: {os.strerror(number).lower()}"
        case OSError():
            return "connection error: closed without an answer"
    return "protocol error: the answer is not HTTP"
