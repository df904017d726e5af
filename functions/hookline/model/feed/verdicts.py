"""An endpoint's health in plain words, and what its partner can do about it. Green means that nothing is amiss."""

import re
from typing import Literal, NamedTuple

from hookline.model.event import Outcome
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.health import Condition
from hookline.model.partner.policy import Order
from hookline.model.times import DAY_MS, MINUTE_MS

Tone = Literal["good", "warn", "bad", "plain"]

_REMEDIES = {
    "HTTP 401, also": "Check that your endpoint accepts the tokens that your token endpoint gives us.",
    "token endpoint": "Check your token endpoint, and that it still knows our client and its secret.",
    "HTTP 40[13]": "Check that your endpoint verifies with its current secret, and that no firewall is in the way.",
    "HTTP 40[45]": "Check that the URL is right, and that it takes POST requests.",
    "HTTP 410": "A 410 asks us to stop. Answer 2xx to have events again.",
    "HTTP 413": "Let your server take larger requests.",
    "HTTP 429": "If your endpoint takes only so many requests a second, tell us the number.",
    "HTTP 408|timeout": "Answer as soon as you have stored the event, and do the work afterwards.",
    "HTTP 3": "We follow no redirects, so the URL must be the final one.",
    "HTTP 4": "Find out why your endpoint refuses the request. For a fault of your own answer 5xx, and we try again.",
    "HTTP 5": "Look for the error in your server's logs.",
    "DNS error": "Check the host name in the URL, and its DNS records.",
    "TLS error": "Check your endpoint's certificate and TLS settings.",
    "blocked address": "The URL must use https, and its host's DNS records must name public addresses only.",
    "connection error": "Check that your server is running, and can be reached from the internet.",
}
_RETRIED = "We try again by ourselves. A test ping does not bring that forward."
_RESUMED = "Then send a test ping: if it is answered with 2xx, sending resumes at once."
_NOTHING = "Until then nothing is sent, not even a test ping."


class Verdict(NamedTuple):
    tone: Tone
    label: str
    headline: str
    advice: str = ""


class Findings(NamedTuple):
    condition: Condition
    dead: int
    oldest_pending_ms: int | None
    retrying: int


def verdict(snapshot: Snapshot, found: Findings, company: str) -> Verdict:
    mend, streak = remedy(snapshot.feed.last_error), snapshot.feed.streak
    # With nothing pending, only a ping can tell whether a failure still holds. Refusals hold until a change, though.
    is_past = found.condition is Condition.FAILING or (
        found.condition is Condition.REFUSING and not streak.recent_refusals
    )
    if is_past and found.oldest_pending_ms is None and (ping := _ping_since(snapshot, streak.counted_ms)):
        answered = Verdict("warn", "Ping answered", "A ping has succeeded, but the last attempt at an event failed")
        return answered if ping.ok else _after_failed_ping(snapshot, ping)
    match found.condition:
        case Condition.DISCONNECTED:
            advice = f"Ask {company} to connect it again. {_NOTHING}"
            return Verdict("plain", "Disconnected", "This endpoint is disconnected", advice)
        case Condition.HELD:
            advice = f"Ask {company} to resume it. {_NOTHING}"
            return Verdict("warn", "On hold", f"{company} has put this endpoint on hold", advice)
        case Condition.PAUSED:
            headline = "Sending is paused until your endpoint answers a ping"
            return Verdict("bad", "Paused", headline, f"{mend} {_RESUMED}".strip())
        case Condition.REFUSING:
            return Verdict("bad", "Refusing events", "Your endpoint refuses events, and each one is given up", mend)
        case Condition.FAILING:
            return _failing(snapshot, found)
        case Condition.BEHIND:
            headline = f"The oldest pending event has waited {_span(found.oldest_pending_ms or 0)}"
            return Verdict("warn", "Behind", headline, _to_catch_up(snapshot, company))
    return _at_ease(snapshot, found.dead)


def remedy(error: str | None) -> str:
    return next((text for pattern, text in _REMEDIES.items() if re.match(pattern, error or "")), "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _failing(snapshot: Snapshot, found: Findings) -> Verdict:
    feed, is_pending = snapshot.feed, found.oldest_pending_ms is not None
    if feed.last_error is None:
        waiting = counted(found.retrying, "resource" if snapshot.order is Order.RESOURCE else "event")
        advice = f"Open a failing event to see what your endpoint answered. {_RETRIED}"
        return Verdict("warn", "Partly failing", f"Some requests succeed, but {waiting} must be tried again", advice)
    return Verdict(
        "bad", "Failing", "The last attempt failed", f"{remedy(feed.last_error)} {_RETRIED * is_pending}".strip()
    )


def _at_ease(snapshot: Snapshot, dead: int) -> Verdict:
    """Judges a feed in which no event is failing or late."""
    feed = snapshot.feed
    if (ping := _ping_since(snapshot, feed.streak.last_ok_ms or 0)) and not ping.ok:
        return _after_failed_ping(snapshot, ping)
    if feed.streak.last_ok_ms is None:
        untried = "Send a test ping to check your endpoint and its signature check." * (feed.pings.last is None)
        return Verdict("plain", "Nothing delivered yet", "No event has been delivered to this endpoint yet", untried)
    if dead:
        return Verdict("warn", "Missed events", f"Working now, but {counted(dead, 'event')} never arrived")
    if snapshot.needs_check:
        advice = "A ping goes before the next event. Send a test ping to know now."
        return Verdict("plain", "Not checked yet", "The new URL or credentials have not been tried yet", advice)
    return Verdict("good", "Healthy", "Events are being delivered")


def _after_failed_ping(snapshot: Snapshot, ping: Outcome) -> Verdict:
    will_pause = snapshot.needs_check and snapshot.integration.policy.kills(ping.status)
    then = "Events will wait until it accepts a ping." if will_pause else "Events are sent all the same."
    advice = f"{remedy(str(ping))} {then} Send a test ping when you are ready."
    return Verdict("bad", "Ping failed", "The last ping to this endpoint failed", advice.strip())


def _ping_since(snapshot: Snapshot, at_ms: int) -> Outcome | None:
    ping = snapshot.feed.pings.last
    return ping.outcome if ping and ping.started_ms >= at_ms else None


def _to_catch_up(snapshot: Snapshot, company: str) -> str:
    policy = snapshot.integration.policy
    if policy.rate_per_second:
        return f"If your endpoint can take more than {policy.rate_per_second:g} a second, tell {company}."
    more = f" {company} can also send several events at once." * (policy.parallel == 1 and not policy.batches)
    return f"The sooner your endpoint answers, the sooner it catches up.{more}"


def _span(duration_ms: int) -> str:
    units = {"day": DAY_MS, "hour": 60 * MINUTE_MS, "minute": MINUTE_MS}
    unit = next((name for name, size in units.items() if duration_ms >= size), "minute")
    return counted(duration_ms // units[unit], unit)
