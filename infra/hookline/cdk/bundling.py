"""Builds the functions' code without Docker: Hookline's own packages, and wheels for Lambda's platform."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import jsii
from aws_cdk import AssetHashType, BundlingOptions, DockerImage, ILocalBundling
from aws_cdk import aws_lambda as lambda_
from uv import find_uv_bin

import hookline.core
from hookline.core.errors import HooklineError

_SOURCE = Path(hookline.core.__file__).parent.parent
_PACKAGES = ("core", "service", "adapters", "handlers")
_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_FOR_LAMBDA = ("--python-platform", "aarch64-manylinux_2_34", "--python-version", "3.13", "--only-binary", ":all:")


def function_code(*, with_wheels: bool) -> lambda_.Code:
    """An emulator runs the handlers on its own Python, which has the dependencies already."""
    digest = hashlib.sha256(_REQUIREMENTS.read_bytes() if with_wheels else b"")
    for path in _source_files():
        digest.update(path.relative_to(_SOURCE).as_posix().encode() + path.read_bytes())
    return lambda_.Code.from_asset(
        str(_SOURCE),
        asset_hash=digest.hexdigest(),
        asset_hash_type=AssetHashType.CUSTOM,
        # CDK insists on an image, which it does not use when local bundling succeeds.
        bundling=BundlingOptions(image=DockerImage.from_registry("unused"), local=_Bundler(with_wheels)),
    )


@jsii.implements(ILocalBundling)
class _Bundler:
    def __init__(self, with_wheels: bool) -> None:
        self._with_wheels = with_wheels

    def try_bundle(self, output_dir: str, *_: object, **__: object) -> bool:
        for path in _source_files():
            copy = Path(output_dir, "hookline", path.relative_to(_SOURCE))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        if self._with_wheels:
            _install_wheels(output_dir)
        return True


def _source_files() -> list[Path]:
    paths = (path for package in _PACKAGES for path in (_SOURCE / package).rglob("*"))
    return sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts)


def _install_wheels(target: str) -> None:
    command = [find_uv_bin(), "pip", "install", "--python", sys.executable, *_FOR_LAMBDA, "--link-mode", "copy"]
    installed = subprocess.run([*command, "--target", target, "-r", _REQUIREMENTS], capture_output=True, text=True)
    if installed.returncode:
        raise HooklineError(f"the functions' dependencies could not be installed: {installed.stderr.strip()}")
