"""Bounds the connections that are kept between requests. urllib3 bounds only those of each origin."""

from http.client import HTTPConnection
from threading import Lock

from hookline.model.partner.policy import MAX_PARALLEL

MAX_IDLE = 2 * MAX_PARALLEL
"""Lambda allows 1,024 open files, and the requests that are dialling may need half of them."""


class IdleConnections:
    def __init__(self) -> None:
        self._oldest_first: dict[HTTPConnection, None] = {}
        self._lock = Lock()

    def add(self, connection: HTTPConnection) -> None:
        """Keeps a connection, and may close the longest idle. That one stays in its pool, and dials again if taken."""
        with self._lock:
            self._oldest_first[connection] = None
            if len(self._oldest_first) > MAX_IDLE:
                oldest = next(iter(self._oldest_first))
                del self._oldest_first[oldest]
                oldest.close()

    def remove(self, connection: HTTPConnection) -> None:
        """Takes a connection back into use, after which no other thread closes it."""
        with self._lock:
            self._oldest_first.pop(connection, None)

    def close(self) -> None:
        with self._lock:
            while self._oldest_first:
                self._oldest_first.popitem()[0].close()
