"""Judges a run by the promises in docs/guarantees.md. It shares no code with Hookline but the receivers' `verify`."""

import json
from collections import Counter, defaultdict
from datetime import date, datetime
from itertools import pairwise

from hookline.verify import VerificationError, verify

INVOCATION_MS = 45_000
"""The longest that a claim can precede its request."""
ENDS_WAITS = {"resume", "retry_now", "skip"}


def violations(history):
    found = [f"the handlers raised {error!r}" for error in history.surprises]
    if not history.came_to_rest:
        found.append("the system never came to rest")
    found += [
        f"{p.key} is invalid but was not kept"
        for p in history.published
        if not p.valid and p.text not in history.rejected
    ]
    for feed in history.feeds.values():
        judge = Judge(feed, [published for published in history.published if feed.id in published.targets])
        checks = (
            judge.accounting,
            judge.endings,
            judge.requests,
            judge.order,
            judge.waits,
            judge.stops,
            judge.truth,
            judge.bounds,
        )
        found += [f"{feed.id}, {check.__name__}: {problem}" for check in checks for problem in check()]
    return found


def sequence_of(seen):
    return int(seen.headers["X-Hookline-Sequence"])


def attempt_of(seen):
    return int(seen.headers["X-Hookline-Delivery-Attempt"])


def accepted(seen):
    return seen.status is not None and 200 <= seen.status < 300


def days_of(body):
    window = body["window"]
    if window == "all":
        return range(1, 100)
    return range(date.fromisoformat(window["from"]).day, date.fromisoformat(window["to"]).day + 1)


class Judge:
    def __init__(self, feed, published):
        self.feed, self.policy, self.published = feed, feed.policy, published
        self.bodies = {sequence: json.loads(event["body"]) for sequence, event in feed.events.items()}
        self.sent = [seen for seen in feed.seen if sequence_of(seen)]
        self.tries = defaultdict(list)
        for seen in self.sent:
            self.tries[sequence_of(seen)].append(seen)
        self.original = {event["key"]: sequence for sequence, event in feed.events.items() if event["key"]}

    def accounting(self):
        """Sequences have no gap, and each valid event was recorded exactly once."""
        if sorted(self.feed.events) != list(range(1, len(self.feed.events) + 1)):
            yield f"the sequences have a gap: {sorted(self.feed.events)}"
        recorded = Counter(event["key"] for event in self.feed.events.values())
        for published in self.published:
            excused = published.valid and self._maybe_disconnected(published.at_ms, published.taken_ms)
            if recorded[published.key] != published.valid and not (excused and not recorded[published.key]):
                yield f"{published.key} was recorded {recorded[published.key]} times"
            elif recorded[published.key] and self.bodies[self.original[published.key]]["data"] != published.data:
                yield f"{published.key} has another event's data"

    def endings(self):
        """Every feed drains unaided, and every event ends for a valid reason."""
        if self.feed.stalled:
            yield f"events {self.feed.stalled} were stuck"
        reasons = {
            "delivered": lambda sequence: any(map(accepted, self.tries[sequence])),
            "dead": self._deserved_death,
            "superseded": self._is_covered,
            "cancelled": self._was_cut_off,
        }
        for sequence, event in self.feed.events.items():
            if not reasons.get(event["status"], lambda _: False)(sequence):
                yield f"event {sequence} ended {event['status']} without a reason"
            if event["status"] != "delivered" and any(
                accepted(s) and not s.sender.failed for s in self.tries[sequence]
            ):
                yield f"event {sequence} was accepted, but ended {event['status']}"

    def requests(self):
        """Every request is signed, and has its event's bytes."""
        for seen in self.feed.seen:
            try:
                verify(seen.body, seen.headers, self.feed.secret, now=seen.start_ms / 1000, tolerance_seconds=1)
            except VerificationError as error:
                yield f"event {sequence_of(seen)}: {error}"
            if sequence_of(seen) and seen.body != self.feed.events[sequence_of(seen)]["body"]:
                yield f"event {sequence_of(seen)} was sent with other bytes"

    def order(self):
        """Never more than `parallel` in flight, and an ordered feed never goes backwards."""
        for position, seen in enumerate(self.feed.seen):
            if sum(other.end_ms > seen.start_ms for other in self.feed.seen[:position]) >= self.policy["parallel"]:
                yield f"too many requests were in flight with event {sequence_of(seen)}"
        for before, after in pairwise(self.sent if self.policy["ordered"] else []):
            if sequence_of(after) < sequence_of(before):
                yield f"event {sequence_of(after)} was sent after {sequence_of(before)}"

    def waits(self):
        """No retry is early and no delivery repeated, unless a crash lost the outcome."""
        for line in [self.sent] if self.policy["ordered"] else self.tries.values():
            for before, after in pairwise(line):
                same = sequence_of(before) == sequence_of(after)
                if before.sender.failed and not (same and attempt_of(after) > attempt_of(before)):
                    continue
                if same and (accepted(before) or self._fatal(before)):
                    yield f"event {sequence_of(after)} was sent again after it had ended"
                elif after.start_ms < before.end_ms + self._wait_ms(before) and not self._wait_was_ended(before, after):
                    yield f"event {sequence_of(after)} came {after.start_ms - before.end_ms} ms after {before.status}"

    def stops(self):
        """After a hold or a disconnect, only requests already claimed arrive; and a cancelled event never does."""
        for stop in self._actions("hold", "disconnect"):
            resumed_ms = min((a.start_ms for a in self._actions("resume") if a.end_ms >= stop.start_ms), default=0)
            late = [seen for seen in self.feed.seen if stop.confirmed and stop.end_ms < seen.start_ms < resumed_ms]
            if len(late) > self.policy["parallel"] or any(s.start_ms > stop.end_ms + INVOCATION_MS for s in late):
                yield f"{len(late)} requests came after a {stop.name}"
            for seen in self.sent if stop.name == "disconnect" and stop.confirmed else []:
                if (
                    self._created_ms(sequence_of(seen)) < stop.start_ms - INVOCATION_MS
                    and seen.start_ms > stop.end_ms + INVOCATION_MS
                ):
                    yield f"event {sequence_of(seen)} was sent after it was cancelled"

    def truth(self):
        """A partner that keeps the highest sequence for each date ends with the producer's latest word."""
        if self._actions("disconnect"):
            return
        fetched = {s for s, event in self.feed.events.items() if event["status"] == "dead" and event["expired"]}
        kept, truth = {}, {}
        for sequence in sorted({sequence_of(seen) for seen in self.sent if accepted(seen)} | fetched):
            body = self.bodies[sequence]
            kept |= {(body["resource"], day): body["data"] for day in (days_of(body) if "window" in body else ())}
        states = [published for published in self.published if published.days and published.key in self.original]
        for published in sorted(states, key=lambda each: (each.occurred_us, self.original[each.key])):
            truth |= {(published.resource, day): published.data for day in published.days}
        if wrong := sorted(place for place in truth if kept.get(place) != truth[place]):
            yield f"the partner is left with stale data for {wrong[:3]}"

    def bounds(self):
        """Wake-ups and timers grow with staff's actions and the ladder's length, and not with events or retries."""
        rungs = 1 if self.policy["ordered"] else len(self.policy["retry_waits_seconds"]) + 1
        allowed = rungs + 2 * len(self.feed.actions[:-2])  # The last two are the closing resume and redelivery.
        if self.feed.most_timers > allowed + 1:
            yield f"{self.feed.most_timers} timers ran at once"
        if self.feed.most_wakeups > allowed + 6:
            yield f"{self.feed.most_wakeups} wake-ups were queued at once"

    def _actions(self, *names):
        return [action for action in self.feed.actions if action.name in names]

    def _created_ms(self, sequence):
        return round(datetime.fromisoformat(self.bodies[sequence]["created_at"]).timestamp() * 1000)

    def _maybe_disconnected(self, from_ms, to_ms):
        resumes = [action for action in self._actions("resume") if action.confirmed]
        return any(
            cut.start_ms <= to_ms and not any(cut.end_ms < r.start_ms and r.end_ms < from_ms for r in resumes)
            for cut in self._actions("disconnect")
        )

    def _retried(self, status):
        listed = self.policy["retry_statuses"]
        return status is None or not 400 <= status < 500 or listed == "all" or status in listed

    def _fatal(self, seen):
        refused = not self._retried(seen.status) and seen.status != 410
        return not accepted(seen) and (refused or attempt_of(seen) >= self.policy["max_attempts"])

    def _wait_ms(self, seen):
        if accepted(seen) or self._fatal(seen) or not self._retried(seen.status):
            return 0
        if seen.status == 429 and seen.retry_after and self.policy["retry_after_seconds"] != "off":
            return 1000 * sorted([*self.policy["retry_after_seconds"], int(seen.retry_after)])[1]
        ladder = self.policy["retry_waits_seconds"]
        return 1000 * ladder[min(attempt_of(seen), len(ladder)) - 1]

    def _wait_was_ended(self, before, after):
        since_ms = before.start_ms - INVOCATION_MS
        by_staff = any(a.end_ms >= since_ms and a.start_ms <= after.start_ms for a in self._actions(*ENDS_WAITS))
        pings = [seen for seen in self.feed.seen if not sequence_of(seen) and accepted(seen)]
        return by_staff or any(before.end_ms <= ping.start_ms <= after.start_ms for ping in pings)

    def _deserved_death(self, sequence):
        tries = self.tries[sequence]
        observed = any(self._fatal(seen) and attempt_of(seen) <= count for count, seen in enumerate(tries, 1))
        return observed or any(action.sequence == sequence for action in self._actions("skip"))

    def _is_covered(self, sequence):
        old = self.bodies[sequence]

        def rank(body):
            return body["occurred_at"], self.original[f"key-{body['data']}"], body["sequence"]

        return (
            self.policy["supersede"]
            and "window" in old
            and any(
                new.get("resource") == old["resource"]
                and rank(new) > rank(old)
                and set(days_of(old)) <= set(days_of(new))
                for new in self.bodies.values()
            )
        )

    def _was_cut_off(self, sequence):
        return any(cut.end_ms >= self._created_ms(sequence) for cut in self._actions("disconnect"))
