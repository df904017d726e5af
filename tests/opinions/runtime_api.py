"""One function under AWS's runtime client, which takes its invocations from a Lambda Runtime API on loopback."""

import json
import subprocess
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from threading import Thread
from uuid import uuid4

from tests.support.waiting import eventually

_START_SECONDS = 300  # Under qemu, the imports alone take many seconds.


class _RuntimeApi(ThreadingHTTPServer):
    def __init__(self, configuration):
        super().__init__(("127.0.0.1", 0), _Routes)
        self.configuration = configuration
        self.events, self.answers = Queue(), Queue()


class _Routes(BaseHTTPRequestHandler):
    def do_GET(self):
        assert self.path == "/2018-06-01/runtime/invocation/next"
        if (event := self.server.events.get()) is None:
            return
        function = self.server.configuration
        self.send_response_only(200)
        self.send_header("Lambda-Runtime-Aws-Request-Id", str(uuid4()))
        self.send_header("Lambda-Runtime-Deadline-Ms", int((time.time() + function["Timeout"]) * 1000))
        self.send_header("Lambda-Runtime-Invoked-Function-Arn", function["FunctionArn"])
        self.send_header("Content-Type", "application/json")
        self._finish(event)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(202)
        self._finish(b"")
        self.server.answers.put((self.path.rpartition("/")[2], json.loads(body)))

    def _finish(self, body):
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


class FunctionError(Exception):
    """The runtime client reported that the handler could not be loaded, or raised."""


class Function:
    def __init__(self, api, process, log):
        self._api, self._process, self._log = api, process, log

    def invoke(self, event):
        self._api.events.put(json.dumps(event).encode())
        eventually(lambda: self._process.poll() is not None or self._api.answers.qsize(), _START_SECONDS)
        assert self._api.answers.qsize(), f"the runtime client ended: {self._log.read_text()}"
        route, answer = self._api.answers.get()
        if route != "response":
            raise FunctionError(answer)
        return answer

    def log(self):
        """All that the process wrote, to either stream."""
        return self._log.read_text().splitlines()


@contextmanager
def running(configuration, python, task_root, variables, log):
    """`configuration` is the function's, as Lambda's API gives it, and `python` a command."""
    with _RuntimeApi(configuration) as api, log.open("w") as output:
        Thread(target=api.serve_forever, args=(0.02,), daemon=True).start()
        environment = configuration["Environment"]["Variables"] | variables
        environment |= {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{api.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": configuration["FunctionName"],
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(configuration["MemorySize"]),
            "LAMBDA_TASK_ROOT": str(task_root),
        }
        # -S leaves out whatever is installed beside the interpreter.
        command = [*python, "-S", "-m", "awslambdaric", configuration["Handler"]]
        with subprocess.Popen(command, cwd=task_root, env=environment, stdout=output, stderr=output) as process:
            try:
                yield Function(api, process, log)
            finally:
                process.kill()
                api.events.put(None)
                api.shutdown()
