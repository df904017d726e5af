"""Builds the runtime from the function's environment, on the first invocation."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

import boto3

from hookline.adapters.aws import Aws
from hookline.adapters.clock import Clock
from hookline.adapters.dynamo import SignedTransport
from hookline.adapters.guard import Guard
from hookline.adapters.telemetry import Telemetry
from hookline.core.resources import SETTINGS_VARIABLE, Resources
from hookline.core.settings import Settings
from hookline.service.runtime import Runtime

LambdaEvent = dict[str, Any]

KEEP_ACTIVE: LambdaEvent = {"hookline": "keep-active"}
"""Sent each day to the functions in a VPC. To have been invoked is all that it asks of them."""


class Context(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


@cache
def runtime() -> Runtime:
    settings = Settings.load(os.environ[SETTINGS_VARIABLE])
    session = boto3.Session()
    return Runtime(
        settings,
        Resources.from_environment(os.environ),
        aws=Aws(session),
        transport=SignedTransport(session),
        clock=Clock(),
        guard=Guard(settings.networks()),
        telemetry=Telemetry(settings.stack),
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
