"""Finds the later events that a copy would overtake. The rule itself is in `model.feed.overtaking`."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

from hookline.events import labelled
from hookline.events.gate import Gate
from hookline.model.errors import Conflict
from hookline.model.event import Content, Event, Label
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.overtaking import Trace, is_overtaken, open_to_overtaking, resource_hash
from hookline.model.times import format_ms
from hookline.operations import history
from hookline.runtime import Runtime

MAX_NAMED = 100
"""How many of a resource's later events are considered. The latest are taken, as they decide the partner's state."""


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
    """A cache of the latest events about each resource of one feed. Call `catch_up` before any other method."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._read_to: int | None = None
        self._recent: dict[str | None, set[int]] = defaultdict(set)
        self._about: dict[str | None, dict[Event, bool]] = {}
        """For each resource, its events without their payloads, and whether the gate bars each."""
        self._traces: dict[str, list[Trace]] = {}
        self.lately_copied: set[int | None] = set()
        """The events with a recent copy. Their `redelivered_as` may have been read before it was set."""

    def catch_up(self, snapshot: Snapshot, gate: Gate, through: int, *, all_go: bool) -> None:
        """Reads the events up to `through`. `all_go` says that the caller copies every later one not erased."""
        traces = self._rt.erasures.traces(snapshot.feed.id)
        self._traces = defaultdict(list)
        for trace in traces:
            self._traces[trace.resource_hash].append(trace)
        # An erased state event can keep another state from being copied, and a copy could then overtake that one.
        only_erased = all_go and not any(trace.window for trace in traces)
        self._snapshot, self._gate, self._through = snapshot, gate, None if only_erased else through
        if only_erased:
            return
        low, since_ms = snapshot.counter.first_sequence, self._rt.clock.now_ms() - labelled.INDEX_LAG_MS
        if self._read_to is not None:
            low, since_ms = self._read_to + 1, 0
        recent = labelled.recorded_since(self._rt, snapshot.feed.id, low, through, since_ms)
        for event in recent:
            self.lately_copied.add(event.redelivery_of)
            if event.is_original or event.content.is_state:
                self._recent[event.content.resource].add(event.sequence)
                self._about.pop(event.content.resource, None)
        self._read_to = through

    @property
    def knows_of_any(self) -> bool:
        """Returns whether there may be any event for a copy to overtake."""
        return self._through is not None or bool(self._traces)

    def read(self, contents: Iterable[Content]) -> None:
        """Loads these contents' resources in parallel, so that `overtaken` need not read them one by one."""
        unread = sorted({each.resource for each in contents if each.resource and each.resource not in self._about})
        if self._through is not None:
            self._about.update(zip(unread, self._rt.threads.each(self._latest_about, unread), strict=True))

    def overtaken(self, copy: Content, origin: int, goes_too: Callable[[Event], bool]) -> Overtaken:
        """Returns the events that `copy` would overtake. `goes_too` picks those that will be copied after it."""
        if not copy.resource:
            return Overtaken()
        self.read([copy])
        traces = self._traces.get(resource_hash(copy), ())
        lost = {trace.sequence for trace in traces if trace.is_overtaken_by(copy, origin)}
        barred = self._about.get(copy.resource, {})
        later = [each for each in barred if is_overtaken(each, copy, origin)]
        for each in later:
            is_stuck = each.content.is_state and any(one.is_overtaken_by(each.content, each.sequence) for one in traces)
            lost.update([each.sequence] * (barred[each] or is_stuck))
        return Overtaken(frozenset(lost.union(each.sequence for each in later if not goes_too(each))), bool(lost))

    def _latest_about(self, resource: str) -> dict[Event, bool]:
        rt, integration = self._rt, self._snapshot.feed.id
        indexed = labelled.events(rt, Label(resource), integration).get(integration, [])
        sequences = sorted(n for n in self._recent[resource].union(indexed) if n <= (self._through or 0))
        latest_first = history.fetch(rt, self._snapshot, sequences[::-1], payloads=self._gate.has_filter)
        return {
            replace(each, content=replace(each.content, payload=b"")): bool(self._gate.bar(each.content, each.origin))
            for each in islice(open_to_overtaking(latest_first), MAX_NAMED)
        }


def replay_command(integration: str, since_ms: int, resource: str | None, *, skipping: bool) -> str:
    """Returns the replay command that also sends the later events. `skipping` adds --skip-overtaking."""
    about = f" --resource={shlex.quote(resource)}" if resource else ""
    return f"hookline replay {integration} --since {format_ms(since_ms)}{about}{' --skip-overtaking' * skipping}"
