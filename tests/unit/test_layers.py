import subprocess
import sys

import pytest


def loaded_by(package, modules=None):
    script = f"""
import importlib, pkgutil, sys
package = importlib.import_module({package!r})
for name in {modules!r} or [module.name for module in pkgutil.iter_modules(package.__path__)]:
    importlib.import_module(f"{package}.{{name}}")
print(*sys.modules)
"""
    return set(
        subprocess.run(
            [sys.executable, "-c", script],
            env={"AWS_EC2_METADATA_DISABLED": "true"},
            capture_output=True,
            check=True,
            text=True,
        ).stdout.split()
    )


@pytest.mark.parametrize(
    ("package", "modules", "never"),
    [
        ("hookline.core", None, {"boto3", "botocore", "requests", "urllib3", "hookline.adapters", "hookline.service"}),
        ("hookline.handlers", None, {"requests", "rich", "typer", "hookline.client", "hookline.cli"}),
        (
            "hookline.handlers",
            ["sender"],
            {"pydantic", "aws_lambda_powertools.event_handler", "hookline.integrations.specs"},
        ),
    ],
)
def test_a_layer_imports_with_no_environment_and_without_what_it_must_not_need(package, modules, never):
    loaded = loaded_by(package, modules)
    assert "hookline.feed.transitions" in loaded
    assert not loaded & never
