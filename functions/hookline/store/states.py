"""The state index: each topic's head, and its entries in order of their first date."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hookline.model.event import Content, Event, EventStatus
from hookline.model.state.index import Entry, Name, Outline, Topic, topic_id
from hookline.model.window import ALL, Dates, Window
from hookline.store.codec import content_values, read_content
from hookline.store.schema import Partition
from hookline.store.table import ABSENT, ConditionCheck, Delete, Item, Key, Put, Store, Update, Write, key_of

_TOPICS_PAGE = 200
_ENTRY = ("occurred", "sequence", "size", "received", "subjects")


class StateStore(Store):
    def topic(self, integration: str, topic: str) -> Topic | None:
        item = self._table.get((_pk(integration), topic))
        return _read_topic(item) if item else None

    def landed_topic(self, integration: str, topic: str) -> Topic | None:
        return next(map(_read_topic, self._table.get_landed([(_pk(integration), topic)]).values()), None)

    def existing(self, integration: str, topics: Iterable[str]) -> list[str]:
        keys = [(_pk(integration), topic) for topic in sorted(topics)]
        return [topic for _, topic in self._table.get_landed(keys, only=("v",))]

    def about(self, resource: str, integration: str | None) -> Iterator[tuple[str, str]]:
        """Yields the integration and id of each topic about a resource."""
        for pk, sk in self._table.keys_about(resource, (_pk(integration or ""), _pk(integration or "~"))):
            yield pk.removeprefix(Partition.STATE), sk

    def has_any(self, integration: str) -> bool:
        return any(self._table.pages(_pk(integration), size=1, only=("v",)))

    def with_window_ending(self, integration: str, before: int, after: str | None) -> tuple[list[str], str | None]:
        """Reads a page. Returns the topics with a window that ends before that day, and the next page's `after`."""
        items = next(self._table.pages(_pk(integration), after=after, size=_TOPICS_PAGE, only=("v",)), [])
        names = (item["sk"].split("#") for item in items)
        topics = {name[0] for name in names if len(name) > 1 and int(name[2]) < before}
        return sorted(topics), items[-1]["sk"] if items else None

    def not_outlined(self, integration: str, after: str | None) -> tuple[list[str], str | None]:
        """Reads a page. Returns the topics whose `outlined` is not their token, and the next page's `after`."""
        pages = self._table.pages(_pk(integration), after=after, size=_TOPICS_PAGE, only=("token", "outlined"))
        items = next(pages, [])
        topics = [item["sk"] for item in items if item.get("token") != item.get("outlined")]
        return topics, items[-1]["sk"] if items else None

    def entries(self, integration: str, topic: Topic, starting_in: Window = ALL) -> list[Entry]:
        """Returns the entries that start in a window, as of `topic` or later. Some may have been dropped already.

        Whoever adds an entry has waited for those before, so only the latest can still be landing.
        """
        between = f"{topic.id}#{starting_in.first:07d}#", f"{topic.id}#{starting_in.last:07d}$"
        items = {key_of(i): i for i in self._table.all(_pk(integration), between=between, only=_ENTRY)}
        unseen = {mark for mark in topic.latest if starting_in.first <= mark[0] <= starting_in.last}
        if topic.latest and (unseen := unseen - {_read_entry(item).mark for item in items.values()}):
            items |= self._table.get_landed([_key(integration, topic.id, mark[:3]) for mark in sorted(unseen)], _ENTRY)
        return [_read_entry(item) for _, item in sorted(items.items())]

    def named(self, integration: str, topic: Topic, names: Sequence[Name]) -> list[Entry]:
        """Returns the entries with these names that are stored, waiting for any that is still landing."""
        keys, landing = {name: _key(integration, topic.id, name) for name in names}, {m[:3] for m in topic.latest}
        items = self._table.get_many([key for name, key in keys.items() if name not in landing], _ENTRY)
        items |= self._table.get_landed([key for name, key in keys.items() if name in landing], _ENTRY)
        return list(map(_read_entry, items.values()))

    def contents(self, integration: str, topic: Topic, entries: Sequence[Entry]) -> dict[Entry, Content]:
        """Returns the content of each entry that is still stored."""
        keys = {entry: _key(integration, topic.id, entry.name) for entry in entries}
        items = self._table.get_many(list(keys.values()))
        return {
            entry: replace(read_content(items[key]), resource=topic.resource)
            for entry, key in keys.items()
            if key in items
        }

    def page(self, owner: str, after: str | None, size: int) -> tuple[list[tuple[Entry, Content]], str | None]:
        """Reads `size` items. Returns the states among them, and the next page's `after` unless that was all."""
        items = self._table.first(_pk(owner), size, after=after)
        resources = {item["sk"]: item["resource"] for item in items if "#" not in item["sk"]}
        entries = [(item["sk"].partition("#")[0], item) for item in items if "#" in item["sk"]]
        heads = self._table.get_many([(_pk(owner), topic) for topic, _ in entries if topic not in resources])
        resources |= {topic: head["resource"] for (_, topic), head in heads.items()}
        states = [
            (_read_entry(item), replace(read_content(item), resource=resources[topic]))
            for topic, item in entries
            if topic in resources
        ]
        return states, items[-1]["sk"] if len(items) == size else None

    def covered(self, events: Sequence[Event]) -> set[int]:
        """Returns the sequences of the pending events that a newer event or a copy has replaced in the index."""
        keys = _keys(event for event in events if event.supersedable and event.status is EventStatus.PENDING)
        landed = self._landed_before(keys)
        items = self._table.get_many(list(keys.values()), only=("sequence",))
        # An event may have landed before its own entry, which then is missing, or still names the event that it copies.
        unsure = [key for sequence, key in keys.items() if key not in items and sequence not in landed]
        items |= self._table.get_landed(unsure, only=("sequence",))
        return {sequence for sequence, key in keys.items() if key not in items or items[key]["sequence"] > sequence}

    def copied_after(self, events: Iterable[Event], sequence: int) -> set[int]:
        """Returns the sequences of the superseded events whose state a copy above `sequence` now carries."""
        keys = _keys(event for event in events if event.content.is_state and event.status is EventStatus.SUPERSEDED)
        items = self._table.get_many(list(keys.values()), only=("sequence",))
        return {each for each, key in keys.items() if key in items and items[key]["sequence"] > sequence}

    def save_topic(self, integration: str, old: Topic | None, new: Topic) -> Write:
        key, values = (_pk(integration), new.id), _topic_values(new)
        return Update(key, values, {"token": old.token}) if old else Put(key, values, ABSENT)

    def drop_topic(self, integration: str, old: Topic) -> Write:
        return Delete((_pk(integration), old.id), {"token": old.token})

    def no_topic(self, integration: str, topic: str) -> Write:
        return ConditionCheck((_pk(integration), topic), ABSENT)

    def save_entry(self, event: Event) -> Write:
        # The head names the resource. Naming it here too would bill a write to the resource index for every entry.
        entry = Entry.of(event)
        values = content_values(event.content) | {"resource": None, "sequence": entry.sequence, "size": entry.size}
        return Put(_key(event.integration, topic_id(event.content), entry.name), values)

    def drop_entry(self, integration: str, topic: str, entry: Entry) -> Write:
        return Delete(_key(integration, topic, entry.name))

    def _landed_before(self, keys: Mapping[int, Key]) -> set[int]:
        """Returns the sequences whose entries a head proves to have landed. A head is read only if it serves two."""
        heads = {sequence: (pk, sk.partition("#")[0]) for sequence, (pk, sk) in keys.items()}
        shared = [head for head, uses in Counter(heads.values()).items() if uses > 1]
        topics = {head: _read_topic(item) for head, item in self._table.get_many(shared).items()}
        return {sequence for sequence, head in heads.items() if head in topics and sequence < topics[head].landed_below}


def _pk(integration: str) -> str:
    return Partition.STATE + integration


def _key(integration: str, topic: str, name: Name) -> Key:
    first, last, origin = name
    return _pk(integration), f"{topic}#{first:07d}#{last:07d}#{origin}"


def _keys(events: Iterable[Event]) -> dict[int, Key]:
    return {event.sequence: _key(event.integration, topic_id(event.content), Entry.of(event).name) for event in events}


def _topic_values(topic: Topic) -> Item:
    outline = topic.outline
    return {
        "resource": topic.resource,
        "newest": topic.newest_us,
        "token": topic.token,
        "latest": topic.latest[-1] if topic.latest else None,
        "with_latest": topic.latest[:-1] or None,
        "outlined": None,
        "span": outline.span,
        "long": outline.long or None,
        "doubted": [(window.first, window.last) for window in outline.doubted] or None,
    }


def _read_topic(item: Item) -> Topic:
    latest = (*item.get("with_latest", ()), item["latest"]) if "latest" in item else ()
    return Topic(item["sk"], item["resource"], item["newest"], item["token"], latest, _read_outline(item))


def _read_outline(item: Item) -> Outline:
    """Format 1 kept no outline, and format 2 named the token for which one held. With none, all is in doubt."""
    if "span" not in item or item.get("outlined", item["token"]) != item["token"]:
        return Outline(ALL.span, (), Dates((ALL,)))
    return Outline(item["span"], item.get("long", ()), Dates.of(Window(*ends) for ends in item.get("doubted", ())))


def _read_entry(item: Item) -> Entry:
    first, last, origin = map(int, item["sk"].split("#")[1:])
    place = Window(first, last), item["occurred"], origin, item["sequence"]
    return Entry(*place, item["size"], item.get("received", 0), item.get("subjects", ()))
