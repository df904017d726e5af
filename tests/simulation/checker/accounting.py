"""What becomes of each event that is published: it is recorded once, kept as rejected, or ignored for a reason."""

from collections import Counter
from math import inf

from hookline.model.times import format_us
from tests.simulation.checker.facts import Facts


class AccountingJudge(Facts):
    def accounting(self):
        """Sequences have no gap, each event that the feed takes was recorded once, and only expiry removes one."""
        first = self.feed.first_sequence
        if sorted(self.feed.events) != list(range(first, first + len(self.feed.events))):
            yield f"the sequences do not run on from {first}: {sorted(self.feed.events)}"
        for key, times in Counter(event["key"] for event in self.feed.events.values()).items():
            if key and times > 1:
                yield f"{key} was recorded {times} times"
        for key, sequence in self.original.items():
            published = self.published.get(self.bodies[sequence]["data"])
            if published is None or published.key not in (key, None):
                yield f"{key} was not published to it with that data"
            elif not self._may_take(published, published.at_ms, self.feed.events[sequence]["recorded_ms"]):
                yield f"{key} was recorded, though the feed did not take it"
            elif published.occurred_us and self.bodies[sequence]["occurred_at"] != format_us(published.occurred_us):
                yield f"{key} was recorded with another time than it stated"
        twins = [each for each in self.history.twins if self.feed.id in each.targets]
        for published in (*self.published.values(), *twins):
            if self._was_dropped(published):
                yield f"key-{published.data} was not recorded"
        for sequence, event in self.feed.events.items():
            if event["gone"] and not event["expired"] and not self.deleted:
                yield f"event {sequence} has vanished"

    def _was_dropped(self, published):
        offers = [each for each in self._offers(published) if self._may_take(published, *each)]
        if not offers or self._was_surely_erased(published, min(offers)[0]):
            return False
        taken = [to_ms for from_ms, to_ms in offers if all(map(all, self._conditions(published, from_ms, to_ms)))]
        until_ms = min(taken, default=max(to_ms for _, to_ms in offers))
        cut_off = any(
            "disconnected" in each.statuses_between(min(offers)[0], until_ms) for each in (self.feed, self.main)
        )
        erasures = (a for a in self.feed.actions if a.erases(published) and a.end_ms >= published.at_ms)
        return self.tally.stands(
            not self._is_recorded(published),
            disconnected_meanwhile=not taken and cut_off,
            changed_meanwhile=not taken and not cut_off,
            erased_meanwhile=any(erasure.start_ms <= until_ms for erasure in erasures),
        )

    def _is_recorded(self, published):
        bodies = (self.bodies[sequence] for sequence in self.original.values())
        return any((body["data"], body["type"], body.get("resource")) == published.content for body in bodies)

    def _offers(self, published):
        """An event that is still kept as rejected is accounted for. One that was, has had until it left the bucket."""
        kept = [
            each for each in self.history.kept_of(published) if each.integration in (None, self.feed.id, self.main.id)
        ]
        ends_ms = [*(each.until_ms for each in kept), *(to_ms for _, to_ms in published.offers)]
        if not kept:
            return published.offers
        return [] if inf in ends_ms else [(published.at_ms, max(ends_ms))]

    def _was_surely_erased(self, published, by_ms):
        erasures = (a for a in self.feed.actions if a.erases(published) and a.confirmed)
        return any(published.last_ms < erasure.start_ms and erasure.end_ms < by_ms for erasure in erasures)

    def _may_take(self, published, from_ms, to_ms):
        return published.valid and all(map(any, self._conditions(published, from_ms, to_ms)))

    def _conditions(self, published, from_ms, to_ms):
        """For each condition of taking the event, whether it held by each reading between the two times."""
        feed, main = self.feed, self.main
        own, mains = feed.settings_between(from_ms, to_ms), main.settings_between(from_ms, to_ms)
        # An endpoint is owed only what came after it, however late that is taken.
        yield [feed.created_ms <= to_ms, *[False] * (feed.settings[0].landed_ms >= from_ms)]
        yield [True, not feed.main or feed.settings[0].landed_ms < published.at_ms]
        for each in (feed, main):
            yield [status != "disconnected" for status in each.statuses_between(from_ms, to_ms)]
        yield from self._subscribed(published, from_ms, to_ms)
        if published.audiences:
            joined = [{*a.audiences, *b.audiences} & {*published.audiences} for a in own for b in mains]
            # Each audience's members are read by themselves, so one who moves between two can be missed by both.
            yield [any(joined), bool(set.intersection(*joined or [set()]))]
