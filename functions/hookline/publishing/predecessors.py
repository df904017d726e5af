"""Lets the events that name a predecessor learn that it has been dealt with, whoever dealt with it.

A recorded event leaves its key, which costs nothing more. Any other leaves a note on its key's item.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress

from hookline.model.errors import NotFound, Unavailable
from hookline.model.intake import lanes
from hookline.model.intake.arrivals import Reminder
from hookline.model.intake.publication import Publication, Target
from hookline.model.intake.rejection import stated_keys
from hookline.publishing.recorder import Fate, Recorder, Result
from hookline.publishing.recording import recorder_for
from hookline.runtime import Runtime
from hookline.store.keys import is_in_ledger

_LEAVE_A_KEY = (Result.RECORDED, Result.DUPLICATE, Result.QUEUED, Result.KEY_CONFLICT)


def awaited_keys(rt: Runtime, recorder: Recorder, dealt_with: Sequence[tuple[str, Fate]]) -> set[str]:
    """Leaves the notes that these keys' fates call for, and returns the keys for which an event may be deferred."""
    noted = sorted({key for key, fate in dealt_with if fate.endpoints or fate.result not in _LEAVE_A_KEY})
    awaited = rt.threads.each(partial(_note_passed, rt, recorder), noted)
    return {key for key, fate in dealt_with if fate.awaited}.union(compress(noted, awaited))


def after_request(rt: Runtime, publications: Sequence[Publication], fates: Sequence[Fate]) -> None:
    """Does the same for events that were recorded outside a lane, and has ingest take any that waited for them."""
    by_target: dict[Target, list[tuple[str, Fate]]] = {}
    for publication, fate in zip(publications, fates, strict=True):
        # A producer cannot name a key that Hookline made up for its request.
        for target in () if fate.result.is_open or is_in_ledger(publication.key) else publication.targets:
            by_target.setdefault(target, []).append((publication.key, fate))

    awaited = rt.threads.each(lambda target: awaited_keys(rt, recorder_for(rt, target), by_target[target]), by_target)
    remind(rt, compress(by_target, awaited))


def after_rejection(rt: Runtime, bus_event: str) -> list[Target]:
    """Notes the key of an event that was rejected unread. Returns the targets that have events waiting for it."""
    named = stated_keys(rt.routes.labels(bus_event) or bus_event)
    return [target for target, key in named if _note_passed(rt, recorder_for(rt, target), key)]


def remind(rt: Runtime, targets: Iterable[Target]) -> None:
    for target in targets:
        rt.dispatcher.remind(Reminder(target), lanes.lane_of(target.name), rt.clock.token())


def _note_passed(rt: Runtime, recorder: Recorder, key: str) -> bool:
    """Returns whether the key is awaited. If the note can never be left, successors go once they are overdue."""
    try:
        return rt.optimistically(lambda: rt.keys.note(recorder.scope, key, rt.clock.now_ms(), passed=True)).awaited
    except Unavailable:
        raise
    except NotFound:
        return False
    except Exception as error:
        rt.telemetry.error(error, **recorder.target.for_log)
        return False
