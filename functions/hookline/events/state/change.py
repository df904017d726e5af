"""What one transaction's events do to the state index of a feed or an audience."""

from collections.abc import Iterable, Iterator, Sequence

from hookline.events.state.view import TopicView
from hookline.model.event import Content, Event
from hookline.model.jobs import Repair
from hookline.model.state import index
from hookline.model.state.index import Entry, Topic, topic_id
from hookline.model.window import ALL, Dates, Window
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import Write

# An event that covers more entries than these allow leaves the rest to a repair job.
MAX_DROPS = 20
MAX_DROPPED_BYTES = 1_000_000


class TopicChange:
    def __init__(self, rt: Runtime, integration: str, content: Content) -> None:
        self._rt = rt
        self._integration = integration
        self._stored = rt.states.topic(integration, topic_id(content))
        new = Topic(topic_id(content), content.resource or "", content.occurred_us, "")
        self.view = TopicView(rt, integration, self._stored or new, stored=self._stored is not None)
        self._for_head = [] if self._stored else rt.subjects.point_to_head(integration, new)
        self._written: dict[Entry, Event] = {}
        self._dropped: list[Entry] = []
        self._subjects: set[str] = set()
        self._needs_repair = False

    @property
    def most_writes(self) -> int:
        return (
            1 + len(self._for_head) + len(self._written) + len(self._dropped) + len(self._subjects) + self._needs_repair
        )

    @property
    def dropped_bytes(self) -> int:
        return sum(entry.size for entry in self._dropped)

    def arrive(self, event: Event) -> None:
        view, entry = self.view, Entry.of(event)
        late = entry.occurred_us < view.topic.newest_us
        # An event that arrives in order outranks every entry, so only the entries that it may cover are read.
        others = view.overlapping(Dates((entry.window,))) if late else view.starting_in(entry.window)
        if event.supersedable and any(other.outdates(entry) for other in others):
            return  # The event gets no entry, and so counts as superseded.
        covered = [other for other in others if entry.outdates(other)]
        stored = [other for other in covered if other not in self._written]
        dropped = index.leading(stored, MAX_DROPS, MAX_DROPPED_BYTES)
        self._dropped += dropped
        self._subjects.update(entry.subjects)
        self._write(event, [*dropped, *(other for other in covered if other in self._written)])
        if entry.window == ALL:
            view.outline_afresh()
        if len(dropped) < len(stored) or any(other.rank > entry.rank for other in others):
            self._doubt(entry.window)
        elif late and view.topic.outline.doubted:
            self._needs_repair = True  # An earlier repair may have given up, as it does on a disconnected feed.

    def repeat(self, copy: Event) -> None:
        """Points an entry at its new copy. The entry keeps its rank, and any pending earlier copy is superseded."""
        self._written = {each: kept for each, kept in self._written.items() if each.origin != copy.origin}
        entry = Entry.of(copy)
        others = self.view.overlapping(Dates((entry.window,)))
        self._write(copy, [])
        if self.view.topic.outline.doubted or any(other.rank > entry.rank for other in others):
            self._doubt(entry.window)

    def discard(self, entry: Entry) -> None:
        """Drops a stored entry to make way for the next event, which may rank below it."""
        self._dropped.append(entry)
        self.view.await_latest()
        self.view.change(self.view.topic.changed(self._rt.clock.token(), list(self._written), [entry]), [], [entry])

    def writes(self) -> Iterator[Write]:
        rt, topic = self._rt, self.view.topic
        if self._written:
            yield rt.states.save_topic(self._integration, self._stored, topic)
            yield from self._for_head
        yield from map(rt.states.save_entry, self._written.values())
        yield from (rt.states.drop_entry(self._integration, topic.id, entry) for entry in self._dropped)
        yield from (rt.subjects.point_to_topic(self._integration, each, topic.id) for each in sorted(self._subjects))
        if self._needs_repair:
            yield rt.jobs.start(Repair(self._integration, topic.id), rt.clock.now_ms())

    def _write(self, event: Event, dropped: Sequence[Entry]) -> None:
        view, entry = self.view, Entry.of(event)
        view.await_latest()
        self._written = {each: kept for each, kept in self._written.items() if each not in dropped} | {entry: event}
        view.change(view.topic.changed(self._rt.clock.token(), list(self._written), dropped), [entry], dropped)

    def _doubt(self, window: Window) -> None:
        self._needs_repair = True
        self.view.topic = self.view.topic.doubting(self.view.topic.outline.doubted | [window])


class IndexChange:
    """One transaction's changes to each topic of a feed or an audience, whose last sequence was read before."""

    def __init__(self, rt: Runtime, owner: str, last_sequence: int) -> None:
        self._rt = rt
        self._owner = owner
        self._last_sequence = last_sequence
        self._topics: dict[str, TopicChange] = {}

    def of(self, content: Content) -> TopicChange:
        name = topic_id(content)
        if name not in self._topics:
            self._topics[name] = TopicChange(self._rt, self._owner, content)
        return self._topics[name]

    def read_ahead(self, states: Iterable[Content]) -> None:
        """Reads the states' topics side by side, with the entries that overlap them, to save reading them in turn."""
        by_topic: dict[str, list[Content]] = {}
        for state in states:
            by_topic.setdefault(topic_id(state), []).append(state)

        def read(alike: list[Content]) -> None:
            self.of(alike[0]).view.overlapping(Dates.of(each.window for each in alike if each.window))

        self._rt.threads.each(read, by_topic.values())

    def arrive(self, event: Event) -> None:
        if event.content.is_state:
            change = self.of(event.content)
            change.arrive(event)
            if change.view.highest_read > self._last_sequence:
                raise Refused  # Someone has recorded since, perhaps under the very key that this event's entry uses.

    def room_with(self, content: Content) -> tuple[int, int]:
        """Returns the most writes, and the most bytes of dropped entries, that it would take with one more event."""
        changes = self._topics.values()
        writes, size = sum(change.most_writes for change in changes), sum(change.dropped_bytes for change in changes)
        if content.is_state:
            return writes + 3 + MAX_DROPS + len(content.subjects), size + MAX_DROPPED_BYTES
        return writes, size

    def writes(self) -> list[Write]:
        return [write for change in self._topics.values() for write in change.writes()]
