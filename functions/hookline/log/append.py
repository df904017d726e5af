"""One transaction that adds events to a feed, with their sequences and their place in the state index."""

from dataclasses import replace

from hookline.background.jobs import Repair
from hookline.feed.event import Content, Event
from hookline.feed.feed import Snapshot
from hookline.platform.observability import LogMessage, Metric
from hookline.runtime import Runtime
from hookline.state import index
from hookline.state.index import Entry, Topic, topic_id
from hookline.state.window import ALL
from hookline.store.dynamo import Refused
from hookline.store.log import Seen
from hookline.store.table import MAX_WRITE_BYTES, MAX_WRITES, Write

# An event that covers more entries than these allow leaves the rest to a repair job.
_MAX_DROPS = 20
_MAX_DROPPED_BYTES = 1_000_000


class Append:
    """Commits only if the feed's counter is still as `snapshot` has it, so what it read since is still true."""

    def __init__(self, rt: Runtime, snapshot: Snapshot) -> None:
        self._rt = rt
        self._snapshot = snapshot
        self._integration = snapshot.integration.id
        self._events: list[Event] = []
        self._writes: list[Write] = []
        self._topics: set[str] = set()
        self._bytes = 0

    def fits(self, content: Content) -> bool:
        if content.is_state and topic_id(content) in self._topics:
            return False  # It must see the index as this transaction leaves it.
        writes = 5 + _MAX_DROPS if content.is_state else 2
        size = 2 * len(content.payload) + _MAX_DROPPED_BYTES
        return len(self._writes) + writes < MAX_WRITES and self._bytes + size < MAX_WRITE_BYTES

    def add(self, content: Content, key: str | None) -> Event:
        event = self._append(content, key, origin=None)
        if content.is_state:
            self._index_arrival(event)
        return event

    def remember(self, key: str, event: Event, lapsed: Seen | None) -> None:
        self._writes.append(self._rt.log.remember(self._snapshot.integration, key, event, lapsed))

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

    def commit(self, *also: Write) -> None:
        if not self._events:
            return
        rt = self._rt
        rt.table.write(rt.integrations.count_to(self._snapshot, self._events[-1]), *self._writes, *also)
        rt.telemetry.count(Metric.RECORDED, len(self._events))
        for event in self._events:
            rt.telemetry.log(
                LogMessage.RECORDED,
                integration=event.integration,
                event_id=event.id,
                sequence=event.sequence,
                type=event.content.type,
            )

    def _append(self, content: Content, key: str | None, origin: int | None) -> Event:
        sequence = self._snapshot.counter.last_sequence + len(self._events) + 1
        event = Event(
            integration=self._integration,
            sequence=sequence,
            id=self._rt.clock.ulid(),
            created_ms=self._rt.clock.now_ms(),
            content=content,
            key=key,
            origin=(origin or sequence) if content.is_state else None,
            supersedable=content.is_state and self._snapshot.integration.policy.supersede,
        )
        self._events.append(event)
        self._writes.append(self._rt.log.append(event))
        self._bytes += 2 * len(content.payload)
        return event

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
