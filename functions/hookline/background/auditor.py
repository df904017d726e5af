"""Checks that the table is in a state which a correct run can leave, and mends what it can without breaking order."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from hookline.aws.clock import Budget
from hookline.events import report
from hookline.events.state import expiry
from hookline.model.event import Event, Retry
from hookline.model.feed import findings, transitions
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.findings import Fault, Finding, Position, Progress
from hookline.model.feed.lines import Line, line_of
from hookline.model.observability import LogMessage, Metric
from hookline.model.partner.policy import Order
from hookline.operations import counting
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import Write

_BUDGET_MS = 30_000
_PAGE = 1000
_RETRIES_CHECKED = 25
"""How many due retries are checked. A sender reads as many, so only these could hide the others from it."""


def audit_feeds(rt: Runtime, feeds: Sequence[tuple[Snapshot, Progress | None]]) -> None:
    """Audits the feeds that are due, the longest waiting first, until the budget is spent."""
    budget = Budget(rt.clock, _BUDGET_MS)
    known = ((snapshot, Progress.of(snapshot, stored)) for snapshot, stored in feeds)
    due = [(snapshot.feed.id, progress) for snapshot, progress in known if progress.is_due(snapshot, rt.clock.now_ms())]
    for integration, progress in sorted(due, key=lambda each: each[1].at_ms):
        if budget.spent:
            break
        # If refused, staff or a sender have changed the feed meanwhile, and the next sweep looks again.
        with rt.telemetry.surviving(integration=integration), suppress(Refused):
            began_ms, snapshot = rt.clock.now_ms(), rt.integrations.snapshot(integration)
            if snapshot and not snapshot.integration.deleting:
                _FeedAudit(rt, snapshot, began_ms, budget).run(Progress.of(snapshot, progress))


def needs_staff(rt: Runtime, finding: Finding) -> bool:
    snapshot = rt.integrations.snapshot(finding.integration)
    if snapshot is None or snapshot.integration.created_ms != finding.created_ms:
        return False
    if finding.fault is not Fault.STRANDED:
        return finding.fault is Fault.HOLE
    event = rt.log.get(finding.integration, finding.sequence)
    return event is not None and event.redelivered_as is None and not event.erased


class _FeedAudit:
    """One feed's audit. It has no lease, so it confirms each suspicion by a transactional read before reporting."""

    def __init__(self, rt: Runtime, snapshot: Snapshot, began_ms: int, budget: Budget) -> None:
        self._rt = rt
        self._snapshot = snapshot
        self._feed = snapshot.feed
        self._began_ms = began_ms
        self._budget = budget
        self._listed: set[Retry] = set()
        self._lines: dict[str, Line] = {}
        self._alerted = False

    def run(self, progress: Progress) -> None:
        seen, ended = progress.seen, progress.ended
        if not self._is_being_cancelled(progress):
            self._rt.log.await_touched(self._feed)
            retries = list(self._rt.log.all_retries(self._feed.id))
            self._listed = set(retries)
            self._check_retries(retries)
            waits = self._check_lines() or retries * (self._snapshot.order is Order.NONE)
            ended = self._check_log(ended, findings.ended_through(self._snapshot, waits))
            seen = max(seen, ended, key=lambda each: (each.sequence, each.floor_ms))
            seen = self._check_log(seen, self._snapshot.counter.last_sequence)
        if progress.is_first_of_day(self._snapshot, self._began_ms):
            expiry.start(self._rt, self._feed.id)
        counted = counting.add_up(self._rt, self._snapshot, self._budget)
        reached = Progress(progress.created_ms, self._began_ms, self._feed.cancelled_through, seen, ended, counted)
        self._rt.table.write(self._rt.audits.save_progress(self._feed.id, reached))

    def _is_being_cancelled(self, progress: Progress) -> bool:
        """Returns whether a disconnect is being stamped. A new one counts for a round, as its job may land late."""
        if self._feed.cancelled_through <= progress.ended.sequence:
            return False
        return self._feed.cancelled_through != progress.cancelled_through or self._rt.jobs.stamping(self._feed.id)

    def _check_retries(self, retries: list[Retry]) -> None:
        due = (retry for retry in retries if self._feed.retry_ms(retry) <= self._began_ms)
        suspects = list(islice(due, _RETRIES_CHECKED))
        events = self._rt.log.get_many(self._feed.id, [retry.sequence for retry in suspects], payloads=False)
        valid = [retry for retry in suspects if (event := events.get(retry.sequence)) and event.retry == retry]
        for retry in (each for each in suspects if each not in valid):
            event, listed = self._rt.log.with_retry(self._feed.id, retry.sequence, retry)
            if listed and (event is None or event.retry != retry):
                self._report(Fault.RETRY, retry.sequence, self._rt.log.drop_retry(self._feed.id, retry))
        if valid:
            self._rouse_if_asleep(valid[0])

    def _check_lines(self) -> list[Retry]:
        """Checks the first line, and returns every line's wait. One that moves meanwhile may be missed or doubled."""
        lines = list(self._rt.lines.by_due_time(self._feed)) if self._snapshot.order is Order.RESOURCE else []
        self._lines = {line.name: line for line in lines}
        for line in lines[:1]:
            if self._rt.lines.named(self._feed, [line.name]).get(line.name) == line:
                self._rouse_if_asleep(line.wait)
        return [line.wait for line in lines]

    def _rouse_if_asleep(self, wait: Retry) -> None:
        if findings.is_asleep(self._snapshot, wait, self._rt.clock.now_ms()):
            woken = transitions.rouse(self._feed, self._rt.clock.now_ms())
            self._report(Fault.RETRY, wait.sequence, self._rt.integrations.save_feed(self._feed, woken))

    def _check_log(self, at: Position, high: int) -> Position:
        for events in self._rt.log.pages(self._feed.id, at.sequence + 1, high, _PAGE, payloads=False):
            self._expire_pointers(events)
            for event in events:
                self._check_gap(at, event.sequence - 1)
                line = self._lines.get(line_of(event)) if self._lines else None
                if findings.is_forgotten(event, self._snapshot, listed=event.retry in self._listed, line=line):
                    if event.supersedable and self._rt.jobs.stamping(self._feed.id):
                        return at
                    self._end_if_forgotten(event)
                at = Position(event.sequence, max(at.floor_ms, event.created_ms))
                if self._budget.spent:
                    return at
        self._check_gap(at, high)
        caught_up = high >= self._snapshot.counter.last_sequence
        return Position(max(at.sequence, high), self._began_ms if caught_up else at.floor_ms)

    def _expire_pointers(self, events: Sequence[Event]) -> None:
        """Sets the expiry of ended events' subject pointers. The audit does this so that senders need not."""
        rt = self._rt

        def write(each: Write) -> None:
            with suppress(Refused):
                rt.table.write(each)

        rt.threads.each(write, [each for event in events for each in rt.subjects.expire_with(event)])

    def _check_gap(self, at: Position, through: int) -> None:
        if through > at.sequence and self._rt.clock.now_ms() < self._rt.settings.expiry_ms(at.floor_ms):
            finding = self._finding(Fault.HOLE, at.sequence + 1, through)
            if not self._rt.audits.knows(finding):
                self._commit(finding)

    def _end_if_forgotten(self, suspect: Event) -> None:
        rt = self._rt
        line = self._line_of(suspect)  # The line is read first, as an event ends before its line moves on.
        event, listed = rt.log.with_retry(self._feed.id, suspect.sequence, suspect.retry)
        if (
            event is None
            or event.retry != suspect.retry
            or not findings.is_forgotten(event, self._snapshot, listed=listed, line=line)
        ):
            return
        status = transitions.true_status(event, self._feed, covered=bool(rt.states.covered([event])))
        ended = transitions.give_up_forgotten(event, status, rt.expiry_ms())
        self._report(
            Fault.STRANDED if ended.stranded else Fault.UNSTAMPED, event.sequence, *rt.log.revise(event, ended)
        )
        report.finished(rt.telemetry, ended)

    def _line_of(self, event: Event) -> Line | None:
        """Returns the event's stored line. If senders cannot find the line, it is removed and None is returned."""
        lines, name = self._rt.lines, line_of(event)
        line = lines.named(self._feed, [name]).get(name) if self._snapshot.order is Order.RESOURCE else None
        if line and lines.is_unlisted(self._feed, line):
            self._report(Fault.RETRY, line.wait.sequence, *lines.replace(self._feed, line, None))
            return None
        self._lines |= {name: line} if line else {}
        return line

    def _report(self, fault: Fault, sequence: int, *mending: Write) -> None:
        self._commit(self._finding(fault, sequence, sequence), *mending)

    def _finding(self, fault: Fault, sequence: int, through: int) -> Finding:
        created_ms = self._snapshot.integration.created_ms
        return Finding(self._feed.id, created_ms, fault, sequence, through, self._rt.clock.now_ms())

    def _commit(self, finding: Finding, *mending: Write) -> None:
        rt = self._rt
        noted = rt.audits.add(finding, alert=not self._alerted)
        rt.table.write(rt.integrations.unrevised(self._snapshot), noted, *mending)
        self._alerted = True
        rt.telemetry.count(Metric.FINDINGS)
        about = {"sequence": finding.sequence, "through": finding.through}
        rt.telemetry.log(LogMessage.FINDING, integration=finding.integration, fault=finding.fault.value, **about)
