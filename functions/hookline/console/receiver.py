"""A webhook receiver on loopback, for `listen` and `demo`."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, NamedTuple, Self

from hookline.model import rawjson
from hookline.model.errors import Invalid


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict[str, str]
    body: bytes
    from_port: int
    at: float = field(default_factory=lambda: time.time())

    @cached_property
    def event(self) -> dict[str, Any]:
        """Returns the parsed body, or an empty dictionary if it is not a JSON object."""
        try:
            event = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return event if isinstance(event, dict) else {}

    @property
    def is_batch(self) -> bool:
        """Returns whether the body is a batch. An event's `data` may be a list too, but it has members beside it."""
        members = self.event.get("data") if len(self.event) == 1 else None
        return isinstance(members, list) and bool(members) and all(isinstance(one, dict) for one in members)

    @property
    def events(self) -> list[dict[str, Any]]:
        """Returns a batch's members, or else the one event."""
        return self.event["data"] if self.is_batch else [self.event]

    @property
    def texts(self) -> list[str]:
        """Returns the text of each of `events`, as it was spelled."""
        text = self.body.decode(errors="replace")
        return rawjson.elements(rawjson.members(text, "the body")["data"], "data") if self.is_batch else [text]


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str] = {}
    body: bytes = b""


Answer = int | tuple[int, dict[str, str]] | Reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    respond: Callable[[Received], Answer]

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A sender that gives up is no fault of ours.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.respond(Received(self.path, dict(self.headers), body, self.client_address[1]))
        status, headers, content = Reply(answer) if isinstance(answer, int) else Reply(*answer)
        self.send_response_only(status)
        for name, value in {"Content-Length": str(len(content)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if content:
            self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Receiver:
    def __init__(self, respond: Callable[[Received], Answer], port: int = 0) -> None:
        try:
            self._server = _Server(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise Invalid(f"cannot listen on port {port}: {error.strerror}") from None
        self._server.respond = respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
