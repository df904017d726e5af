"""Repairs a topic, so that for each date the event with the highest sequence is also the newest.

A partner keeps, for each date, the state event with the highest sequence. A late or redelivered event gets a high
sequence with old data. If it may overwrite newer data, its transaction marks its dates as *doubted* and starts this
job. The job records the overwritten entries again, lowest rank first, because each copy may overwrite others in turn.
It also drops the entries that a newer one covers. `model.state.plan` chooses both. Each step is one transaction, which
is conditional on the topic's token and stores the dates still in doubt, so the job can stop after any step.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from hookline.aws.clock import Budget
from hookline.events.gate import Gate
from hookline.events.state.arrival import IndexedAppend
from hookline.events.state.view import TopicView
from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.jobs import Repair
from hookline.model.state import index, plan
from hookline.model.state.index import Entry
from hookline.model.state.plan import Plan
from hookline.model.window import Dates
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import MAX_WRITE_BYTES, MAX_WRITES

_MAX_COPIED_BYTES = MAX_WRITE_BYTES // 2


def repair(rt: Runtime, job: Repair, budget: Budget) -> Repair | None:
    return None if TopicRepair(rt, job).run(budget) else job


class TopicRepair:
    """One run of a repair job, which keeps the topic's entries and its plan in memory between steps."""

    def __init__(self, rt: Runtime, job: Repair) -> None:
        self._rt = rt
        self._job = job
        self._view: TopicView | None = None
        self._plan = Plan()
        self._barred: set[int] = set()
        """The origins of the entries that may not be copied. Plans are made as if those were not there."""

    def run(self, budget: Budget) -> bool:
        """Does steps until the job is finished or the budget is spent. Returns whether the job is finished."""
        while not self._rt.optimistically(self._step):
            if budget.spent:
                return False
        return True

    def _step(self) -> bool:
        rt, job = self._rt, self._job
        topic = rt.states.topic(job.integration, job.topic)
        if topic is None:
            rt.table.write(rt.states.no_topic(job.integration, job.topic), rt.jobs.finish(job))
            return True
        # The entries are read again only if someone else changed them, so a busy feed cannot starve its repair.
        if self._view is None or self._view.topic.token != topic.token:
            self._view, self._plan = TopicView(rt, job.integration, topic), Plan()
        view = self._view
        self._plan = self._plan or plan.for_dates(view.topic.outline.doubted, partial(self._copyable, view))
        if drops := index.leading(self._plan.drops, MAX_WRITES - 1, MAX_WRITE_BYTES):
            self._drop(view, drops, self._plan.after(drops))
            return False
        snapshot = rt.integrations.snapshot(job.integration) if self._plan else None
        if snapshot and snapshot.feed.status is not FeedStatus.DISCONNECTED:
            self._copy(view, snapshot, _copies_that_fit(self._plan.copies))
            return False
        # The head is written too, so that an event which asks for repair just now cannot lose its job.
        head = rt.states.save_topic(job.integration, topic, view.topic.doubting(self._plan.doubted))
        rt.table.write(head, rt.jobs.finish(job))
        return True

    def _copyable(self, view: TopicView, dates: Dates) -> list[Entry]:
        return [entry for entry in view.overlapping(dates) if entry.origin not in self._barred]

    def _drop(self, view: TopicView, entries: Sequence[Entry], left: Plan) -> None:
        rt, integration = self._rt, self._job.integration
        touched = view.topic.changed(rt.clock.token(), [], entries).doubting(left.doubted)
        drops = [rt.states.drop_entry(integration, touched.id, entry) for entry in entries]
        rt.table.write(rt.states.save_topic(integration, view.topic, touched), *drops)
        view.change(touched, [], entries)
        self._plan = left

    def _copy(self, view: TopicView, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        rt, integration = self._rt, self._job.integration
        view.await_latest()
        contents = rt.states.contents(integration, view.topic, entries)
        if len(contents) < len(entries):
            self._view = None
            raise Refused
        bars = Gate(rt, snapshot).bars([(contents[entry], entry.origin) for entry in entries])
        if barred := {entry.origin for entry, bar in zip(entries, bars, strict=True) if bar}:
            self._barred, self._plan = self._barred | barred, Plan()
            return
        append, left = IndexedAppend(rt, snapshot), self._plan.after(entries)
        copies = [Entry.of(append.add_copy(entry, contents[entry])) for entry in entries]
        touched = view.topic.changed(rt.clock.token(), copies, []).doubting(left.doubted)
        append.commit(rt.states.save_topic(integration, view.topic, touched))
        view.change(touched, copies, [])
        self._plan = left


def _copies_that_fit(entries: Sequence[Entry]) -> list[Entry]:
    """Returns the first entries whose copies fit in one transaction, beside the head and the counter."""
    writes = accumulate(2 + len(entry.subjects) for entry in entries[:MAX_WRITES])
    return index.leading(entries, sum(total <= MAX_WRITES - 2 for total in writes), _MAX_COPIED_BYTES)
