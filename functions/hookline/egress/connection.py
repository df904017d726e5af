"""urllib3's connections, held to the current exchange's addresses and deadline."""

import re
import socket
import ssl
import time
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException, RemoteDisconnected
from typing import Any

from urllib3 import HTTPResponse
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import NewConnectionError

from hookline.egress.dialling import dial
from hookline.egress.exchange import CURRENT, seconds_until
from hookline.egress.wire import FinalResponse, Wire
from hookline.model.http.addresses import Address

# A NAT gateway forgets an idle flow without a word, and a request sent on it would wait out the whole timeout.
_MAX_IDLE_SECONDS = 50
_IDLE_TIMEOUT = re.compile(rb"HTTP/\S+\s+408\b")


class Connection(HTTPConnection):
    response_class = FinalResponse

    @property
    def is_connected(self) -> bool:
        """Whether a kept connection may carry the current request. If it may not, the pool has it dial again."""
        exchange = CURRENT.get()
        exchange.idle.remove(self)
        if self.is_closed or not exchange.may_reuse or self._address not in exchange.addresses:
            return False
        return time.time() - self._idle_since <= _MAX_IDLE_SECONDS and self._is_quiet()

    def connect(self) -> None:
        """Dials a vetted address. urllib3's own `connect` would resolve the name again, and so bypass the guard."""
        exchange = CURRENT.get()
        exchange.dialled = True
        try:
            dial(exchange, self._connect_over)
        except OSError as error:  # urllib3 would take a bare reset for an early answer, and go on to read it.
            raise NewConnectionError(self, "no address could be used") from error

    def request(self, *args: Any, **kwargs: Any) -> None:
        exchange = CURRENT.get()
        if self.is_closed:
            self.connect()
        self._wire.deadline = exchange.deadline
        # A peer may answer (413, say) and close without reading the body. Its status still decides.
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            super().request(*args, **kwargs)
            self._wire.send_gathered()
            exchange.sent_whole = True

    def putrequest(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        """Puts in the real path and query. If urllib3 saw them earlier, it would quote them again and log them."""
        super().putrequest(method, CURRENT.get().endpoint.target, *args, **kwargs)

    def getresponse(self) -> HTTPResponse:  # type: ignore[override]
        exchange = CURRENT.get()
        try:
            response = super().getresponse()
        except HTTPException as error:
            exchange.out_of_step |= not isinstance(error, RemoteDisconnected)
            raise
        if not (self._is_quiet() and exchange.sent_whole) or response.status == HTTPStatus.REQUEST_TIMEOUT:
            self.close()
        self._idle_since: float = time.time()  # A frozen Lambda's monotonic clock may stand still.
        if not self.is_closed:
            exchange.idle.add(self)
        return response

    def _connect_over(self, address: Address, sock: socket.socket) -> None:
        self._address, self.sock = address, sock  # If the handshake fails, closing the connection closes the socket.
        sock.settimeout(seconds_until(CURRENT.get().deadline))
        self.sock = self._wire = Wire(self._secured(sock))

    def _secured(self, sock: socket.socket) -> socket.socket:
        return sock

    def _is_quiet(self) -> bool:
        """Returns whether the peer has neither closed nor said anything since its last answer."""
        if self.is_closed:
            return False
        unread = self._wire.unread()
        # A 408 is how some servers close an idle connection, and it is never taken for an answer.
        CURRENT.get().out_of_step |= bool(unread) and not _IDLE_TIMEOUT.match(unread)
        return not unread and not self._wire.ended


class TlsConnection(Connection, HTTPSConnection):
    def _secured(self, sock: socket.socket) -> socket.socket:
        """Returns the socket after a handshake, in which the context verifies the certificate and its name."""
        assert self.ssl_context is not None
        secured = self.ssl_context.wrap_socket(sock, server_hostname=CURRENT.get().endpoint.host.rstrip("."))
        self.is_verified = True
        return secured
