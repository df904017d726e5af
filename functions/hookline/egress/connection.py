"""One HTTP/1.1 connection to one vetted address, on which every operation shares a wall-clock deadline.

HTTP libraries time each socket operation alone, so a peer that drips one byte a second holds them for ever. Here
`http.client` speaks the protocol over a socket that is given only the time that is left.
"""

import io
import re
import socket
import ssl
import time
from contextlib import suppress
from http.client import BadStatusLine, HTTPConnection, HTTPException, HTTPResponse, RemoteDisconnected
from typing import Any, cast

from hookline.delivery.request import Request
from hookline.egress.addresses import Address, Endpoint
from hookline.feed.event import Outcome

MAX_HEAD_BYTES = 256 * 1024
_BODY_GRACE_SECONDS = 0.1
_BODY_BYTES = 64 * 1024
_HEADERS_USED = (b"connection:", b"content-length:", b"keep-alive:", b"retry-after:", b"transfer-encoding:")
_INTERIM = re.compile(rb"HTTP/\S+\s+1(?!01)\d\d\b")
_IDLE_TIMEOUT = re.compile(rb"HTTP/\S+\s+408\b")


class HeadTooLong(HTTPException):
    pass


def seconds_until(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


class _Reader(io.BufferedReader):
    def close(self) -> None:
        """Each response closes its reader, but what was read beyond the response must still be seen."""


class _Wire(io.RawIOBase):
    """The little of a socket that `http.client` uses."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock
        self.deadline = 0.0
        self.ended = False
        self._may_wait = True
        self._reader = _Reader(self)

    def sendall(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            self.sock.settimeout(seconds_until(self.deadline))
            unsent = unsent[self.sock.send(unsent) :]

    def readinto(self, buffer: Any) -> int | None:
        self.sock.settimeout(seconds_until(self.deadline) if self._may_wait else 0)
        try:
            size = self.sock.recv_into(buffer)
        except (BlockingIOError, ssl.SSLWantReadError):
            return None
        self.ended |= size == 0
        return size

    def unread(self) -> bytes:
        """What has come and was not read, in any buffer. Polling the socket would take TLS's own records for data."""
        self._may_wait = False
        try:
            return self._reader.peek()
        except OSError:
            self.ended = True
            return b""
        finally:
            self._may_wait = True

    def makefile(self, mode: str) -> _Reader:
        return self._reader

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """`Connection` alone closes the socket."""


class _FinalResponse(HTTPResponse):
    def begin(self) -> None:
        # Left to itself, http.client takes `103 Early Hints` for the answer, and refuses over 100 header lines.
        reader = self.fp
        while _INTERIM.match(head := _read_head(reader)):
            pass
        self.fp = cast(io.BufferedReader, io.BytesIO(head))
        super().begin()
        self.fp = reader


def _read_head(reader: io.BufferedReader) -> bytes:
    """A response's status line, and those of its header lines that are used."""
    status_line = reader.readline(MAX_HEAD_BYTES)
    if not status_line:
        raise RemoteDisconnected("")
    if not status_line.startswith(b"HTTP/"):
        raise BadStatusLine("")
    used, room = [], MAX_HEAD_BYTES - len(status_line)
    while (line := reader.readline(room + 1)) not in (b"\r\n", b"\n", b""):
        room -= len(line)
        if room < 0:
            raise HeadTooLong
        if line.lower().startswith(_HEADERS_USED):
            used.append(line)
    return b"".join([status_line, *dict.fromkeys(used)])


class Connection:
    def __init__(self, endpoint: Endpoint, address: Address, sock: socket.socket) -> None:
        self.origin = endpoint.origin
        self.address = address
        self.reusable = False
        self.out_of_step = False
        """The peer has sent bytes that answer no request."""
        self.sent_whole = False
        """All of the latest request was written."""
        self._wire = _Wire(sock)
        self._http = HTTPConnection(endpoint.host, endpoint.port)
        self._http.auto_open = 0  # Left on, it would dial the name itself, past the guard.
        self._http.response_class = _FinalResponse
        self._http.sock = cast(socket.socket, self._wire)

    def post(self, request: Request, deadline: float) -> Outcome:
        self.reusable, self.sent_whole, self._wire.deadline = False, False, deadline
        endpoint = request.endpoint
        # A peer may answer (413, say) and close without reading the body. Its status still decides.
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            headers = {"Host": endpoint.host_header, **request.headers}
            self._http.request("POST", endpoint.target, request.body, headers)
            self.sent_whole = True
        try:
            response = self._http.getresponse()
        except HTTPException as error:
            self.out_of_step = not isinstance(error, RemoteDisconnected)
            raise
        self.reusable = self._skip_body(response) and self.is_quiet()
        return Outcome(status=response.status, retry_after=response.getheader("Retry-After"))

    def is_quiet(self) -> bool:
        """Whether the peer has neither closed nor said anything since its last answer."""
        unread = self._wire.unread()
        # A 408 is how some servers close an idle connection, and it is never taken for an answer.
        self.out_of_step = bool(unread) and not _IDLE_TIMEOUT.match(unread)
        return not unread and not self._wire.ended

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
