"""One HTTP/1.1 connection to one vetted address, on which every operation shares a wall-clock deadline.

HTTP libraries time each socket operation alone, so a peer that drips one byte a second holds them for ever. Here
`http.client` speaks the protocol over a socket that is given only the time that is left.
"""

import io
import socket
import ssl
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, cast

from hookline.core.addresses import Address, Endpoint
from hookline.core.event import Outcome
from hookline.core.request import Request

_BODY_GRACE_SECONDS = 0.1
_BODY_BYTES = 64 * 1024


def seconds_until(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


class _Wire(io.RawIOBase):
    """The little of a socket that `http.client` uses."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock
        self.deadline = 0.0
        self.answered = False

    def sendall(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            self.sock.settimeout(seconds_until(self.deadline))
            unsent = unsent[self.sock.send(unsent) :]

    def readinto(self, buffer: Any) -> int:
        self.sock.settimeout(seconds_until(self.deadline))
        size = self.sock.recv_into(buffer)
        self.answered |= size > 0
        return size

    def makefile(self, mode: str) -> "io.BufferedReader[_Wire]":
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """Each response closes its reader; `Connection` alone closes the socket."""


class _FinalResponse(HTTPResponse):
    def begin(self) -> None:
        # http.client skips `100 Continue`, but would take `103 Early Hints` for the answer.
        super().begin()
        while 101 < self.status < 200:
            self.headers = None  # type: ignore[assignment]
            super().begin()


class Connection:
    def __init__(self, endpoint: Endpoint, address: Address, sock: socket.socket) -> None:
        self.route = (endpoint.tls, endpoint.host, endpoint.port, address)
        self.reusable = False
        self._wire = _Wire(sock)
        self._http = HTTPConnection(endpoint.host, endpoint.port)
        self._http.auto_open = 0  # Left on, it would dial the name itself, past the guard.
        self._http.response_class = _FinalResponse
        self._http.sock = cast(socket.socket, self._wire)

    @property
    def answered(self) -> bool:
        """Whether any byte has come back for the latest request."""
        return self._wire.answered

    def post(self, request: Request, deadline: float) -> Outcome:
        self.reusable, self._wire.answered, self._wire.deadline = False, False, deadline
        endpoint = request.endpoint
        # A peer may answer (413, say) and close without reading the body. Its status still decides.
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            headers = {"Host": endpoint.host_header, **request.headers}
            self._http.request("POST", endpoint.target, request.body, headers)
        response = self._http.getresponse()
        self.reusable = self._skip_body(response)
        return Outcome(status=response.status, retry_after=response.getheader("Retry-After"))

    def close(self) -> None:
        self._wire.sock.close()

    def _skip_body(self, response: HTTPResponse) -> bool:
        """A short, prompt body is read to keep the connection. Any other costs only the connection."""
        if response.will_close or response.status == 101:
            return False
        self._wire.deadline = time.monotonic() + _BODY_GRACE_SECONDS
        try:
            response.read(_BODY_BYTES)
        except (OSError, HTTPException, ValueError):
            return False
        return response.isclosed()
