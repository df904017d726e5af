"""The program that checks a catalog's schemas, from the bundle and on Lambda's Python."""

import json
import os
import subprocess

from tests.opinions import test_runtime_client

sandbox = test_runtime_client.sandbox


def test_it_finds_the_example_that_does_not_fit(sandbox):
    cases = [["price", {"multipleOf": 0.01}, [19.99]], ["guest", {"pattern": r"^\p{L}+$"}, ["R2"]]]
    command = [*sandbox.python, "-P", "-S", sandbox.task_root / "hookline/integrations/self_service/schema_check.py"]
    variables = os.environ | {"PYTHONPATH": str(sandbox.task_root)}
    printed = subprocess.check_output(command, input=json.dumps(cases), env=variables, text=True)
    position, fault = json.loads(printed.splitlines()[-1])
    assert (position, fault.partition(": ")[0]) == (1, "the example of guest does not fit its schema")
    assert "does not match" in fault
