"""The relay function, which acts on the stream's signals. It raises to have a batch retried; repeats are harmless."""

from hookline.background.relay import relay
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.model.signals import load_signals
from hookline.runtime import Runtime
from hookline.store.schema import signal_of


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> None:
    relay(rt, [signal for record in event["Records"] for signal in load_signals(signal_of(record) or "[]")])


handler = entry_point(handle)
