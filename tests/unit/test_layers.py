"""Imports run one way, the rules stay pure, and each function loads only what it needs."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "functions/hookline"
FOLDERS = re.findall(r"\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text())
"""A module may import from its own folder and those before it, and any pure module."""
PURE = {
    *(f"feed.{path.stem}" for path in (SOURCE / "feed").glob("[!_]*.py")),
    *(f"platform.{name}" for name in ("errors", "times", "rawjson", "settings", "observability", "outputs")),
    *(f"delivery.schedules.{path.stem}" for path in (SOURCE / "delivery/schedules").glob("[!_]*.py")),
    *("platform.infrastructure", "egress.addresses", "egress.headers", "egress.trust"),
    *("state.window", "state.index", "state.plan"),
    *("delivery.dialects", "delivery.pace", "delivery.request", "delivery.slow_feeds", "delivery.templates"),
    *("delivery.schedules", "publishing.publication", "publishing.rejection", "publishing.sources"),
    *("integrations.integration", "integrations.credentials", "background.jobs", "audit.findings"),
    *("oauth.client", "oauth.protocol", "delivery.responses"),
}
ADAPTERS_OF_CAPABILITIES = {"background.dispatch", "background.queues", "state.provider"}
"""The runtime gathers these too."""


def name_of(path):
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(path): path for path in SOURCE.rglob("*.py")}


def imported_by(module):
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("hookline."):
            package = node.module.removeprefix("hookline.")
            found |= {each if (each := f"{package}.{name.name}") in MODULES else package for name in node.names}
    return found & MODULES.keys()


IMPORTS = {module: imported_by(module) for module in MODULES}


def loaded_by(modules):
    script = f"import sys, {', '.join(f'hookline.{module}' for module in modules)}; print(*sys.modules)"
    command, environment = [sys.executable, "-c", script], {"AWS_EC2_METADATA_DISABLED": "true"}
    return set(subprocess.run(command, env=environment, capture_output=True, check=True, text=True).stdout.split())


def test_imports_run_one_way():
    def rank(module):
        return FOLDERS.index(module.partition(".")[0])

    upwards = {(a, b) for a, imported in IMPORTS.items() for b in imported - PURE if rank(b) > rank(a)}
    assert upwards == {("runtime", adapter) for adapter in ADAPTERS_OF_CAPABILITIES}
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


def test_a_pure_module_imports_only_pure_ones():
    assert {(module, other) for module in PURE for other in IMPORTS[module] - PURE} == set()


@pytest.mark.parametrize(
    ("modules", "never"),
    [
        (PURE, {"boto3", "botocore", "requests", "urllib3", "hookline.aws.clock"}),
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
