"""Builds the functions' code without Docker: Hookline's own packages, wheels for Lambda's platform, and bytecode."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from pathlib import Path

import jsii
from aws_cdk import Annotations, AssetHashType, BundlingOptions, DockerImage, ILocalBundling, Token
from aws_cdk import aws_lambda as lambda_
from constructs import Construct
from uv import find_uv_bin

import hookline.handlers
from hookline.aws.clients import SERVICES
from hookline.handlers.wiring import ROUTES_FILE
from hookline.model.errors import HooklineError, Invalid

_SOURCE = Path(hookline.handlers.__file__).parent.parent
_NOT_FOR_LAMBDA = {"cli", "client", "console", "testing", "verify", "cdk", "local", "__pycache__"}
_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_RECIPE = Path(__file__)
_NEVER_RUN = (
    "bin",
    ".lock",
    "*/tests",
    "**/__pycache__",
    "**/*.pyi",
    "**/py.typed",
    "boto3/data",
    "**/examples-1.json*",
)
_PYTHON = "3.13"
_NO_PYTHON = (
    f"Python {_PYTHON} was not found, so the functions are deployed without bytecode, and each cold start takes twice "
    f"as long. Run `uv python install {_PYTHON}`, and deploy again."
)


def function_code(scope: Construct, *, with_wheels: bool, routes: str = "[]") -> lambda_.Code:
    """Returns the bundle. An emulator needs no wheels, since its own Python has the dependencies already."""
    if Token.is_unresolved(routes):
        raise Invalid(
            "routes go into the functions' code, so they cannot hold a value that is known only at deployment"
        )
    python = lambdas_python() if with_wheels else None
    if with_wheels and not python:
        Annotations.of(scope).add_warning_v2("hookline:no-bytecode", _NO_PYTHON)
    variant = hashlib.sha256(f"{routes} {bool(python)}".encode()).hexdigest()
    bundler = _Bundler(partial(build, machine="aarch64" if with_wheels else None, python=python, routes=routes))
    return lambda_.Code.from_asset(
        str(_SOURCE),
        asset_hash=asset_hash(with_wheels=with_wheels) + variant,
        asset_hash_type=AssetHashType.CUSTOM,
        # CDK insists on an image, which it does not use when local bundling succeeds.
        bundling=BundlingOptions(image=DockerImage.from_registry("unused"), local=bundler),
    )


def asset_hash(*, with_wheels: bool) -> str:
    """Returns a hash of the bundle's inputs, this file included. CDK does not rebuild a bundle whose hash it knows."""
    digest = hashlib.sha256(_RECIPE.read_bytes() + (_REQUIREMENTS.read_bytes() if with_wheels else b""))
    for path in _source_files():
        digest.update(path.relative_to(_SOURCE).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


@cache
def lambdas_python() -> str | None:
    """Returns the path of a Python of Lambda's version, which alone can write bytecode for it, if one is installed."""
    # PYENV_VERSION makes pyenv's stand-in answer, whichever version is its default.
    command = [find_uv_bin(), "python", "find", "--no-project", f"cpython{_PYTHON}"]
    found = subprocess.run(command, env=os.environ | {"PYENV_VERSION": _PYTHON}, capture_output=True, text=True)
    return found.stdout.strip() or None


def build(bundle: Path, *, machine: str | None, python: str | None, routes: str = "[]") -> None:
    """Writes the bundle, with the wheels for `machine` and with bytecode from `python`, where those are given."""
    for path in _source_files():
        copy = bundle / "hookline" / path.relative_to(_SOURCE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (bundle / "hookline" / ROUTES_FILE.relative_to(_SOURCE)).write_text(routes)
    if machine:
        _install_wheels(bundle, machine)
    _prune(bundle)
    if python:
        _compile(bundle, python)
    # The zip keeps these modes, and Lambda reads it as another user, whatever the umask here.
    for path in (bundle, *bundle.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


@jsii.implements(ILocalBundling)
class _Bundler:
    def __init__(self, write: Callable[[Path], None]) -> None:
        self._write = write

    def try_bundle(self, output_dir: str, *_: object, **__: object) -> bool:
        self._write(Path(output_dir))
        return True


def _source_files() -> list[Path]:
    packages = (init.parent for init in _SOURCE.glob("*/__init__.py"))
    paths = (path for package in packages for path in package.rglob("*") if path.is_file())
    return sorted(path for path in paths if not _NOT_FOR_LAMBDA & set(path.relative_to(_SOURCE).parts))


def _install_wheels(bundle: Path, machine: str) -> None:
    platform = ["--python-platform", f"{machine}-manylinux_2_34", "--python-version", _PYTHON, "--only-binary", ":all:"]
    command = [find_uv_bin(), "pip", "install", "--python", sys.executable, *platform, "--link-mode", "copy"]
    _run([*command, "--target", str(bundle), "-r", str(_REQUIREMENTS)], "dependencies could not be installed")


def _prune(bundle: Path) -> None:
    unused = [path for path in bundle.glob("botocore/data/*") if path.is_dir() and path.name not in SERVICES]
    for path in chain(unused, *(sorted(bundle.glob(pattern)) for pattern in _NEVER_RUN)):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _compile(bundle: Path, python: str) -> None:
    """Lambda cannot write bytecode, so it would compile at every start. The zip keeps no file's time to check it by."""
    options = ["-q", "-j0", "--invalidation-mode", "unchecked-hash", "-s", str(bundle), "-p", "/var/task"]
    _run([python, "-I", "-m", "compileall", *options, str(bundle)], "code could not be compiled")


def _run(command: list[str], failure: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise HooklineError(f"the functions' {failure}: {(done.stderr or done.stdout).strip()}")
