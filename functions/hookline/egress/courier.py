"""Sends requests to partners: vets the address, keeps connections, and turns every ending into an `Outcome`."""

import os
import ssl
import time
from functools import cached_property
from http import HTTPStatus
from http.client import HTTPException

import certifi

from hookline.delivery.request import Request
from hookline.egress.connection import MAX_HEAD_BYTES, Connection, HeadTooLong
from hookline.egress.dialling import dial
from hookline.egress.guard import Guard
from hookline.egress.pool import Pool
from hookline.feed.event import Outcome
from hookline.platform.errors import Invalid


class Courier:
    def __init__(self, guard: Guard, ca_file: str | None = None) -> None:
        self._guard = guard
        self._ca_file = ca_file
        self._pool = Pool()

    def send(self, request: Request) -> Outcome:
        endpoint, deadline = request.endpoint, time.monotonic() + request.timeout_seconds
        try:
            addresses = self._guard.addresses(endpoint, request.timeout_seconds)
            kept = self._pool.take(endpoint.origin, addresses)
            if kept and (outcome := self._post_on_kept(kept, request, deadline)):
                return outcome
            connection = dial(endpoint, addresses, self._tls if endpoint.tls else None, deadline)
            try:
                return connection.post(request, deadline)
            finally:
                self._pool.give_back(connection)
        except Invalid as error:
            return Outcome(error=str(error))
        except (OSError, HTTPException) as error:
            return Outcome(error=_describe(error, request.timeout_seconds))

    def close(self) -> None:
        self._pool.close()

    def _post_on_kept(self, connection: Connection, request: Request, deadline: float) -> Outcome | None:
        """None if what came back may be left over from the connection's past, and so says nothing of this request."""
        try:
            outcome = connection.post(request, deadline)
            if outcome.status == HTTPStatus.REQUEST_TIMEOUT or connection.out_of_step or not connection.sent_whole:
                connection.reusable = False
                return None
            return outcome
        except TimeoutError:
            raise
        except (OSError, HTTPException):
            return None
        finally:
            self._pool.give_back(connection)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self._ca_file or certifi.where())
        return context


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
        case HeadTooLong():
            return f"protocol error: the answer's headers are longer than {MAX_HEAD_BYTES // 1024} KiB"
    return "protocol error: the answer is not HTTP"
