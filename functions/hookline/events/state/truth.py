"""Finds the newest state for the dates that a state event describes."""

from dataclasses import replace

from hookline.events.state.view import TopicView
from hookline.model.event import Content, Event, EventStatus
from hookline.model.state import index
from hookline.model.state.index import Entry, topic_id
from hookline.model.window import Dates, Window
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused


def as_newest(rt: Runtime, integration: str, content: Content) -> Content:
    """Returns the provider's content, dated so that it is not late even if a producer's clock runs ahead of ours."""
    topic = rt.states.topic(integration, topic_id(content)) if content.is_state else None
    if topic and topic.newest_us > max(content.occurred_us, rt.clock.now_ms() * 1000):
        return replace(content, occurred_us=topic.newest_us)
    return content


def stored(rt: Runtime, view: TopicView, event: Event) -> tuple[Entry, Content] | None:
    """Returns the newest stored state that covers a state event's dates, or None if it was erased or has expired."""
    if (entry := newest_cover(view, event)) is None:
        return None
    content = rt.states.contents(event.integration, view.topic, [entry]).get(entry)
    if content is None:
        raise Refused
    return entry, content


def superseded_by(rt: Runtime, event: Event) -> int | None:
    """Returns the sequence of the newest state that covers a superseded event's dates, if there is one."""
    if event.status is not EventStatus.SUPERSEDED or event.content.window is None:
        return None
    topic = rt.states.topic(event.integration, topic_id(event.content))
    cover = topic and newest_cover(TopicView(rt, event.integration, topic), event)
    return cover.sequence if cover else None


def newest_cover(view: TopicView, event: Event) -> Entry | None:
    if (window := event.content.window) is None:
        return None
    # Whatever covers a window includes its first date.
    return index.newest_cover(view.overlapping(Dates((Window(window.first, window.first),))), window)
