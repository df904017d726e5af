"""Removes every stored payload about one resource. Each call does a stretch of the work, and may be repeated."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from hookline.adapters.rejected import Rejected
from hookline.adapters.table import MAX_WRITE_BYTES, MAX_WRITES
from hookline.core import state_index, transitions
from hookline.core.event import EventStatus
from hookline.core.rejection import stated
from hookline.service import endings
from hookline.service.runtime import Budget, Runtime

_STRETCH_MS = 15_000
_INDEX_LAG_MS = 1000


class Erasure:
    def __init__(self, rt: Runtime, resource: str, integration: str | None) -> None:
        self._rt = rt
        self._resource = resource
        self._integration = integration and rt.existing(integration).integration.id
        self._budget = Budget(rt.clock, _STRETCH_MS)

    def count(self, after: str | None) -> tuple[int, str | None]:
        """How many events `run` would erase, and where to go on counting."""
        stored = sum(1 for _ in self._rt.log.about(self._resource, self._integration)) if after is None else 0
        rejected, next_after = self._rejected(after)
        return stored + len(self._fan_outs() if after is None else []) + len(rejected), next_after

    def run(self, after: str | None) -> tuple[int, str | None]:
        """How many events it erased, and the `after` for the next call. That is None once nothing is left."""
        if after is None:
            self._rt.clock.sleep_ms(_INDEX_LAG_MS)
        erased, found = 0, False
        for was_event in self._erase_from_table():
            erased, found = erased + was_event, True
            if self._budget.spent:
                break
        if found:
            return erased, after or ""  # Look again: a repair may have made a copy meanwhile.
        rejected, next_after = self._rejected(after)
        for each in rejected:
            self._rt.rejected.drop(each.id)
        return len(rejected), next_after

    def _erase_from_table(self) -> Iterator[bool]:
        rt = self._rt
        for job in self._fan_outs():
            rt.table.write(rt.jobs.finish(job))
            yield True
        # Events before the index, or the pending ones would pass for superseded.
        for integration, sequence in rt.log.about(self._resource, self._integration):
            if rt.optimistically(partial(self._erase_event, integration, sequence)):
                yield True
        for integration, topic in rt.states.about(self._resource, self._integration):
            while rt.optimistically(partial(self._erase_entries, integration, topic)):
                yield False

    def _erase_event(self, integration: str, sequence: int) -> bool:
        rt = self._rt
        snapshot, event = rt.integrations.snapshot(integration), rt.log.get(integration, sequence)
        if snapshot is None or event is None or event.content.resource != self._resource:
            return False
        if event.status is not EventStatus.PENDING:
            rt.table.write(*rt.log.revise(event, event, erase=True))
            return True
        status = transitions.standing(event, snapshot.feed, covered=bool(rt.states.covered([event])))
        status = EventStatus.CANCELLED if status is EventStatus.PENDING else status
        blocking = snapshot.integration.policy.ordered and event.attempts and sequence > snapshot.feed.passed
        feed = transitions.unblocked(snapshot.feed, rt.clock.now_ms()) if blocking else transitions.touch(snapshot.feed)
        ended = endings.end_for_staff(rt, snapshot, event, status, feed)
        rt.table.write(*rt.log.revise(ended, ended, erase=True))
        return True

    def _erase_entries(self, integration: str, name: str) -> bool:
        """Removes some of a topic. Its head goes last, because only the head can be found by resource."""
        states = self._rt.states
        topic = states.topic(integration, name)
        if topic is None:
            return False
        entries = states.entries(integration, topic)
        some = state_index.leading(entries, MAX_WRITES - 1, MAX_WRITE_BYTES)
        drops = [states.drop_entry(integration, name, entry) for entry in some]
        if len(drops) < len(entries):
            head = states.save_topic(integration, topic, replace(topic, token=self._rt.clock.token()))
        else:
            head = states.drop_topic(integration, topic)
        self._rt.table.write(head, *drops)
        return True

    def _fan_outs(self) -> list[str]:
        if self._integration:
            return []  # The audience's other members are still owed the event.
        return [job for job in self._rt.jobs.about(self._resource) if self._rt.jobs.get(job)]

    def _rejected(self, after: str | None) -> tuple[list[Rejected], str | None]:
        found = []
        for rejected in self._rt.rejected.each(after):
            ours = not self._integration or self._integration in stated(rejected.event, "integration")
            if ours and self._resource in stated(rejected.event, "resource"):
                found.append(rejected)
            if self._budget.spent:
                return found, rejected.id
        return found, None
