"""Mistakes in a receiver's set-up, for which it refuses every request until somebody mends them."""

from hookline.verify import VerificationError, verify
from tests.simulation.history import Mistake


class Mistakes:
    def __init__(self, run):
        self._rng, self._clock, self._faults, self._span_ms = run.rng, run.clock, run.faults, run.span_ms
        self._by_cause = {}
        self._secrets = {}
        """By feed: the one that its receiver verifies with."""

    def mend(self):
        self._by_cause = dict.fromkeys(self._by_cause)

    def refusing(self, feed, url, request):
        """The mistake for which this request is refused, if there is one."""
        if not self._lasting(feed) and self._faults.happens("receiver that begins to refuse everything"):
            self._by_cause[feed] = self._begin(self._rng.choice([401, 403, 404]))
        wrong_url = self._at_first((feed, url), "URL that is wrong at first", 404)
        return wrong_url or self._wrong_secret(feed, request) or self._lasting(feed)

    def _wrong_secret(self, feed, request):
        """A receiver learns of a secret only once the one that it has signs no more."""
        newest = feed.settings[-1].secret
        known = self._secrets.setdefault(feed, feed.settings[0].secret)
        try:
            if known != newest:
                verify(request.body, request.headers, known, now=self._clock.now_ms() / 1000)
        except VerificationError:
            if mistake := self._at_first((feed, known), "new secret that the receiver lacks", 401):
                return mistake
            self._secrets[feed] = newest
        return None

    def _at_first(self, cause, fault, status):
        if cause not in self._by_cause:
            self._by_cause[cause] = self._begin(status) if self._faults.happens(fault) else None
        return self._lasting(cause)

    def _begin(self, status):
        return Mistake(status, self._clock.now_ms() + self._rng.randint(2000, self._span_ms))

    def _lasting(self, cause):
        mistake = self._by_cause.get(cause)
        return mistake if mistake and self._clock.now_ms() < mistake.until_ms else None
