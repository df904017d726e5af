"""Synthesises the stack for the emulator. That takes several seconds, so the result is cached."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import hookline.handlers
from hookline.local.environment import isolated
from hookline.platform.errors import HooklineError

_KEPT = 8
_APP = "import aws_cdk, hookline.cdk.stack as s; app = aws_cdk.App(); s.stack_from_context(app); app.synth()"


def local_context(stack: str = "Hookline", **settings: object) -> dict[str, object]:
    return {"hookline:emulator": True, "stack": stack, "allow_networks": ["127.0.0.0/8", "::1/128"], **settings}


def assembly(context: Mapping[str, object]) -> Path:
    """The directory of the cloud assembly for this context and the present source."""
    if shutil.which("node") is None:
        raise HooklineError("Node.js is not installed, and CDK needs it to build the stack")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hookline")
    cached = cache / _fingerprint(context)
    if not cached.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache, prefix=".") as scratch:
            _synthesise(context, Path(scratch, "out"))
            with suppress(OSError):  # Another process was quicker, with the same result.
                Path(scratch, "out").rename(cached)
    os.utime(cached)
    for old in sorted(cache.glob("[!.]*"), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    return cached


def _synthesise(context: Mapping[str, object], out: Path) -> None:
    environment = isolated("http://127.0.0.1:9") | {"CDK_OUTDIR": str(out), "CDK_CONTEXT_JSON": json.dumps(context)}
    environment["CDK_VALIDATION"] = "false"  # Checking the template against AWS's rules would double the wait.
    ran = subprocess.run([sys.executable, "-P", "-c", _APP], env=environment, capture_output=True, text=True)
    if ran.returncode:
        last_line = ran.stderr.strip().rpartition("\n")[2]
        raise HooklineError(
            f"the stack could not be built: {last_line.removeprefix('hookline.platform.errors.Invalid: ')}"
        )


def _fingerprint(context: Mapping[str, object]) -> str:
    digest = hashlib.sha256(json.dumps([context, version("aws-cdk-lib")], sort_keys=True).encode())
    for root in (Path(hookline.handlers.__file__).parents[1], Path(__file__).parents[1]):
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:24]
