"""Every way in which a feed or one of its events changes state.

Each function here is pure. It takes the feed as it was read and returns the feed as it should be, and the caller stores
the difference on condition that the stored version is still the one that was read.

A change that a sender must notice goes through `_control`, which raises the version and so refuses the sender's next
claim. A change that ends waits also raises the epoch, which voids every stored wait without rewriting any. A change
that needs a sender goes through `_wake`, which adds a signal to the same write, so the two cannot be separated by a
crash.

A feed's status moves like this:

    active ── lasting failures, refusals, a refused check or a 410 ──► paused ── a ping's 2xx, or staff ──► active
    active, paused ── staff ──► held ── staff ──► active
    any ── staff ──► disconnected ── staff ──► active

An event starts as pending, and ends as delivered, dead, superseded or cancelled. A 2xx for a request that was already
in flight turns any of those endings into delivered.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hookline.model.errors import Conflict, RateLimited
from hookline.model.event import Attempt, Event, EventStatus, Outcome, Retry
from hookline.model.feed import alerts
from hookline.model.feed.feed import EARLY_MS, Feed, FeedStatus, Lease, Touch
from hookline.model.feed.lines import Line
from hookline.model.feed.streak import Streak
from hookline.model.partner.policy import Order, Policy
from hookline.model.signals import Due
from hookline.model.times import SECOND_MS

PING_REQUEST_EVERY_MS = 10 * SECOND_MS
_TIMERS_REMEMBERED = 12
_STOPPED = {FeedStatus.ACTIVE: 0, FeedStatus.PAUSED: 0, FeedStatus.HELD: 1, FeedStatus.DISCONNECTED: 2}


class Failed(NamedTuple):
    feed: Feed
    event: Event
    line: Line | None = None
    """The event's line, if that must now wait."""


def new_feed(integration: str, first_sequence: int, now_ms: int, *, held: bool) -> Feed:
    # Counting from the clock keeps timer names and deduplication ids apart from a deleted namesake's.
    feed = Feed(integration, FeedStatus.ACTIVE, version=now_ms, cursor=first_sequence - 1, streak=Streak(now_ms))
    return hold(feed) if held else feed


def continuing(feed: Feed, now_ms: int) -> Feed:
    """Marks a new feed as the successor of a deleted one, so that its partner sees the gap as a disconnection."""
    return replace(feed, cancelled_through=feed.cursor, reconnected_ms=now_ms)


# The sender


def claim(feed: Feed, lease: Lease) -> Feed:
    return feed if feed.lease == lease else _control(feed, lease=lease)


def advance(feed: Feed, cursor: int, ok_ms: int | None) -> Feed:
    """Returns the feed with a sender's progress since its last write, so that no delivery has to write the feed."""
    if ok_ms is not None:
        streak = feed.streak.after_success(ok_ms)
        return replace(feed, cursor=max(feed.cursor, cursor), streak=streak, braking=feed.braking.released())
    return replace(feed, cursor=cursor) if cursor > feed.cursor else feed


def release(feed: Feed, due_ms: int | None, now_ms: int, last_start_ms: int = 0) -> Feed:
    """Ends a turn. A sender asks for a wake-up only here, so each wake-up leads to at most one more."""
    timers = tuple(at_ms for at_ms in feed.timers if at_ms > now_ms + EARLY_MS)
    feed = _control(feed, lease=None, due_ms=due_ms, timers=timers, sender_touch=None, staff_touch=None)
    feed = replace(feed, batches=replace(feed.batches, receipt=None), last_start_ms=last_start_ms)
    if feed.pings.wanted:
        return _wake(feed, now_ms)
    if due_ms is None or due_ms in timers:
        return feed
    if due_ms > now_ms + EARLY_MS:
        feed = replace(feed, timers=(*timers, due_ms)[-_TIMERS_REMEMBERED:])
    return _wake(feed, due_ms)


def abandon(feed: Feed, now_ms: int) -> Feed:
    """Ends a failed turn as a crash would, except that the next sender need not wait for the lease."""
    return _control(feed, lease=feed.lease and Lease(feed.lease.owner, now_ms))


def true_status(event: Event, feed: Feed, *, covered: bool) -> EventStatus:
    """Returns an event's true status, which may be ahead of the stored one.

    A batch's 2xx, a disconnect and superseding all end events without writing them.
    """
    if feed.has_delivered(event.sequence):
        return EventStatus.DELIVERED
    if event.status is not EventStatus.PENDING:
        return event.status
    if event.sequence <= feed.cancelled_through:
        return EventStatus.CANCELLED
    return EventStatus.SUPERSEDED if covered else EventStatus.PENDING


def as_it_stands(event: Event, feed: Feed, *, covered: bool) -> Event:
    """Returns the event as it will read once its true status is stamped on it, except for its expiry."""
    status = true_status(event, feed, covered=covered)
    if feed.batches.receipt and status is EventStatus.DELIVERED and event.status is not status:
        event = _attempted(event, feed.batches.receipt.attempt)
    return replace(event, status=status)


def finish(event: Event, status: EventStatus, expires_ms: int) -> Event:
    return replace(event, status=status, retry=None, expires_ms=expires_ms)


def succeed(event: Event, attempt: Attempt, expires_ms: int) -> Event:
    return finish(_attempted(event, attempt), EventStatus.DELIVERED, expires_ms)


def fail(
    feed: Feed,
    policy: Policy,
    event: Event,
    attempt: Attempt,
    *,
    status: EventStatus,
    epoch: int,
    line_name: str,
    expires_ms: int,
) -> Failed:
    """Applies a failed attempt that was claimed in `epoch`, to an event whose true status is now `status`.

    `line_name` is that of the event as it was sent, since an erasure may have removed its resource meanwhile.
    """
    now_ms, outcome = attempt.ended_ms, attempt.outcome
    event = _with_response(_attempted(event, attempt), outcome)
    gone = outcome.status == 410 and not policy.retries(410)
    fatal = len(event.attempts) >= policy.max_attempts or policy.kills(outcome.status)
    wait_ms = 0 if fatal or gone else policy.wait_ms(len(event.attempts), outcome, now_ms)
    retry = Retry(epoch, now_ms + wait_ms, event.sequence)

    if status is not EventStatus.PENDING:
        event = finish(event, status, event.expires_ms or expires_ms)  # An expiry that is stored is kept.
    elif fatal:
        event = finish(event, EventStatus.DEAD, expires_ms)
        may_pause = epoch == feed.epoch and feed.status is FeedStatus.ACTIVE
        feed = alerts.of_death(_count_death(feed, policy, outcome, may_pause=may_pause), event, now_ms)
    elif policy.order is Order.NONE:
        event = replace(event, retry=retry)
    # The wait applies even if the event was superseded meanwhile, or frequent updates would hammer a dead endpoint.
    # Under the brake a line is stored even if its event dies. It has been tried, and must not take the next probe.
    waits = (wait_ms > 0 or feed.braking.brake is not None) and status in (EventStatus.PENDING, EventStatus.SUPERSEDED)
    line = Line(line_name, retry) if waits and policy.order is Order.RESOURCE else None
    touched = Touch(event.sequence, retry if line else event.retry)
    feed = replace(feed, streak=feed.streak.noting(outcome), sender_touch=touched)

    # If staff cleared the waits meanwhile, this failure says nothing about what comes next.
    if epoch == feed.epoch:
        feed = _after_failure(_count_failure(feed, policy, line_name, attempt), policy, attempt, wait_ms, gone=gone)
        feed = quietened(feed, policy, attempt, epoch)
        may_ping = feed.status is FeedStatus.ACTIVE and not feed.pings.wanted and feed.quiet_ms <= now_ms
        if may_ping and feed.braking.calls_for_ping(policy, attempt):
            feed = _with_pings(feed, wanted=True, for_brake=True, example=None)
    return Failed(feed, event, line)


def quietened(feed: Feed, policy: Policy, attempt: Attempt, epoch: int) -> Feed:
    """Stops all of the feed's requests for a while, if the outcome of one that was claimed in `epoch` asks for that."""
    wait_ms = policy.quiet_ms(attempt.outcome, attempt.ended_ms)
    if not wait_ms or epoch != feed.epoch:
        return feed
    quiet = _control(feed, quiet_ms=max(feed.quiet_ms, attempt.ended_ms + wait_ms))
    return _with_pings(quiet, wanted=False) if feed.pings.wanted and feed.pings.for_brake else quiet


def batch_delivered(feed: Feed, policy: Policy, events: tuple[Event, ...], attempt: Attempt) -> Feed:
    """Delivers a whole batch in one write of the feed, so that no later request can repeat part of it."""
    advanced = advance(feed, events[-1].sequence, attempt.ended_ms)
    return replace(advanced, batches=feed.batches.after_success(policy, events, attempt))


def batch_failed(feed: Feed, policy: Policy, events: tuple[Event, ...], attempt: Attempt) -> Feed:
    return replace(feed, batches=feed.batches.after_failure(policy, events, attempt))


def token_refused(feed: Feed, policy: Policy, first: Event, generation: int) -> Feed:
    """Notes a first 401, which counts as no attempt. The request goes again with a newer token."""
    return replace(feed, renewal=feed.renewal.after_refusal(policy, first, generation))


def repeated(feed: Feed, policy: Policy, firsts: Sequence[Event]) -> Feed:
    return replace(feed, renewal=feed.renewal.after_repeats(policy, firsts))


def line_stored(feed: Feed, line: Line) -> Feed:
    return replace(feed, sender_touch=Touch(line.wait.sequence, line.wait))


def pinged(feed: Feed, policy: Policy, attempt: Attempt, claimed: Feed, *, is_check: bool) -> Feed:
    """Applies a ping that was sent when the feed was as `claimed`. A check is a ping that an event was waiting for."""
    now_ms, outcome = attempt.ended_ms, attempt.outcome
    is_current, refused = feed.pings.check == claimed.pings.check, policy.kills(outcome.status)
    # A refusal settles the check only where it leaves the feed paused. A held feed is checked again once it is resumed.
    stops = feed.status is FeedStatus.PAUSED or (is_check and feed.status is FeedStatus.ACTIVE)
    settled = is_current and (stops if refused else is_check or outcome.ok)
    still_wanted = feed.pings.wanted and feed.pings.asked_ms != claimed.pings.asked_ms
    feed = _with_pings(feed, last=attempt, wanted=still_wanted, check=None if settled else feed.pings.check)
    feed = quietened(feed, policy, attempt, claimed.epoch)
    if outcome.ok:
        is_the_brakes = claimed.pings.wanted and claimed.pings.for_brake
        feed = replace(feed, braking=feed.braking.after_ping(policy) if is_the_brakes else feed.braking.released())
    if is_current and refused and stops and feed.status is FeedStatus.ACTIVE:
        reason = f"the endpoint refused a ping with {outcome}, as it would with a wrong secret or URL"
        return _pause(replace(feed, streak=feed.streak.noting(outcome)), policy, reason, now_ms)
    if feed.status is not FeedStatus.PAUSED:
        return feed
    if outcome.ok:
        feed = _activate(replace(feed, streak=replace(feed.streak, last_ok_ms=now_ms, last_failure=None)), now_ms)
        return alerts.raised(feed, "resumed", "A ping was answered, and the backlog is being sent.")
    due_ms = now_ms + policy.ping_every_seconds * SECOND_MS if feed.due_by(now_ms) and is_current else feed.due_ms
    return replace(feed, streak=feed.streak.noting(outcome), due_ms=due_ms)


def example_sent(feed: Feed, claimed: Feed) -> Feed | None:
    """Returns None if that is stored already, or if the example was called off."""
    is_awaited = feed.pings.is_asked and feed.pings.asked_ms == claimed.pings.asked_ms
    return _with_pings(feed, wanted=False, example=None) if is_awaited else None


# The audit


def give_up_forgotten(event: Event, status: EventStatus, expires_ms: int) -> Event:
    """Ends an event that no sender would find.

    Later events have gone, so sending it now would break the order. Once it is dead, staff can redeliver it.
    """
    if status is EventStatus.PENDING:
        return replace(finish(event, EventStatus.DEAD, expires_ms), stranded=True)
    return finish(event, status, expires_ms)


def rouse(feed: Feed, now_ms: int) -> Feed:
    """Asks a sender to look at the feed's retries or lines, without ending any wait."""
    return _wake(_control(feed, due_ms=now_ms), now_ms) if feed.status is FeedStatus.ACTIVE else touch(feed)


# Staff and partners. None of these touches the lease: a request may still be on its way.


def touch(feed: Feed) -> Feed:
    """Refuses the sender's next claim, so that it reads the settings and the log again."""
    return _control(feed)


def hold(feed: Feed) -> Feed:
    if feed.status is FeedStatus.DISCONNECTED:
        raise Conflict(f"{feed.id} is disconnected, so there is nothing to pause")
    return _stop(feed, FeedStatus.HELD, "staff paused it")


def disconnect(feed: Feed, last_sequence: int, reason: str) -> Feed:
    return replace(_stop(feed, FeedStatus.DISCONNECTED, reason), cancelled_through=last_sequence)


def resume(feed: Feed, now_ms: int) -> Feed:
    return _wake(_activate(feed, now_ms), now_ms)


def follow(feed: Feed, main: FeedStatus, last_sequence: int, now_ms: int) -> Feed:
    """Stops a further endpoint as far as its main integration is stopped, or as far as staff have stopped it alone."""
    own = feed.returns_to or (FeedStatus.ACTIVE if feed.status is FeedStatus.PAUSED else feed.status)
    wanted = max(own, main, key=_STOPPED.__getitem__)
    if _STOPPED[wanted] == _STOPPED[feed.status]:
        return feed
    if wanted is FeedStatus.DISCONNECTED:
        moved = disconnect(feed, last_sequence, "its main endpoint was")
    elif wanted is FeedStatus.HELD:
        moved = hold(_activate(feed, now_ms) if feed.status is FeedStatus.DISCONNECTED else feed)
    else:
        moved = resume(feed, now_ms)
    return replace(moved, returns_to=None if wanted is own else own)


def retry_now(feed: Feed, now_ms: int) -> Feed:
    _refuse_if_stopped(feed)
    if feed.status is FeedStatus.PAUSED:
        return resume(feed, now_ms)
    return _wake(_clear_waits(feed, now_ms), now_ms)


def url_changed(feed: Feed, policy: Policy, now_ms: int) -> Feed:
    resumed = resume(feed, now_ms) if feed.status in (FeedStatus.ACTIVE, FeedStatus.PAUSED) else touch(feed)
    return owe_check(resumed, policy)


def credentials_changed(feed: Feed, policy: Policy, now_ms: int) -> Feed:
    """Asks for a check, and has a paused feed pinged at once, since the change may have mended it."""
    feed = owe_check(feed, policy)
    if feed.status is FeedStatus.PAUSED and policy.check_after_refusals:
        return _wake(replace(feed, due_ms=now_ms, quiet_ms=0), now_ms)
    return feed


def owe_check(feed: Feed, policy: Policy) -> Feed:
    return _with_pings(feed, check=feed.version) if policy.check_after_refusals else feed


def unblocked(feed: Feed, now_ms: int) -> Feed:
    """Ends the feed's wait, because the event that it was waiting for is gone."""
    return retry_now(feed, now_ms) if feed.status is FeedStatus.ACTIVE else touch(feed)


def ended_by_staff(feed: Feed, event: Event, line: Line | None) -> Feed:
    return replace(feed, staff_touch=Touch(event.sequence, line.wait if line else None))


def ask_for_ping(feed: Feed, now_ms: int, *, limited: bool, example: str | None = None) -> Feed:
    _refuse_if_stopped(feed)
    if limited and feed.pings.asked_ms is not None and now_ms < feed.pings.asked_ms + PING_REQUEST_EVERY_MS:
        raise RateLimited(f"one test ping or example is allowed every {PING_REQUEST_EVERY_MS // SECOND_MS} seconds")
    if feed.pings.is_asked and (example or feed.pings.example):
        raise Conflict("an earlier test ping or example is still to be sent; try again shortly")
    asked = _with_pings(feed, wanted=True, for_brake=False, example=example, asked_ms=now_ms)
    return asked if feed.pings.is_asked else _wake(asked, now_ms)


def _refuse_if_stopped(feed: Feed) -> None:
    if feed.status in (FeedStatus.HELD, FeedStatus.DISCONNECTED):
        raise Conflict(f"nothing is sent while {feed.id} is {feed.status}; only staff can resume it")


def _control(feed: Feed, **changes: Any) -> Feed:
    return replace(feed, version=feed.version + 1, **changes)


def _with_pings(feed: Feed, **changes: Any) -> Feed:
    return _control(feed, pings=replace(feed.pings, **changes))


def _wake(feed: Feed, at_ms: int) -> Feed:
    """Asks for a wake-up, and names it by a new version so that SQS and Step Functions do not take it for a repeat."""
    feed = _control(feed)
    return replace(feed, signals=(*feed.signals, Due(feed.id, f"v{feed.version}", at_ms)))


def _clear_waits(feed: Feed, now_ms: int) -> Feed:
    return _control(feed, epoch=feed.epoch + 1, due_ms=now_ms, quiet_ms=0, braking=feed.braking.released())


def _activate(feed: Feed, now_ms: int) -> Feed:
    if feed.status is FeedStatus.DISCONNECTED:
        feed = replace(feed, reconnected_ms=now_ms)
    active = replace(_clear_waits(feed, now_ms), status=FeedStatus.ACTIVE, reason=None, returns_to=None)
    return replace(active, streak=feed.streak.after_resume(now_ms))


def _stop(feed: Feed, status: FeedStatus, reason: str) -> Feed:
    return replace(_with_pings(feed, wanted=False), status=status, reason=reason, returns_to=None, due_ms=None)


def _pause(feed: Feed, policy: Policy, reason: str, now_ms: int) -> Feed:
    every = policy.ping_every_seconds
    feed = _control(feed, status=FeedStatus.PAUSED, reason=reason, due_ms=now_ms + every * SECOND_MS)
    detail = f"Paused because {reason}. Events are kept, a ping goes every {every} s, and the first 2xx resumes it."
    return alerts.raised(feed, "paused", detail)


def _after_failure(feed: Feed, policy: Policy, attempt: Attempt, wait_ms: int, *, gone: bool) -> Feed:
    now_ms, streak = attempt.ended_ms, feed.streak
    if feed.status is not FeedStatus.ACTIVE:
        return feed
    if gone:
        return _pause(feed, policy, "the endpoint answered 410 Gone", now_ms)
    if policy.pauses_for(streak.recent_refusals):
        reason = f"{streak.recent_refusals} events in a row were refused, the last with {attempt.outcome}"
        return _pause(feed, policy, reason, now_ms)
    if policy.pauses(streak.failures, now_ms - streak.healthy_ms):
        reason = f"{streak.failures} attempts in a row failed, the last with {attempt.outcome}"
        return _pause(feed, policy, reason, now_ms)
    return _control(feed, due_ms=now_ms + wait_ms) if wait_ms and policy.order is Order.FEED else feed


def _count_failure(feed: Feed, policy: Policy, line_name: str, attempt: Attempt) -> Feed:
    streak = replace(feed.streak, failures=feed.streak.failures + 1, counted_ms=attempt.ended_ms)
    if policy.order is not Order.RESOURCE:
        return replace(feed, streak=streak)
    braking = feed.braking.after_failure(policy, line_name, attempt)
    if feed.streak.failures and attempt.started_ms <= feed.streak.counted_ms:
        return replace(feed, braking=braking)  # Failures that overlap in time count as one.
    return replace(feed, streak=streak, braking=braking)


def _count_death(feed: Feed, policy: Policy, outcome: Outcome, *, may_pause: bool) -> Feed:
    """Counts a dead event towards the next check. Only a pause that this very death causes takes a check's place."""
    feed = replace(feed, streak=feed.streak.after_death(outcome))
    refusals = feed.streak.recent_refusals
    every = None if may_pause and policy.pauses_for(refusals) else policy.check_after_refusals
    if refusals and every and refusals % every == 0:
        return owe_check(replace(feed, renewal=feed.renewal.for_a_check()), policy)
    return feed


def _attempted(event: Event, attempt: Attempt) -> Event:
    return replace(event, attempts=(*event.attempts, attempt))


def _with_response(event: Event, outcome: Outcome) -> Event:
    """Returns the event with the answer's text, if the event is still pending.

    An event that has ended may have been erased, and an answer may echo its payload.
    """
    if event.status is not EventStatus.PENDING:
        return event
    new = {} if outcome.response is None else {len(event.attempts): outcome.response}
    return replace(event, responses=tuple((event.recent_responses | new).items()))
