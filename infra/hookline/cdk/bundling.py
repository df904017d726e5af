"""Builds the functions' code without Docker: Hookline's own packages, and wheels for Lambda's platform."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import jsii
from aws_cdk import AssetHashType, BundlingOptions, DockerImage, ILocalBundling, Token
from aws_cdk import aws_lambda as lambda_
from uv import find_uv_bin

import hookline.handlers
from hookline.handlers.wiring import ROUTES_FILE
from hookline.model.errors import HooklineError, Invalid

_SOURCE = Path(hookline.handlers.__file__).parent.parent
_NOT_FOR_LAMBDA = {"cli", "client", "console", "testing", "verify", "cdk", "local", "__pycache__"}
_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_RECIPE = Path(__file__)
_NEVER_RUN = ("bin", ".lock", "*/tests", "**/__pycache__", "**/*.pyi", "**/py.typed")
_FOR_LAMBDA = ("--python-platform", "aarch64-manylinux_2_34", "--python-version", "3.13", "--only-binary", ":all:")


def function_code(*, with_wheels: bool, routes: str = "[]") -> lambda_.Code:
    """Returns the bundle. An emulator needs no wheels, since its own Python has the dependencies already."""
    if Token.is_unresolved(routes):
        raise Invalid(
            "routes go into the functions' code, so they cannot hold a value that is known only at deployment"
        )
    return lambda_.Code.from_asset(
        str(_SOURCE),
        asset_hash=asset_hash(with_wheels=with_wheels) + hashlib.sha256(routes.encode()).hexdigest(),
        asset_hash_type=AssetHashType.CUSTOM,
        # CDK insists on an image, which it does not use when local bundling succeeds.
        bundling=BundlingOptions(image=DockerImage.from_registry("unused"), local=_Bundler(with_wheels, routes)),
    )


def asset_hash(*, with_wheels: bool) -> str:
    """Returns a hash of the bundle's inputs, this file included. CDK does not rebuild a bundle whose hash it knows."""
    digest = hashlib.sha256(_RECIPE.read_bytes() + (_REQUIREMENTS.read_bytes() if with_wheels else b""))
    for path in _source_files():
        digest.update(path.relative_to(_SOURCE).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


@jsii.implements(ILocalBundling)
class _Bundler:
    def __init__(self, with_wheels: bool, routes: str) -> None:
        self._with_wheels = with_wheels
        self._routes = routes

    def try_bundle(self, output_dir: str, *_: object, **__: object) -> bool:
        for path in _source_files():
            copy = Path(output_dir, "hookline", path.relative_to(_SOURCE))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        Path(output_dir, "hookline", ROUTES_FILE.relative_to(_SOURCE)).write_text(self._routes)
        if self._with_wheels:
            _install_wheels(output_dir)
        _tidy(Path(output_dir))
        return True


def _source_files() -> list[Path]:
    packages = (init.parent for init in _SOURCE.glob("*/__init__.py"))
    paths = (path for package in packages for path in package.rglob("*") if path.is_file())
    return sorted(path for path in paths if not _NOT_FOR_LAMBDA & set(path.relative_to(_SOURCE).parts))


def _tidy(bundle: Path) -> None:
    for path in [path for pattern in _NEVER_RUN for path in bundle.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    # The zip keeps these modes, and Lambda reads it as another user, whatever the umask here.
    for path in (bundle, *bundle.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def _install_wheels(target: str) -> None:
    command = [find_uv_bin(), "pip", "install", "--python", sys.executable, *_FOR_LAMBDA, "--link-mode", "copy"]
    installed = subprocess.run([*command, "--target", target, "-r", _REQUIREMENTS], capture_output=True, text=True)
    if installed.returncode:
        raise HooklineError(f"the functions' dependencies could not be installed: {installed.stderr.strip()}")
