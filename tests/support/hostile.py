"""A server on loopback that answers with whatever bytes a test's script writes."""

import socket
from contextlib import contextmanager, suppress
from threading import Thread
from types import SimpleNamespace

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


def says(answer, close=False):
    return lambda connection: connection.sendall(answer) or not close


def read_request(connection):
    """The request's head, or nothing if the client has closed."""
    reader = connection.makefile("rb")
    head = b"".join(iter(lambda: reader.readline() or b"\r\n", b"\r\n")).decode()
    length = next((line[15:] for line in head.splitlines() if line.startswith("Content-Length:")), 0)
    reader.read(int(length))
    return head


@contextmanager
def hostile(script, tls=None, respond_at_once=False, listener=None):
    """Runs `script(connection)` for each request. A script that returns False closes its connection."""
    listener = listener or socket.create_server(("127.0.0.1", 0))
    server = SimpleNamespace(port=listener.getsockname()[1], connections=0, requests=[])

    def serve(connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # What a script has written has then come.
        with suppress(OSError), tls.wrap_socket(connection, server_side=True) if tls else connection as wire:
            while head := respond_at_once or read_request(wire):
                server.requests.append(head)
                if script(wire) is False:
                    return

    def accept():
        with suppress(OSError):
            while True:
                connection = listener.accept()[0]
                server.connections += 1
                Thread(target=serve, args=(connection,), daemon=True).start()

    Thread(target=accept, daemon=True).start()
    try:
        yield server
    finally:
        listener.shutdown(socket.SHUT_RDWR)
        listener.close()
