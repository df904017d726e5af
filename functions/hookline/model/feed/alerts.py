"""The alerts that a feed raises, and how it remembers what staff have been told.

Raising an alert leaves the feed's version as it is, because no sender need decide anything anew.
"""

from dataclasses import replace
from typing import Any

from hookline.model.event import Event
from hookline.model.feed.feed import Feed, FeedStatus
from hookline.model.signals import Alert
from hookline.model.times import DAY_MS, MINUTE_MS, format_ms

DEAD_ALERT_EVERY_MS = 15 * MINUTE_MS
EXPIRY_WARNING_MS = 14 * DAY_MS

_KINDS = {
    "paused": ("paused", "integration show"),
    "resumed": ("resumed", "integration show"),
    "dead": ("has a dead event", "events --status dead"),
    "behind": ("is behind", "integration show"),
    "certificate": ("has a certificate that expires", "integration show"),
}
"""Each kind's headline, and the command to run next."""


def raised(feed: Feed, kind: str, detail: str) -> Feed:
    what, command = _KINDS[kind]
    alert = Alert(feed.id, f"{feed.id} {what}", detail, f"{command} {feed.id}", kind)
    return replace(feed, signals=(*feed.signals, alert))


def of_death(feed: Feed, event: Event, now_ms: int) -> Feed:
    """Counts an event that a sender has given up, and alerts unless the last such alert is too recent."""
    latest = (
        f"Event {event.sequence} ({event.content.type}) was given up at attempt {len(event.attempts)}: "
        f"{event.last_error}. "
    )
    return of_untold_deaths(_noting(feed, deaths=feed.told.deaths + 1), now_ms, latest)


def of_untold_deaths(feed: Feed, now_ms: int, latest: str = "") -> Feed:
    told = feed.told
    untold = told.deaths - told.deaths_counted
    if not untold or (told.dead_alert_ms is not None and now_ms < told.dead_alert_ms + DEAD_ALERT_EVERY_MS):
        return feed
    detail = (
        f"{latest}This alert counts {untold} dead event{'s' * (untold > 1)} since the last alert. "
        "Any that die in the next 15 minutes are counted in one alert after that."
    )
    return raised(_noting(feed, deaths_counted=told.deaths, dead_alert_ms=now_ms), "dead", detail)


def of_backlog(feed: Feed, age_ms: int, threshold_ms: int) -> Feed:
    """Alerts when the oldest pending event reaches the threshold, and not again until that age has halved."""
    if feed.told.behind or age_ms < threshold_ms:
        return _noting(feed, behind=feed.told.behind and age_ms >= threshold_ms // 2)
    cause = f" Its last attempt failed with {feed.last_error}." if feed.last_error else ""
    detail = f"Its oldest pending event has waited {age_ms // MINUTE_MS} minutes, and is kept.{cause}"
    return raised(_noting(feed, behind=True), "behind", detail)


def of_certificate(feed: Feed, expires_ms: int, now_ms: int) -> Feed:
    """Alerts once for each client certificate that is about to expire."""
    is_news = now_ms >= expires_ms - EXPIRY_WARNING_MS and feed.told.certificate_expiry_ms != expires_ms
    if not is_news or feed.status is FeedStatus.DISCONNECTED:
        return feed
    detail = (
        f"Its client certificate is good until {format_ms(expires_ms)}. After that the endpoint will refuse it. "
        "Give it a new one with `integration update --client-cert F --client-key F`."
    )
    return raised(_noting(feed, certificate_expiry_ms=expires_ms), "certificate", detail)


def _noting(feed: Feed, **changes: Any) -> Feed:
    return replace(feed, told=replace(feed.told, **changes))
