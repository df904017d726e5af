"""Pointers from a subject's hash to the events and topics of a feed that name the subject.

An item has one place in an index, and an event may have ten subjects. So these are items of their own.

Audiences are too many to ask one by one, so the pointers to their topics are gathered under the subject. The resource
of such a topic has a pointer too, because an audience keeps no log that could make up for the index's lag.
"""

import hashlib
from collections.abc import Sequence

from hookline.model.event import Content, Event, Label
from hookline.model.names import is_audience
from hookline.model.state.index import Topic, topic_id
from hookline.model.times import DAY_MS
from hookline.store.codec import ttl
from hookline.store.schema import Partition
from hookline.store.table import Delete, Key, Put, Store, Update, Write

_OUTLAST_MS = 30 * DAY_MS
"""How long a pointer outlives its event, which must be found until DynamoDB deletes it, perhaps days late."""


class SubjectStore(Store):
    def events(self, integration: str, subject: str) -> list[int]:
        """Returns the sequences of the events that name the subject, in order. Some may have expired."""
        return [int(name) for name in self._names(integration, subject, "event")]

    def topics(self, integration: str, subject: str) -> list[str]:
        """Returns the ids of the topics that have had an entry which names the subject."""
        return self._names(integration, subject, "topic")

    def audiences_topics(self, label: Label) -> list[tuple[str, str]]:
        """Returns the audience's id and the topic's id, for each topic of any audience that has named the label."""
        names = (item["sk"].split("#") for item in self._table.all(_across_audiences(label.text)))
        return [(owner, topic) for owner, kind, topic in names if kind == ("topic" if label.is_subject else "head")]

    def await_audiences_topics(self, owner: str, states: Sequence[Content]) -> None:
        """Returns once no pointer to the topics of an audience's states is still landing."""
        keys = [_key(owner, state.resource or "", f"head#{topic_id(state)}") for state in states]
        keys += [_key(owner, each, f"topic#{topic_id(state)}") for state in states for each in state.subjects]
        self._table.get_landed(keys, only=("v",))

    def await_topic(self, integration: str, subjects: Sequence[str], topic: str) -> None:
        """Returns once no pointer from these subjects to the topic is still landing."""
        self._table.get_landed([_key(integration, each, f"topic#{topic}") for each in subjects], only=("v",))

    def point_to(self, event: Event) -> list[Write]:
        return [Put(key, {}) for key in _event_keys(event)]

    def point_to_topic(self, integration: str, subject: str, topic: str) -> Write:
        return Put(_key(integration, subject, f"topic#{topic}"), {})

    def point_to_head(self, owner: str, topic: Topic) -> list[Write]:
        return [Put(key, {}) for key in _head_keys(owner, topic)]

    def expire_with(self, event: Event) -> list[Write]:
        """Returns writes that set the pointers' expiry. Commit each alone: it is refused if its pointer was erased."""
        if event.expires_ms is None:
            return []
        return [Update(key, {"ttl": ttl(event.expires_ms + _OUTLAST_MS)}, {"pk": key[0]}) for key in _event_keys(event)]

    def drop(self, event: Event) -> list[Write]:
        return [Delete(key) for key in _event_keys(event)]

    def drop_topic(self, integration: str, subject: str, topic: str) -> Write:
        return Delete(_key(integration, subject, f"topic#{topic}"))

    def drop_head(self, owner: str, topic: Topic) -> list[Write]:
        return [Delete(key) for key in _head_keys(owner, topic)]

    def _names(self, integration: str, subject: str, kind: str) -> list[str]:
        pk, prefix = _key(integration, subject, kind)
        return [item["sk"].rpartition("#")[2] for item in self._table.all(pk, between=(f"{prefix}#", f"{prefix}$"))]


def _event_keys(event: Event) -> list[Key]:
    return [_key(event.integration, subject, f"event#{event.sequence:016d}") for subject in event.content.subjects]


def _head_keys(owner: str, topic: Topic) -> list[Key]:
    return [_key(owner, topic.resource, f"head#{topic.id}")] if is_audience(owner) else []


def _key(owner: str, label: str, rest: str) -> Key:
    if is_audience(owner):
        return _across_audiences(label), f"{owner}#{rest}"
    return Partition.SUBJECT + owner, f"{_hash(label)}#{rest}"


def _across_audiences(label: str) -> str:
    return f"{Partition.SUBJECT}@{_hash(label)}"


def _hash(label: str) -> str:
    return hashlib.sha256(label.encode()).hexdigest()[:32]
