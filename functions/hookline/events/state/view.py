"""Reads a topic's entries as they are needed, each at most once."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from hookline.model.state import plan
from hookline.model.state.index import Entry, Name, Topic
from hookline.model.window import ALL, Dates, Window
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused

_EVERY_DATE = Dates((ALL,))


class TopicView:
    """A topic as its head was read, with the changes given to `change`, whether or not those are stored yet."""

    def __init__(self, rt: Runtime, integration: str, topic: Topic, *, stored: bool = True) -> None:
        self.topic = topic
        self.highest_read = 0
        """The highest sequence among the entries that came from the table."""
        self._rt = rt
        self._integration = integration
        self._as_read = topic
        self._stored = topic if stored else None
        self._starts_read = Dates() if stored else _EVERY_DATE
        self._entries: dict[Name, Entry | None] = {}
        """The entries known so far, by name. None stands for an entry that is gone."""
        self._names: list[Name] = []
        """The sorted names of the known entries that are not gone."""

    def outline_afresh(self) -> None:
        """Rebuilds the outline from every entry. Nothing else lowers its span after long windows have gone."""
        self.topic = replace(self.topic, outline=plan.outline_of(self.starting_in(ALL)))

    def starting_in(self, window: Window) -> list[Entry]:
        self._read_starts(Dates((window,)))
        return self._known(self._names_starting_in(window))

    def overlapping(self, dates: Dates) -> list[Entry]:
        outline = self.topic.outline
        starts, long = outline.starts(dates), [name for name in outline.long if dates.overlaps(Window(*name[:2]))]
        self._read_starts(starts)
        self._read_names(long)
        near = self._known(dict.fromkeys(chain(long, *map(self._names_starting_in, starts))))
        return [entry for entry in near if dates.overlaps(entry.window)]

    def await_latest(self) -> None:
        """Waits for the head's latest entries to land. Call it before adding one, which makes the head forget them."""
        self._read_names(mark[:3] for mark in self._as_read.latest)

    def confirm(self) -> None:
        """Raises `Refused` if the head was read while a change of it was landing."""
        if self._rt.states.landed_topic(self._integration, self.topic.id) != self._stored:
            raise Refused

    def change(self, topic: Topic, written: Sequence[Entry], dropped: Sequence[Entry]) -> None:
        self.topic = topic
        for entry in dropped:
            self._entries[entry.name] = None
            del self._names[bisect_left(self._names, entry.name)]
        for entry in written:
            self._put(entry)

    def _read_starts(self, starts: Dates) -> None:
        if unread := starts - self._starts_read:
            read = partial(self._rt.states.entries, self._integration, self._as_read)
            self._note(chain.from_iterable(self._rt.threads.each(read, unread)))
            self._starts_read |= unread

    def _read_names(self, names: Iterable[Name]) -> None:
        unread = [n for n in names if n not in self._entries and not self._starts_read.overlaps(Window(n[0], n[0]))]
        self._note(self._rt.states.named(self._integration, self._as_read, unread))
        for name in unread:
            self._entries.setdefault(name, None)

    def _note(self, read: Iterable[Entry]) -> None:
        for entry in read:
            self.highest_read = max(self.highest_read, entry.sequence)
            if entry.name not in self._entries:
                self._put(entry)

    def _put(self, entry: Entry) -> None:
        if self._entries.get(entry.name) is None:
            insort(self._names, entry.name)
        self._entries[entry.name] = entry

    def _names_starting_in(self, window: Window) -> list[Name]:
        return self._names[bisect_left(self._names, (window.first,)) : bisect_left(self._names, (window.last + 1,))]

    def _known(self, names: Iterable[Name]) -> list[Entry]:
        return [entry for name in names if (entry := self._entries.get(name))]
