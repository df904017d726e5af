"""What Lambda gives a function: Python 3.13, the bundle, and beside it the runtime client and boto3."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distributions, version
from pathlib import Path

_RUNTIME_CLIENT = "awslambdaric==4.2.3"
_BOTO3 = ("boto3", "botocore", "s3transfer", "urllib3")


@dataclass(frozen=True)
class Sandbox:
    python: list[str]
    task_root: Path
    runtime_dir: Path


def build(python, asset, directory):
    """On arm64 the asset runs as it is. Elsewhere its packages are installed again, at the same versions."""
    ask = "import platform, sys; print(sys.platform, '%d.%d' % sys.version_info[:2], platform.machine())"
    *found, machine = subprocess.check_output([*python, "-c", ask], text=True).split()
    assert found == ["linux", "3.13"], f"{python} is not Python 3.13 on Linux"
    sandbox = Sandbox(python, directory / "task", directory / "runtime")
    if machine == "aarch64":
        shutil.copytree(asset, sandbox.task_root)
    else:
        shutil.copytree(asset / "hookline", sandbox.task_root / "hookline")
        pins = (f"{package.name}=={package.version}" for package in distributions(path=[str(asset)]))
        _install(machine, sandbox.task_root, "--no-deps", *pins)
    _install(machine, sandbox.runtime_dir, _RUNTIME_CLIENT, *(f"{name}=={version(name)}" for name in _BOTO3))
    return sandbox


def _install(machine, target, *arguments):
    command = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--only-binary", ":all:", "--target", target]
    platform = ["--python-platform", f"{machine}-manylinux_2_34", "--python-version", "3.13"]
    subprocess.run([*command, *platform, *arguments], check=True)
