"""Redelivers an event by recording a new one in its place, with current data unless staff ask for the old."""

from dataclasses import dataclass, field, replace
from functools import partial

from hookline.aws.clock import Budget
from hookline.events.gate import Bar, Gate
from hookline.events.state import truth
from hookline.events.state.arrival import IndexedAppend
from hookline.model.errors import Conflict, HooklineError
from hookline.model.event import Content, Event, EventStatus
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.feed.overtaking import NO_RESOURCE
from hookline.model.state.index import Entry
from hookline.operations import history, overtaking
from hookline.operations.copying import Copying
from hookline.operations.overtaking import Later, Overtaken
from hookline.runtime import Runtime
from hookline.store.keys import KeyItem, scope_of

_PAGE_MS = 10_000
_PAGE = 100


class Erased(Conflict):
    pass


@dataclass(frozen=True, slots=True)
class Redelivered:
    sequence: int
    redelivered_as: int | None = None
    error: str | None = None
    overtakes: list[int] = field(default_factory=list)
    """Later events about the same resource, which this one now follows."""
    instead: str | None = None
    """The replay command that would overtake nothing, if this redelivery overtakes something."""
    warnings: list[str] = field(default_factory=list)


def redeliver(
    rt: Runtime, integration: str, sequence: int, *, same_data: bool, force: bool = False, key: str | None = None
) -> Redelivered:
    """Records a new event in place of an old one. A repeated `key` records nothing more."""
    return _Redelivery(rt, integration, Later(rt), same_data=same_data, force=force).of(sequence, key)


def redeliver_dead(
    rt: Runtime, integration: str, *, since_ms: int | None, same_data: bool, after: int | str, force: bool = False
) -> tuple[list[Redelivered], int | str | None]:
    """Redelivers a page of the dead events that have not been redelivered, and says where to go on."""
    budget, (start, _, memo) = Budget(rt.clock, _PAGE_MS), str(after).partition("/")
    wanted, later = history.Search(status=EventStatus.DEAD, since_ms=since_ms), Later(rt, memo)
    dead, reached, _looked_at = history.search(rt, connected(rt, integration), wanted, int(start), _PAGE)
    redelivery, results = _Redelivery(rt, integration, later, same_data=same_data, force=force, all_dead=True), []
    for event in dead:
        if event.redelivered_as is None:
            try:
                results.append(redelivery.of(event.sequence, None))
            except Erased:
                pass  # An erased event is passed over, or `--dead` would report it until it expires.
            except HooklineError as error:
                results.append(Redelivered(event.sequence, error=str(error)))
        if budget.spent:
            reached = event.sequence
            break
    return results, f"{reached}/{later.memo}" if reached is not None and later.memo else reached


class _Redelivery:
    """One command's redeliveries. With `all_dead`, the command goes on to each later dead event."""

    def __init__(
        self, rt: Runtime, integration: str, later: Later, *, same_data: bool, force: bool, all_dead: bool = False
    ) -> None:
        self._rt = rt
        self._integration = integration
        self._same_data = same_data
        self._force = force
        self._all_dead = all_dead
        self._later = later
        self._copying = Copying(rt, integration)

    def of(self, sequence: int, key: str | None) -> Redelivered:
        rt, snapshot = self._rt, connected(self._rt, self._integration)
        event = history.get(rt, snapshot, sequence)
        if event.status is EventStatus.PENDING:
            raise Conflict(f"event {sequence} is still pending; `integration retry-now` tries it at once")
        if event.erased:
            raise _barred(event, Bar.ERASED)
        if not Gate(rt, snapshot).takes_type(event.content):  # This check spares the provider a needless call.
            raise _barred(event, Bar.TYPE)
        given = _todays_content(rt, event, same_data=self._same_data)
        return self._copying.run(partial(self._write, event, given, key))

    def _write(self, event: Event, given: Content | None, key: str | None) -> Redelivered:
        rt, snapshot = self._rt, connected(self._rt, self._integration)
        if (stored := rt.log.again(event)) is None or stored.erased:
            raise _barred(event, Bar.ERASED)
        scope = scope_of(snapshot.integration)
        item = rt.keys.items(scope, [key])[key] if key else KeyItem()
        done_as = first.sequence if (first := item.at(rt.clock.now_ms()).first) else None
        done_as = stored.redelivered_as if self._all_dead else done_as
        append, gate = IndexedAppend(rt, snapshot), Gate(rt, snapshot)
        entry, content = (None, given) if given else _stored_state(rt, append, event)
        origin, last = entry.origin if entry else event.first_sequence, snapshot.counter.last_sequence
        self._later.catch_up(snapshot, gate, last, all_go_after=last if content.resource and origin < last else 0)
        overtaken = self._later.overtaken(content, origin, partial(self._goes_after, event))
        is_old = content is event.content or entry is not None
        result = self._result(snapshot, event, overtaken, is_old=is_old)
        if done_as:
            return replace(result, redelivered_as=done_as)
        if bar := gate.bars([(content, entry.origin if entry else None)])[0]:
            raise _barred(event, bar, "" if is_old else "the state provider's answer for ")
        if result.instead and is_old and not self._force:
            raise overtaken.refusal(f"event {event.sequence}", result.instead)
        if entry:
            new = append.add_again(entry, content, event.first_sequence)
        else:
            new = append.add(truth.as_newest(rt, self._integration, content), None, event.first_sequence)
        remembered = [rt.keys.remember(scope, key, new, item)] if key else []
        self._copying.commit(append, *remembered, *rt.log.revise(stored, replace(stored, redelivered_as=new.sequence)))
        return replace(result, redelivered_as=new.sequence)

    def _goes_after(self, event: Event, other: Event) -> bool:
        has_data = self._same_data or other.content.is_state or self._rt.provider is not None
        is_to_come = other.sequence > event.sequence and other.status is EventStatus.DEAD
        has_gone = other.redelivered_as is not None or other.sequence in self._later.lately_copied
        return self._all_dead and has_data and is_to_come and not has_gone

    def _result(self, snapshot: Snapshot, event: Event, overtaken: Overtaken, *, is_old: bool) -> Redelivered:
        if not overtaken:
            unsure = is_old and not event.content.resource and event.first_sequence < snapshot.counter.last_sequence
            return Redelivered(event.sequence, warnings=[NO_RESOURCE] * unsure)
        first = self._rt.log.get(event.integration, event.first_sequence)
        since_ms = first.created_ms if first else snapshot.integration.created_ms
        instead = overtaking.replay_command(
            event.integration, since_ms, event.content.resource, skipping=overtaken.for_good
        )
        return Redelivered(event.sequence, overtakes=overtaken.named, instead=instead)


def _stored_state(rt: Runtime, append: IndexedAppend, event: Event) -> tuple[Entry, Content]:
    if found := truth.stored(rt, append.view(event.content), event):
        return found
    raise Erased(f"the state that event {event.sequence} describes was erased, or has expired")


def _barred(event: Event, bar: Bar, what: str = "") -> Conflict:
    return (Erased if bar is Bar.ERASED else Conflict)(f"{what}event {event.sequence} {bar}")


def connected(rt: Runtime, integration: str) -> Snapshot:
    snapshot = rt.existing(integration)
    if snapshot.feed.status is FeedStatus.DISCONNECTED:
        raise Conflict(f"{integration} is disconnected; resume it first")
    return snapshot


def _todays_content(rt: Runtime, event: Event, *, same_data: bool) -> Content | None:
    """Returns the content to send, or None for a state event that must be rebuilt from the state index."""
    if same_data and not event.content.is_state:
        return event.content
    if rt.provider:
        # The time is taken before the call, since the provider's answer is at least that new.
        asked_us = rt.clock.now_ms() * 1000
        return replace(rt.provider.current(event), occurred_us=asked_us)
    if event.content.is_state:
        return None
    raise Conflict(f"event {event.sequence} is no state event and may be out of date; --same-data sends it as it was")
