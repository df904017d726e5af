"""Finds the later events that a copy would overtake. The rule itself is in `model.feed.overtaking`."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from pydantic import TypeAdapter, ValidationError

from hookline.events import labelled
from hookline.events.gate import Gate
from hookline.model.errors import Conflict, Invalid
from hookline.model.event import Content, Event, EventStatus, Label
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.overtaking import Trace, is_overtaken, open_to_overtaking, resource_hash, undoes
from hookline.model.times import format_ms
from hookline.operations import history
from hookline.runtime import Runtime

MAX_NAMED = 100
"""How many of a resource's later events are considered. The latest are taken, as they decide the partner's state."""
_COPIES_READ = 20_000
_BUSY_FROM = 100
_BUSY_REMEMBERED = 4
_Memo = tuple[int, dict[str, list[int]], list[int]]
_MEMO = TypeAdapter(_Memo)


@dataclass(frozen=True, slots=True)
class Overtaken:
    sequences: frozenset[int] = frozenset()
    for_good: bool = False
    """Whether some of the events cannot be sent again behind the copy, being erased or barred by the gate."""

    def __bool__(self) -> bool:
        return bool(self.sequences)

    def __or__(self, other: "Overtaken") -> "Overtaken":
        return Overtaken(self.sequences | other.sequences, self.for_good or other.for_good)

    @property
    def named(self) -> list[int]:
        return sorted(self.sequences)[-MAX_NAMED:]

    def refusal(self, what: str, instead: str) -> Conflict:
        some = ", ".join(map(str, self.named[-10:])) + ", and others" * (len(self.sequences) > 10)
        why = ", which cannot all be sent again" if self.for_good else ""
        return Conflict(
            f"{what} would overtake what came later about the same resource (sequence {some}{why}), and leave the "
            f"partner on old data; --force goes ahead, and this command overtakes nothing: {instead}"
        )


class Later:
    """A cache of the latest events about each resource of one feed. Call `catch_up` before any other method.

    A command that spans several calls hands a `memo` from each to the next. Otherwise every call would have to look
    through all the events of a busy resource again, and through the copies that the command has made of them.
    """

    def __init__(self, rt: Runtime, memo: str = "") -> None:
        self._rt = rt
        self._read_to, self._open, copied = _read_memo(memo)
        """`_open` has, by a resource's hash, the sequences that a copy could overtake, once they have been read."""
        self._busy = list(self._open)
        self._first_read: int | None = None
        """The sequence above which the log has been read, until the recent events below it have been too."""
        self._lag_is_read = False
        self._revisions: tuple[int, ...] = ()
        self._recent: dict[str | None, set[int]] = defaultdict(set)
        self._about: dict[str | None, dict[Event, bool]] = {}
        """For each resource, its events without their payloads, and whether the gate bars each."""
        self._traces: dict[str, list[Trace]] = {}
        self.lately_copied: set[int | None] = set(copied)
        """The events with a recent copy. Their `redelivered_as` may have been read before it was set."""

    @property
    def memo(self) -> str:
        """What the next call needs to know of the busiest resources, or nothing if there is no busy one."""
        unread = {resource_hash(name) for name, sequences in self._recent.items() if sequences}
        kept = {name: self._open[name] for name in self._busy if name not in unread}
        kept = dict(list(kept.items())[-_BUSY_REMEMBERED:])
        copied = [sequence for sequences in kept.values() for sequence in sequences if sequence in self.lately_copied]
        return _MEMO.dump_json((self._read_to, kept, copied)).decode() if kept else ""

    def catch_up(self, snapshot: Snapshot, gate: Gate, through: int, *, all_go_after: int) -> None:
        """Reads the events up to `through`. The caller copies each one after `all_go_after` that is not erased."""
        traces = self._rt.erasures.traces(snapshot.feed.id)
        self._traces = defaultdict(list)
        for trace in traces:
            self._traces[trace.resource_hash].append(trace)
        # An erased state event can keep another state from being copied, and a copy could then overtake that one.
        through = through if any(trace.window for trace in traces) else min(through, all_go_after)
        if gate.revisions != self._revisions:
            self._about, self._revisions = {}, gate.revisions
        self._snapshot, self._gate, self._through = snapshot, gate, through
        if through:
            self._read_to = self._read_to or through
            self._first_read = self._first_read or self._read_to
            self._note(labelled.recorded_since(self._rt, snapshot.feed.id, self._read_to + 1, through, 0))
            self._read_to = max(self._read_to, through)

    @property
    def knows_of_any(self) -> bool:
        """Returns whether there may be any event for a copy to overtake."""
        return bool(self._through or self._traces)

    def read(self, contents: Iterable[Content]) -> None:
        """Loads these contents' resources in parallel, so that `overtaken` need not read them one by one."""
        unread = sorted({each.resource for each in contents if each.resource and each.resource not in self._about})
        if not self._through:
            return
        if not self._lag_is_read and any(resource_hash(each) not in self._open for each in unread):
            first, since_ms = self._snapshot.counter.first_sequence, self._rt.clock.now_ms() - labelled.INDEX_LAG_MS
            self._note(
                labelled.recorded_since(self._rt, self._snapshot.feed.id, first, self._first_read or 0, since_ms)
            )
            self._lag_is_read = True
        self._about.update(zip(unread, self._rt.threads.each(self._latest_about, unread), strict=True))

    def overtaken(self, copy: Content, origin: int, goes_too: Callable[[Event], bool]) -> Overtaken:
        """Returns the events that `copy` would overtake. `goes_too` picks those that will be copied after it."""
        if not copy.resource:
            return Overtaken()
        self.read([copy])
        traces = self._traces.get(resource_hash(copy.resource), ())
        lost = {trace.sequence for trace in traces if trace.is_overtaken_by(copy, origin)}
        barred = self._about.get(copy.resource, {}) if self._through else {}
        later = [each for each in barred if is_overtaken(each, copy, origin)]
        for each in later:
            is_stuck = each.content.is_state and any(one.is_overtaken_by(each.content, each.sequence) for one in traces)
            lost.update([each.sequence] * (barred[each] or is_stuck))
        return Overtaken(frozenset(lost.union(each.sequence for each in later if not goes_too(each))), bool(lost))

    def _note(self, events: Iterable[Event]) -> None:
        """Notes events that the index may lack, and forgets what is cached of a resource that they could change."""
        for event in events:
            self.lately_copied.add(event.redelivery_of)
            resource, origin = event.content.resource, event.origin or event.sequence
            known = self._open.get(resource_hash(resource), [])
            is_news = origin not in known and (len(known) < MAX_NAMED or origin > min(known))
            if is_news and (event.is_original or event.content.is_state):
                self._recent[resource] |= {event.sequence, origin}
                self._about.pop(resource, None)

    def _latest_about(self, resource: str) -> dict[Event, bool]:
        rt, integration, name = self._rt, self._snapshot.feed.id, resource_hash(resource)
        known = self._open.get(name)
        listed = labelled.events(rt, Label(resource), integration).get(integration, []) if known is None else known
        sequences = sorted(n for n in self._recent.pop(resource, set()).union(listed) if n <= self._read_to)
        latest_first = history.fetch(rt, self._snapshot, sequences[::-1], payloads=self._gate.has_filter)
        events = list(islice(open_to_overtaking(self._as_of_read(latest_first), known or ()), MAX_NAMED))
        self._open[name] = [event.sequence for event in events]
        self._busy += [name] * (known is None and len(listed) >= _BUSY_FROM)
        return {
            replace(each, content=replace(each.content, payload=b"")): bool(self._gate.bar(each.content, each.origin))
            for each in events
        }

    def _as_of_read(self, events: Iterator[Event]) -> Iterator[Event]:
        """A state still counts as pending if it was superseded by its own copy, beyond what has been read."""
        while some := list(islice(events, MAX_NAMED)):
            copied = self._rt.states.copied_after(some, self._read_to)
            yield from (replace(each, status=EventStatus.PENDING) if each.sequence in copied else each for each in some)


class CopiesMade:
    """Where the latest copy about each resource lies in a feed's log, which is read only if it is needed."""

    def __init__(self, rt: Runtime, integration: str) -> None:
        self._rt = rt
        self._integration = integration
        self._read: range | None = None
        self._latest: dict[str | None, dict[bool, Event]] = defaultdict(dict)
        """By resource, and by whether it is a state."""
        self._last_erased = 0

    def follow(self, event: Event, low: int, high: int) -> bool:
        """Returns whether a copy above `low` and up to `high` undoes the event, or may do so far behind it."""
        start = max(low, high - _COPIES_READ) + 1
        read = range(start, start) if self._read is None else self._read
        pages = self._rt.log.pages(self._integration, read.stop, high, 1000, payloads=False)
        for copy in (each for each in chain.from_iterable(pages) if each.redelivery_of):
            self._latest[copy.content.resource][copy.content.is_state] = copy
            if copy.erased_copy:  # It may have been about any resource.
                self._last_erased = copy.sequence
        self._read = range(read.start, max(read.stop, high + 1))
        behind = (each for each in self._latest[event.content.resource].values() if each.sequence > event.sequence)
        is_unknown = event.sequence < max(read.start - 1, self._last_erased)
        return is_unknown or any(undoes(each.content, event.content) for each in behind)


def _read_memo(memo: str) -> _Memo:
    try:
        return _MEMO.validate_json(memo) if memo else (0, {}, [])
    except ValidationError:
        raise Invalid("after must be the next_after of the call before") from None


def replay_command(integration: str, since_ms: int, resource: str | None, *, skipping: bool) -> str:
    """Returns the replay command that also sends the later events. `skipping` adds --skip-overtaking."""
    about = f" --resource={shlex.quote(resource)}" if resource else ""
    return f"hookline replay {integration} --since {format_ms(since_ms)}{about}{' --skip-overtaking' * skipping}"
