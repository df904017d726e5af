"""Resolves an endpoint's host within a deadline, and passes only addresses that may be dialled."""

import socket
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from ipaddress import ip_address
from threading import Lock, Thread

from hookline.model.errors import Invalid
from hookline.model.http.addresses import Address, Endpoint, Network, literal_address, vet

Resolver = Callable[[str], Sequence[str]]
_Lookup = Future[Sequence[str]]


class DnsTimeout(Invalid):
    """The resolver gave no answer in time."""


def system_resolver(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class Guard:
    def __init__(
        self, allowed: Sequence[Network], resolver: Resolver = system_resolver, *, for_partners: Sequence[Network] = ()
    ) -> None:
        self._allowed = allowed
        self._for_partners = for_partners
        self._resolver = resolver
        self._lookups: dict[str, _Lookup] = {}
        self._lock = Lock()

    def addresses(self, endpoint: Endpoint, timeout_seconds: float) -> list[Address]:
        """Returns the addresses to dial, or raises `Invalid` with a reason that names only the URL's host."""
        literal = literal_address(endpoint.host)
        found = [literal] if literal else self._resolve(endpoint.host, timeout_seconds)
        if endpoint.by_partner:
            return vet(endpoint, found, self._for_partners, closed=self._allowed)
        return vet(endpoint, found, self._allowed)

    def _resolve(self, host: str, timeout_seconds: float) -> list[Address]:
        lookup = self._lookup_of(host)
        try:
            found = lookup.result(timeout_seconds)
        except TimeoutError:
            self._forget(host, lookup)
            raise DnsTimeout(f"DNS error: no answer for {host} within {timeout_seconds:g} s") from None
        return [ip_address(address) for address in found]

    def _lookup_of(self, host: str) -> _Lookup:
        """Returns the host's running lookup, or a new one. Sharing keeps a hanging resolver from using up threads."""
        with self._lock:
            if host not in self._lookups:
                lookup = _Lookup()
                # getaddrinfo has no timeout and cannot be interrupted, so it gets a thread that can be left behind.
                Thread(target=self._look_up, args=(host, lookup), daemon=True).start()
                self._lookups[host] = lookup
            return self._lookups[host]

    def _look_up(self, host: str, lookup: _Lookup) -> None:
        try:
            found = self._resolver(host)
        except OSError:
            found = []
        self._forget(host, lookup)
        lookup.set_result(found)

    def _forget(self, host: str, lookup: _Lookup) -> None:
        with self._lock:
            if self._lookups.get(host) is lookup:
                del self._lookups[host]
