"""Keeps the state index in step with the log: an append that also says what supersedes what."""

from dataclasses import replace

from hookline.background.jobs import Repair
from hookline.feed.event import Content, Event
from hookline.feed.feed import Snapshot
from hookline.log.append import Append
from hookline.runtime import Runtime
from hookline.state import index
from hookline.state.index import Entry, Topic, topic_id
from hookline.state.window import ALL
from hookline.store.dynamo import Refused

# An event that covers more entries than these allow leaves the rest to a repair job.
_MAX_DROPS = 20
_MAX_DROPPED_BYTES = 1_000_000


class IndexedAppend(Append):
    def __init__(self, rt: Runtime, snapshot: Snapshot) -> None:
        super().__init__(rt, snapshot)
        self._topics: set[str] = set()

    def fits(self, content: Content) -> bool:
        if not content.is_state:
            return super().fits(content)
        if topic_id(content) in self._topics:
            return False  # It must see the index as this transaction leaves it.
        return self._has_room(5 + _MAX_DROPS, 2 * len(content.payload) + _MAX_DROPPED_BYTES)

    def add(self, content: Content, key: str | None) -> Event:
        event = super().add(content, key)
        if content.is_state:
            self._index_arrival(event)
        return event

    def add_copy(self, topic: Topic, entry: Entry, content: Content) -> tuple[Event, Topic]:
        """Records an entry again. It keeps its rank, and supersedes its original if that is still pending."""
        event = self._append(content, None, entry.origin)
        touched = replace(topic, token=self._rt.clock.token(), latest=Entry.of(event).mark)
        self._writes += [
            self._rt.states.save_entry(event),
            self._rt.states.save_topic(self._integration, topic, touched),
        ]
        return event, touched

    def ask_for_repair(self, topic: str) -> None:
        self._writes.append(self._rt.jobs.start(Repair(self._integration, topic), self._rt.clock.now_ms()))

    def _index_arrival(self, event: Event) -> None:
        states, name, entry = self._rt.states, topic_id(event.content), Entry.of(event)
        self._topics.add(name)
        topic = states.topic(self._integration, name)
        late = topic is not None and entry.occurred_us < topic.newest_us
        # In order, an arrival outranks everything, and only entries that it may cover are of interest.
        others = states.entries(self._integration, topic, ALL if late else entry.window) if topic else []
        if any(other.sequence > self._snapshot.counter.last_sequence for other in others):
            raise Refused  # Someone has recorded since the snapshot, perhaps under the very key that this would use.
        if event.supersedable and any(other.outdates(entry) for other in others):
            return  # Having no entry is what makes it superseded.
        covered = [other for other in others if entry.outdates(other)]
        newest_us = max(entry.occurred_us, topic.newest_us) if topic else entry.occurred_us
        touched = Topic(name, event.content.resource or "", newest_us, self._rt.clock.token(), entry.mark)
        self._writes += [states.save_entry(event), states.save_topic(self._integration, topic, touched)]
        dropped = index.leading(covered, _MAX_DROPS, _MAX_DROPPED_BYTES)
        self._writes += [states.drop_entry(self._integration, name, other) for other in dropped]
        self._bytes += sum(other.size for other in dropped)
        if len(dropped) < len(covered) or (late and index.next_copy([*others, entry])):
            self.ask_for_repair(name)
