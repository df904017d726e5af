"""Records one target's bus events in order, and defers those that have come before their predecessors.

The work goes in *rounds*. A round records the events that can go now, with those that were deferred behind them. When
none is left that can, the rest are deferred. The deferred events are deleted last, so whoever takes the batch again
still finds the whole chain behind each event.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, compress, islice

from botocore.exceptions import BotoCoreError, ClientError

from hookline.aws.clock import Budget
from hookline.model.errors import NotFound, Unavailable
from hookline.model.event import Content
from hookline.model.intake import arrivals
from hookline.model.intake.arrivals import Arrival
from hookline.model.intake.publication import Target
from hookline.model.intake.rejection import as_bus_event
from hookline.model.observability import LogMessage, Metric
from hookline.publishing import predecessors, recording, rejecting
from hookline.publishing.recorder import Fate, Recorder, Result
from hookline.runtime import Runtime

_PER_ROUND = 25
_MAX_UNDELETED = 500
"""A longer chain is deleted as it goes, so that it makes headway even if it outlasts an invocation."""
_PASSING = (Unavailable, BotoCoreError, ClientError)
"""The faults that say nothing about an event: the table is busy, or the bucket for rejected events cannot be used."""


class Admission:
    def __init__(self, rt: Runtime, target: Target, budget: Budget, *, last_try: bool) -> None:
        """On the `last_try`, an event whose fault is not a passing one is set aside as rejected."""
        self._rt = rt
        self._target = target
        self._budget = budget
        self._last_try = last_try
        self._released: dict[str, Arrival] = {}
        """The deferred events that have been dealt with and are still stored, by name."""

    def admit(self, queue: list[Arrival]) -> None:
        most = _PER_ROUND
        while queue:
            if self._budget.spent or len(self._released) >= _MAX_UNDELETED:
                self._delete_released()
            if self._budget.spent:
                raise Unavailable("time ran out with events still to be recorded")
            queue = sorted(queue, key=lambda each: each.position)
            taken, queue = (queue, []) if most > 1 else (queue[:1], queue[1:])
            try:
                queue += self._round(taken, most)
            except NotFound as error:
                queue += self._reject(taken, Fate(Result.REJECTED, reason=str(error)))
            except Exception as error:
                if isinstance(error, _PASSING) or not self._last_try:
                    raise
                self._rt.telemetry.error(error, **self._target.for_log)
                queue += taken if most > 1 else self._reject(taken, Fate.failing(error))
                most = 1  # From here on the events go one by one, which shows which of them fails.
        self._delete_released()

    def look_over(self, deferred_by_ms: int) -> None:
        """Admits the deferred events that are overdue, and those whose predecessor was dealt with unseen."""
        deferred = sorted(self._rt.deferred.listed(self._target), key=lambda each: each.position)
        free = self._free(deferred) if deferred else set()
        overdue = arrivals.overdue(deferred, deferred_by_ms) - free
        going = [each for each in deferred if each.name in overdue or each.name in free]
        for start in range(0, len(going), _PER_ROUND):
            whole = self._rt.deferred.whole(going[start : start + _PER_ROUND])
            self.admit([replace(each, is_overdue=each.name in overdue) for each in whole])

    def _free(self, deferred: Sequence[Arrival]) -> set[str]:
        recorder = recording.recorder_for(self._rt, self._target)
        try:
            keys = recorder.look_up(each.after for each in deferred)
        except Unavailable:
            raise
        except Exception:
            return {each.name for each in deferred}  # Their round meets the same fault, and knows what to do about it.
        return {each.name for each in deferred if recorder.is_done(keys.item(each.after))}

    def _round(self, queue: Sequence[Arrival], most: int) -> list[Arrival]:
        """Records or defers some of the events, and returns those that need another round."""
        rt, recorder = self._rt, recording.recorder_for(self._rt, self._target)
        keys = recorder.look_up({key: None for each in queue for key in (each.key, each.after) if key})

        def deferred_behind(key: str) -> list[Arrival]:
            return self._behind(key) if keys.item(key).awaited or not keys.knows(key) else []

        ready, left = arrivals.arrange(queue, lambda key: recorder.is_done(keys.item(key)), deferred_behind, most)
        if not ready:
            return self._defer(recorder, [each for each in left if each.deferred_ms is None])
        fates = recording.record(rt, [each.publication for each in ready], recorder)
        return [*left, *self._finish(recorder, ready, fates)]

    def _finish(self, recorder: Recorder, done: Sequence[Arrival], fates: Sequence[Fate]) -> list[Arrival]:
        """Does what remains once the events have their fates, and returns any that are still deferred behind them."""
        rt, pairs = self._rt, list(zip(done, fates, strict=True))
        for arrival, fate in pairs:
            self._report(arrival, fate)
        awaited = predecessors.awaited_keys(rt, recorder, [(arrival.key, fate) for arrival, fate in pairs])
        released = [each for each in done if each.deferred_ms is not None]
        self._released |= {each.name: each for each in released}
        # The table is asked again, since an event may have been deferred meanwhile, or have lain beyond the first page.
        awaited.update(each.after for each in released if not each.is_overdue)
        return list(chain.from_iterable(rt.threads.each(self._behind, sorted(awaited))))

    def _report(self, arrival: Arrival, fate: Fate) -> None:
        rt, publication = self._rt, arrival.publication
        if not fate.reason:
            rejecting.keep_refused(rt, [publication], [fate])
        elif not publication.content.erased:
            rejecting.keep(rt, arrival.text or as_bus_event(publication), publication.content.received_ms, fate.reason)
        if arrival.is_overdue:
            rt.telemetry.count(Metric.OVERDUE)
            rt.telemetry.log(
                LogMessage.OVERDUE, event_id=fate.id, **publication.content.for_log, **self._target.for_log
            )

    def _reject(self, refused: Sequence[Arrival], fate: Fate) -> list[Arrival]:
        """Keeps the events as rejected, and returns the events that waited for them."""
        return self._finish(recording.recorder_for(self._rt, self._target), refused, [fate] * len(refused))

    def _defer(self, recorder: Recorder, early: Sequence[Arrival]) -> list[Arrival]:
        """Defers the events, and returns those whose predecessor has been dealt with meanwhile."""
        rt, erased = self._rt, recorder.erased([each.publication.content for each in early])
        early = [replace(_without(erased, each), deferred_ms=rt.clock.now_ms()) for each in early]
        rt.threads.each(rt.table.write, map(rt.deferred.defer, early))
        # The keys are noted second, so whoever finds a note also finds the events.
        keys = sorted({each.after for each in early})
        done = set(compress(keys, rt.threads.each(partial(predecessors.await_key, rt, recorder), keys)))
        return [each for each in early if each.after in done]

    def _behind(self, key: str) -> list[Arrival]:
        stored = self._rt.deferred.behind(self._target, key, _PER_ROUND)
        return list(islice((each for each in stored if each.name not in self._released), _PER_ROUND))

    def _delete_released(self) -> None:
        released, self._released = self._released, {}
        self._rt.threads.each(self._rt.table.write, map(self._rt.deferred.drop, released.values()))


def _without(erased: set[Content], arrival: Arrival) -> Arrival:
    publication = arrival.publication
    if publication.content not in erased:
        return arrival
    return replace(arrival, publication=replace(publication, content=publication.content.emptied()), text=None)
