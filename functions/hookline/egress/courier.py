"""Sends requests to partners: vets the address, repeats what is in doubt, and turns every ending into an `Outcome`.

HTTP/1.1 ties an answer to its request only by its place in the stream, so a peer that sends anything extra shifts every
later answer. Extra bytes are seen if they come before the next request is written, or if more follows them at once. A
lone, well-formed response that comes after that write cannot be told from the answer. So an origin that is caught once
gets a new connection for each request, on which no earlier request can have left anything.
"""

import time
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from threading import Lock

from urllib3.exceptions import HTTPError

from hookline.egress.adapter import Adapter
from hookline.egress.exchange import CURRENT, Exchange
from hookline.egress.failures import outcome_of
from hookline.egress.guard import DnsTimeout, Guard
from hookline.egress.idle import IdleConnections
from hookline.model.errors import Invalid
from hookline.model.event import Outcome, Timeout
from hookline.model.http.addresses import Origin
from hookline.model.partner.request import Request

_DISTRUST_SECONDS = 3600


class Courier:
    def __init__(self, guard: Guard, ca_file: str | None = None) -> None:
        self._guard = guard
        self._adapter = Adapter(ca_file)
        self._idle = IdleConnections()
        self._distrusted_until: dict[Origin, float] = {}
        self._lock = Lock()

    def send(self, request: Request) -> Outcome:
        endpoint, deadline = request.endpoint, time.monotonic() + request.timeout_seconds
        try:
            addresses = self._guard.addresses(endpoint, request.timeout_seconds)
            trusted = self._distrusted_until.get(endpoint.origin, 0) <= time.time()
            reading = request.read_bytes, request.reads_success
            exchange = partial(Exchange, endpoint, addresses, deadline, self._idle, request.trust, *reading)
            first = exchange(may_reuse=trusted and request.may_reuse)
            outcome = self._post(request, first)
            if not _in_doubt(first, outcome) or (outcome.timeout and time.monotonic() >= deadline):
                return outcome
            if not request.may_repeat:
                return replace(outcome, in_doubt=True)
            return self._post(request, exchange(may_reuse=False))
        except Invalid as error:
            return Outcome(error=str(error), timeout=Timeout.DNS if isinstance(error, DnsTimeout) else None)

    def close(self) -> None:
        self._idle.close()

    def _post(self, request: Request, exchange: Exchange) -> Outcome:
        token = CURRENT.set(exchange)
        try:
            return self._adapter.post(request)
        except (OSError, HTTPError) as error:
            return outcome_of(error, request)
        finally:
            CURRENT.reset(token)
            if exchange.out_of_step:
                self._distrust(exchange.endpoint.origin)

    def _distrust(self, origin: Origin) -> None:
        with self._lock:
            now = time.time()
            running = {other: until for other, until in self._distrusted_until.items() if until > now}
            self._distrusted_until = running | {origin: now + _DISTRUST_SECONDS}


def _in_doubt(exchange: Exchange, outcome: Outcome) -> bool:
    """Returns whether the outcome may stem from a kept connection's past, and so says nothing of this request."""
    answered = outcome.status not in (None, HTTPStatus.REQUEST_TIMEOUT)
    return not exchange.dialled and (not answered or not exchange.sent_whole or exchange.out_of_step)
