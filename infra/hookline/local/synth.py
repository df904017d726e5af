"""Synthesises the stack for the emulator. That takes several seconds, so the result is cached."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import distribution, version
from pathlib import Path
from tempfile import TemporaryDirectory

import hookline.handlers
from hookline.local.environment import isolated
from hookline.model.errors import HooklineError

_KEPT = 8
_APP = "import aws_cdk, hookline.cdk.stack as s; app = aws_cdk.App(); s.stack_from_context(app); app.synth()"
_CDK_SERVICES = (
    *("apigatewayv2", "cloudwatch", "dynamodb", "ec2", "events", "events_targets", "iam", "kms", "lambda"),
    *("lambda_event_sources", "logs", "s3", "sns", "sqs", "stepfunctions", "stepfunctions_tasks"),
)
"""The large modules of CDK that the construct imports. One that is missing here only makes a first start slower."""


def local_context(stack: str = "Hookline", **settings: object) -> dict[str, object]:
    loopback = {name: ["127.0.0.0/8", "::1/128"] for name in ("allow_networks", "partner_networks")}
    return {"hookline:emulator": True, "stack": stack, "alert_email": "none", **loopback, **settings}


@contextmanager
def synthesis(context: Mapping[str, object]) -> Iterator[Callable[[], Path]]:
    """Starts on the assembly in the background, and gives a function that waits for its directory."""
    if shutil.which("node") is None:
        raise HooklineError("Node.js is not installed, and CDK needs it to build the stack")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hookline")
    cached = cache / _fingerprint(context)
    if cached.exists():
        yield lambda: _keep(cached)
        return
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache, prefix=".", ignore_cleanup_errors=True) as scratch:
        out, log = Path(scratch, "out"), Path(scratch, "log")
        environment = isolated("http://127.0.0.1:9") | {"CDK_OUTDIR": str(out), "CDK_CONTEXT_JSON": json.dumps(context)}
        environment["CDK_VALIDATION"] = "false"  # Checking the template against AWS's rules would double the wait.
        with (
            _python(["-c", _APP], environment, log) as app,
            # After an install, Node takes seconds to unpack CDK. Its Python modules are compiled meanwhile.
            _python(["-m", "compileall", *_cdk_packages()], environment, Path(os.devnull)),
        ):

            def finish() -> Path:
                if app.wait():
                    raise HooklineError(f"the stack could not be built: {_reason(log)}")
                with suppress(OSError):  # Another process was quicker, with the same result.
                    out.rename(cached)
                return _keep(cached)

            yield finish


@contextmanager
def _python(arguments: list[str], environment: Mapping[str, str], log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    command = [sys.executable, "-P", *arguments]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=errors) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _cdk_packages() -> list[str]:
    library = distribution("aws-cdk-lib")
    return [str(library.locate_file(f"aws_cdk/aws_{service}")) for service in _CDK_SERVICES]


def _reason(log: Path) -> str:
    return log.read_text().strip().rpartition("\n")[2].removeprefix("hookline.model.errors.Invalid: ")


def _keep(cached: Path) -> Path:
    """Marks this assembly as the last used, and drops the oldest."""
    os.utime(cached)
    for old in sorted(cached.parent.glob("[!.]*"), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    return cached


def _fingerprint(context: Mapping[str, object]) -> str:
    digest = hashlib.sha256(json.dumps([context, version("aws-cdk-lib")], sort_keys=True).encode())
    for root in (Path(hookline.handlers.__file__).parents[1], Path(__file__).parents[1]):
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:24]
