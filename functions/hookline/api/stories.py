"""What the API tells of an event beyond its stored fields, to its partner and to staff alike."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from hookline.api.views import AttemptView, LoggedAttempt
from hookline.events import backlog
from hookline.events.state import truth
from hookline.model.event import Event
from hookline.model.feed.explanations import Carried, requests_for, story
from hookline.model.feed.feed import Snapshot
from hookline.runtime import Runtime


class BatchView(BaseModel):
    size: int
    first_sequence: int
    last_sequence: int


class RequestView(LoggedAttempt):
    attempt: int | None = Field(description="Null for a batch that did not count as an attempt of this event")
    batch: BatchView | None = Field(description="Set if this was a batch of several events, and failed")

    @classmethod
    def carrying(cls, event: Event, request: Carried) -> "RequestView":
        held = sorted(request.batch.sequences) if request.batch else []
        return cls(
            **dict(AttemptView.of(request.attempt)),
            response=event.recent_responses.get(request.number or 0),
            attempt=request.number,
            batch=BatchView(size=len(held), first_sequence=held[0], last_sequence=held[-1]) if held else None,
        )


class Story(BaseModel):
    story: str = Field(description="What has become of it, or what it waits for, in a few sentences")
    waits_behind: int | None = Field(description="The pending event that must be settled before it can go")
    failed_requests: int = Field(description="Its failed attempts, and the other failed batches that held it")


class WholeStory(Story):
    attempt_log: list[LoggedAttempt]
    requests: list[RequestView] = Field(description="Its attempts, and the failed batches that held it, oldest first")
    superseded_by: int | None = Field(description="The sequence that now carries the truth for its dates")


def of_each(rt: Runtime, snapshot: Snapshot, events: Sequence[Event]) -> list[Story]:
    return [told for told, _ in _told(rt, snapshot, events)]


def whole(rt: Runtime, snapshot: Snapshot, event: Event) -> WholeStory:
    ((told, requests),) = _told(rt, snapshot, [event])
    return WholeStory(
        **dict(told),
        attempt_log=LoggedAttempt.all_of(event),
        requests=[RequestView.carrying(event, each) for each in requests],
        superseded_by=truth.superseded_by(rt, event),
    )


def _told(rt: Runtime, snapshot: Snapshot, events: Sequence[Event]) -> list[tuple[Story, list[Carried]]]:
    batches = rt.notes.failed_batches(snapshot.feed.id, [event.sequence for event in events])
    blockers, now_ms = backlog.blockers(rt, snapshot, events), rt.clock.now_ms()

    def tell(event: Event) -> tuple[Story, list[Carried]]:
        requests, behind = requests_for(event, batches), blockers.get(event.sequence)
        text = story(snapshot, event, requests, behind, rt.settings.company, now_ms)
        failed = sum(not each.attempt.outcome.ok for each in requests)
        return Story(story=text, waits_behind=behind, failed_requests=failed), requests

    return list(map(tell, events))
