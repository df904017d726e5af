"""The sweeper function, which runs every minute."""

from hookline.background.sweeper import sweep
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.runtime import Runtime


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> None:
    sweep(rt)


handler = entry_point(handle)
