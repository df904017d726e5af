"""Records publications: in a feed at once, or for an audience through its queue of fan-outs."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from hookline.aws.clock import Budget
from hookline.integrations import endpoints
from hookline.model.errors import HooklineError, NotFound, Unavailable
from hookline.model.intake.publication import Publication, Target
from hookline.model.names import endpoint_id, is_endpoint, main_of, name_of
from hookline.model.observability import LogMessage, Metric
from hookline.model.partner.integration import Further
from hookline.publishing.queueing import AudienceRecorder
from hookline.publishing.recorder import Fate, FeedRecorder, Recorder, Result
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import MAX_WRITES

MAX_AT_ONCE = MAX_WRITES
REQUEST_MS = 15_000
"""How long a request may go on starting writes. The function's other 14 seconds let a slow write finish."""


class Unfinished(Unavailable):
    """A request ran out of time, or was stopped by `fault`. `fates` still has an entry for each of its events."""

    def __init__(self, fates: list[Fate], fault: HooklineError | None) -> None:
        done = sum(not fate.result.is_open for fate in fates)
        super().__init__(f"{fault or 'time ran out'}, with {done} of {len(fates)} events dealt with")
        self.fates = fates
        self.fault = fault


def record(rt: Runtime, publications: Sequence[Publication], recorder: Recorder | None = None) -> list[Fate]:
    """Records the events and returns their fates, or raises `Unfinished`. An unknown feed raises `NotFound` first.

    A caller that has read one target through a `recorder` gives it, so that nothing is read twice.
    """
    return _Request(rt, publications, recorder).run()


def recorder_for(rt: Runtime, target: Target) -> Recorder:
    return AudienceRecorder(rt, target.name) if target.is_audience else FeedRecorder(rt, target.name)


def record_apart(rt: Runtime, publication: Publication) -> Fate:
    """Records one event. A fault that waiting would not mend becomes its fate, and is not raised."""
    try:
        return record(rt, [publication])[0]
    except (Unavailable, NotFound):
        raise
    except Exception as error:
        rt.telemetry.error(error)
        return Fate.failing(error)


def empty_audiences(rt: Runtime, publications: Sequence[Publication]) -> set[str]:
    named = list({audience: None for publication in publications for audience in publication.audiences})
    members = rt.threads.each(lambda audience: rt.audiences.members(audience, None, 1), named)
    return {audience for audience, some in zip(named, members, strict=True) if not some}


def report_lost_trace(rt: Runtime, publication: Publication) -> None:
    if publication.lost_its_trace:
        rt.telemetry.log(LogMessage.BAD_TRACEPARENT, **publication.content.for_log, **publication.targets[0].for_log)


def report_ignored(rt: Runtime, reason: str, **fields: str) -> None:
    rt.telemetry.count(Metric.IGNORED)
    rt.telemetry.log(LogMessage.IGNORED, reason=reason, **fields)


class _Request:
    """Records one request's events side by side for each target. A *share* is the positions of one target's events."""

    def __init__(self, rt: Runtime, publications: Sequence[Publication], given: Recorder | None) -> None:
        self._rt = rt
        self._publications = publications
        self._budget = Budget(rt.clock, REQUEST_MS)
        self._shares: dict[Target, list[int]] = {}
        for position, publication in enumerate(publications):
            for target in publication.targets:
                self._shares.setdefault(target, []).append(position)
        recorders = [given if given and given.target == each else recorder_for(rt, each) for each in self._shares]
        self._feeds = {each.target.name: each for each in recorders if isinstance(each, FeedRecorder)}
        self._audiences = [each for each in recorders if each.target.is_audience]
        self._fates: dict[tuple[int, str], Fate] = {}
        """The fates so far, by position and by the id of the feed or the audience."""

    def run(self) -> list[Fate]:
        self._rt.threads.each(FeedRecorder.read, self._feeds.values())
        mains = [each for name, each in self._feeds.items() if not is_endpoint(name)]
        self._finish(partial(self._record, each, self._shares[each.target]) for each in mains)
        self._finish(partial(self._record_further, *each) for each in self._endpoints_shares().items())
        self._finish(partial(self._record, each, self._shares[each.target]) for each in self._audiences)
        fates = self._account()
        if any(fate.result.is_open for fate in fates):
            raise Unfinished(fates, None)
        return fates

    def _finish(self, shares: Iterable[Callable[[], None]]) -> None:
        try:
            self._rt.threads.together(*shares)
        except (Unavailable, NotFound) as fault:
            raise Unfinished(self._account(), fault) from fault

    def _record(self, recorder: Recorder, share: list[int]) -> None:
        """Records a share for one target. If other publishers get in first, it retries until the budget is spent."""
        owner, refusals = recorder.target.owner, 0
        while share and not self._budget.spent:
            positions = share[:MAX_AT_ONCE]
            publications = [self._publications[at] for at in positions]
            self._note(positions, owner, Result.IN_DOUBT)
            try:
                fates = recorder.record_some(publications)
            except Refused:
                self._rt.clock.back_off(refusals)
                refusals += 1
                continue
            self._note(positions, owner, Result.NOT_REACHED)
            _report(self._rt, recorder.target, publications, fates)
            self._fates |= {(at, owner): fate for at, fate in zip(positions, fates, strict=False)}
            share, refusals = share[len(fates) :], 0

    def _endpoints_shares(self) -> dict[str, list[int]]:
        """Returns each endpoint's share: its own events and those owed from its main feed, in request order."""
        shares: dict[str, list[int]] = {}
        for at in (at for at, each in enumerate(self._publications) if not each.to_audience):
            target = self._publications[at].target
            for feed in [target] if is_endpoint(target) else self._owed(at):
                shares.setdefault(feed, []).append(at)
        return shares

    def _record_further(self, feed: str, share: list[int]) -> None:
        if self._budget.spent:
            return
        main = self._feeds.get(main_of(feed))
        with suppress(NotFound):
            if snapshot := endpoints.listed(self._rt, feed):
                self._record(FeedRecorder(self._rt, feed, snapshot, main.seen if main else None), share)
                return
        self._note(share, feed, Result.DISCONNECTED)  # The endpoint was deleted meanwhile.

    def _owed(self, at: int) -> list[str]:
        """Returns the further endpoints to which the event at this position must be offered."""
        target = self._publications[at].target
        main, fate = self._feeds[target].seen, self._fate(at, target)
        listed = main.integration.endpoints if main else ()
        return [endpoint_id(target, each.name) for each in listed if _is_owed(each, fate)]

    def _account(self) -> list[Fate]:
        return [self._queued(at) if each.to_audience else self._whole(at) for at, each in enumerate(self._publications)]

    def _queued(self, at: int) -> Fate:
        """Returns an event's fate for its audiences. It is in doubt while some are open, and refused if any is."""
        fates = [self._fate(at, each.owner) for each in self._publications[at].targets]
        if any(fate.result.is_open for fate in fates) and any(fate.result is not fates[0].result for fate in fates):
            return Fate(Result.IN_DOUBT)
        own = next((fate for fate in fates if fate.reason), fates[0])
        return replace(own, awaited=any(fate.awaited for fate in fates))

    def _whole(self, at: int) -> Fate:
        """Returns an event's fate with its endpoints' fates. It is in doubt while any endpoint's is open."""
        own = self._fate(at, self._publications[at].target)
        further = {name_of(feed): self._fate(at, feed) for feed in self._owed(at)}
        if not own.result.is_open and any(each.result.is_open for each in further.values()):
            own = Fate(Result.IN_DOUBT)
        return replace(own, endpoints=further)

    def _fate(self, at: int, owner: str) -> Fate:
        return self._fates.get((at, owner), Fate(Result.NOT_REACHED))

    def _note(self, positions: Iterable[int], owner: str, result: Result) -> None:
        self._fates |= {(at, owner): Fate(result) for at in positions}


def _is_owed(further: Further, in_main: Fate) -> bool:
    """Returns whether the endpoint is owed an event: one recorded after it was added, whose key does not conflict."""
    is_new = in_main.sequence is None or in_main.sequence > further.after
    return is_new and in_main.result is not Result.KEY_CONFLICT


def _report(rt: Runtime, target: Target, publications: Sequence[Publication], fates: Sequence[Fate]) -> None:
    """Logs each ignored event. An endpoint that passes over its main feed's event is not logged."""
    for each, fate in zip(publications, fates, strict=False):
        if fate.result not in (Result.RECORDED, Result.QUEUED) and not fate.reason and each.targets[0] == target:
            report_ignored(rt, fate.result.value, **each.content.for_log, **target.for_log)
