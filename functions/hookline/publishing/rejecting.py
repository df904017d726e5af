"""Keeps the events that could not be recorded, each with its reason, until staff retry or discard them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hookline.aws.clock import Budget
from hookline.events import tombstones
from hookline.model.intake.arrivals import Reminder
from hookline.model.intake.publication import Publication
from hookline.model.intake.rejection import as_bus_event
from hookline.model.names import endpoint_id
from hookline.model.observability import LogMessage, Metric
from hookline.publishing import predecessors, recording
from hookline.publishing.recorder import Fate, Result
from hookline.runtime import Runtime
from hookline.store.rejected import Rejected

_DEAD_LETTERS_MS = 15_000
_DEAD_LETTER = "it could not be queued or recorded, and was dead-lettered; try it again once the cause is mended"


def keep(rt: Runtime, text: str, received_ms: int, reason: str) -> None:
    rejected = Rejected.of(text, reason, rt.clock.now_ms(), received_ms, rt.routes.labels(text))
    if _store(rt, rejected):
        rt.telemetry.count(Metric.REJECTED)
        rt.telemetry.log(LogMessage.REJECTED, rejected_id=rejected.id, reason=reason)
    else:
        recording.report_ignored(rt, Result.ERASED.value)


def keep_refused(rt: Runtime, publications: Sequence[Publication], fates: Sequence[Fate]) -> None:
    """Keeps each event that its target refused. If only a further endpoint did, it keeps that endpoint's copy."""
    keeps = []
    for publication, fate in zip(publications, fates, strict=True):
        further = {endpoint_id(publication.target, name): each for name, each in fate.endpoints.items()}
        for target, each in ({publication.target: fate} if fate.reason else further).items():
            if each.reason:
                text = as_bus_event(replace(publication, target=target))
                keeps.append(partial(keep, rt, text, publication.content.received_ms or rt.clock.now_ms(), each.reason))
    rt.threads.together(*keeps)


def keep_dead_letters(rt: Runtime) -> None:
    """Keeps the bus's dead letters as rejected, since in their queues they would expire and escape erasure."""
    budget = Budget(rt.clock, _DEAD_LETTERS_MS)
    for url in (rt.infrastructure.lanes_dead_url, rt.infrastructure.intake_dead_url):
        moving = rt.queues.holds_any(url)
        while moving and not budget.spent:
            moving = False
            for text, received_ms in rt.queues.drain_events(url):
                moving = True
                if Reminder.load(text) is None:  # The sweeper sends another reminder while one is needed.
                    keep(rt, text, received_ms, _DEAD_LETTER)
                    predecessors.remind(rt, predecessors.after_rejection(rt, text))


def put_in_order(rt: Runtime, budget: Budget) -> bool:
    """Makes sure that the kept events are listed in order of receipt. Returns False if time ran out first."""
    return rt.rejected.put_in_order(partial(_store, rt), budget)


def _store(rt: Runtime, rejected: Rejected) -> bool:
    """Stores the event, or returns False if it is erased. S3 cannot check the tombstone, so this looks twice."""
    if not tombstones.erased_rejected(rt.erasures, rejected):
        rt.rejected.keep(rejected)
    if erased := tombstones.erased_rejected(rt.erasures, rejected):
        rt.rejected.drop(rejected.id)
    return not erased
