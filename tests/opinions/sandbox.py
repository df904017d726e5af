"""What Lambda gives a function: Python 3.13, the bundle, and beside it the runtime client."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from hookline.cdk import bundling

_RUNTIME_CLIENT = "awslambdaric==4.2.3"


@dataclass(frozen=True)
class Sandbox:
    python: list[str]
    task_root: Path
    runtime_dir: Path


def build(python, asset, directory):
    """On arm64 the asset runs as it is. Elsewhere it is built again in the same way, for this machine."""
    ask = "import platform, sys; print(sys.platform, '%d.%d' % sys.version_info[:2], platform.machine())"
    *found, machine = subprocess.check_output([*python, "-c", ask], text=True).split()
    assert found == ["linux", "3.13"], f"{python} is not Python 3.13 on Linux"
    sandbox = Sandbox(python, directory / "task", directory / "runtime")
    if machine == "aarch64":
        shutil.copytree(asset, sandbox.task_root)
    else:
        bundling.build(sandbox.task_root, machine=machine, python=python[-1])
    command = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--only-binary", ":all:"]
    platform = ["--python-platform", f"{machine}-manylinux_2_34", "--python-version", "3.13"]
    subprocess.run([*command, "--target", sandbox.runtime_dir, *platform, _RUNTIME_CLIENT], check=True)
    return sandbox
