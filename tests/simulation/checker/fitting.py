"""What the options for fitting a partner promise."""

import json
import re
from itertools import pairwise

from tests.simulation.checker.facts import CLAIM_MS, Facts, accepted, sequence_of

_IDS = {"ulid": r"[0-9A-Z]{26}", "uuid": r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"}


def _fits(body, settings):
    extra = {name: value for name, value in body.items() if name == "hotel"}
    return re.fullmatch(_IDS[settings.id_format], body["id"]) and extra == json.loads(settings.extra or "{}")


class FittingJudge(Facts):
    def fitting(self):
        """An event follows the options under which it was recorded, and a ping the present ones."""
        for sequence, event in self.feed.events.items():
            if not _fits(self.bodies[sequence], event["settings"]):
                yield f"event {sequence} has the wrong form"
            published = self.published.get(event["data"])
            if event["key"] and not (published and self._was_wanted(event, published, published.at_ms)):
                yield f"event {sequence} was not subscribed to"
        for seen in self.feed.seen:
            if not sequence_of(seen) and not any(_fits(seen.events[0], each) for each in self._settings_for(seen)):
                yield "a ping has the wrong form"
            if len(seen.id) != len(seen.events[0]["id"]):
                yield f"{seen.members} has another kind of id than its first member"

    def tokens(self):
        """A request has a token of its own feed's present client. A 401 or 403 earns one repeat, with another token."""
        for seen in self.feed.seen:
            client = seen.token and self.issued[seen.token].client
            if client not in {each.client for each in self._settings_for(seen)}:
                yield f"event {sequence_of(seen)} came with a token of {client}"
        for line in self.lines.values():
            yield from self._repeats([seen for seen in line if not seen.in_doubt])

    def _lost_a_failed_fetch(self, before, after):
        """Whether the repeat may have been a failed fetch between the two, whose sender did not live to store it."""
        clients = {each.client for each in self._settings(before.start_ms, after.start_ms)}
        lost = (each for each in self.history.fetches if not each.token and each.sender.helpless)
        return any(each.client in clients and before.end_ms <= each.start_ms <= after.start_ms for each in lost)

    def _repeats(self, line):
        for position, seen in enumerate(line):
            refused = [each.token for each in line[:position] if each.refused_token]
            if seen.refused_token and not self._earned_a_repeat(seen) and not set(refused) - {seen.token}:
                yield f"the first 401 for event {sequence_of(seen)} was counted"
        for before, after in pairwise(line):
            unheard = not (self._was_heard(before) and self._was_heard(after))
            counted = after.refused_token and not self._earned_a_repeat(after)
            if accepted(before) and after.refused_token and self.tally.stands(counted, unheard=unheard):
                yield f"the first 401 since a 2xx was counted for event {sequence_of(after)}"
            if not self._earned_a_repeat(before) or (before.status == 403 and len(before.members) > 1):
                continue
            if self.tally.stands(after.token == before.token, unheard=not self._was_heard(before)):
                yield f"event {sequence_of(after)} came with the token that had been refused"
            changed = len(self._settings(before.start_ms - CLAIM_MS, after.start_ms)) > 1
            unheard = unheard or self._lost_a_failed_fetch(before, after)
            is_halved = after.status == 403 and len(after.members) > 1  # That is stored as no event's attempt either.
            if self.tally.stands(self._earned_a_repeat(after) and not is_halved, unheard=unheard, old_settings=changed):
                yield f"the second 401 for event {sequence_of(after)} was not counted"
