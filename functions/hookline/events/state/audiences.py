"""Erases the states that audiences keep for `sync`.

No fence stops an audience's append that looked for tombstones just before an erasure began. So the fan-out looks again
before it ends, and either it finds the tombstone or the erasure finds the state.
"""

from collections.abc import Iterable, Sequence
from functools import partial

from hookline.events import tombstones
from hookline.events.state import removal
from hookline.model.event import Label
from hookline.model.jobs import FanOut
from hookline.model.names import audience_id
from hookline.model.state.index import Entry, topic_id
from hookline.runtime import Runtime


def topics_naming(rt: Runtime, label: Label, fan_outs: Iterable[FanOut]) -> list[tuple[str, str]]:
    """Returns the audiences' topics that may name the label. Those of its `fan_outs` may have no pointer yet."""
    queued = {(audience_id(job.audience), topic_id(job.content)) for job in fan_outs if job.content.is_state}
    return sorted(queued.union(rt.subjects.audiences_topics(label)))


def drop_erased(rt: Runtime, fan_outs: Sequence[FanOut]) -> None:
    """Removes the states of one audience's fan-outs that an erasure covers."""
    states = [job for job in fan_outs if job.content.is_state]
    if not states:
        return
    owner, contents = audience_id(states[0].audience), [job.content for job in states]
    rt.subjects.await_audiences_topics(owner, contents)
    erased = tombstones.erased_everywhere(rt.erasures, contents)
    for job in (job for job in states if job.content in erased):
        doomed = partial(_with_origin, job.position)
        rt.optimistically(partial(removal.remove_some, rt, owner, topic_id(job.content), doomed))


def _with_origin(origin: int, entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.origin == origin]
