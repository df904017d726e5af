"""The safety net: wakes feeds and jobs whose signal was lost, measures how far behind feeds are, and audits them."""

from hookline.audit.auditor import audit_feeds
from hookline.background.jobs import job_group
from hookline.feed.feed import FeedStatus, Snapshot
from hookline.log import backlog
from hookline.platform.observability import LogMessage, Metric
from hookline.platform.times import MINUTE_MS, SECOND_MS
from hookline.runtime import Runtime

_OVERDUE_MS = MINUTE_MS
_STALLED_JOB_MS = 2 * MINUTE_MS


def sweep(rt: Runtime) -> None:
    ages_ms, paused, woken = [], 0, 0
    feeds = []
    for integration, audited in rt.audits.directory():
        try:
            if snapshot := rt.integrations.snapshot(integration):
                feeds.append((snapshot, audited))
                paused += snapshot.feed.status is FeedStatus.PAUSED
                woken += _wake_if_overdue(rt, snapshot)
                ages_ms.append(_backlog_age_ms(rt, snapshot))
        except Exception as error:
            rt.telemetry.error(error, integration=integration)
    for job, touched_ms in rt.jobs.last_touched():
        if touched_ms < rt.clock.now_ms() - _STALLED_JOB_MS:
            rt.dispatcher.run_job(job, job_group(job), f"sweep-{touched_ms}")
    audit_feeds(rt, feeds)
    # An alarm needs the zeros too. These stand for every function, whose own would each be billed.
    for metric in (Metric.FINDINGS, Metric.ERRORS):
        rt.telemetry.count(metric, 0)
    rt.telemetry.measure(Metric.PAUSED_FEEDS, paused)
    rt.telemetry.measure(Metric.BACKLOG_AGE, max(ages_ms, default=0) // SECOND_MS)
    rt.telemetry.log(LogMessage.SWEPT, feeds=len(ages_ms), woken=woken)


def _wake_if_overdue(rt: Runtime, snapshot: Snapshot) -> bool:
    feed, now_ms = snapshot.feed, rt.clock.now_ms()
    overdue = snapshot.has_work(now_ms - _OVERDUE_MS) and not feed.leased(now_ms)
    if overdue:
        rt.dispatcher.wake(feed.id, f"sweep-{feed.version}")
    return overdue


def _backlog_age_ms(rt: Runtime, snapshot: Snapshot) -> int:
    feed = snapshot.feed
    # A hold is staff's own doing, and must not alarm them.
    if feed.status in (FeedStatus.HELD, FeedStatus.DISCONNECTED):
        return 0
    oldest_ms = backlog.oldest_ms(rt, snapshot)
    age_ms = 0 if oldest_ms is None else max(rt.clock.now_ms() - oldest_ms, 0)
    if age_ms >= _OVERDUE_MS:
        rt.telemetry.log(
            LogMessage.BEHIND,
            integration=feed.id,
            status=feed.status.value,
            age_seconds=age_ms // SECOND_MS,
            last_error=feed.last_error,
        )
    return age_ms
