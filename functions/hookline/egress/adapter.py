"""The transport adapter. It is called without a `Session`, so there are no redirects, cookies, proxies or `.netrc`."""

from typing import Any

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.util import SKIP_HEADER

from hookline.egress.connection import Connection, TlsConnection
from hookline.egress.contexts import Contexts
from hookline.egress.exchange import CURRENT
from hookline.model.event import Outcome
from hookline.model.partner.policy import MAX_PARALLEL
from hookline.model.partner.request import Request

_MAX_POOLS = 20


class _Pool(HTTPConnectionPool):
    ConnectionCls = Connection


class _TlsPool(HTTPSConnectionPool):
    ConnectionCls = TlsConnection


class Adapter(HTTPAdapter):
    def __init__(self, ca_file: str | None) -> None:
        super().__init__(pool_connections=_MAX_POOLS, pool_maxsize=MAX_PARALLEL)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
        self._contexts = Contexts(ca_file)

    def post(self, request: Request) -> Outcome:
        """Sends the request to the current exchange's endpoint, and returns how it was answered."""
        headers = {"Content-Length": str(len(request.body)), "Host": request.endpoint.host_header, **request.headers}
        prepared = PreparedRequest()
        prepared.method, prepared.url, prepared.body = "POST", "/", request.body
        # The values go as bytes, so that none that staff set can be taken for SKIP_HEADER.
        prepared.headers = CaseInsensitiveDict({name: value.encode("latin-1") for name, value in headers.items()})
        prepared.headers.setdefault("User-Agent", SKIP_HEADER)
        answer = self.send(prepared, stream=True).raw
        answer.release_conn()
        return Outcome(status=answer.status, retry_after=answer.headers.get("Retry-After"), body=CURRENT.get().body)

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> HTTPConnectionPool:
        """Returns the exchange's pool. Requests share one only if they have the same origin and TLS context."""
        exchange = CURRENT.get()
        tls, host, port = exchange.endpoint.origin
        if tls:
            context = self._contexts.of(exchange.trust)
            return self.poolmanager.connection_from_host(host, port, "https", {"ssl_context": context})
        return self.poolmanager.connection_from_host(host, port, "http")

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """Does nothing, since the context verifies. requests would add the public authorities at each handshake."""

    def build_response(self, req: PreparedRequest, resp: Any) -> Response:
        """Returns a response without cookies or a text encoding, which take time to work out and are never used."""
        response = Response()
        response.raw = resp
        return response
