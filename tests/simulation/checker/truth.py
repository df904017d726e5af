"""The latest truth: a partner that keeps the highest sequence for each date ends with the producer's latest word."""

from collections import defaultdict
from math import inf

from hookline.model.times import DAY_MS
from tests.simulation.checker.facts import Facts, accepted, days_of
from tests.simulation.history import START_MS


class TruthJudge(Facts):
    def truth(self):
        """For each date the log ends on the latest state, and the partner has got that."""
        about, got = defaultdict(list), {n for seen in self.sent if accepted(seen) for n in seen.members}
        for sequence, body in sorted(self.bodies.items()):
            for day in days_of(body) if "window" in body else ():
                about[body["resource"], min(day, 10)].append(sequence)  # Later days are all alike.
        for place, sequences in about.items():
            latest = self.bodies[max(sequences, key=self._rank)]["data"]
            carriers = [n for n in sequences if self.bodies[n]["data"] == latest]
            if self._ends_stale(carriers, sequences):
                yield f"the log ends on stale data for {place}"
            elif self._is_missing(carriers[-1], max(got.intersection(sequences), default=0) in carriers, got):
                yield f"the partner is left with stale data for {place}"

    def _ends_stale(self, carriers, sequences):
        events = self.feed.events
        behind = [
            n for n in sequences if n > carriers[-1] and (events[n]["status"] != "superseded" or self.carrying[n])
        ]
        return self.tally.stands(
            behind,
            repair_cut_off=behind and self._was_cut_off(carriers[0]),
            repair_barred=behind and self._may_be_barred(carriers[-1]),
            repair_erased=behind and any(self._was_erased(n) for n in sequences if n >= carriers[-1]),
            repair_expired=behind and self._had_expired(carriers[-1], events[behind[0]]["recorded_ms"]),
        )

    def _had_expired(self, sequence, at_ms):
        """Whether the state's window and its event had both been over for the retention, which is one day here."""
        ttl, last_day = self.feed.events[sequence]["ttl"], days_of(self.bodies[sequence])[-1]
        return ttl is not None and max(ttl * 1000, START_MS + (last_day + 1) * DAY_MS) <= at_ms

    def _may_be_barred(self, sequence):
        """Whether a copy of it may fall outside the subscription, or did with the state provider's data."""
        event = self.feed.events[sequence]
        state = self.published[event["data"]]
        answers = (
            p for p in self.published.values() if p.provided and (p.resource, p.days) == (state.resource, state.days)
        )
        return not all(self._gets(each, event["recorded_ms"], inf) for each in (state, *answers))

    def _is_missing(self, last, ends_right, got):
        event = self.feed.events[last]
        given_up = last not in got and (self._was_cut_off(last) or self._was_erased(last))
        barred = event["status"] == "dead" and self._may_be_barred(last)
        expired = event["status"] == "dead" and event["expired"]
        return self.tally.stands(
            last not in got and not ends_right, state_given_up=given_up, state_expired=expired, state_barred=barred
        )
