"""Lets the events that name a predecessor learn that it has been dealt with, whoever dealt with it.

A recorded event leaves its key, which costs nothing more. Any other leaves a note on its key's item. If its integration
does not exist, the note is kept under the bare id, where a successor looks before it waits.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress

from hookline.model.errors import Invalid, NotFound, Unavailable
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


def await_key(rt: Runtime, recorder: Recorder, key: str) -> bool:
    """Notes that an event waits for this key. Returns whether the key's event has been dealt with after all."""
    target = recorder.target
    passed = not target.is_audience and rt.keys.items(target.owner, [key])[key].at(rt.clock.now_ms()).passed
    note = partial(rt.keys.note, recorder.scope, key, rt.clock.now_ms(), passed=passed, awaited=True)
    return recorder.is_done(rt.optimistically(note))


def check_request(rt: Runtime, publications: Sequence[Publication]) -> None:
    """Refuses a request in which an event would have to wait, since the answer must give each event's fate."""
    listed: set[tuple[Target, str]] = set()
    elsewhere: dict[tuple[Target, str], int] = {}
    for position, each in enumerate(publications, 1):
        if each.after and (each.targets[0], each.after) not in listed:
            elsewhere.setdefault((each.targets[0], each.after), position)
        listed.update((target, each.key) for target in each.targets)

    def check(named: tuple[Target, str]) -> None:
        recorder, key = recorder_for(rt, named[0]), named[1]
        if not recorder.is_done(recorder.look_up([key]).item(key)):
            raise Invalid(
                f"event {elsewhere[named]}: after names an event that has not come; only the bus can wait for it"
            )

    rt.threads.each(check, elsewhere)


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
        scope = recorder.target.owner
        with suppress(NotFound):
            scope = recorder.scope
        return rt.optimistically(partial(rt.keys.note, scope, key, rt.clock.now_ms(), passed=True)).awaited
    except Unavailable:
        raise
    except Exception as error:
        rt.telemetry.error(error, **recorder.target.for_log)
        return False
