"""Brings a topic back to where the highest sequence for each date is also the latest truth."""

from dataclasses import replace

from hookline.background.jobs import Repair
from hookline.feed.feed import FeedStatus, Snapshot
from hookline.log import tombstones
from hookline.platform.clock import Budget
from hookline.runtime import Runtime
from hookline.state import index
from hookline.state.arrival import IndexedAppend
from hookline.state.index import Entry, Topic
from hookline.store.dynamo import Refused
from hookline.store.table import MAX_WRITE_BYTES, MAX_WRITES


class TopicRepair:
    """Each step is one transaction, decided from the index as it is then. So it can stop or crash anywhere."""

    def __init__(self, rt: Runtime, job: Repair) -> None:
        self._rt = rt
        self._job = job
        self._topic: Topic | None = None
        self._entries: list[Entry] = []

    def run(self, budget: Budget) -> bool:
        """True once the topic is whole and the job is gone."""
        while not self._rt.optimistically(self._step):
            if budget.spent:
                return False
        return True

    def _step(self) -> bool:
        rt, job = self._rt, self._job
        topic = rt.states.topic(job.integration, job.topic)
        # The entries are read again only if someone else changed them, so a busy feed cannot starve its repair.
        if topic and topic != self._topic:
            self._topic, self._entries = topic, rt.states.entries(job.integration, topic)
        if topic is None:
            rt.table.write(rt.states.no_topic(job.integration, job.topic), rt.jobs.finish(job))
            return True
        if obsolete := index.leading(index.obsolete(self._entries), MAX_WRITES - 1, MAX_WRITE_BYTES):
            self._drop(topic, obsolete)
            return False
        entry = index.next_copy(self._entries)
        snapshot = rt.integrations.snapshot(job.integration) if entry else None
        if entry and snapshot and snapshot.feed.status is not FeedStatus.DISCONNECTED:
            self._copy(snapshot, topic, entry)
            return False
        # Conditional on the topic: an arrival that asks for repair just now must not lose its job.
        rt.table.write(rt.states.save_topic(job.integration, topic, topic), rt.jobs.finish(job))
        return True

    def _drop(self, topic: Topic, entries: list[Entry]) -> None:
        rt, integration = self._rt, self._job.integration
        touched = replace(topic, token=rt.clock.token())
        drops = [rt.states.drop_entry(integration, topic.id, entry) for entry in entries]
        rt.table.write(rt.states.save_topic(integration, topic, touched), *drops)
        self._topic, self._entries = touched, [entry for entry in self._entries if entry not in entries]

    def _copy(self, snapshot: Snapshot, topic: Topic, entry: Entry) -> None:
        content = self._rt.states.content(self._job.integration, topic, entry)
        if content is None:
            raise Refused
        if tombstones.erased_for_feed(self._rt.erasures, snapshot, [content]):
            self._drop(topic, [entry])  # The erasure has yet to get here.
            return
        append = IndexedAppend(self._rt, snapshot)
        event, touched = append.add_copy(topic, entry, content)
        append.commit()
        self._topic = touched
        self._entries = [Entry.of(event) if other == entry else other for other in self._entries]
