"""What is promised of every copy, whether a redelivery, a replay or a repair made it."""

from math import inf

from tests.simulation.checker.facts import Facts, accepted
from tests.support.doubles import FUNCTION_TIMEOUT_MS


class CopyJudge(Facts):
    def widening(self):
        """A copy obeys the types and the filter that hold when it is recorded."""
        for sequence, event in self._copies():
            read_ms = event["action"].start_ms if event["action"] else event["created_ms"] - FUNCTION_TIMEOUT_MS
            if not self._was_wanted(event, self.published[event["data"]], read_ms):
                yield f"the copy {sequence} is not subscribed to"

    def old_states(self):
        """A state from before a disconnection is not recorded again after it."""
        for sequence, event in self._copies():
            first = self.feed.events[self._origin(sequence)]
            cuts = (each.from_ms for each in self.feed.statuses if each.status == "disconnected")
            if "window" in self.bodies[sequence] and any(
                first["recorded_ms"] < at < event["recorded_ms"] for at in cuts
            ):
                yield f"the copy {sequence} is of a state from before a disconnection"

    def overtaking(self):
        """Unless staff force it, old data follows no later event about its resource that is not then sent again."""
        got = {n for seen in self.sent if accepted(seen) for n in seen.members}
        for sequence, event in self._copies():
            body, origin = self.bodies[sequence], self.first[event["data"]]
            if "window" in body or "resource" not in body or origin == sequence or event["action"].forced:
                continue
            about = {n: each for n, each in self.bodies.items() if each.get("resource") == body["resource"]}
            before = {each["data"] for n, each in about.items() if n in got and n < sequence}
            later = [data for data in before if self.first[data] > origin and not self.published[data].provided]
            overtaken = [data for data in later if not self._follows(data, sequence, about)]
            if self.tally.stands(overtaken, **self._grounds(sequence, overtaken)):
                yield f"the copy {sequence} of event {origin} overtook event {self.first[min(overtaken)]}"

    def _grounds(self, copy, overtaken):
        """A replay may be kept from sending the later ones, once it has sent this one."""
        event, resource = self.feed.events[copy], self.bodies[copy]["resource"]
        run = next((run for run in self.feed.replays if copy in run.copies), None)
        # One later event that cannot go keeps back all the others, since their copies would overtake it.
        origin = self.first[event["data"]]
        later = [
            each
            for data, each in self.published.items()
            if each.resource == resource and self.first.get(data, 0) > origin
        ]
        # A late state goes as the newer one that covers it, which may have been recorded before the copy's original.
        late = [self.first[data] for data in overtaken if self.published[data].days]
        states = (body for body in self.bodies.values() if "window" in body and body["resource"] == resource)
        later += [
            self.published[b["data"]] for b in states if any(self._rank(b["sequence"]) > self._rank(n) for n in late)
        ]
        to_come = overtaken and run and all(self._is_taken_by(run, self.first[data]) for data in overtaken)
        meanwhile = event["recorded_ms"], (run and run.done_ms) or inf
        ttls = [self.feed.events[self.first[data]]["ttl"] or inf for data in overtaken]
        return {
            "later_expired": ttls and not self.policy["ordered"] and max(ttls) * 1000 <= event["recorded_ms"],
            "interrupted": to_come and not run.done_ms,
            "narrowed_meanwhile": to_come and any(self._was_barred_later(each, event, meanwhile) for each in later),
            "erasure_unfinished": to_come and any(self._was_being_erased(each, *meanwhile) for each in later),
        }

    def _was_barred_later(self, published, copy, meanwhile):
        return self._was_wanted(copy, published, copy["action"].start_ms) and not self._gets(published, *meanwhile)

    def _was_being_erased(self, published, from_ms, to_ms):
        """Whether an erasure that covers it had begun by the second time, and none had finished by the first."""
        erasures = [a for a in self.feed.actions if a.erases(published) and a.end_ms >= published.at_ms]
        finished = any(a.confirmed and published.last_ms < a.start_ms and a.end_ms < from_ms for a in erasures)
        return not finished and any(a.start_ms <= to_ms for a in erasures)

    def _copies(self):
        return [(sequence, event) for sequence, event in self.feed.events.items() if not event["key"]]

    def _follows(self, data, copy, about):
        """Whether that event is recorded again behind the copy. A state goes as it is today, and so may be another."""
        behind = [body for sequence, body in about.items() if sequence > copy]
        return any(body["data"] == data or ("window" in body and self.published[data].days) for body in behind)
