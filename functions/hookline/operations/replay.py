"""Records a stretch of a feed's past again, in its original order.

A replay is a *run*, which is stored so that it can span many calls. The run first surveys the stretch, and is refused
if a copy would overtake a later event about the same resource, unless staff force it or skip such copies. Then it
copies in steps. Each step is one transaction that holds some copies and the run's progress, so a run that stops goes on
from there and copies no event twice. A state event is copied as the state index has it now, never with old data.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from hookline.aws.clock import Budget
from hookline.events.backlog import with_true_status
from hookline.events.gate import Bar, Gate
from hookline.events.state import truth
from hookline.events.state.arrival import IndexedAppend
from hookline.model.event import Content, Event, EventStatus
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.overtaking import undoes
from hookline.model.feed.replays import Run, Scope
from hookline.model.jobs import digest
from hookline.model.state.index import Entry
from hookline.operations import history, overtaking
from hookline.operations.copying import Copying
from hookline.operations.overtaking import CopiesMade, Later, Overtaken
from hookline.operations.redelivery import connected
from hookline.runtime import Runtime
from hookline.store.table import Write

_STRETCH_MS = 5000
_PAGE = 200


@dataclass(frozen=True, slots=True)
class Counted:
    """A page of a dry run. States are listed by their present sequence, since several pages may name the same one."""

    others: int
    states: list[int]
    run: Run
    """A run that holds only this page's warnings."""
    next_after: int | None


def replay(rt: Runtime, integration: str, scope: Scope, name: str, caller: str, *, force: bool = False) -> Run:
    """Advances the named run for a few seconds, and returns it. A finished run starts afresh for a new `caller`."""
    budget, copying, copies = Budget(rt.clock, _STRETCH_MS), Copying(rt, integration), CopiesMade(rt, integration)
    page, tries = _PAGE, 0
    later: Later | None = None

    def step() -> Run:
        nonlocal later, page, tries
        snapshot = connected(rt, integration)
        key = digest(integration, str(snapshot.integration.created_ms), name, repr((scope.type, scope.resource)))
        run, token = rt.replays.get(key, rt.clock.now_ms())
        if run and run.done and run.caller == caller:
            return run
        if run is None or run.done:
            run = _new_run(rt, snapshot, scope)
        later, tries = later or Later(rt, run.memo), tries + 1
        stepping = _Step(rt, snapshot, scope, replace(run, caller=caller), later, copies, force=force)
        if run.surveyed < run.through and not (force or scope.skip_overtaking):
            return stepping.survey(budget, key, token)
        # A step that is refused again has outlasted its reservation, so the next is shorter.
        done = stepping.commit(max(page >> max(tries - 2, 0), 1), key, token, copying)
        page = min(2 * max(done.after - run.after, 1), _PAGE)  # A transaction holds far fewer states than other events.
        return done

    while not (run := copying.run(step)).done and not budget.spent:
        tries = 0
    return run


def count(rt: Runtime, integration: str, scope: Scope, after: int) -> Counted:
    return rt.optimistically(partial(_count, rt, integration, scope, after))


def _count(rt: Runtime, integration: str, scope: Scope, after: int) -> Counted:
    snapshot, budget = connected(rt, integration), Budget(rt.clock, _STRETCH_MS)
    run = _new_run(rt, snapshot, scope)
    step = _Step(rt, snapshot, scope, run, Later(rt), CopiesMade(rt, integration), force=not scope.skip_overtaking)
    copies, reached = step.look_ahead(max(run.after, after), budget)
    states = {copy.entry.sequence for copy in copies if copy.entry}
    step.run = replace(step.run, without_resource=any(not copy.content.resource for copy in copies))
    others = sum(copy.entry is None for copy in copies)
    return Counted(others, sorted(states), step.run, reached if reached < run.through else None)


def instead(integration: str, scope: Scope, run: Run) -> str | None:
    """Returns the command that would overtake nothing, or None if this run overtakes nothing itself."""
    command = overtaking.replay_command(integration, run.since_ms, scope.resource, skipping=run.overtakes_for_good)
    return command if run.overtakes else None


def _new_run(rt: Runtime, snapshot: Snapshot, scope: Scope) -> Run:
    low, through = history.recorded_from(rt, snapshot, scope.since_ms), snapshot.counter.last_sequence
    run = Run("", "", scope.since_ms, scope.until_ms, low, through, surveyed=low - 1, after=low - 1)
    return replace(run, revisions=Gate(rt, snapshot).revisions)


class _Copy(NamedTuple):
    content: Content
    entry: Entry | None
    """The entry in the state index, if the copy is of a state event."""


class _Step:
    """One transaction of a run. It is refused if an event was recorded meanwhile, so none slips before its copies."""

    def __init__(
        self, rt: Runtime, snapshot: Snapshot, scope: Scope, run: Run, later: Later, copies: CopiesMade, *, force: bool
    ) -> None:
        self._rt = rt
        self._snapshot = snapshot
        self._scope = replace(scope, since_ms=run.since_ms, until_ms=run.until_ms)
        self.run = run
        self._force = force
        self._gate = Gate(rt, snapshot)
        self._later = later
        self._copies = copies
        self._last_stored_copy = run.last_copy
        self._own_copies: list[Event] = []
        all_go = not self._scope.is_narrowed and self._gate.lets_all_through(run.low)
        last = max(snapshot.counter.last_sequence, run.last_copy)  # The run may be newer than the snapshot.
        # Past `through` lie the run's own copies, which are read only if other events lie among them.
        self._high = last if last - run.through > run.replayed else run.through
        # An event that was published during the run can follow its copies, unless the settings have changed since.
        all_go_after = run.through if run.revisions == self._gate.revisions else self._high
        later.catch_up(snapshot, self._gate, self._high, all_go_after=0 if all_go else all_go_after)
        self._append = IndexedAppend(rt, snapshot)
        self._append.reserve(1)
        self._marks: list[Write] = []

    def survey(self, budget: Budget, key: str, token: str | None) -> Run:
        """Surveys the next pages, and returns the saved run. Raises `Conflict` if any copy would overtake."""
        before, self._force = self.run, True
        reached = self.look_ahead(before.surveyed, budget)[1] if self._later.knows_of_any else before.through
        if command := instead(self._snapshot.feed.id, self._scope, self.run):
            if token:  # The run is ended, so that the same command later surveys from the start.
                self._rt.table.write(self._saving(replace(before, caller="", done=True), key, token))
            raise Overtaken(frozenset(self.run.overtakes), self.run.overtakes_for_good).refusal("this replay", command)
        run = replace(before, token=self._rt.clock.token(), surveyed=reached)
        self._rt.table.write(self._saving(run, key, token))
        return run

    def look_ahead(self, after: int, budget: Budget) -> tuple[list[_Copy], int]:
        """Returns the copies that would be made of the next few pages, and the sequence that it reached."""
        copies: list[_Copy] = []
        while after < self.run.through and len(copies) < 5 * _PAGE:
            stored, reached = self._page(after, self.run.through, _PAGE, payloads=self._gate.has_filter)
            copies += filter(None, (self._copy_of(event, bar) for event, bar in self._taken(stored)))
            self._count_expired(after, reached, stored)
            after = reached
            if budget.spent:
                break
        return copies, after

    def commit(self, page: int, key: str, token: str | None, copying: Copying) -> Run:
        rt, before = self._rt, self.run
        high = self._high if before.after >= before.through else before.through
        stored, reached = self._page(before.after, high, page, payloads=True)
        reached = self._copy_all(stored) or reached
        self._count_expired(before.after, reached, stored)
        done = reached >= self._high
        run = replace(self.run, token=rt.clock.token(), surveyed=before.through, after=reached, done=done)
        if run.replayed > before.replayed:
            copying.commit(self._append, self._saving(run, key, token), *self._marks)
        else:
            # A deletion empties the log, and the run must not take that for the end of its stretch.
            undeleted = [rt.integrations.undeleted(self._snapshot.integration)] if done else []
            rt.table.write(self._saving(run, key, token), *self._marks, *undeleted)
        return run

    def _saving(self, run: Run, key: str, token: str | None) -> Write:
        return self._rt.replays.save(key, replace(run, memo=self._later.memo), token, self._rt.clock.now_ms())

    def _page(self, after: int, high: int, size: int, *, payloads: bool) -> tuple[list[Event], int]:
        """Returns the next page of stored events, and the sequence up to which the run is then done."""
        stored = next(self._rt.log.pages(self._snapshot.feed.id, after + 1, high, size, payloads=payloads), [])
        until_ms = self._scope.until_ms if high <= self.run.through else None
        is_over = not stored or (until_ms is not None and history.is_past(stored[0], until_ms))
        return stored, max(high, after) if is_over else stored[-1].sequence

    def _count_expired(self, after: int, reached: int, stored: Sequence[Event]) -> None:
        now_ms = self._rt.clock.now_ms()
        if self._rt.settings.expiry_ms(self.run.since_ms) <= now_ms and after < self.run.through:
            end = min(reached, stored[-1].sequence) if stored else reached
            kept = sum(event.sequence <= end and not event.expired(now_ms) for event in stored)
            self.run = replace(self.run, expired=self.run.expired + end - after - kept)

    def _taken(self, stored: Sequence[Event]) -> list[tuple[Event, Bar | None]]:
        """Returns the original events in scope, with their true status and any reason why the gate bars each."""
        wanted = [event for event in stored if event.sequence > self.run.through or self._scope.includes(event)]
        events = with_true_status(self._rt, self._snapshot, [event for event in wanted if event.is_original])
        self._later.read(event.content for event in events if event.sequence <= self.run.through)
        bars = self._gate.bars([(event.content, None) for event in events])
        return list(zip(events, bars, strict=True))

    def _copy_of(self, event: Event, bar: Bar | None) -> _Copy | None:
        """Returns the copy to record for this event, if any, and notes in the run what is left out or overtaken."""
        if bar is Bar.ERASED or not self._takes(event):
            return None
        copy = _Copy(event.content, None)
        if event.content.is_state:
            found = self._is_due(event) and truth.stored(self._rt, self._append.view(event.content), event)
            if not found:
                return None
            copy = _Copy(found[1], found[0])
            bar = self._gate.bars([(copy.content, found[0].origin)])[0]
        # A state that stands for a late event has followed that event once already, as a repair.
        origin = max(copy.entry.origin, event.sequence) if copy.entry else event.sequence
        overtaken = Overtaken() if bar else self._later.overtaken(copy.content, origin, self._goes_too)
        if bar or (overtaken and not self._force):
            self.run = replace(self.run, left_out=self.run.left_out + (bar is not Bar.ERASED))
            return None
        overtaken |= Overtaken(frozenset(self.run.overtakes), self.run.overtakes_for_good)
        self.run = replace(self.run, overtakes=tuple(overtaken.named), overtakes_for_good=overtaken.for_good)
        return copy

    def _takes(self, event: Event) -> bool:
        """Returns whether to copy the event. The run's marks are inexact, so the log decides for a live event."""
        if not self.run.takes(self._scope, event):
            return False
        if event.sequence <= self.run.through or any(undoes(each.content, event.content) for each in self._own_copies):
            return True
        return self._copies.follow(event, self.run.through, self._last_stored_copy)

    def _goes_too(self, event: Event) -> bool:
        return event.sequence > self.run.through or self._scope.includes(event)

    def _entry_for(self, event: Event) -> Entry | None:
        """Returns the newest entry that covers a state event's dates, or None if there is none."""
        if not event.content.is_state:
            return None
        entry = truth.newest_cover(view := self._append.view(event.content), event)
        if entry is None or entry.rank < Entry.of(event).rank:  # The event may have landed before its topic's head.
            view.confirm()
        return entry

    def _is_due(self, event: Event) -> bool:
        """Returns whether to copy the current state at this event's place. Its own event's place is preferred."""
        entry = self._entry_for(event)
        if entry and event.sequence > self.run.through:
            return entry.origin == event.origin
        if entry is None:
            return False
        if entry.sequence > self.run.through:  # The run has sent this state, but a later copy may have undone it.
            was_sent = entry.origin == event.origin or event.status is not EventStatus.SUPERSEDED
            return was_sent and self.run.may_have_undone(event.content, entry.sequence)
        if entry.origin == event.origin or event.status is EventStatus.SUPERSEDED:
            return entry.origin == event.origin  # A state that only its own copy superseded still goes here.
        later = history.fetch(self._rt, self._snapshot, [entry.origin] * (entry.origin > event.sequence))
        return not any(self.run.takes(self._scope, each) for each in later)

    def _copy_all(self, stored: Sequence[Event]) -> int | None:
        """Adds a page's copies to the transaction. Returns None if all fit, or else the last sequence dealt with."""
        as_stored = {event.sequence: event for event in stored}
        for event, bar in self._taken(stored):
            if not self._append.fits(event.content, beside=2):
                return event.sequence - 1
            if copy := self._copy_of(event, bar):
                self._mark_redelivered(as_stored[event.sequence], self._add(event, copy))
            elif not bar and self._takes(event) and (entry := self._entry_for(event)):
                self._mark_redelivered(as_stored[event.sequence], entry.sequence)
        return None

    def _add(self, event: Event, copy: _Copy) -> int:
        if copy.entry:
            new = self._append.add_again(copy.entry, copy.content, event.first_sequence)
        else:
            new = self._append.add(copy.content, None, event.sequence)
        self.run = self.run.with_copy(new)
        self._own_copies.append(new)
        return new.sequence

    def _mark_redelivered(self, event: Event, carrier: int) -> None:
        if carrier > event.sequence and event.status is EventStatus.DEAD and event.redelivered_as is None:
            marks = self._rt.log.revise(event, replace(event, redelivered_as=carrier))
            self._append.reserve(len(marks), len(event.content.payload))
            self._marks += marks
