"""Today's truth about what a state event describes."""

from dataclasses import replace

from hookline.feed.event import Content, Event, EventStatus
from hookline.feed.feed import Snapshot
from hookline.log import tombstones
from hookline.platform.errors import Conflict
from hookline.runtime import Runtime
from hookline.state import index
from hookline.state.arrival import IndexedAppend
from hookline.state.index import topic_id
from hookline.store.dynamo import Refused


def as_newest(rt: Runtime, integration: str, content: Content) -> Content:
    """A producer's clock may run ahead of ours, and must not make the provider's answer look late."""
    topic = rt.states.topic(integration, topic_id(content)) if content.is_state else None
    if topic and topic.newest_us > max(content.occurred_us, rt.clock.now_ms() * 1000):
        return replace(content, occurred_us=topic.newest_us)
    return content


def rebuild(rt: Runtime, snapshot: Snapshot, append: IndexedAppend, event: Event) -> Event:
    name, window = topic_id(event.content), event.content.window
    topic = rt.states.topic(event.integration, name)
    entry = index.newest_cover(rt.states.entries(event.integration, topic), window) if topic and window else None
    erased = Conflict(f"the state that event {event.sequence} describes was erased")
    if topic is None or entry is None:
        raise erased
    content = rt.states.content(event.integration, topic, entry)
    if content is None:
        raise Refused
    if tombstones.erased_for_feed(rt.erasures, snapshot, [content]):
        raise erased
    append.ask_for_repair(name)
    return append.add_copy(topic, entry, content)[0]


def superseded_by(rt: Runtime, event: Event) -> int | None:
    """The sequence that now carries the truth for a superseded event's dates."""
    window = event.content.window
    if event.status is not EventStatus.SUPERSEDED or window is None:
        return None
    topic = rt.states.topic(event.integration, topic_id(event.content))
    cover = topic and index.newest_cover(rt.states.entries(event.integration, topic), window)
    return cover.sequence if cover else None
