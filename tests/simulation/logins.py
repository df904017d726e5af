"""The partners' token endpoint, which fails, dawdles, and revokes the tokens that it has given."""

import json
from urllib.parse import parse_qs

from hookline.model.event import Outcome, Timeout
from tests.simulation.history import Fetch

_FAILURES = (
    Outcome(500),
    Outcome(400, body=b'{"error": "invalid_client"}'),
    Outcome(200, body=b"<html>"),
    Outcome(error="timeout", timeout=Timeout.ENDPOINT),
)


class Logins:
    def __init__(self, run):
        self._rng, self._clock, self._faults, self._history = run.rng, run.clock, run.faults, run.history
        self._good_until_ms = {}

    def send(self, request):
        rng, faults, now_ms = self._rng, self._faults, self._clock.now_ms()
        (client,) = parse_qs(request.body.decode())["client_id"]
        duration_ms = rng.randint(1, 9900 if faults.happens("slow token endpoint") else 80)
        if faults.happens("failing token endpoint"):
            token, outcome = None, rng.choice(_FAILURES)
            duration_ms = 1000 * request.timeout_seconds if outcome.timeout else duration_ms
        else:
            token, seconds = f"token-{len(self._history.fetches)}", rng.choice([20, 3600])
            outcome = Outcome(200, body=json.dumps({"access_token": token, "expires_in": seconds}).encode())
            self._good_until_ms[token] = now_ms + 1000 * seconds
        self._history.fetches.append(Fetch(now_ms, now_ms + duration_ms, client, token, self._clock.task.invocation))
        if duration_ms > 1000:
            faults.on_stall()
        self._clock.sleep_ms(duration_ms)
        return outcome

    def refuses(self, token):
        if self._faults.happens("revoked token"):
            self._good_until_ms[token] = 0
        return self._clock.now_ms() >= self._good_until_ms[token]
