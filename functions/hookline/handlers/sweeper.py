"""Runs every minute."""

from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.runtime.runtime import Runtime
from hookline.service.sweeper import sweep


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> None:
    sweep(rt)


handler = entry_point(handle)
