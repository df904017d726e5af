"""One transaction that adds events to a feed. Any that may be state events need its subclass, `IndexedAppend`."""

from dataclasses import replace

from hookline.model.event import Content, Event
from hookline.model.feed.feed import Snapshot
from hookline.model.observability import LogMessage, Metric
from hookline.model.partner.shape import ID_RANDOM_BYTES
from hookline.runtime import Runtime
from hookline.store.table import MAX_WRITE_BYTES, MAX_WRITES, Write


class Append:
    """A transaction that commits only if the counter is still as in `snapshot`, so no other append came between."""

    def __init__(self, rt: Runtime, snapshot: Snapshot, *, in_bulk: bool = False) -> None:
        self._rt = rt
        self._in_bulk = in_bulk
        self._snapshot = snapshot
        self._integration = snapshot.integration.id
        self._events: list[Event] = []
        self._writes: list[Write] = []
        self._reserved = 0
        self._bytes = 0

    @property
    def contents(self) -> list[Content]:
        return [event.content for event in self._events]

    def fits(self, content: Content, beside: int = 0) -> bool:
        """Returns whether the transaction has room for this event, and for `beside` more writes."""
        return self._has_room(beside + 2 + len(content.subjects), 2 * len(content.payload))

    def add(self, content: Content, key: str | None, redelivery_of: int | None = None) -> Event:
        return self._append(content, key, None, redelivery_of)

    def reserve(self, writes: int, size: int = 0) -> None:
        """Keeps room for writes that will be given to `commit`."""
        self._reserved += writes
        self._bytes += size

    def commit(self, *also: Write) -> None:
        if not self._events:
            return
        rt = self._rt
        counting = rt.integrations.count_to(self._snapshot, self._events[-1], in_bulk=self._in_bulk)
        rt.table.write(counting, *self._writes, *also)
        rt.telemetry.count(Metric.RECORDED, len(self._events))
        for event in self._events:
            rt.telemetry.log(
                LogMessage.RECORDED,
                integration=event.integration,
                event_id=event.id,
                sequence=event.sequence,
                **event.content.for_log,
            )

    def _append(self, content: Content, key: str | None, origin: int | None, redelivery_of: int | None = None) -> Event:
        sequence = self._snapshot.counter.last_sequence + len(self._events) + 1
        shape, clock = self._snapshot.integration.shape, self._rt.clock
        event = replace(
            shape.event(self._integration, sequence, content, clock.now_ms(), clock.random(ID_RANDOM_BYTES)),
            key=key,
            redelivery_of=redelivery_of,
            origin=(origin or sequence) if content.is_state else None,
            supersedable=content.is_state and self._snapshot.integration.policy.supersede,
        )
        self._events.append(event)
        self._writes += [self._rt.log.append(event), *self._rt.subjects.point_to(event)]
        self._bytes += 2 * len(content.payload) + len((event.extra or "").encode())
        return event

    def _has_room(self, writes: int, size: int) -> bool:
        return len(self._writes) + self._reserved + writes < MAX_WRITES and self._bytes + size < MAX_WRITE_BYTES
