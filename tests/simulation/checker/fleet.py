"""What a replay, a pause after refusals, and the alerts and the count of the dead each promise."""

import re
from itertools import pairwise
from math import inf

from tests.simulation.checker.facts import Facts, order_of, sequence_of


class FleetJudge(Facts):
    def replays(self):
        """A run takes its originals once, in their first order, and leaves out none that a copy would undo.

        A state goes as it is today, so the check of the truth has the rest.
        """
        for run in self.feed.replays:
            copies = [(body["redelivery_of"], n) for n in run.copies if "redelivery_of" in (body := self.bodies[n])]
            taken = [original for original, _ in copies]
            if any(first >= second for first, second in pairwise(taken)):
                yield f"a run took {taken}"
            for original, copy in copies:
                body = self.bodies[original]
                if not self._is_taken_by(run, original):
                    yield f"event {original} was not asked for"
                if "window" not in body and self.bodies[copy]["data"] != body["data"]:
                    yield f"event {copy} has other data than event {original}"
            for sequence in self.feed.events if run.done_ms else ():
                if self._is_owed(sequence, run, copies) and self._was_left_out(sequence, run, sequence in taken):
                    yield f"a run left out event {sequence}"

    def _was_left_out(self, sequence, run, taken):
        published, meanwhile = self.published[self.bodies[sequence]["data"]], (run.action.start_ms, run.done_ms)
        if not self._may_get(published, *meanwhile):
            return False
        later = [n for n, body in self.bodies.items() if n > sequence and body.get("resource") == published.resource]
        left = (n for n in later if self.feed.events[n]["key"] and self.feed.events[n]["recorded_ms"] <= run.done_ms)
        overtakes = published.resource and not run.action.forced and any(not self._goes_too(n, run) for n in left)
        cancelled = self._was_cut_off(sequence) and self.feed.events[sequence]["ended_ms"] >= run.action.start_ms
        narrowed = not self._gets(published, *meanwhile)
        return self.tally.stands(
            not taken, would_overtake=overtakes, narrowed_meanwhile=narrowed, ended_in_flight=cancelled
        )

    def _goes_too(self, sequence, run):
        published = self.published[self.bodies[sequence]["data"]]
        free = self._gets(published, run.action.start_ms, run.done_ms) and not self._was_erased(sequence)
        stale = published.days and self._was_cut_off(sequence)
        stuck = published.days and self._lies_under_an_erased_state(sequence)
        return free and not (stale or stuck) and self._is_within(sequence, run.action.argument)

    def _lies_under_an_erased_state(self, sequence):
        """A copy of it would overwrite a newer state that was sent and then erased, and which no repair can send."""
        own = self.published[self.bodies[sequence]["data"]]
        others = ((n, self.published[body["data"]]) for n, body in self.bodies.items() if "window" in body)
        return any(
            each.resource == own.resource
            and {*each.days} & {*own.days}
            and self._rank(n) > self._rank(sequence)
            and self._was_erased(n)
            and self.carrying[n]
            for n, each in others
        )

    def _is_owed(self, sequence, run, copies):
        if "window" in self.bodies[sequence] or not self._is_within(sequence, run.action.argument):
            return False
        resource = self.bodies[sequence].get("resource")
        around = (self.bodies[copy] for original, copy in copies if original < sequence < copy)
        undone = resource and any(body.get("resource") == resource for body in around)
        expired = (self.feed.events[sequence]["ttl"] or inf) * 1000 <= run.done_ms
        kept = not (expired or self._was_erased(sequence) or self.feed.events[sequence]["status"] == "cancelled")
        return kept and (undone or sequence <= self.feed.last_sequence_at(run.action.start_ms))

    def refusals(self):
        """Once enough events in a row have died of a 4xx, no other is tried until a ping or staff end the pause."""
        limit, streak = self.policy["pause_after_refusals"], []
        for seen in self.attempts if limit != "off" else ():
            if len(streak) >= limit and not self._wait_was_ended(streak[-limit], seen.start_ms):
                yield f"event {sequence_of(seen)} came after {len(streak)} refusals"
            streak = [*streak, seen] if self._died_of_refusal(seen) else []

    def _died_of_refusal(self, seen):
        in_turn = order_of(self.feed.settings_at(seen.start_ms).policy) == "feed"
        dead = self.feed.events[sequence_of(seen)]["status"] == "dead"
        return in_turn and dead and self._refused(seen) and self._fatal(seen) and self._was_heard(seen)

    def dead_alerts(self):
        """The alerts that reach staff count, between them, each event that a sender gave up."""
        counted = sum(int(re.search(r"(\d+) dead event", alert)[1]) for alert in self.feed.alerts)
        given_up = sum("given_up_ms" in event for event in self.feed.events.values())
        if counted < given_up and not self.deleted:
            yield f"{given_up} were given up, and the alerts count {counted}"
        for alert in self.feed.alerts:
            if not any(alert in message and f"{self.feed.id} has" in message for message in self.history.alerts):
                yield f"staff never got: {alert}"

    def dead_count(self):
        """It counts the dead events that are kept whole, and have not been recorded again."""
        for at_ms, count, events in self.feed.dead_counts:
            dead = [each for each in events if each["status"] == "dead" and at_ms < each["ttl"] * 1000]
            if count != (waiting := sum(not (each["erased"] or each["redelivered"]) for each in dead)):
                yield f"{waiting} were counted as {count}"
