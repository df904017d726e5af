"""Records publications: in a feed at once, or for an audience through a job."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from hookline.aws.clock import Budget
from hookline.events import tombstones
from hookline.integrations import endpoints
from hookline.model.errors import HooklineError, NotFound, Unavailable
from hookline.model.intake.fingerprint import fingerprint
from hookline.model.intake.publication import Publication
from hookline.model.jobs import FanOut
from hookline.model.names import endpoint_id, is_endpoint, main_of, name_of
from hookline.model.observability import LogMessage, Metric
from hookline.model.partner.integration import Further
from hookline.publishing.recorder import MAX_AT_ONCE, Fate, Recorder, Result
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import ABSENT

REQUEST_MS = 15_000
"""How long a request may go on starting writes. The function's other 14 seconds let a slow write finish."""


class Unfinished(Unavailable):
    """A request ran out of time, or was stopped by `fault`. `fates` still has an entry for each of its events."""

    def __init__(self, fates: list[Fate], fault: HooklineError | None) -> None:
        done = sum(not fate.result.is_open for fate in fates)
        super().__init__(f"{fault or 'time ran out'}, with {done} of {len(fates)} events dealt with")
        self.fates = fates
        self.fault = fault


def record(rt: Runtime, publications: Sequence[Publication]) -> list[Fate]:
    """Records the events and returns their fates, or raises `Unfinished`. An unknown feed raises `NotFound` first."""
    return _Request(rt, publications).run()


def empty_audiences(rt: Runtime, publications: Sequence[Publication]) -> set[str]:
    named = list({audience: None for publication in publications for audience in publication.audiences})
    members = rt.threads.each(lambda audience: rt.audiences.members(audience, None, 1), named)
    return {audience for audience, some in zip(named, members, strict=True) if not some}


def report_ignored(rt: Runtime, reason: str, **fields: str) -> None:
    rt.telemetry.count(Metric.IGNORED)
    rt.telemetry.log(LogMessage.IGNORED, reason=reason, **fields)


class _Request:
    """Records one request's events in parallel *lanes*. A lane is a list of positions that are taken in order."""

    def __init__(self, rt: Runtime, publications: Sequence[Publication]) -> None:
        self._rt = rt
        self._publications = publications
        self._budget = Budget(rt.clock, REQUEST_MS)
        self._recorders: dict[str, Recorder] = {}
        self._fates: dict[tuple[int, str | None], Fate] = {}
        """The fates so far, by position and feed. The feed is None for an audience's event."""

    def run(self) -> list[Fate]:
        rt, (feeds, audiences) = self._rt, _lanes(self._publications)
        self._recorders = {
            s.integration.id: Recorder(rt, s.integration.id, s) for s in rt.threads.each(rt.existing, feeds)
        }
        mains = [each for each in self._recorders.values() if not is_endpoint(each.integration)]
        self._finish(partial(self._record, each, feeds[each.integration]) for each in mains)
        self._finish(partial(self._record_further, *each) for each in self._endpoints_lanes(feeds).items())
        self._finish(partial(self._queue, lane) for lane in audiences)
        fates = self._account()
        if any(fate.result.is_open for fate in fates):
            raise Unfinished(fates, None)
        return fates

    def _finish(self, lanes: Iterable[Callable[[], None]]) -> None:
        try:
            self._rt.threads.together(*lanes)
        except (Unavailable, NotFound) as fault:
            raise Unfinished(self._account(), fault) from fault

    def _record(self, recorder: Recorder, lane: list[int]) -> None:
        """Records a lane in one feed. If other publishers get in first, it retries until the budget is spent."""
        feed, refusals = recorder.integration, 0
        while lane and not self._budget.spent:
            positions = lane[:MAX_AT_ONCE]
            publications = [self._publications[at] for at in positions]
            self._note(positions, feed, Result.IN_DOUBT)
            try:
                fates = _reported(self._rt, feed, publications, recorder.record_some(publications))
            except Refused:
                self._rt.clock.back_off(refusals)
                refusals += 1
                continue
            self._note(positions, feed, Result.NOT_REACHED)
            self._fates |= {(at, feed): fate for at, fate in zip(positions, fates, strict=False)}
            lane, refusals = lane[len(fates) :], 0

    def _endpoints_lanes(self, feeds: dict[str, list[int]]) -> dict[str, list[int]]:
        """Returns each endpoint's lane: its own events and those owed from its main feed, in request order."""
        lanes: dict[str, list[int]] = {}
        for at in sorted(chain.from_iterable(feeds.values())):
            target = self._publications[at].target
            for feed in [target] if is_endpoint(target) else self._owed(at):
                lanes.setdefault(feed, []).append(at)
        return lanes

    def _record_further(self, feed: str, lane: list[int]) -> None:
        if self._budget.spent:
            return
        main = self._recorders.get(main_of(feed))
        with suppress(NotFound):
            if snapshot := endpoints.listed(self._rt, feed):
                self._record(Recorder(self._rt, feed, snapshot, main.seen if main else None), lane)
                return
        self._note(lane, feed, Result.DISCONNECTED)  # The endpoint was deleted meanwhile.

    def _queue(self, lane: list[int]) -> None:
        if self._budget.spent:
            return
        erased = tombstones.erased_everywhere(self._rt.erasures, [self._publications[at].content for at in lane])
        for at in lane:
            publication = self._publications[at]
            self._note([at], None, Result.IN_DOUBT)
            fate = Fate(Result.ERASED) if publication.content in erased else _queue(self._rt, publication)
            self._fates[at, None] = fate
            if fate.result is Result.ERASED:
                report_ignored(self._rt, fate.result.value, audience=publication.target, type=publication.content.type)
            if self._budget.spent:
                return

    def _owed(self, at: int) -> list[str]:
        """Returns the further endpoints to which the event at this position must be offered."""
        target = self._publications[at].target
        main, fate = self._recorders[target].seen, self._fate(at, target)
        listed = main.integration.endpoints if main else ()
        return [endpoint_id(target, each.name) for each in listed if _is_owed(each, fate)]

    def _account(self) -> list[Fate]:
        return [
            self._fate(at, None) if each.to_audience else self._whole(at) for at, each in enumerate(self._publications)
        ]

    def _whole(self, at: int) -> Fate:
        """Returns an event's fate with its endpoints' fates. It is in doubt while any endpoint's is open."""
        own = self._fate(at, self._publications[at].target)
        further = {name_of(feed): self._fate(at, feed) for feed in self._owed(at)}
        if not own.result.is_open and any(each.result.is_open for each in further.values()):
            own = Fate(Result.IN_DOUBT)
        return replace(own, endpoints=further)

    def _fate(self, at: int, feed: str | None) -> Fate:
        return self._fates.get((at, feed), Fate(Result.NOT_REACHED))

    def _note(self, positions: Iterable[int], feed: str | None, result: Result) -> None:
        self._fates |= {(at, feed): Fate(result) for at in positions}


def _is_owed(further: Further, in_main: Fate) -> bool:
    """Returns whether the endpoint is owed an event: one recorded after it was added, whose key does not conflict."""
    is_new = in_main.sequence is None or in_main.sequence > further.after
    return is_new and in_main.result is not Result.KEY_CONFLICT


def _lanes(publications: Sequence[Publication]) -> tuple[dict[str, list[int]], list[list[int]]]:
    """Returns each feed's lane, and the audiences' lanes. Audience events share a lane only by key or resource."""
    feeds: dict[str, list[int]] = {}
    audiences: dict[tuple[str, str], list[int]] = {}
    first_about: dict[tuple[str, str], str] = {}
    for position, each in enumerate(publications):
        if each.to_audience:
            about = first_about.setdefault((each.target, each.key), each.content.resource or each.key)
            audiences.setdefault((each.target, about), []).append(position)
        else:
            feeds.setdefault(each.target, []).append(position)
    return feeds, list(audiences.values())


def _queue(rt: Runtime, publication: Publication) -> Fate:
    def claim(audience: str) -> bool:
        name, ours = f"audience {audience} {publication.key}", fingerprint(publication.content)
        return rt.optimistically(partial(rt.keys.first_value, name, ours, now_ms)) == ours

    def start(audience: str) -> None:
        job = FanOut(audience, publication.key, publication.content, order_us=publication.order_us)
        with suppress(Refused):  # The same event is being fanned out already.
            rt.table.write(rt.jobs.start(job, now_ms, ABSENT))

    now_ms = rt.clock.now_ms()
    for audience, is_ours in zip(publication.audiences, rt.threads.each(claim, publication.audiences), strict=True):
        if not is_ours:
            return Fate.key_conflict(audience)
    rt.threads.each(start, publication.audiences)  # The jobs share a key, so a member of several gets one copy.
    return Fate(Result.QUEUED)


def _reported(rt: Runtime, feed: str, publications: Sequence[Publication], fates: list[Fate]) -> list[Fate]:
    """Logs each ignored event, and returns `fates`. An endpoint that passes over its main feed's is not logged."""
    for publication, fate in zip(publications, fates, strict=False):
        if fate.result is not Result.RECORDED and not fate.reason and publication.target == feed:
            report_ignored(rt, fate.result.value, integration=publication.target, type=publication.content.type)
    return fates
