"""Drains one backlog with each of the three senders, measured the same way at the receiver."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import psutil

from tests.benchmarks.sink import POISONED
from tests.support.payloads import booking


@dataclass
class Drain:
    per_second: float
    cpu_ms: float
    """For each delivery, in the sending processes."""


def measure(sink, name, count, processes):
    """Leaves out the first and the last twentieth, where senders start up and lanes run empty."""

    def sample(arrived):
        sink.wait(name, arrived)
        used = {process.pid: sum(process.cpu_times()[:2]) for process in processes()}
        return len(sink.arrivals[name]), used

    (first, before), (last, after) = sample(max(count // 20, 1)), sample(count - count // 20)
    sink.wait(name, count)
    cpu_seconds = sum(used - before.get(pid, 0) for pid, used in after.items())
    seconds = sink.arrivals[name][last - 1] - sink.arrivals[name][first - 1]
    return Drain((last - first) / seconds, cpu_seconds * 1000 / (last - first))


def fresh_name():
    return uuid4().hex[:12]


@contextmanager
def child(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield lambda: [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        finally:
            process.terminate()


def bare(sink, count, delay_ms, parallel=1, *, table=None):
    name = fresh_name()
    arguments = [sink.url(name, delay_ms), count, parallel, *([table] if table else [])]
    with child(sys.executable, "-m", "tests.benchmarks.bare", *arguments) as processes:
        return measure(sink, name, count, processes)


def peer(sink, count, delay_ms, parallel=1):
    name, redis = fresh_name(), shutil.which("redis-server") or shutil.which("valkey-server")
    if redis is None:
        sys.exit("error: the peer needs redis-server or valkey-server on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as folder, child(redis, "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=folder):
        environment = os.environ | {
            "PEER_FOLDER": folder,
            "PEER_BROKER": f"redis://127.0.0.1:{port}",
            "C_FORCE_ROOT": "1",
        }
        enqueue = [sys.executable, "-m", "tests.benchmarks.peer", sink.url(name, delay_ms), str(count)]
        subprocess.run(enqueue, env=environment, check=True)
        worker = ["-A", "tests.benchmarks.peer", "worker", "-c", parallel, "--without-mingle", "--without-gossip"]
        with child(sys.executable, "-m", "celery", *worker, env=environment, stderr=subprocess.DEVNULL) as processes:
            return measure(sink, name, count, processes)


def senders_of(stack):
    return [process for process in psutil.Process(stack.emulator.pid).children() if "Sender" in process.cmdline()[-1]]


def peak_mb(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def bookings(integration, count, resource=None):
    """`resource(n)` names the resource of the nth."""
    events = [{"type": "booking.created", "integration": integration, "data": booking(n)} for n in range(count)]
    return [event | {"resource": resource(n)} for n, event in enumerate(events)] if resource else events


def held_backlog(admin, sink, count, delay_ms, policy, resource=None):
    name = fresh_name()
    admin.create(name, url=sink.url(name, delay_ms), policy=policy, held=True)
    admin.publish(bookings(name, count, resource))
    return name


def hookline(stack, admin, sink, count, delay_ms, parallel=1, *, policy=None, resource=None):
    policy = policy or ("ordered" if parallel == 1 else "unordered")
    name = held_backlog(admin, sink, count, delay_ms, policy, resource)
    poisoned = sum(resource(n).startswith(POISONED) for n in range(count)) if resource else 0
    time.sleep(1)
    admin.resume(name)
    drain = measure(sink, name, count - poisoned, lambda: senders_of(stack))
    assert sink.refused[name] > 1 or not poisoned
    admin.pause(name)  # Or what is poisoned would be retried during the next measurement.
    return drain
