"""The benchmark's receiver. It does as little as it can, since it shares two cores with what it measures.

The path is `/<delay in ms, or hang>/<name>`. Arrivals are noted by name.
"""

import asyncio
import re
import time
from collections import defaultdict
from threading import Thread

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Sink:
    def __init__(self):
        self.arrivals = defaultdict(list)
        self._loop = asyncio.new_event_loop()
        server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self._port = server.sockets[0].getsockname()[1]
        Thread(target=self._loop.run_forever, daemon=True).start()

    def url(self, name, delay=0):
        return f"http://127.0.0.1:{self._port}/{delay}/{name}"

    def wait(self, name, count):
        until = time.monotonic() + 600
        while len(self.arrivals[name]) < count:
            assert time.monotonic() < until, f"{name} got {len(self.arrivals[name])} of {count}"
            time.sleep(0.02)

    async def _serve(self, reader, writer):
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(_LENGTH.search(head)[1]))
                _, delay, name = head.split()[1].decode().split("/")
                self.arrivals[name].append(time.monotonic())
                if delay == "hang":
                    await reader.read()
                    return
                if delay != "0":
                    await asyncio.sleep(int(delay) / 1000)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()
