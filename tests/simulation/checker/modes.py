"""What batches, order by resource and a rate limit each promise besides."""

from itertools import combinations, pairwise

from tests.simulation.checker.facts import CLAIM_MS, Facts, accepted, attempt_of, order_of

HOUR_MS = 3_600_000


class ModeJudge(Facts):
    def batches(self):
        """A batch keeps to its limits and its id, and the next one is sized by what became of it."""
        for seen in self.feed.seen:
            policies, count = [each.policy for each in self._settings_for(seen)], len(seen.members)
            if not any(seen.is_list == (policy["batch_size"] > 1) for policy in policies):
                yield f"{seen.members} came in the wrong form"
            if count > 1 and not any(count <= p["batch_size"] and len(seen.body) <= p["batch_bytes"] for p in policies):
                yield f"{seen.members} was too large"
            if count > 1 and attempt_of(seen) >= min(3, self.policy["max_attempts"]):
                yield f"{seen.members} came together at attempt {attempt_of(seen)}"
        for one, other in combinations((seen for seen in self.sent if seen.is_list), 2):
            if (one.members == other.members) != (one.id == other.id):
                yield f"{one.members} and {other.members} have the ids {one.id} and {other.id}"
        for position, seen in enumerate(self.attempts):
            if len(seen.members) > 1 and not self._is_no_attempt(seen):
                problems = list(self._after_batch(seen, self.attempts[position + 1 :]))
                yield from problems * self.tally.stands(problems, unheard=not self._was_heard(seen))

    def _after_batch(self, seen, later):
        half = len(seen.members) // 2
        bound = later[:1] if self._refused(seen) else []
        if seen.status == 413 or seen.timed_out:
            bound += [each for each in later if each.start_ms < seen.end_ms + HOUR_MS]
        if too_large := [each.members for each in bound if len(each.members) > half]:
            yield f"{too_large[0]} came after {seen.members} had got {seen.status}"
        retry = next((each for each in later if not self._is_no_attempt(each)), None)
        if retry and accepted(retry) and retry.members == seen.members[:1] and retry.is_list and attempt_of(retry) > 2:
            rest = (each for each in later if each.members[0] in seen.members[1:] and len(each.members) > 1)
            if not self._refused(seen) and self._was_counted(retry) and (together := next(rest, None)):
                yield f"{together.members} did not go singly after {seen.members} had failed"

    def brake(self):
        """Once `parallel` resources have failed in a row, no more than a round and a probe start within one wait."""
        streak = []
        for seen in self.attempts:
            streak = [each for each in streak if self._still_counts(each, seen)]
            policy = self.feed.settings_at(seen.start_ms).policy
            if order_of(policy) == "resource":
                yield from self._within_streak(streak, seen, policy["parallel"])
                streak += [seen] * (not accepted(seen) and not self._is_no_attempt(seen))

    def _within_streak(self, streak, seen, parallel):
        failed, braked_ms = set(), None
        for each in sorted(streak, key=lambda each: each.end_ms):
            failed |= {self._resource_of(each)} if self._retried(each) else set()
            braked_ms = braked_ms or (each.end_ms if len(failed) >= parallel else None)
        if braked_ms is None or seen.start_ms <= braked_ms + CLAIM_MS:
            return
        waits = [*self.policy["retry_waits_seconds"], *self._retry_after_bounds]
        lately = [each for each in streak if each.start_ms > max(seen.start_ms - 1000 * min(waits), braked_ms)]
        if seen.start_ms < braked_ms + 1000 * min(waits) or len(lately) > parallel:
            yield f"event {seen.members[0]} came {seen.start_ms - braked_ms} ms after the endpoint was found dead"

    def _still_counts(self, failure, seen):
        """Whether the sender of `seen` must have known of the failure, and of nothing that cleared it."""
        since = [each for each in self.feed.seen if each.start_ms < seen.start_ms and accepted(each)]
        cleared = any(each.end_ms >= failure.start_ms - CLAIM_MS or self._outcome_may_be_lost(each) for each in since)
        return (
            self._was_counted(failure)
            and not cleared
            and not self._wait_was_ended(failure, seen.start_ms, of_line=False)
        )

    def quiet(self):
        """`Retry-After`, or a token endpoint that fails, stops all requests but those that were already picked."""
        for seen in self.attempts:
            wait_ms = self._quiet_ms(seen)
            later = [each for each in self.attempts if seen.end_ms < each.start_ms < seen.end_ms + wait_ms]
            if wait_ms and (excess := later[self._most_parallel - 1 :]):
                ended = self._wait_was_ended(seen, excess[0].start_ms, of_line=False)
                if self.tally.stands(True, unheard=not self._was_heard(seen), wait_ended=ended):
                    yield f"{excess[0].members} came {excess[0].start_ms - seen.end_ms} ms into the whole feed's wait"

    def _quiet_ms(self, seen):
        if not seen.arrived:
            return 1000 * self.policy["retry_waits_seconds"][0]
        bounds = self._retry_after_bounds
        return (
            1000 * sorted([*bounds, int(seen.retry_after)])[1]
            if seen.status == 429 and seen.retry_after and bounds
            else 0
        )

    def rate(self):
        """Requests of every kind are evenly spaced, across turns and crashes."""
        for before, after in pairwise(self.feed.seen):
            settings = self._settings(before.start_ms - CLAIM_MS, after.start_ms)
            rates = [each.policy["rate_per_second"] for each in settings]
            if "off" not in rates and after.start_ms - before.start_ms < 1000 / max(rates) - 2:
                yield f"{after.members} came {after.start_ms - before.start_ms} ms after {before.members}"

    @property
    def _retry_after_bounds(self):
        return [] if self.policy["retry_after_seconds"] == "off" else self.policy["retry_after_seconds"]

    def _was_counted(self, seen):
        return self._was_heard(seen) and not self._earned_a_repeat(seen)
