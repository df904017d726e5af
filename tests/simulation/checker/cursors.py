"""What is promised to a partner who catches up by cursor."""

from math import inf

from tests.simulation.checker.facts import Facts


class CursorJudge(Facts):
    def catching_up(self):
        """A cursor passes no event that it is owed, and is told of a gap just when there is one."""
        if self.deleted:
            return
        for sequence, event in self.feed.events.items():
            if event["expired"] or event["erased"] or event["status"] in ("superseded", "cancelled"):
                continue
            if self.tally.stands(sequence not in self.feed.fetched, ended_in_flight=self._ended_in_flight(sequence)):
                yield f"the cursor passed event {sequence}"
        for each in self.feed.catch_ups:
            cuts = [cut for cut, last in self._disconnections() if each.after <= last and cut.from_ms <= each.end_ms]
            if not each.missed and any(cut.landed_ms < each.start_ms for cut in cuts):
                yield f"the cursor {each.after} was not told of a disconnection"
            if each.missed and not cuts and not self._passed_an_expired_one(each):
                yield f"nothing from {each.after + 1} to {each.reached} was missing"

    def _ended_in_flight(self, sequence):
        ended_ms = self.feed.events[sequence]["ended_ms"]
        meanwhile = any(c.start_ms <= ended_ms and c.after < sequence <= c.reached for c in self.feed.catch_ups)
        return meanwhile and (self._is_covered(sequence) or self._was_cut_off(sequence) or self._was_erased(sequence))

    def _disconnections(self):
        """Each with the last sequence before it. A namesake's deletion is one too."""
        feed, before = self.feed, self.feed.first_sequence - 1
        yield from [(feed.statuses[0], before)] * bool(before)
        for cut in (each for each in feed.statuses if each.status == "disconnected"):
            yield cut, max([before, *(n for n, event in feed.events.items() if event["recorded_ms"] <= cut.from_ms)])

    def _passed_an_expired_one(self, catch_up):
        passed = range(catch_up.after + 1, catch_up.reached + 1)
        return any((self.feed.events[each]["ttl"] or inf) * 1000 <= catch_up.end_ms for each in passed)
