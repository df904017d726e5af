"""What the courier and a connection tell each other about one request and its answer."""

import time
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from hookline.egress.idle import IdleConnections
from hookline.model.http.addresses import Address, Endpoint
from hookline.model.http.trust import Trust


@dataclass(slots=True)
class Exchange:
    endpoint: Endpoint
    addresses: Sequence[Address]
    """The addresses that passed the guard for this attempt."""
    deadline: float
    idle: IdleConnections
    trust: Trust | None
    read_bytes: int
    reads_success: bool
    may_reuse: bool
    dialled: bool = False
    """The request needed a new connection."""
    sent_whole: bool = False
    out_of_step: bool = False
    """The peer has sent bytes that answer no request."""
    body: bytes = field(default=b"", repr=False)
    """Up to `read_bytes` of the answer's body."""


CURRENT: ContextVar[Exchange] = ContextVar("exchange")
"""This thread's exchange. It is global because neither requests nor urllib3 passes a caller's data to a connection."""


def seconds_until(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left
