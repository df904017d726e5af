"""The producer's order: a target's events are recorded as they arrived, but each after its predecessor."""

from itertools import permutations
from math import inf

from tests.simulation.checker.facts import Facts
from tests.simulation.checker.posting import may_have_been_passed_over

MAX_WAIT_MS = 300_000


class ArrivalJudge(Facts):
    def arrival(self):
        """An event that is free to go is passed by none that reached Hookline later for the same target."""
        for (early, first), (late, second) in self._pairs():
            if self._must_precede(early, late) and self.tally.stands(first > second, **self._had_left(early, first)):
                yield f"key-{late.data} was recorded before key-{early.data}"

    def succession(self):
        """An event is recorded after its predecessor, unless that is 5 minutes late."""
        for (early, first), (late, second) in self._pairs():
            names_it = late.after == early.key and self._alone_has_key(early) and self._alone_has_key(late)
            if not names_it or late in self._chain(early) or self._was_kept(late):
                continue
            if not self._was_waited_out(early, late, first) and self.tally.stands(
                first > second, **self._had_left(early, first)
            ):
                yield f"key-{late.data} was recorded before its predecessor"

    def release(self):
        """The ingest that deals with an event also records those that wait for it in its lane."""
        for event, sequence in self._recorded():
            chain = self._chain(event)
            if event.audiences or not (event.deferred and self._is_whole(chain)):
                continue
            taken_ms = max(each.taken_ms for each in chain)
            is_late = self.feed.events[sequence]["recorded_ms"] > taken_ms
            if self.tally.stands(is_late, **self._had_left(event, sequence)):
                yield f"key-{event.data} waited on after its predecessor"

    def _recorded(self):
        for sequence in self.original.values():
            body = self.bodies[sequence]
            event = self.published[body["data"]]
            if event.target and event.content == (body["data"], body["type"], body.get("resource")):
                yield event, sequence

    def _pairs(self):
        return (pair for pair in permutations(self._recorded(), 2) if pair[0][0].target == pair[1][0].target)

    def _must_precede(self, early, late):
        if early.taken_ms < late.at_ms and not early.deferred:
            return True
        chain = self._chain(early)
        in_lane = late.source == early.source and self._is_whole(chain) and late not in chain
        return in_lane and all(each.arrival < late.arrival and not self._may_swap(each, late) for each in chain)

    def _may_swap(self, early, late):
        """Stated times may reorder the events of one batch."""
        timed = early.occurred_us and late.occurred_us and late.occurred_us < early.occurred_us
        return timed and any({early.text, late.text} <= batch for batch in self.history.batches)

    def _chain(self, event):
        """Returns the event, its predecessor, that one's predecessor and so on, as far as they were published."""
        chain = [event]
        while named := [each for each in self._with_key(event.target, chain[-1].after) if each not in chain]:
            chain.append(named[0])
        return chain

    def _is_whole(self, chain):
        """Whether the chain has a beginning, and all of it went through one lane to a target that existed."""
        first, targets = chain[-1], [each for each in self.history.feeds if each.id == chain[0].target]
        existed = all(f.removed_ms == inf and f.settings[0].landed_ms < min(e.at_ms for e in chain) for f in targets)
        in_lane = all(each.source and each.source == first.source for each in chain)
        read = all(e.valid and self._alone_has_key(e) and e.text not in self.history.dead_letters for e in chain[1:])
        return first.after in (None, first.key) and in_lane and read and (existed or not chain[1:])

    def _with_key(self, target, key):
        everything = (*self.history.published, *self.history.twins)
        return [each for each in everything if key and each.key == key and target in (each.target, *each.audiences)]

    def _alone_has_key(self, event):
        return (
            len(self._with_key(event.target, event.key)) == 1
            and sum(each.key == event.key for each in self.history.published) == 1
        )

    def _was_waited_out(self, early, late, sequence):
        """Whether `late`, or an event behind it, had waited its 5 minutes before `early` came."""
        ours = [each for each in self.history.published if each.target == late.target]
        since_ms = min(each.at_ms for each in ours if late in self._chain(each))
        one_lane = early.source and all(each.source == early.source for each in ours if each.deferred)
        came_ms = early.at_ms if one_lane else self.feed.events[sequence]["recorded_ms"]
        return came_ms >= since_ms + MAX_WAIT_MS

    def _was_kept(self, event):
        return bool(self.history.kept_of(event))

    def _had_left(self, event, sequence):
        """The ways in which an event loses its place: it is set aside, or ignored by one try and taken by another."""
        return {
            "set_aside": self._was_kept(event) or event.text in self.history.dead_letters,
            "passed_over": may_have_been_passed_over(event, self.feed.events[sequence], self.feed),
        }
