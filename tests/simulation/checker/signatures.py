"""Which secrets sign a request: the newest first, and each older one until its own overlap ends."""

import hmac
from math import inf
from typing import NamedTuple

from hookline.verify import VerificationError, verify
from tests.simulation.checker.facts import CLAIM_MS, Facts, sequence_of
from tests.simulation.history import Rotation


class _Secret(NamedTuple):
    text: str
    surely_until_ms: float = inf
    at_most_until_ms: float = inf
    """An overlap is counted from some moment of the command that began it."""


def signing_secrets(feed):
    """For each of the feed's settings in turn."""
    secrets = [_Secret(feed.settings[0].secret)]
    for settings in feed.settings:
        if settings.action and isinstance(rotation := settings.action.argument, Rotation):
            overlap_ms = 1000 * rotation.overlap_seconds
            if not overlap_ms:
                secrets = [_Secret(settings.secret)]
            elif settings.secret != secrets[0].text:
                old = _Secret(secrets[0].text, settings.action.start_ms + overlap_ms, settings.from_ms + overlap_ms)
                secrets = [_Secret(settings.secret), old, *secrets[1:]]
        yield secrets


class SignatureJudge(Facts):
    def signatures(self):
        by_settings = dict(zip(map(id, self.feed.settings), signing_secrets(self.feed), strict=True))
        for seen in self.feed.seen:
            if not any(_is_signed(seen, by_settings[id(each)]) for each in self._settings_for(seen)):
                yield f"event {sequence_of(seen)} was not signed with just the secrets in use"


def _is_signed(seen, secrets):
    timestamp, *given = (part.partition("=")[2] for part in seen.headers["X-Hookline-Signature"].split(","))
    try:
        verify(seen.body, seen.headers, secrets[0].text, now=seen.start_ms / 1000, tolerance_seconds=1)
    except VerificationError:
        return False
    made = [
        (each, hmac.digest(each.text.encode(), f"{timestamp}.".encode() + seen.body, "sha256").hex())
        for each in secrets
    ]
    needed = {signature for each, signature in made if seen.start_ms < each.surely_until_ms}
    allowed = {signature for each, signature in made if seen.start_ms - CLAIM_MS < each.at_most_until_ms}
    return given[0] == made[0][1] and len(given) <= 3 and needed <= set(given) <= allowed
