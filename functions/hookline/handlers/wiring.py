"""Builds the runtime from the function's environment, on the first invocation."""

import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import boto3

from hookline.aws.clients import Aws
from hookline.aws.clock import Clock
from hookline.aws.telemetry import Telemetry
from hookline.aws.threads import Threads
from hookline.egress.guard import Guard
from hookline.model.infrastructure import SETTINGS_VARIABLE, Infrastructure
from hookline.model.intake.routes import Routes
from hookline.model.settings import Settings
from hookline.runtime import Runtime
from hookline.store.dynamo import ClientTransport

LambdaEvent = dict[str, Any]

ROUTES_FILE = Path(__file__).with_name("routes.json")
"""The construct puts the deployment's routes in this file, since a few of them would fill Lambda's variables."""
KEEP_ACTIVE: LambdaEvent = {"hookline": "keep-active"}
"""The event that is sent daily to the functions in a VPC, so that Lambda keeps them active. They ignore it."""


class Context(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


@cache
def runtime() -> Runtime:
    settings = Settings.load(os.environ[SETTINGS_VARIABLE])
    aws = Aws(boto3.Session())
    return Runtime(
        settings,
        Infrastructure.from_environment(os.environ),
        aws=aws,
        transport=ClientTransport(aws.dynamodb),
        clock=Clock(),
        threads=Threads(),
        guard=Guard(settings.networks(), for_partners=settings.networks_for_partners()),
        telemetry=Telemetry(settings.stack),
        routes=Routes(json.loads(ROUTES_FILE.read_bytes())),
    )


def entry_point(handle: Callable[[Runtime, LambdaEvent, Context], Any]) -> Callable[[LambdaEvent, Context], Any]:
    def handler(event: LambdaEvent, context: Context) -> Any:
        if event == KEEP_ACTIVE:
            return None
        rt = runtime()
        try:
            return handle(rt, event, context)
        finally:
            rt.telemetry.flush()

    return handler
