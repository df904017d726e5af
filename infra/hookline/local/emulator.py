"""Starts ministack on loopback, in a process group of its own."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from hookline.local.environment import isolated, replaced_environment
from hookline.model.errors import HooklineError

_START_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Emulator:
    endpoint: str
    pid: int
    log: Path


@contextmanager
def emulator(port: int = 0, *, enforce_iam: bool = False) -> Iterator[Emulator]:
    """Runs ministack. Meanwhile this process's environment points at it and at nothing else."""
    port = _free_port(port)
    endpoint = f"http://127.0.0.1:{port}"
    with (
        TemporaryDirectory(prefix="hookline-", ignore_cleanup_errors=True) as scratch,
        replaced_environment(isolated(endpoint)),
    ):
        log = Path(scratch, "ministack.log")
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "hookline.local.supervisor"],
                env=os.environ | _settings(port, scratch, enforce_iam),
                cwd=scratch,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with process:
            try:
                _await_port(process, port, log)
                yield Emulator(endpoint, process.pid, log)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def _settings(port: int, scratch: str, enforce_iam: bool) -> dict[str, str]:
    return {
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "LAMBDA_EXECUTOR": "local",
        "PERSIST_STATE": "0",
        "AUTH": str(enforce_iam).lower(),
        "LOG_LEVEL": "WARNING",
        "TMPDIR": scratch,
    }


def _free_port(port: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            raise HooklineError(f"cannot use port {port} ({error.strerror}); choose another with --port") from None
        return int(probe.getsockname()[1])


def _await_port(process: "subprocess.Popen[bytes]", port: int, log: Path) -> None:
    until = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < until:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise HooklineError(f"ministack did not start: {log.read_text().strip().rpartition(chr(10))[2]}")
