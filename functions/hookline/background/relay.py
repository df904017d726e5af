"""Turns the signals of committed writes into wake-ups, timers and alerts. Any signal may come twice, or late."""

from collections.abc import Iterable

from hookline.model.feed.feed import EARLY_MS
from hookline.model.signals import Alert, Due, Recorded, RecordedInBulk, Signal, Work
from hookline.runtime import Runtime


def relay(rt: Runtime, signals: Iterable[Signal]) -> None:
    """Tries every signal, and then raises if any failed, so that one fault delays nothing else in its batch."""
    errors = []

    def attempt(signal: Signal) -> None:
        try:
            _pass_on(rt, signal)
        except Exception as error:
            errors.append(error)

    distinct = dict.fromkeys(signals)
    rt.threads.each(attempt, [signal for signal in distinct if not isinstance(signal, Alert)])
    for alert in (signal for signal in distinct if isinstance(signal, Alert)):
        attempt(alert)  # Alerts go one at a time, so that a pause is told before its resume.
    if errors:
        raise errors[0]


def _pass_on(rt: Runtime, signal: Signal) -> None:
    match signal:
        case Recorded():
            _wake_for_new_events(rt, signal.integration, in_bulk=isinstance(signal, RecordedInBulk))
        case Due():
            _wake_when_due(rt, signal)
        case Work():
            rt.dispatcher.run_job(signal.job, signal.group, rt.clock.token())
        case Alert():
            rt.dispatcher.alert(signal, rt.integrations.contact(signal.integration))


def _wake_for_new_events(rt: Runtime, integration: str, *, in_bulk: bool) -> None:
    snapshot = rt.integrations.snapshot(integration)
    if snapshot and snapshot.new_events_need_wakeup(rt.clock.now_ms()):
        # Serving this wake-up changes the version. Until then SQS drops further ones, and none is needed.
        rt.dispatcher.wake(integration, f"new-{snapshot.feed.version}", in_bulk=in_bulk)


def _wake_when_due(rt: Runtime, due: Due) -> None:
    # A timer's name cannot be reused, so one that is nearly due becomes a wake-up. Half the margin is for clock skew.
    if due.at_ms > rt.clock.now_ms() + EARLY_MS // 2:
        rt.dispatcher.start_timer(due)
    else:
        rt.dispatcher.wake(due.integration, f"due-{due.name}")
