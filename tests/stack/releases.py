"""Earlier releases, taken from git and run with today's dependencies."""

import json
import os
import subprocess
import sys
import sysconfig
from contextlib import contextmanager

import pytest

from tests.support.cdk_cli import ROOT

RELEASES = {"0.1.0": "fdb8f6e", "0.2.0": "13b73f6"}
"""The commits that a stack may have been deployed from. Each release adds its own, and a class in test_upgrade.py."""

USER_AGENT = "Hookline-Released/"
"""A release's source is changed in this alone, so that a receiver can tell its requests from today's."""

_ADMIN = """
import json, sys
from hookline.client import Admin
admin = Admin("Hookline")
for method, arguments, keywords in map(json.loads, sys.stdin):
    print(json.dumps(getattr(admin, method)(*arguments, **keywords), default=list), flush=True)
"""


class Release:
    def __init__(self, commit, directory):
        if subprocess.run(["git", "cat-file", "-e", f"{commit}^{{commit}}"], cwd=ROOT, capture_output=True).returncode:
            pytest.skip(f"{commit} is not in this clone")
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
        self._directory = directory
        (module,) = (path for path in directory.glob("functions/**/*.py") if "-Webhooks/" in path.read_text())
        module.write_text(module.read_text().replace("-Webhooks/", "-Released/"))

    def synthesise(self, context):
        out = self._directory / "cdk.out"
        context = context | {"alert_email": None}  # These releases deploy without a recipient, and refuse "none".
        variables = {"CDK_OUTDIR": str(out), "CDK_CONTEXT_JSON": json.dumps(context), "CDK_VALIDATION": "false"}
        with self._python("app.py", variables=variables) as process:
            assert process.wait() == 0
        return out

    @contextmanager
    def admin(self):
        """The release's own client, in a process of its own."""
        with self._python("-c", _ADMIN, variables={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield _RemoteAdmin(process)

    def _python(self, *arguments, variables, **streams):
        # -S leaves out the link that installs today's source.
        paths = [self._directory / "functions", self._directory / "infra", sysconfig.get_path("purelib")]
        environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        command = [sys.executable, "-S", *arguments]
        return subprocess.Popen(command, cwd=self._directory, env=environment, text=True, **streams)


class _RemoteAdmin:
    def __init__(self, process):
        self._process = process

    def __getattr__(self, method):
        def call(*arguments, **keywords):
            print(json.dumps([method, arguments, keywords]), file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
            assert answer, f"the release's Admin.{method} failed; its traceback is on standard error"
            return json.loads(answer)

        return call
