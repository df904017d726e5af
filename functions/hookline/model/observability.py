"""The names that the handlers emit and that the dashboard, queries and alarms read."""

from enum import StrEnum

NAMESPACE = "Hookline"
DIMENSION = "Stack"
"""The metrics' only dimension. Each integration would be billed as a metric, so only log lines name it."""


class Metric(StrEnum):
    RECORDED = "EventsRecorded"
    IGNORED = "EventsIgnored"
    REJECTED = "EventsRejected"
    OVERDUE = "EventsOverdue"
    KEPT_REJECTED = "RejectedEventsKept"
    DELIVERED = "EventsDelivered"
    RETRIED = "EventsRetried"
    DEAD = "EventsDead"
    SUPERSEDED = "EventsSuperseded"
    ATTEMPT_DURATION = "AttemptDuration"
    DELIVERY_LATENCY = "DeliveryLatency"
    PAUSED_FEEDS = "PausedFeeds"
    REFUSING_FEEDS = "RefusingFeeds"
    BACKLOG_AGE = "OldestBacklogAge"
    FINDINGS = "AuditFindings"
    ERRORS = "HandledErrors"


UNITS = {
    Metric.ATTEMPT_DURATION: "Milliseconds",
    Metric.DELIVERY_LATENCY: "Milliseconds",
    Metric.BACKLOG_AGE: "Seconds",
}


class LogMessage(StrEnum):
    """The `message` of each kind of log line."""

    RECORDED = "recorded"
    IGNORED = "ignored"
    REJECTED = "rejected"
    OVERDUE = "overdue"
    BAD_TRACEPARENT = "bad_traceparent"
    ATTEMPT = "attempt"
    BATCHED = "batched"
    FINISHED = "finished"
    PING = "ping"
    STATUS = "status"
    BEHIND = "behind"
    REFUSING = "refusing"
    SWEPT = "swept"
    FINDING = "finding"
    STAFF = "staff"
    PARTNER = "partner"
    ERROR = "error"
