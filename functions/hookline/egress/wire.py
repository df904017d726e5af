"""Writes and reads a socket within one deadline, and finds the answer in what a peer sends.

This is the one file that relies on the insides of urllib3 and `http.client`: `Wire` stands in for their socket, and
`FinalResponse` swaps the response's reader. Neither library has a public way to put one deadline on a whole request.
They time each socket operation alone, so a peer that drips one byte a second would hold a sender for ever.

urllib3 is therefore pinned to one minor version. `test_hostile_receivers.py` and `test_kept_connections.py` run this
file against real sockets, and must pass before the pin is raised.
"""

import io
import re
import socket
import ssl
import time
from http.client import BadStatusLine, HTTPException, HTTPResponse, RemoteDisconnected
from typing import Any, cast

from hookline.egress.exchange import CURRENT, Exchange, seconds_until

MAX_HEAD_BYTES = 256 * 1024
_BODY_GRACE_SECONDS = 0.1
_BODY_BYTES = 64 * 1024
_HEADERS_USED = (b"connection:", b"content-length:", b"keep-alive:", b"retry-after:", b"transfer-encoding:")
_INTERIM = re.compile(rb"HTTP/\S+\s+1(?!01)\d\d\b")


class HeadTooLong(HTTPException):
    pass


class _Reader(io.BufferedReader):
    def close(self) -> None:
        """Does nothing. Each response closes its reader, but bytes beyond the response must still be seen."""


class Wire(io.RawIOBase):
    """Stands in for the few methods of a socket that urllib3 uses, giving each only the time that is left."""

    def __init__(self, sock: socket.socket) -> None:
        self.deadline: float | None = None
        """When reads and writes time out. While it is None they do not wait at all."""
        self.ended = False
        self._sock = sock
        self._reader = _Reader(self)
        self._gathered: list[bytes] = []

    def sendall(self, data: bytes) -> None:
        """Gathers data for `send_gathered`. urllib3 writes the head and the body apart, which would be two packets."""
        self._gathered.append(data)

    def send_gathered(self) -> None:
        unsent, self._gathered = memoryview(b"".join(self._gathered)), []
        while unsent:
            unsent = unsent[self._timed().send(unsent) :]

    def readinto(self, buffer: Any) -> int | None:
        try:
            size = self._timed().recv_into(buffer)
        except (BlockingIOError, ssl.SSLWantReadError):
            return None
        self.ended |= size == 0
        return size

    def unread(self) -> bytes:
        """Returns bytes that have come and were not read. urllib3's own poll misses those that are buffered."""
        self.deadline = None
        try:
            return self._reader.peek()
        except OSError:
            self.ended = True
            return b""

    def settimeout(self, seconds: float | None) -> None:
        """Does nothing, because the deadline replaces urllib3's timeouts."""

    def makefile(self, mode: str) -> _Reader:
        return self._reader

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._sock.close()

    def _timed(self) -> socket.socket:
        self._sock.settimeout(0 if self.deadline is None else seconds_until(self.deadline))
        return self._sock


class FinalResponse(HTTPResponse):
    """Reads past interim answers. `http.client` would stop at `103 Early Hints`, and refuse over 100 headers."""

    def begin(self) -> None:
        reader = self.fp
        while _INTERIM.match(head := _read_head(reader)):
            pass
        self.fp = cast(io.BufferedReader, io.BytesIO(head))
        super().begin()
        self.fp = reader
        exchange = CURRENT.get()
        wanted = exchange.read_bytes and (exchange.reads_success or not 200 <= self.status < 300)
        if wanted and not self._keep_body(exchange):
            self.will_close = True
        self.will_close = self.will_close or self.status == 101 or not self._skip_body(cast(Wire, reader.raw))
        del self.headers["Content-Length"]  # Given two that differ, urllib3 would raise and the status be lost.

    def _keep_body(self, exchange: Exchange) -> bool:
        """Keeps the body, and returns False if it broke off. It reads in pieces, so that a part is not lost."""
        body = bytearray()
        try:
            while (room := exchange.read_bytes - len(body)) and (piece := self.read1(room)):
                body += piece[:room]  # A negative chunk size makes http.client return more than it was asked for.
        except (OSError, HTTPException, ValueError):
            return False
        finally:
            exchange.body = bytes(body)
        return True

    def _skip_body(self, wire: Wire) -> bool:
        """Reads a short, prompt body to its end. Returns whether that worked, so that the connection can be kept."""
        wire.deadline = time.monotonic() + _BODY_GRACE_SECONDS
        try:
            self.read(_BODY_BYTES)
        except (OSError, HTTPException, ValueError):
            return False
        return self.isclosed()


def _read_head(reader: io.BufferedReader) -> bytes:
    """Returns a response's status line, and those of its header lines that are used."""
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
