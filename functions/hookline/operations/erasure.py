"""Erases every payload with one label, a resource or a subject, that Hookline had received when the erasure began.

A payload may also be in a queue, or about to be copied or sent, so an erasure takes four steps. It writes a dated
tombstone, which drops any earlier event that arrives later. It raises each feed's counter version, which refuses an
append that was decided before the tombstone existed. It erases what is stored in audiences, in feeds and among the
rejected events. Last, it waits until any request that a sender had claimed has started or never will.

Each call does a stretch of this work and returns its place. Any call may be repeated.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from hookline.aws.clock import Budget
from hookline.events import endings, labelled, tombstones
from hookline.events.state import audiences, removal
from hookline.model.errors import Invalid
from hookline.model.event import Event, EventStatus, Label
from hookline.model.feed import transitions
from hookline.model.feed.feed import CLAIM_MS, Counter, Snapshot
from hookline.model.intake.arrivals import Arrival
from hookline.model.jobs import FanOut, Recheck
from hookline.model.names import main_of
from hookline.model.state import index
from hookline.model.state.index import Entry
from hookline.model.times import DAY_MS, MINUTE_MS
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.rejected import Rejected

_STRETCH_MS = 12_000
_QUEUED_MS = 30 * DAY_MS
"""How much longer a tombstone is kept than a rejected event, since a message can wait 14 days in each queue."""
_REJECTED_PER_STEP = 100
_PLACE = re.compile(r"([0-9]{1,15})/(queued|feeds|rejected)/([A-Za-z0-9_.-]{0,97})")


@dataclass(frozen=True, slots=True)
class _Place:
    """How far an erasure has come. Callers carry it from one stretch to the next."""

    began_ms: int
    stage: str = "queued"
    after: str = ""

    def __str__(self) -> str:
        return f"{self.began_ms}/{self.stage}/{self.after}"

    @classmethod
    def parse(cls, text: str) -> "_Place":
        if (match := _PLACE.fullmatch(text)) is None:
            raise Invalid("after must be the next_after of the call before")
        return cls(int(match[1]), match[2], match[3])


class Erasure:
    def __init__(self, rt: Runtime, label: Label, integration: str | None) -> None:
        self._rt = rt
        self._label = label
        self._integration = integration and rt.existing(integration).integration.id
        self._budget = Budget(rt.clock, _STRETCH_MS)
        self._erased = 0

    def count(self, after: str | None) -> tuple[int, str | None]:
        """Returns how many events `run` would erase, as far as the index knows, and the next call's `after`."""
        place, stored = _Place(self._rt.clock.now_ms(), "rejected") if after is None else _Place.parse(after), 0
        if after is None:
            stored = self._count_in_feeds() + len(self._fan_outs(place)) + len(self._deferred(place))
        rejected, reached = self._rejected(place)
        return stored + len(rejected), str(reached) if reached else None

    def run(self, after: str | None) -> tuple[int, str | None]:
        """Erases for a while. Returns how many events it erased, and the next call's `after`, or None at the end."""
        rt, place = self._rt, self._begin() if after is None else _Place.parse(after)
        if place.stage == "queued":
            place = self._erase_queued(place)
        if place.stage == "feeds":
            place = self._erase_from_feeds(place)
        if place.stage != "rejected" or self._budget.spent:
            return self._erased, str(place)
        rejected, reached = self._rejected(place)
        for each in rejected:
            rt.rejected.drop(each.id)
        if reached is None:
            rt.clock.sleep_ms(CLAIM_MS + 1)  # After this wait, a claimed request has started or never will.
        return self._erased + len(rejected), str(reached) if reached else None

    def _begin(self) -> _Place:
        rt = self._rt
        place = _Place(rt.clock.now_ms())
        tombstone = partial(rt.erasures.begin, self._label, self._integration, place.began_ms)
        rt.optimistically(lambda: rt.table.write(*tombstone(rt.expiry_ms() + _QUEUED_MS)))
        rt.table.write(rt.jobs.leave_to_sweeper(Recheck(place.began_ms // MINUTE_MS), rt.clock.now_ms()))
        return place

    def _erase_queued(self, place: _Place) -> _Place:
        """Erases the audiences' states, and the events that wait in the table to be recorded."""
        rt, fan_outs = self._rt, self._fan_outs(place)
        for owner, topic in () if self._integration else audiences.topics_naming(rt, self._label, fan_outs):
            while rt.optimistically(partial(_erase_entries, rt, owner, topic, self._label, place.began_ms)):
                if self._budget.spent:
                    return place
        # The fan-outs come after the states, because an emptied one no longer leads to its topic.
        for emptying in (*map(rt.jobs.erase, fan_outs), *map(rt.deferred.erase, self._deferred(place))):
            with suppress(Refused):  # It has just been dealt with.
                rt.table.write(emptying)
                self._erased += 1
            if self._budget.spent:
                return place
        return replace(place, stage="feeds")

    def _count_in_feeds(self) -> int:
        return sum(map(len, self._labelled(self._scopes()).values()))

    def _scopes(self) -> Sequence[str | None]:
        """Returns the feeds to search, or [None] for all. An endpoint that is added later meets the tombstone."""
        return self._rt.integrations.family(self._integration) if self._integration else [None]

    def _labelled(self, scopes: Sequence[str | None]) -> dict[str, list[int]]:
        return dict(chain.from_iterable(labelled.events(self._rt, self._label, each).items() for each in scopes))

    def _erase_from_feeds(self, place: _Place) -> _Place:
        rt, label = self._rt, self._label
        scopes = self._scopes()
        sequences: dict[str, list[int]] = {}
        topics: dict[str, set[str]] = defaultdict(set)
        if not label.is_subject:  # One index lists a resource's events in every feed, so it is read once.
            sequences = self._labelled(scopes)
            for integration, topic in chain.from_iterable(rt.states.about(label.text, each) for each in scopes):
                topics[integration].add(topic)
        family = [each for each in scopes if each and each > place.after]
        for integration in family if self._integration else rt.integrations.ids(place.after or None):
            feed = _FeedErasure(rt, integration, label, place.began_ms)
            for was_event in feed.steps(set(sequences.get(integration, ())), topics[integration]):
                self._erased += was_event
                if self._budget.spent:
                    return place
            place = replace(place, after=integration)
            if self._budget.spent:
                return place
        return _Place(place.began_ms, "rejected")

    def _fan_outs(self, place: _Place) -> list[FanOut]:
        if self._integration:
            return []  # The audience's other members are still owed the event.
        about = (job for job in self._rt.jobs.fan_outs() if self._label in job.content.labels)
        return [job for job in about if job.content.received_ms <= place.began_ms]

    def _deferred(self, place: _Place) -> list[Arrival]:
        listed = ((each, each.publication.content) for each in self._rt.deferred.listed())
        about = [
            each for each, content in listed if self._label in content.labels and content.received_ms <= place.began_ms
        ]
        return [each for each in about if self._reaches({each.target.owner})]

    def _reaches(self, integrations: set[str]) -> bool:
        return not self._integration or self._integration in {*integrations, *map(main_of, integrations)}

    def _rejected(self, place: _Place) -> tuple[list[Rejected], _Place | None]:
        found = []
        for each in self._rt.rejected.each(place.after):
            if self._reaches(each.integrations) and each.received_ms <= place.began_ms and self._label in each.labels:
                found.append(each)
            if self._budget.spent:
                return found, replace(place, after=each.id)
        return found, None


def recheck(rt: Runtime, job: Recheck) -> Recheck | None:
    """Drops the erased among a page of rejected events, since ingest may die before it checks one that it stored."""
    reached = None
    for rejected in islice(rt.rejected.each(job.after), _REJECTED_PER_STEP):
        reached = rejected.id
        if tombstones.erased_rejected(rt.erasures, rejected):
            rt.rejected.drop(rejected.id)
    return replace(job, after=reached) if reached else None


class _FeedErasure:
    def __init__(self, rt: Runtime, integration: str, label: Label, began_ms: int) -> None:
        self._rt = rt
        self._integration = integration
        self._label = label
        self._began_ms = began_ms

    def steps(self, sequences: set[int], topics: set[str]) -> Iterator[bool]:
        """Erases these events and topics, and those the index lacks. Yields whether each change erased an event."""
        rt, integration, label = self._rt, self._integration, self._label
        counter = rt.integrations.fence(integration, rt.clock.now_ms())
        if counter is None:
            return
        for event in self._recent(counter):
            if label in event.content.labels:
                sequences.add(event.sequence)
                topics.add(index.topic_id(event.content))
            elif not (label.is_subject or event.content.resource):
                # An interrupted run may have erased this event's resource without reaching its topic.
                topics.add(index.topic_id(replace(event.content, resource=label.text)))
        pointed_to = rt.subjects.topics(integration, label.text) if label.is_subject else []
        sequences.update(rt.subjects.events(integration, label.text) if label.is_subject else ())
        # Events are erased before their state entries, or the pending ones would look superseded.
        for sequence in sorted(sequences):
            if rt.optimistically(partial(self._erase_event, sequence)):
                yield True
        for topic in sorted({*rt.states.existing(integration, topics), *pointed_to}):
            while rt.optimistically(partial(_erase_entries, rt, integration, topic, label, self._began_ms)):
                yield False

    def _recent(self, counter: Counter) -> Iterator[Event]:
        since_ms = self._began_ms - labelled.INDEX_LAG_MS
        if counter.recorded_ms is not None and counter.recorded_ms < since_ms:
            return iter(())
        return labelled.recorded_since(
            self._rt, self._integration, counter.first_sequence, counter.last_sequence, since_ms
        )

    def _erase_event(self, sequence: int) -> bool:
        rt = self._rt
        event = rt.log.get(self._integration, sequence)
        if event is None or self._label not in event.content.labels or event.content.received_ms > self._began_ms:
            return False
        # The feed is read with all its writes landed, or a sender could still claim an event that looks ended here.
        snapshot = rt.integrations.landed_snapshot(self._integration)
        if snapshot and event.status is EventStatus.PENDING and not snapshot.feed.has_delivered(sequence):
            event = self._cancel(snapshot, event)
        if event.content.is_state:  # After a crash, only the subject's pointers would lead to the topic.
            rt.subjects.await_topic(self._integration, event.content.subjects, index.topic_id(event.content))
        if self._label.is_subject and event.content.resource and event.is_original:
            # The trace is written first and alone, so that whoever finds the event erased also finds its trace.
            rt.table.write(rt.erasures.leave_trace(event, rt.expiry_ms() + _QUEUED_MS))
        rt.table.write(*rt.log.revise(event, event, erase=True), *rt.subjects.drop(event))
        return True

    def _cancel(self, snapshot: Snapshot, event: Event) -> Event:
        rt, feed = self._rt, snapshot.feed
        status = transitions.true_status(event, feed, covered=bool(rt.states.covered([event])))
        status = EventStatus.CANCELLED if status is EventStatus.PENDING else status
        blocking = bool(event.attempts) and event.sequence > feed.cancelled_through
        return endings.end_for_staff(rt, snapshot, event, status, unblocks=blocking)


def _erase_entries(rt: Runtime, owner: str, topic: str, label: Label, began_ms: int) -> bool:
    def covered(entries: list[Entry]) -> list[Entry]:
        named = [entry for entry in entries if not label.is_subject or label.text in entry.subjects]
        return [entry for entry in named if entry.received_ms <= began_ms]

    return removal.remove_some(rt, owner, topic, covered, [label.text] * label.is_subject)
