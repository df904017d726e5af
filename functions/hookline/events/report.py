"""The log lines and metrics for attempts and changes of state. No payload, secret or URL passes through here."""

from collections.abc import Sequence

from hookline.aws.telemetry import Telemetry
from hookline.model.event import Attempt, Event, EventStatus
from hookline.model.feed.feed import Feed
from hookline.model.observability import LogMessage, Metric

_METRICS = {
    EventStatus.PENDING: Metric.RETRIED,
    EventStatus.DELIVERED: Metric.DELIVERED,
    EventStatus.DEAD: Metric.DEAD,
    EventStatus.SUPERSEDED: Metric.SUPERSEDED,
}


def attempt(telemetry: Telemetry, *events: Event) -> None:
    """Reports the latest attempt of an event or of a batch's events, and the status that it left."""
    first, latest = events[0], events[0].attempts[-1]
    _count(telemetry, first, len(events))
    telemetry.measure(Metric.ATTEMPT_DURATION, latest.duration_ms)
    about = _about(first) | _batch(events) | {"attempt": len(first.attempts)} | _how(latest)
    telemetry.log(LogMessage.ATTEMPT, **about, **_latency(telemetry, first))
    for event in events[1:]:  # Each event of a delivered batch can then be found by its id, and counted.
        telemetry.log(LogMessage.BATCHED, **_about(event), **_how(latest), **_latency(telemetry, event))


def uncounted(telemetry: Telemetry, events: Sequence[Event], made: Attempt) -> None:
    """Reports a request whose batch or token was refused. It has no number, since it is no event's attempt."""
    telemetry.measure(Metric.ATTEMPT_DURATION, made.duration_ms)
    telemetry.log(LogMessage.ATTEMPT, **_about(events[0]), **_batch(events), **_how(made))


def finished(telemetry: Telemetry, event: Event) -> None:
    """Reports an event that ended without an attempt."""
    _count(telemetry, event)
    telemetry.log(LogMessage.FINISHED, **_about(event))


def ping(telemetry: Telemetry, event: Event, made: Attempt) -> None:
    telemetry.log(LogMessage.PING, integration=event.integration, event_id=event.id, **_how(made))


def status(telemetry: Telemetry, old: Feed, new: Feed) -> None:
    if old.status is not new.status:
        telemetry.log(LogMessage.STATUS, integration=new.id, status=new.status.value, reason=new.reason)


def _count(telemetry: Telemetry, event: Event, amount: int = 1) -> None:
    if event.status in _METRICS:
        telemetry.count(_METRICS[event.status], amount)


def _about(event: Event) -> dict[str, object]:
    return {
        "integration": event.integration,
        "event_id": event.id,
        "sequence": event.sequence,
        "status": event.status.value,
        **event.content.for_log,
    }


def _latency(telemetry: Telemetry, event: Event) -> dict[str, object]:
    """Measures the latency if the latest attempt delivered the event, and returns it as a log field."""
    if not event.attempts[-1].outcome.ok or (latency_ms := event.latency_ms) is None:
        return {}
    telemetry.measure(Metric.DELIVERY_LATENCY, latency_ms)
    return {"latency_ms": latency_ms}


def _batch(events: Sequence[Event]) -> dict[str, object]:
    return {"through": events[-1].sequence, "events": len(events)} if len(events) > 1 else {}


def _how(made: Attempt) -> dict[str, object]:
    return {"outcome": str(made.outcome), "duration_ms": made.duration_ms}
