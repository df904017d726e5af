"""Opens a socket to the first of a host's vetted addresses that accepts.

Each address gets a head start on the next, and goes on trying beside it (RFC 8305). So one that never answers does not
cost the attempt, and one that cannot be used, such as IPv6 on Lambda, takes no time from the others.
"""

import errno
import os
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress

from hookline.egress.exchange import Exchange
from hookline.model.errors import Invalid
from hookline.model.http.addresses import Address

_HEAD_START_SECONDS = 0.5
_MAX_TRYING = 4
"""The most addresses that one request tries at once. Each takes an open file, and Lambda allows few of those."""
_NO_ROUTE = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.ENETUNREACH)


def dial(exchange: Exchange, take: Callable[[Address, socket.socket], None]) -> None:
    """Passes the first socket that connects to `take`. If the peer hangs up during `take`, the next is tried."""
    endpoint, addresses = exchange.endpoint, exchange.addresses
    with closing(_Race(addresses, endpoint.port)) as race:
        while accepted := race.next_accepted(exchange.deadline):
            try:
                return take(*accepted)
            except ConnectionError as error:
                race.failures[accepted[0]] = error
    for address in addresses:
        failure = race.failures.get(address, TimeoutError())
        # That Hookline's own network has no IPv6 says nothing about the partner.
        if address.version == 4 or failure.errno not in _NO_ROUTE:
            raise failure
    raise Invalid(f"connection error: {endpoint.host} has only IPv6 addresses, and the sender has no route to IPv6")


class _Race:
    def __init__(self, addresses: Sequence[Address], port: int) -> None:
        self.failures: dict[Address, OSError] = {}
        self._waiting = deque(addresses)
        self._port = port
        self._trying: dict[Address, socket.socket] = {}
        self._selector = selectors.PollSelector()  # epoll would be one more open file.

    def next_accepted(self, deadline: float) -> tuple[Address, socket.socket] | None:
        """Returns the next address to accept, with its socket, or None once all have failed or time is up."""
        while (self._waiting or self._trying) and (left := deadline - time.monotonic()) > 0:
            if self._waiting and not self._start(self._waiting.popleft()):
                continue
            for key, _ in self._selector.select(min(left, _HEAD_START_SECONDS)):
                address, sock = key.data, self._withdraw(key.data)
                if not (code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)):
                    return address, sock
                self.failures[address] = OSError(code, os.strerror(code))
                sock.close()
        return None

    def close(self) -> None:
        self._selector.close()
        for sock in self._trying.values():
            sock.close()

    def _start(self, address: Address) -> bool:
        if len(self._trying) == _MAX_TRYING:
            # The latest gives way, so that the first, which are preferred, have all the time.
            self._withdraw(next(reversed(self._trying))).close()
        try:
            self._trying[address] = _connecting(address, self._port)
        except OSError as error:
            self.failures[address] = error
            return False
        self._selector.register(self._trying[address], selectors.EVENT_WRITE, address)
        return True

    def _withdraw(self, address: Address) -> socket.socket:
        sock = self._trying.pop(address)
        self._selector.unregister(sock)
        return sock


def _connecting(address: Address, port: int) -> socket.socket:
    with ExitStack() as on_failure:
        sock = on_failure.enter_context(socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setblocking(False)
        with suppress(BlockingIOError):
            sock.connect((str(address), port))
        on_failure.pop_all()
    return sock
