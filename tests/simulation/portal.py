"""Partners, who change their own endpoints with any link that they were ever given."""

from collections import defaultdict

from hookline.integrations.self_service import changes, signing_in
from tests.simulation.fittings import url_for
from tests.simulation.history import Link

EQUIVALENTS = {
    "add": "create",
    "remove": "delete",
    "edit_url": "change_url",
    "edit_types": "refit",
    "roll_secret": "roll_secret",
}
"""Each change that a partner can make, and what it is to the checker."""
_LIFETIME_MS = 7 * 86_400_000


class Portal:
    def __init__(self, run):
        self._rng, self._clock, self._rt = run.rng, run.clock, run.rt
        self._links = defaultdict(list)

    def make_link(self, partner):
        token, _ = signing_in.make_link(self._rt, partner, manages=True, lifetime_ms=_LIFETIME_MS)
        self._links[partner].append(Link(token, self._clock.now_ms()))

    def draw_link(self, partner):
        return self._rng.choice(self._links[partner][self._rng.choice([-1, -1, 0]) :])

    def change(self, what, action):
        rt, token, argument = self._rt, action.link.token, action.argument
        name = action.integration.partition(".")[2] or "main"
        match what:
            case "add":
                changes.add(rt, token, name, url_for(action.integration, argument), None)
            case "remove":
                changes.remove(rt, token, name)
            case "edit_url":
                changes.edit(rt, token, name, url_for(action.integration, argument), None)
            case "edit_types":
                changes.edit(rt, token, name, None, argument)
            case "roll_secret":
                changes.roll_secret(rt, token, name, argument.overlap_seconds)
