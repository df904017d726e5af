"""An event's story: what has become of it, or what it waits for, in a few sentences for its partner."""

from collections.abc import Sequence
from typing import NamedTuple

from hookline.model.event import Attempt, Event, EventStatus
from hookline.model.feed.batching import Receipt
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.feed.verdicts import counted


class Carried(NamedTuple):
    """A request that carried an event."""

    attempt: Attempt
    number: int | None
    """Which of the event's attempts it was. A failed batch counts only for its first event, or if halved for none."""
    batch: Receipt | None
    """Set if it was a batch of several events, and failed."""


def requests_for(event: Event, failed_batches: Sequence[Receipt]) -> list[Carried]:
    batches = [each for each in failed_batches if event.sequence in each.sequences]
    by_attempt = {each.attempt: each for each in batches}
    own = [Carried(attempt, number, by_attempt.get(attempt)) for number, attempt in enumerate(event.attempts, 1)]
    others = [Carried(each.attempt, None, each) for each in batches if each.attempt not in event.attempts]
    return sorted([*others, *own], key=lambda each: each.attempt.started_ms)


def story(
    snapshot: Snapshot, event: Event, requests: Sequence[Carried], behind: int | None, company: str, now_ms: int
) -> str:
    """`behind` is the pending event that must be settled before this one can go."""
    failed = [each for each in requests if not each.attempt.outcome.ok]
    past = _last_failure(failed[-1]) if failed else ""
    match event.status:
        case EventStatus.PENDING:
            return f"{past} {_what_it_awaits(snapshot, event, behind, company, now_ms)}".strip()
        case EventStatus.DELIVERED if any(each.batch for each in failed):
            return f"Delivered, after {counted(len(failed), 'request')} that held it had failed."
        case EventStatus.DELIVERED:
            return f"Delivered at attempt {len(event.attempts)}." if failed else "Delivered."
        case EventStatus.SUPERSEDED:
            why = "because a later event carries the truth about the same resource and dates."
            return f"{past} It is not sent again, {why}" if failed else f"Not sent, {why}"
        case EventStatus.CANCELLED:
            why = "erased its data" if event.erased else "disconnected this endpoint"
            return f"Cancelled when {company} {why}. {past}".strip()
    again = f" It was sent again as event {event.redelivered_as}." if event.redelivered_as else ""
    return _why_dead(event, company) + again


def _last_failure(request: Carried) -> str:
    outcome = request.attempt.outcome
    if request.batch is None:
        return f"The last attempt failed with {outcome}."
    size = len(request.batch.sequences)
    return f"It went in a batch of {size:,}, which failed with {outcome}. Any event of the batch may be the cause."


def _what_it_awaits(snapshot: Snapshot, event: Event, behind: int | None, company: str, now_ms: int) -> str:
    feed, first = snapshot.feed, f"It waits behind event {behind}. " if behind else ""
    if feed.status is FeedStatus.HELD:
        return f"{first}Nothing is sent until {company} resumes this endpoint."
    if feed.status is FeedStatus.PAUSED:
        return f"{first}Nothing is sent until a ping is answered with 2xx."
    if behind:
        return first.strip()
    if event.attempts:
        return "It will be tried again."
    if now_ms < snapshot.opens_ms or feed.braking.brake or (event.line_wait and event.line_wait.due_ms > now_ms):
        return "It waits because an earlier request failed."
    return "It is waiting for its turn."


def _why_dead(event: Event, company: str) -> str:
    if event.stranded:
        return f"{company} lost track of this event, through no fault of your endpoint."
    if event.skipped:
        return f"The staff of {company} skipped it, so that later events could go."
    outcome, tries = event.attempts[-1].outcome, len(event.attempts)
    if outcome.refuses and tries == 1:
        return f"Given up, because your endpoint refused it with {outcome}."
    return f"Given up after {counted(tries, 'attempt')}. The last failed with {outcome}."
