"""What a sync promises, and what is promised of all that waits or is kept outside the feeds."""

from math import inf

from hookline.model.times import format_us
from tests.simulation.checker.facts import Facts, days_of

_LANDING_MS = 90_000
"""How long an item can still be read after its deletion was decided."""


class SyncJudge(Facts):
    def adoption(self):
        """A state from elsewhere is one that the feed's audiences or main feed held, and it outranks no newer one."""
        for sequence in filter(self._is_adopted, self.feed.events):
            event = self.feed.events[sequence]
            state, meanwhile = self.published[event["data"]], (event["action"].start_ms, event["recorded_ms"])
            held = (each for each in self._held_for(*meanwhile, surely=False) if each.feed is not self.feed)
            if state.data not in {each.data for each in held}:
                yield f"event {sequence} was no state of its audiences"
            for newer in (n for n in self.original.values() if n < sequence and self._is_newer(n, state)):
                if self._rank(sequence) > self._rank(newer) and self._is_held(newer, event["recorded_ms"]):
                    yield f"event {sequence} outranks event {newer}"

    def syncs(self):
        """A sync that returns has recorded each state that the partner gets, unless a newer one covers it."""
        for sync in (each for each in self._confirmed("sync") if each.end_ms < self.feed.deleted_ms):
            since = {each["data"] for each in self.feed.events.values() if each["recorded_ms"] >= sync.start_ms}
            for held in self._held_for(sync.start_ms, sync.end_ms, surely=True):
                state = self.published[held.data]
                cuts_ms = [each.from_ms for each in (held.feed or self.feed).statuses if each.status == "disconnected"]
                stale = held.feed and any(held.from_ms <= at_ms <= sync.end_ms for at_ms in cuts_ms)
                wanted = self._gets(state, sync.start_ms, sync.end_ms) and not (stale or self._may_be_erased(state))
                if wanted and state.data not in since and not self._has_cover(state, sync.end_ms):
                    yield f"a sync left out key-{state.data}"

    def _held_for(self, from_ms, to_ms, *, surely):
        """Yields the stored states of the feed, its main feed and their audiences, at all or at some of that time."""
        some = all if surely else any
        feeds = (self.feed, self.main)
        for each in (each for each in self.history.stored if each.kind == "STATE"):
            joined = any(some(each.audience in s.audiences for s in f.settings_between(from_ms, to_ms)) for f in feeds)
            whole_time = each.landed_ms < from_ms and each.until_ms > to_ms
            some_time = each.from_ms <= to_ms and each.until_ms + _LANDING_MS >= from_ms
            if (joined or each.feed in feeds) and (whole_time if surely else some_time):
                yield each

    def _is_held(self, sequence, at_ms):
        data = self.bodies[sequence]["data"]
        return any(
            each.kind == "STATE" and each.data == data and each.from_ms <= at_ms < each.until_ms for each in self.stored
        )

    def _is_newer(self, sequence, state):
        body = self.bodies[sequence]
        other = self.published[body["data"]]
        overlaps = other.days and other.resource == state.resource and {*other.days} & {*state.days}
        timed = overlaps and other.occurred_us and state.occurred_us
        return timed and (other.occurred_us, other.at_ms) > (state.occurred_us, state.last_ms)

    def _has_cover(self, state, by_ms):
        return any(
            body["data"] != state.data
            and "window" in body
            and body["resource"] == state.resource
            and {*state.days} <= {*days_of(body)}
            and body["occurred_at"] >= format_us((state.occurred_us or 1) - 1)
            and self.feed.events[sequence]["recorded_ms"] <= by_ms
            for sequence, body in self.bodies.items()
        )


def left_outside_the_feeds(history):
    """Every fan-out and deferral ends. An erasure takes what it finds, and what it missed goes soon after."""
    by_data = {each.data: each for each in history.published}
    for stored in (each for each in history.stored if each.feed is None):
        event = by_data[stored.data]
        if stored.until_ms == inf and stored.kind != "STATE":
            yield f"endings: key-{stored.data} was left in {stored.kind}"
        erasures = (
            a
            for target in event.targets * (not event.left_out)
            for a in history.actions[target]
            if a.erases(event) and a.confirmed
        )
        for erase in (a for a in erasures if event.last_ms < a.start_ms):
            was_found = stored.landed_ms < erase.start_ms
            is_left = stored.until_ms > erase.end_ms if was_found else stored.until_ms == inf
            if is_left and not (erase.argument.integration and event.audiences):
                yield f"erasure: key-{stored.data} was left in {stored.kind}"
