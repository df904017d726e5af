"""Queues publications for an audience. Each takes the audience's next position, and waits there as a fan-out job.

An audience has idempotency keys and a state index, as a feed does. One transaction writes them together with the jobs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from hookline.events import tombstones
from hookline.events.state.change import IndexChange
from hookline.model.event import Content, Event
from hookline.model.intake.publication import Publication, Target
from hookline.model.jobs import FanOut
from hookline.model.names import audience_id
from hookline.publishing.recorder import Fate, Recorder, Result
from hookline.runtime import Runtime
from hookline.store.keys import KnownKeys
from hookline.store.table import MAX_WRITE_BYTES, MAX_WRITES, Write

_OWN_WRITES = 3
"""The writes of a transaction beside its jobs, keys and states: the position, the listing and a new topic's pointer."""


class AudienceRecorder(Recorder):
    def __init__(self, rt: Runtime, audience: str) -> None:
        super().__init__(rt, Target(audience, is_audience=True))
        self._keys: KnownKeys | None = None

    @property
    def scope(self) -> str:
        return self.target.owner

    def look_up(self, keys: Iterable[str]) -> KnownKeys:
        self._keys = self._keys or KnownKeys(self._rt.keys, self.scope, self._rt.clock.now_ms())
        self._keys.look_up(keys)
        return self._keys

    def erased(self, contents: Sequence[Content]) -> set[Content]:
        return tombstones.erased_everywhere(self._rt.erasures, contents)

    def record_some(self, publications: Sequence[Publication]) -> list[Fate]:
        rt = self._rt
        last, erased, keys = rt.threads.together(
            partial(rt.audiences.last_position, self.target.owner),
            partial(self.erased, [each.content for each in publications]),
            partial(self.look_up, [each.key for each in publications]),
        )
        self._keys = None
        unwanted = [Fate(Result.ERASED) if p.content.erased or p.content in erased else None for p in publications]
        fates = self._commit(_Append(rt, self.target.name, last), keys, publications, unwanted)
        return [replace(f, result=Result.QUEUED, sequence=None, id=None) if f.sequence else f for f in fates]


class _Append:
    """A transaction that commits only if the audience's last position is still `last`."""

    def __init__(self, rt: Runtime, audience: str, last: int) -> None:
        self._rt = rt
        self._audience, self._owner = audience, audience_id(audience)
        self._last = last
        self._index = IndexChange(rt, self._owner, last)
        self._jobs: list[FanOut] = []
        self._reserved = _OWN_WRITES

    def fits(self, content: Content) -> bool:
        writes, size = self._index.room_with(content)
        size += 2 * sum(len(each.payload) for each in (content, *(job.content for job in self._jobs)))
        return len(self._jobs) + self._reserved + writes + 2 <= MAX_WRITES and size < MAX_WRITE_BYTES

    def add(self, content: Content, key: str) -> Event:
        position, now_ms = self._last + len(self._jobs) + 1, self._rt.clock.now_ms()
        self._jobs.append(FanOut(self._audience, key, content, position))
        event = Event(self._owner, position, str(position), now_ms, content, origin=position, supersedable=True)
        self._index.arrive(event)
        return event

    def reserve(self, writes: int) -> None:
        self._reserved += writes

    def commit(self, *also: Write) -> None:
        if not self._jobs:
            return
        rt, now_ms, (*earlier, last) = self._rt, self._rt.clock.now_ms(), self._jobs
        # Only the last job needs a signal, because serving it serves all before it.
        jobs = [*(rt.jobs.leave_to_sweeper(job, now_ms) for job in earlier), rt.jobs.start(last, now_ms)]
        counting = rt.audiences.count_to(self._owner, self._last, last.position)
        rt.table.write(*counting, *jobs, *self._index.writes(), *also)
