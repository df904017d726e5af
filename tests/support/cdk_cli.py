"""The real CDK CLI, from npm, aimed at the emulator that the environment points to."""

import os
import subprocess
from pathlib import Path

from hookline.local.environment import ACCOUNT, REGION

ROOT = Path(__file__).parents[2]
EMULATOR = ("-c", "hookline:emulator=true")


def cdk(*arguments, cwd, home, **variables):
    command = ["npx", "--yes", "--prefer-offline", "aws-cdk@2.1149.0", "--no-notices", *map(str, arguments)]
    # CDK's own validation is slow, and tests/infra runs it on the templates for AWS.
    variables |= {"CDK_HOME": str(home), "CDK_VALIDATION": "false"}
    ran = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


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
