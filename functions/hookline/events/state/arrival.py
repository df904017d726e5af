"""An append that keeps the state index in step with the log, and so decides which events are superseded."""

from hookline.events.append import Append
from hookline.events.state.change import MAX_DROPPED_BYTES, MAX_DROPS, TopicChange
from hookline.events.state.view import TopicView
from hookline.model.event import Content, Event
from hookline.model.feed.feed import Snapshot
from hookline.model.state.index import Entry, topic_id
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import Write


class IndexedAppend(Append):
    def __init__(self, rt: Runtime, snapshot: Snapshot) -> None:
        super().__init__(rt, snapshot)
        self._changes: dict[str, TopicChange] = {}

    def fits(self, content: Content, beside: int = 0) -> bool:
        if not content.is_state:
            return super().fits(content, beside)
        return self._has_room(
            beside + 5 + MAX_DROPS + 2 * len(content.subjects), 2 * len(content.payload) + MAX_DROPPED_BYTES
        )

    def add(self, content: Content, key: str | None, redelivery_of: int | None = None) -> Event:
        event = super().add(content, key, redelivery_of)
        if content.is_state:
            change = self._change(content)
            change.arrive(event)
            if change.view.highest_read > self._snapshot.counter.last_sequence:
                raise Refused  # Someone has recorded since the snapshot, perhaps under the very key that this uses.
        return event

    def view(self, content: Content) -> TopicView:
        """Returns the content's topic, with this transaction's changes so far."""
        return self._change(content).view

    def add_again(self, entry: Entry, content: Content, redelivery_of: int) -> Event:
        """Records an entry again, and asks for the repair of what that overwrites."""
        event = self._append(content, None, entry.origin, redelivery_of)
        self._change(content).repeat(event)
        return event

    def add_copy(self, entry: Entry, content: Content) -> Event:
        """Records a repair's copy of an entry. The repair must give the topic's head to `commit` itself."""
        event = self._append(content, None, entry.origin)
        self._writes.append(self._rt.states.save_entry(event))
        return event

    def commit(self, *also: Write) -> None:
        super().commit(*(write for change in self._changes.values() for write in change.writes()), *also)

    def _change(self, content: Content) -> TopicChange:
        name = topic_id(content)
        if name not in self._changes:
            self._changes[name] = TopicChange(self._rt, self._integration, content)
        return self._changes[name]

    def _has_room(self, writes: int, size: int) -> bool:
        changes = self._changes.values()
        writes += sum(change.most_writes for change in changes)
        return super()._has_room(writes, size + sum(change.dropped_bytes for change in changes))
