"""The log lines and metrics for attempts and changes of state. No payload, secret or URL passes through here."""

from hookline.feed.event import Attempt, Event, EventStatus
from hookline.feed.feed import Feed
from hookline.platform.observability import LogMessage, Metric
from hookline.platform.telemetry import Telemetry

_METRICS = {
    EventStatus.PENDING: Metric.RETRIED,
    EventStatus.DELIVERED: Metric.DELIVERED,
    EventStatus.DEAD: Metric.DEAD,
    EventStatus.SUPERSEDED: Metric.SUPERSEDED,
}


def attempt(telemetry: Telemetry, event: Event) -> None:
    """Reports the event's latest attempt, and the status that it left."""
    latest = event.attempts[-1]
    _count(telemetry, event)
    telemetry.measure(Metric.ATTEMPT_DURATION, latest.duration_ms)
    if latest.outcome.ok:
        telemetry.measure(Metric.DELIVERY_LATENCY, max(latest.ended_ms - event.created_ms, 0))
    telemetry.log(LogMessage.ATTEMPT, **_about(event), attempt=len(event.attempts), **_how(latest))


def finished(telemetry: Telemetry, event: Event) -> None:
    """Reports an event that ended without an attempt."""
    _count(telemetry, event)
    telemetry.log(LogMessage.FINISHED, **_about(event))


def ping(telemetry: Telemetry, event: Event, made: Attempt) -> None:
    telemetry.log(LogMessage.PING, integration=event.integration, event_id=event.id, **_how(made))


def status(telemetry: Telemetry, old: Feed, new: Feed) -> None:
    if old.status is not new.status:
        telemetry.log(LogMessage.STATUS, integration=new.id, status=new.status.value, reason=new.reason)


def _count(telemetry: Telemetry, event: Event) -> None:
    if event.status in _METRICS:
        telemetry.count(_METRICS[event.status])


def _about(event: Event) -> dict[str, object]:
    return {
        "integration": event.integration,
        "event_id": event.id,
        "sequence": event.sequence,
        "status": event.status.value,
    }


def _how(made: Attempt) -> dict[str, object]:
    return {"outcome": str(made.outcome), "duration_ms": made.duration_ms}
