"""What is promised of every copy, whether a redelivery, a replay or a repair made it."""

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
            first = self.feed.events[self.first[event["data"]]]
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
            unfinished = [run for run in self.feed.replays if sequence in run.copies and not run.done_ms]
            to_come = any(all(self._is_taken_by(run, self.first[data]) for data in overtaken) for run in unfinished)
            if self.tally.stands(overtaken, interrupted=overtaken and to_come):
                yield f"the copy {sequence} of event {origin} overtook event {self.first[min(overtaken)]}"

    def _copies(self):
        return [(sequence, event) for sequence, event in self.feed.events.items() if not event["key"]]

    def _follows(self, data, copy, about):
        """Whether that event is recorded again behind the copy. A state goes as it is today, and so may be another."""
        behind = [body for sequence, body in about.items() if sequence > copy]
        return any(body["data"] == data or ("window" in body and self.published[data].days) for body in behind)
