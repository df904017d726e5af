"""What the check promises: a wrong secret or path costs a few events at most, and none after a change."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from tests.simulation.checker.facts import CLAIM_MS, Facts, accepted, sequence_of
from tests.simulation.checker.signatures import signing_secrets

_USUAL_LIMIT = 3


class _Cause(NamedTuple):
    what: str
    from_ms: int
    known_ms: int
    """A request that starts after this was claimed by a sender that knew of it."""


class CheckJudge(Facts):
    def checks(self):
        """After each cause a ping goes before the next event, and if that is refused no event goes unbidden."""
        if self._check_limit == "off":
            return
        for cause in (*self._changes_to_check(), *self._runs_of_refusals()):
            if first := next((seen for seen in self.sent if seen.start_ms > cause.known_ms), None):
                pings = [
                    s for s in self.feed.seen if not sequence_of(s) and cause.from_ms <= s.start_ms <= first.start_ms
                ]
                cleared = any(self._clears(ping, first) for ping in pings)
                if self.tally.stands(
                    not cleared, ping_without_token=self._lacked_a_token(cause.from_ms, first.start_ms)
                ):
                    yield f"event {sequence_of(first)} went unchecked after {cause.what}"

    def mistakes(self):
        """One mistake costs `check_after_refusals` events, and those that were in flight with the last of them."""
        costs = defaultdict(list)
        for seen in self._deaths() if self._check_limit != "off" else ():
            costs[seen.mistake] += [seen] * bool(seen.mistake and self._refused(seen))
        for deaths in filter(None, costs.values()):
            starts_ms = [seen.start_ms for seen in deaths]  # Parallel requests need not end as they began.
            meanwhile = min(starts_ms) - CLAIM_MS, max(starts_ms)
            resumed = any(each.action.name in ("resume", "retry_now") for each in self._touches(*meanwhile))
            sent_on = resumed or len(self._urls(*meanwhile)) > 1
            too_many = len(deaths) > self._check_limit + self._most_parallel - 1 + self._uncounted(deaths)
            if self.tally.stands(too_many, sent_on=sent_on, ping_without_token=self._lacked_a_token(*meanwhile)):
                yield f"one mistake cost the events {[sequence_of(seen) for seen in deaths]}"

    def _uncounted(self, deaths):
        """Returns how many of these deaths came before a 2xx that was in flight, and so were not in the last row."""
        first_ms = min(seen.start_ms for seen in deaths)
        earlier = (seen for seen in self.sent if accepted(seen) and seen.start_ms <= first_ms)
        stored_ms = [self.feed.events[sequence_of(seen)]["ended_ms"] for seen in earlier]
        died_ms = [self.feed.events[sequence_of(seen)]["given_up_ms"] for seen in deaths]
        breaks_ms = sorted(at_ms for at_ms in stored_ms if at_ms <= died_ms[-1]) if self._most_parallel > 1 else []
        rows = (sum(start < at_ms <= end for at_ms in died_ms) for start, end in pairwise([0, *breaks_ms]))
        return sum(min(row, self._check_limit - 1) for row in rows)

    @property
    def _check_limit(self):
        return self.policy.get(
            "check_after_refusals", "off" if self.policy["retry_statuses"] == "all" else _USUAL_LIMIT
        )

    def _changes_to_check(self):
        settings = self.feed.settings
        if settings[0].action and settings[0].action.link:
            yield _Cause("its partner added it", settings[0].from_ms, settings[0].from_ms)
        for (before, had), (after, has) in pairwise(zip(settings, signing_secrets(self.feed), strict=True)):
            changed = [name for name in ("url", "client", "headers") if getattr(before, name) != getattr(after, name)]
            changed += ["secret"] * (
                len(has) == 1 and any(s.surely_until_ms > after.from_ms and s.text != after.secret for s in had)
            )
            if changed:
                yield _Cause(f"a change of {changed[0]}", after.from_ms, after.landed_ms + CLAIM_MS)

    def _deaths(self):
        """The last request of each event that a sender gave up, in the order in which that was stored."""
        dead = sorted((event["given_up_ms"], n) for n, event in self.feed.events.items() if "given_up_ms" in event)
        tries = ([s for s in self.tries[n] if sequence_of(s) == n and s.start_ms <= at_ms] for at_ms, n in dead)
        return [each[-1] for each in tries if each]  # `endings` reports a death that had no request.

    def _runs_of_refusals(self):
        run = []
        for seen in self._deaths():
            died_ms = self.feed.events[sequence_of(seen)]["given_up_ms"]
            run = [each for each in [*run, seen] if not self._was_broken(each, died_ms)] if self._refused(seen) else []
            if len(run) >= self._check_limit:
                # The count may have begun before the run did. So the check, or the pause for refusals that takes its
                # place, may have been due at any of the run's deaths.
                deaths_ms = [self.feed.events[sequence_of(each)]["given_up_ms"] for each in run]
                paused = any(each.status == "paused" and each.from_ms in deaths_ms for each in self.feed.statuses)
                if not (paused and self.policy["pause_after_refusals"] != "off"):
                    yield _Cause(f"{len(run)} refusals", run[0].start_ms, died_ms + self._wait_for_a_place_ms)
                run = []

    @property
    def _wait_for_a_place_ms(self):
        """Under a rate limit, a request that was claimed beside others may start only after one of them has died."""
        paced = any(each.policy["rate_per_second"] != "off" for each in self.feed.settings)
        return CLAIM_MS if paced and self._most_parallel > 1 else 0

    def _was_broken(self, death, until_ms):
        """Whether a 2xx or a resume has come since this request began."""
        for seen in filter(accepted, self.sent):
            event = self.feed.events[sequence_of(seen)]
            stored_ms = event["ended_ms"] if self._most_parallel > 1 and event["status"] == "delivered" else 0
            if seen.start_ms <= until_ms and max(seen.end_ms, stored_ms) >= death.start_ms:
                return True
        meanwhile = death.start_ms - CLAIM_MS, until_ms
        resumed = any(each.action.name in ("resume", "retry_now") for each in self._touches(*meanwhile))
        return resumed or len(self._urls(*meanwhile)) > 1 or "active" in self.feed.statuses_between(*meanwhile)[1:]

    def _clears(self, ping, first):
        """A 2xx does. So does any answer to an active feed that would not give an event up, and staff's word."""
        if ping.in_doubt:
            return False
        statuses = self.feed.statuses_between(ping.start_ms, first.start_ms)
        resumes = (
            each for each in self._touches(ping.start_ms, first.start_ms) if each.action.name in ("resume", "retry_now")
        )
        overruled = "paused" in statuses and any(resumes)
        return (
            accepted(ping)
            or overruled
            or (
                not self._refused(ping)
                and "active" in self.feed.statuses_between(ping.start_ms - CLAIM_MS, ping.start_ms)
            )
        )

    def _lacked_a_token(self, from_ms, to_ms):
        clients = {each.client for each in self._settings(from_ms, to_ms)}
        return any(f.client in clients and not f.token and from_ms <= f.end_ms <= to_ms for f in self.history.fetches)
