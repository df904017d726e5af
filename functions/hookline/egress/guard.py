"""Resolves an endpoint's host within a deadline, and passes only addresses that may be dialled."""

import socket
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from ipaddress import ip_address
from threading import Thread

from hookline.egress.addresses import Address, Endpoint, Network, literal_address, vet
from hookline.platform.errors import Invalid

Resolver = Callable[[str], Sequence[str]]


def system_resolver(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class Guard:
    def __init__(self, allowed: Sequence[Network], resolver: Resolver = system_resolver) -> None:
        self._allowed = allowed
        self._resolver = resolver

    def addresses(self, endpoint: Endpoint, timeout_seconds: float) -> list[Address]:
        """Raises `Invalid` with a reason that names the host and nothing else of the URL."""
        literal = literal_address(endpoint.host)
        return vet(endpoint, [literal] if literal else self._resolve(endpoint.host, timeout_seconds), self._allowed)

    def _resolve(self, host: str, timeout_seconds: float) -> list[Address]:
        # getaddrinfo has no timeout and cannot be interrupted, so it gets a thread that can be left behind.
        answer: Future[Sequence[str]] = Future()

        def resolve() -> None:
            try:
                answer.set_result(self._resolver(host))
            except OSError:
                answer.set_result([])

        Thread(target=resolve, daemon=True).start()
        try:
            found = answer.result(timeout_seconds)
        except TimeoutError:
            raise Invalid(f"DNS error: no answer for {host} within {timeout_seconds:g} s") from None
        if not found:
            raise Invalid(f"DNS error: {host} does not resolve")
        return [ip_address(address) for address in found]
