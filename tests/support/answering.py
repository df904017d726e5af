"""A server in a process of its own that answers every POST at once, so that a client's CPU time can be read alone."""

import json
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def answering(bodies):
    """Gives its URL. `bodies` has the answers to AWS's operations, and any other is `{}`."""
    command = [sys.executable, "-P", __file__, json.dumps(bodies)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = self.server.bodies.get(self.headers.get("X-Amz-Target", "").rpartition(".")[2], "{}").encode()
        self.wfile.write(b"HTTP/1.1 200 -\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.bodies = json.loads(sys.argv[1])
        print(server.server_port, flush=True)
        server.serve_forever()
