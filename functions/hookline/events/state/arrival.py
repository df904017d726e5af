"""An append that keeps the state index in step with the log, and so decides which events are superseded."""

from collections.abc import Iterable

from hookline.events.append import Append
from hookline.events.state.change import IndexChange
from hookline.events.state.view import TopicView
from hookline.model.event import Content, Event
from hookline.model.feed.feed import Snapshot
from hookline.model.state.index import Entry
from hookline.runtime import Runtime
from hookline.store.table import Write


class IndexedAppend(Append):
    def __init__(self, rt: Runtime, snapshot: Snapshot, *, in_bulk: bool = False) -> None:
        super().__init__(rt, snapshot, in_bulk=in_bulk)
        self._index = IndexChange(rt, snapshot.integration.id, snapshot.counter.last_sequence)

    def fits(self, content: Content, beside: int = 0) -> bool:
        writes, size = self._index.room_with(content)
        return self._has_room(beside + 2 + len(content.subjects) + writes, 2 * len(content.payload) + size)

    def add(self, content: Content, key: str | None, redelivery_of: int | None = None) -> Event:
        event = super().add(content, key, redelivery_of)
        self._index.arrive(event)
        return event

    def read_ahead(self, states: Iterable[Content]) -> None:
        self._index.read_ahead(states)

    def view(self, content: Content) -> TopicView:
        """Returns the content's topic, with this transaction's changes so far."""
        return self._index.of(content).view

    def add_again(self, entry: Entry, content: Content, redelivery_of: int) -> Event:
        """Records an entry again, and asks for the repair of what that overwrites."""
        event = self._append(content, None, entry.origin, redelivery_of)
        self._index.of(content).repeat(event)
        return event

    def add_in_place_of(self, entry: Entry, content: Content) -> Event:
        self._index.of(content).discard(entry)
        return self.add(content, None)

    def add_copy(self, entry: Entry, content: Content) -> Event:
        """Records a repair's copy of an entry. The repair must give the topic's head to `commit` itself."""
        event = self._append(content, None, entry.origin)
        self._writes.append(self._rt.states.save_entry(event))
        return event

    def commit(self, *also: Write) -> None:
        super().commit(*self._index.writes(), *also)
