"""The variables that keep everything local on loopback, whatever the user's own environment says."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

REGION = "us-east-1"
ACCOUNT = "000000000000"


def local_variables(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def isolated(endpoint: str) -> dict[str, str]:
    """Returns this process's environment, without anything that could lead to a real account."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "CDK_", "HOOKLINE_"))}
    # uv installs no bytecode. If none could be written, every cold start would compile boto3 and pydantic again.
    kept.pop("PYTHONDONTWRITEBYTECODE", None)
    return {
        **kept,
        **local_variables(endpoint),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"),
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "CDK_DISABLE_VERSION_CHECK": "1",
        **{f"JSII_SILENCE_WARNING_{kind}_NODE_VERSION": "1" for kind in ("DEPRECATED", "END_OF_LIFE", "UNTESTED")},
    }


@contextmanager
def replaced_environment(variables: Mapping[str, str]) -> Iterator[None]:
    original = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(original)
