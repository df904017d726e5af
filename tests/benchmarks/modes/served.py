"""The model's table and key on loopback, for a function in another process.

A query of the emulator takes time in step with its partition's size, which rules out a very large feed.
"""

import json
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread


@contextmanager
def served(cloud):
    """Gives the endpoint's URL."""
    lock = Lock()

    def answer(operation, request):
        if operation == "Encrypt":
            sealed = cloud.encrypt(b64decode(request["Plaintext"]))["CiphertextBlob"]
            return 200, {"CiphertextBlob": b64encode(sealed).decode()}
        if operation == "Decrypt":
            plain = cloud.decrypt(b64decode(request["CiphertextBlob"]))["Plaintext"]
            return 200, {"Plaintext": b64encode(plain).decode()}
        with lock:
            status, body, _ = cloud.store.answer(operation, request)
        return status, body if status == 200 else body | {"__type": body["Error"]["Code"]}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self):
            with suppress(ConnectionError):  # The function is ended in the middle of its work.
                super().handle()

        def do_POST(self):
            length = int(self.headers["Content-Length"])
            if len(request := self.rfile.read(length)) < length:
                return
            status, body = answer(self.headers["X-Amz-Target"].rpartition(".")[2], json.loads(request))
            text = json.dumps(body).encode()
            self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b" % (status, len(text), text))

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
