"""The safety net: wakes feeds and jobs whose signal was lost, measures how far behind feeds are, and audits them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from hookline.background.auditor import audit_feeds
from hookline.background.watch import Watch
from hookline.events import backlog
from hookline.events.state import expiry
from hookline.model.feed import alerts
from hookline.model.feed.feed import Feed, FeedStatus, Snapshot
from hookline.model.intake.arrivals import MAX_WAIT_MS, Reminder
from hookline.model.intake.publication import Target
from hookline.model.jobs import Migrate, StoredJob, job_group
from hookline.model.observability import LogMessage, Metric
from hookline.model.times import MINUTE_MS, SECOND_MS
from hookline.publishing import rejecting
from hookline.runtime import Runtime
from hookline.store.audiences import SHARES
from hookline.store.audits import Listing
from hookline.store.dynamo import Refused

_OVERDUE_MS = MINUTE_MS
_STALLED_JOB_MS = 2 * MINUTE_MS
_MAX_UPDATES = 500
"""The most watch updates, and the most migrations, that one sweep starts. Each kind writes to one partition."""


@dataclass(frozen=True, slots=True)
class _Look:
    listing: Listing
    snapshot: Snapshot
    woken: bool = False
    age_ms: int = 0


def sweep(rt: Runtime) -> None:
    listings = list(rt.audits.listings())
    watch = Watch(rt, listings)
    looks = [look for look in rt.threads.each(partial(_look, rt), watch.listings) if look]
    jobs = list(rt.jobs.unfinished())
    _run_stalled(rt, jobs)
    _schedule_migrations(rt, listings, jobs)
    age_ms = max([_fan_out_age_ms(rt, jobs), remind_lanes(rt), *(look.age_ms for look in looks)])
    changed = [look for look in looks if watch.is_out_of_date(look.listing, look.snapshot)]
    rt.threads.each(lambda look: watch.update(look.listing, look.snapshot), changed[:_MAX_UPDATES])
    audit_feeds(rt, [(look.snapshot, look.listing.audited) for look in looks])
    with rt.telemetry.surviving():
        rt.threads.each(partial(expiry.start, rt), rt.audiences.share(rt.clock.now_ms() // MINUTE_MS % SHARES))
    with rt.telemetry.surviving():
        rejecting.keep_dead_letters(rt)
        rt.telemetry.measure(Metric.KEPT_REJECTED, rt.rejected.count())
    # Alarms need zeros too. Only the sweeper sends them, since zeros from every function would each be billed.
    for metric in (Metric.FINDINGS, Metric.ERRORS):
        rt.telemetry.count(metric, 0)
    rt.telemetry.measure(Metric.PAUSED_FEEDS, sum(look.snapshot.feed.status is FeedStatus.PAUSED for look in looks))
    _report_refusing(rt, [look.snapshot.feed for look in looks if look.snapshot.feed.is_refusing])
    rt.telemetry.measure(Metric.BACKLOG_AGE, age_ms // SECOND_MS)
    rt.telemetry.log(LogMessage.SWEPT, feeds=len(listings), woken=sum(look.woken for look in looks))


def _look(rt: Runtime, listing: Listing) -> _Look | None:
    snapshot = None
    with rt.telemetry.surviving(integration=listing.id):
        if snapshot := rt.integrations.snapshot(listing.id):
            look = _Look(listing, snapshot, _wake_if_overdue(rt, snapshot), _backlog_age_ms(rt, snapshot))
            _alert_staff(rt, snapshot, look.age_ms)
            return look
    return _Look(listing, snapshot) if snapshot else None


def _report_refusing(rt: Runtime, feeds: Sequence[Feed]) -> None:
    rt.telemetry.measure(Metric.REFUSING_FEEDS, len(feeds))
    for feed in feeds:
        rt.telemetry.log(
            LogMessage.REFUSING, integration=feed.id, events=feed.streak.refusals, last_error=feed.last_error
        )


def _run_stalled(rt: Runtime, jobs: Sequence[StoredJob]) -> None:
    """Sends one message for each group with stalled jobs. Most are only queued, and the worker finds the lost ones."""
    before_ms = rt.clock.now_ms() - _STALLED_JOB_MS
    stalled = sorted((job for job in jobs if job.touched_ms < before_ms), key=lambda job: job.touched_ms)
    # The message names the group's last job to stall, so SQS drops it as a repeat until another job stalls.
    for group, job in {job_group(job.id): job for job in stalled}.items():
        rt.dispatcher.run_job(job.id, group, f"sweep-{job.touched_ms}", before_ms)


def _schedule_migrations(rt: Runtime, listings: Sequence[Listing], jobs: Sequence[StoredJob]) -> None:
    stored = {job.id for job in jobs}
    wanted = (Migrate(listing.id) for listing in listings if listing.needs_migration)
    rt.threads.each(rt.migrations.schedule, [job for job in wanted if job.id not in stored][:_MAX_UPDATES])


def _fan_out_age_ms(rt: Runtime, jobs: Sequence[StoredJob]) -> int:
    now_ms, oldest_last = rt.clock.now_ms(), sorted(jobs, key=lambda job: -job.queued_ms)
    ages_ms = {job.audience: now_ms - job.queued_ms for job in oldest_last if job.audience}
    for audience, age_ms in ages_ms.items():
        if age_ms >= _OVERDUE_MS:
            rt.telemetry.log(LogMessage.BEHIND, audience=audience, status="fan-out", age_seconds=age_ms // SECOND_MS)
    return max([0, *ages_ms.values()])


def remind_lanes(rt: Runtime) -> int:
    """Has ingest take the deferred events that are overdue. Returns the age of the oldest deferred event."""
    now_ms, ages_ms = rt.clock.now_ms(), dict[tuple[Target, str], int]()
    for each in rt.deferred.listed():
        place = each.target, each.lane
        ages_ms[place] = max(ages_ms.get(place, 0), now_ms - (each.deferred_ms or now_ms))
    for (target, lane), age_ms in ages_ms.items():
        if age_ms >= _OVERDUE_MS:
            rt.telemetry.log(LogMessage.BEHIND, **target.for_log, status="waiting", age_seconds=age_ms // SECOND_MS)
        if age_ms >= MAX_WAIT_MS:
            with rt.telemetry.surviving(**target.for_log):
                rt.dispatcher.remind(Reminder(target, now_ms - MAX_WAIT_MS), lane, rt.clock.token())
    return max(ages_ms.values(), default=0)


def _wake_if_overdue(rt: Runtime, snapshot: Snapshot) -> bool:
    feed, now_ms = snapshot.feed, rt.clock.now_ms()
    overdue = snapshot.has_work(now_ms - _OVERDUE_MS) and not feed.leased(now_ms)
    if overdue:
        rt.dispatcher.wake(feed.id, f"sweep-{feed.version}", in_bulk=True)
    return overdue


def _alert_staff(rt: Runtime, snapshot: Snapshot, age_ms: int) -> None:
    now_ms, threshold_ms = rt.clock.now_ms(), rt.settings.backlog_alarm_minutes * MINUTE_MS
    told = alerts.of_backlog(alerts.of_untold_deaths(snapshot.feed, now_ms), age_ms, threshold_ms)
    if certificate := snapshot.integration.certificate:
        told = alerts.of_certificate(told, certificate.expires_ms, now_ms)
    if told != snapshot.feed:
        with suppress(Refused):  # The next sweep tries again.
            rt.table.write(rt.integrations.save_feed(snapshot.feed, told))


def _backlog_age_ms(rt: Runtime, snapshot: Snapshot) -> int:
    feed = snapshot.feed
    # Staff chose the hold or the disconnect, so its backlog must not alarm them.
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
