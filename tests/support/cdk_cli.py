"""The real CDK CLI, from npm, aimed at the emulator that the environment points to."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from hookline.local.environment import ACCOUNT, REGION

ROOT = Path(__file__).parents[2]
EMULATOR = ("-c", "hookline:emulator=true")


class Failed(AssertionError):
    """The command failed. The message is all that it printed."""


def cdk(*arguments, cwd, home, **variables):
    command = ["npx", "--yes", "--prefer-offline", "aws-cdk@2.1149.0", "--no-notices", *map(str, arguments)]
    # CDK's own validation is slow, and tests/infra runs it on the templates for AWS.
    variables |= {"CDK_HOME": str(home), "CDK_VALIDATION": "false", "UV_PROJECT": str(ROOT)}
    ran = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    if ran.returncode:
        raise Failed(ran.stdout + ran.stderr)


def configure(folder, **settings):
    """Gives `folder` the project's app, with these settings in cdk.json in place of any that this clone's owner has."""
    shutil.copy(ROOT / "app.py", folder)
    (folder / "cdk.json").write_text(json.dumps(json.loads((ROOT / "cdk.json").read_text()) | {"context": settings}))


def bootstrap(home):
    cdk("bootstrap", f"aws://{ACCOUNT}/{REGION}", cwd=home, home=home)


def deploy(*arguments, cwd, home, **variables):
    cdk(
        "deploy",
        "--require-approval",
        "never",
        "--output",
        home / "out",
        *EMULATOR,
        *arguments,
        cwd=cwd,
        home=home,
        **variables,
    )
