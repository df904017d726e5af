"""The promises that hold under every policy."""

from itertools import pairwise
from math import inf

from tests.simulation.checker.facts import CLAIM_MS, Facts, accepted, attempt_of, order_of, sequence_of


class Judge(Facts):
    def endings(self):
        """Every feed drains unaided, and every event is stamped with an end that has a valid reason."""
        if self.tally.stands(self.feed.stalled, swept=self.feed.lost_a_wakeup):
            yield f"events {self.feed.stalled} were stuck"
        reasons = {
            "pending": lambda sequence: self.deleted,
            "delivered": lambda sequence: any(map(accepted, self.tries[sequence])),
            "dead": self._deserved_death,
            "superseded": lambda sequence: self._is_covered(sequence) or self._was_erased(sequence),
            "cancelled": lambda sequence: self._was_cut_off(sequence) or self._was_erased(sequence),
        }
        for sequence, event in self.feed.events.items():
            if not reasons[event["status"]](sequence):
                yield f"event {sequence} ended {event['status']} without a reason"
            answers = [attempt.answer for attempt in event["attempts"]]
            if sum(answer in (200, 204) for answer in answers) != (event["status"] == "delivered"):
                yield f"event {sequence} ended {event['status']} with the answers {answers}"
            if answered := [seen for seen in self.tries[sequence] if accepted(seen) and not self._outlived_feed(seen)]:
                lost = all(map(self._outcome_may_be_lost, answered))
                purged_unstamped = self.deleted and event["status"] == "pending" and sequence in self.feed.receipted
                if self.tally.stands(event["status"] != "delivered" and not purged_unstamped, lost_outcome=lost):
                    yield f"event {sequence} was accepted, but ended {event['status']}"

    def _outlived_feed(self, seen):
        return self.feed.deleted_ms <= max(seen.end_ms, seen.sender.ended_ms)

    def requests(self):
        """Every request has its event's bytes, and goes to the present URL."""
        for seen in self.feed.seen:
            stored = b",".join(self.feed.events[sequence]["body"] for sequence in seen.members if sequence)
            if stored and seen.body != (b'{"data":[%b]}' % stored if seen.is_list else stored):
                yield f"event {sequence_of(seen)} was sent with other bytes"
            if seen.headers["X-Hookline-Sequence"] != str(seen.members[-1]):
                yield f"event {sequence_of(seen)} was sent under another sequence"
            urls = [each.url for each in self._settings_for(seen)]
            if self.tally.stands(seen.url != urls[-1], old_settings=len(set(urls)) > 1) or seen.url not in urls:
                yield f"event {sequence_of(seen)} went to an old URL"

    def order(self):
        """Never more than `parallel` in flight, or one of a line. No request passes over an event that then goes."""
        for position, seen in enumerate(self.feed.seen):
            policy, earlier = self.feed.settings_at(seen.start_ms).policy, self.feed.seen[:position]
            if sum(other.end_ms > seen.start_ms for other in earlier) >= policy["parallel"]:
                yield f"too many requests were in flight with event {sequence_of(seen)}"
            if seen.members != sorted(set(seen.members)):
                yield f"{seen.members} is not ascending"
            if order_of(policy) == "none" or not sequence_of(seen):
                continue
            for other in (other for other in earlier if sequence_of(other)):
                if order_of(policy) == "resource" and self._resource_of(other) != self._resource_of(seen):
                    continue
                if other.end_ms > seen.start_ms:
                    yield f"event {sequence_of(seen)} was in flight with event {sequence_of(other)} of its line"
                if passed := [n for n in seen.members if n < other.members[-1] and n not in other.members]:
                    yield f"event {passed[0]} was sent after {other.members[-1]}"

    def leases(self):
        """A request has its whole timeout within its sender's time, and so within the lease."""
        for seen in self.feed.seen:
            until_ms = seen.start_ms + 1000 * self.policy["timeout_seconds"]
            if until_ms > min(seen.leased_until_ms, seen.sender.deadline_ms) and seen.start_ms < self.feed.deleted_ms:
                yield f"event {sequence_of(seen)} could have outlasted its sender or the lease"

    def waits(self):
        """No retry is early and no delivery repeated, unless a crash lost the outcome."""
        for sequence, carrying in self.carrying.items():
            for before, _ in pairwise(carrying):
                if self.tally.stands(accepted(before), lost_outcome=self._outcome_may_be_lost(before)):
                    yield f"event {sequence} was sent again after it had been accepted"
        pairs = [pair for line in self.lines.values() for pair in pairwise(line)]
        for before, after in pairs:
            same = sequence_of(before) == sequence_of(after)
            lost = self._outcome_may_be_lost(before) and not (same and attempt_of(after) > attempt_of(before))
            # A 2xx that seemed lost may be stored late. Its repeat's failure then leaves the line nothing to wait for.
            earlier = (each for each in self.carrying[sequence_of(before)] if each.start_ms < before.start_ms)
            lost = lost or (not same and any(accepted(each) and self._outcome_may_be_lost(each) for each in earlier))
            if self._fatal(before) and self._urls(before.end_ms, after.start_ms) == {before.url}:
                if self.tally.stands(same, lost_outcome=lost):
                    yield f"event {sequence_of(after)} was sent again after it had ended"
            elif wait_ms := self._wait_ms(before):
                ended = self._wait_was_ended(before, min(after.start_ms, before.end_ms + wait_ms))
                if self.tally.stands(after.start_ms < before.end_ms + wait_ms, lost_outcome=lost, wait_ended=ended):
                    yield f"event {sequence_of(after)} came {after.start_ms - before.end_ms} ms after {before.status}"

    def stops(self):
        """Once staff have stopped a feed or ended an event, only requests that were already claimed arrive."""
        for stop in self._confirmed("hold", "disconnect", "delete"):
            resumes = [action.start_ms for action in self._actions("resume") if action.end_ms >= stop.start_ms]
            resumed_ms = inf if stop.name == "delete" else min(resumes, default=inf)
            late = [seen for seen in self.feed.seen if stop.end_ms < seen.start_ms < resumed_ms]
            if stop.name == "disconnect":
                late += [s for s in self.sent if s.start_ms >= max(resumed_ms, stop.end_ms) and self._precedes(s, stop)]
            if len(late) > self._most_parallel or any(seen.start_ms > stop.end_ms + CLAIM_MS for seen in late):
                yield f"events {[sequence_of(seen) for seen in late]} came after a {stop.name}"
        for before, after in pairwise(self.feed.statuses):
            by_staff = after.action and after.action.name in ("resume", "disconnect", "delete")
            if before.status in ("held", "disconnected") and not by_staff and not self.feed.main:  # See `following`.
                yield f"it went from {before.status} to {after.status} by itself"
        for skip in self._confirmed("skip"):
            if any(seen.start_ms > skip.end_ms + CLAIM_MS for seen in self.carrying[skip.argument]):
                yield f"event {skip.argument} was sent after it was skipped"

    def erasure(self):
        """Nothing received before an erasure began is stored or sent after it returns. Later events are left alone."""
        for erase in self._confirmed("erase"):
            about = (each for each in self.published.values() if erase.erases(each))
            erased = {each.data for each in about if each.last_ms < erase.start_ms}
            for seen in self.sent:
                if seen.start_ms > erase.end_ms and any(event["data"] in erased for event in seen.events):
                    yield f"event {sequence_of(seen)} was sent after it was erased"
            for stored in self.stored:
                if stored.until_ms > erase.end_ms and stored.data in erased and erase.end_ms < self.feed.deleted_ms:
                    yield f"key-{stored.data} was stored after it was erased"
        for sequence, event in self.feed.events.items():
            if event["erased"] and not self._was_erased(sequence):
                yield f"event {sequence} lost its payload"
            if event["erased"] and event["keeps_answers"]:
                yield f"event {sequence} was erased, and its answers were not"

    def deletion(self):
        """A deletion finishes, and leaves no payload."""
        if self.deleted and self.feed.removed_ms == inf:
            yield "it never finished"
        elif left := [stored.data for stored in self.stored if stored.until_ms > self.feed.removed_ms]:
            yield f"the payloads {left} were left"

    def bounds(self):
        """Wake-ups and timers grow with staff's actions and the ladder's length, and not with events or retries."""
        ordered = all(order_of(each.policy) == "feed" for each in self.feed.settings)
        rungs = 1 if ordered else len(self.policy["retry_waits_seconds"]) + 2
        allowed = rungs + 2 * len(self.feed.actions[: None if self.deleted else -2])  # Not the closing two.
        if self.feed.most_timers > allowed + 1:
            yield f"{self.feed.most_timers} timers ran at once"
        if self.feed.most_wakeups > allowed + 6:
            yield f"{self.feed.most_wakeups} wake-ups were queued at once"
