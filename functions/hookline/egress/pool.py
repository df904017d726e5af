"""Connections kept between requests.

HTTP/1.1 ties an answer to its request only by its place in the stream, so a peer that sends anything extra shifts every
later answer. Extra bytes are seen if they come before the next request is written, or if more follows them at once. A
lone, well-formed response that comes after that write cannot be told from the answer. So an origin that is caught once
gets a new connection for each request, on which no earlier request can have left anything.
"""

import time
from collections.abc import Collection
from threading import Lock

from hookline.egress.addresses import Address, Origin
from hookline.egress.connection import Connection

_MAX_IDLE_CONNECTIONS = 128
# A NAT gateway forgets an idle flow without a word, and a request sent on it would wait out the whole timeout.
_MAX_IDLE_SECONDS = 50
_DISTRUST_SECONDS = 3600


class Pool:
    """Its times are wall times, because a frozen Lambda's monotonic clock may stand still."""

    def __init__(self) -> None:
        self._idle: list[tuple[float, Connection]] = []
        self._distrusted_until: dict[Origin, float] = {}
        self._lock = Lock()

    def take(self, origin: Origin, addresses: Collection[Address]) -> Connection | None:
        with self._lock:
            while self._idle and self._idle[0][0] < time.time() - _MAX_IDLE_SECONDS:
                self._discard(self._idle.pop(0)[1])
            for position in reversed(range(len(self._idle))):
                connection = self._idle[position][1]
                if connection.origin == origin and connection.address in addresses:
                    del self._idle[position]
                    if self._trusts(origin) and connection.is_quiet():
                        return connection
                    self._discard(connection)
        return None

    def give_back(self, connection: Connection) -> None:
        with self._lock:
            if connection.reusable and self._trusts(connection.origin):
                self._idle.append((time.time(), connection))
            else:
                self._discard(connection)
            if len(self._idle) > _MAX_IDLE_CONNECTIONS:
                self._discard(self._idle.pop(0)[1])

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    def _trusts(self, origin: Origin) -> bool:
        return self._distrusted_until.get(origin, 0) <= time.time()

    def _discard(self, connection: Connection) -> None:
        connection.close()
        if connection.out_of_step:
            now = time.time()
            running = {origin: until for origin, until in self._distrusted_until.items() if until > now}
            self._distrusted_until = running | {connection.origin: now + _DISTRUST_SECONDS}
