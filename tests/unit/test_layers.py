"""Each function loads only what it needs. `lint-imports` checks that imports run one way."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "functions/hookline"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def loaded_by(modules):
    script = f"import sys, {', '.join(f'hookline.{module}' for module in modules)}; print(*sys.modules)"
    command, environment = [sys.executable, "-c", script], {"AWS_EC2_METADATA_DISABLED": "true"}
    return set(subprocess.run(command, env=environment, capture_output=True, check=True, text=True).stdout.split())


def test_the_picture_of_the_house_shows_the_layers_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    picture = re.search(r"```\n(cli/.*?)```", pages, re.DOTALL)[1]
    shown = [re.findall(r"(\w+)/", re.split(r" {3,}", line)[0]) for line in picture.splitlines()]
    assert [row for row in shown if row] == [layer.split(" | ") for layer in contracts[0]["layers"]]


@pytest.mark.parametrize(
    ("modules", "never"),
    [
        ([module for module in MODULES if module.startswith("model.")], {"boto3", "botocore", "requests", "urllib3"}),
        (
            [module for module in MODULES if module.startswith("handlers.")],
            {"requests", "rich", "typer", "hookline.client", "hookline.cli"},
        ),
        (
            ["handlers.sender"],
            {"pydantic", "cryptography", "aws_lambda_powertools.event_handler", "hookline.integrations.specs"},
        ),
        (["testing"], {"aws_cdk", "jsii", "ministack", "moto", "pytest", "hookline.cli"}),
    ],
    ids=["pure modules", "handlers", "the sender", "a producer's tests"],
)
def test_a_layer_imports_with_no_environment_and_without_what_it_must_not_need(modules, never):
    loaded = loaded_by(modules)
    assert "hookline.model.event" in loaded
    assert not loaded & never


def test_only_the_store_builds_keys_or_reads_items():
    spelling = re.compile(r"""[A-Z]{3,}#|["'](pk|sk|ttl)["']|table\.(get|pages|all|first|keys_about|update)""")
    sources = [*(ROOT / "infra").rglob("*.py"), *MODULES.values()]
    assert {path.parent.name for path in sources if spelling.search(path.read_text())} == {"store"}
