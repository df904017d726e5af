"""Partners, who go down and come back, answer anything, and catch up through the API."""

from contextlib import suppress

from hookline.model.errors import HooklineError
from hookline.model.event import Outcome, Timeout
from hookline.operations import history
from tests.simulation.commands import API_TIMEOUT_MS
from tests.simulation.fittings import TOKEN_HOST
from tests.simulation.history import CatchUp, Seen
from tests.simulation.logins import Logins
from tests.simulation.mistakes import Mistakes
from tests.support.doubles import Crash


class Partners:
    def __init__(self, run):
        self._rng, self._clock, self._faults, self._rt = run.rng, run.clock, run.faults, run.rt
        self._history, self._theme, self._staff, self._producers = run.history, run.theme, run.staff, run.producers
        self._failure_rate = run.rng.choice(run.theme.failure_rates)
        self._logins, self._mistakes = Logins(run), Mistakes(run)
        self.outages = {}
        """By integration id: when every request fails."""

    def recover(self):
        self._failure_rate, self.outages = 0, {}
        self._mistakes.mend()

    def send(self, request):
        """Stands where the courier's does."""
        return self._logins.send(request) if request.endpoint.host == TOKEN_HOST else self._receive(request)

    def draw_duration_ms(self):
        return self._rng.randint(1, self._rng.choice([80, 80, 9000]))

    def _receive(self, request):
        rng, faults, now_ms = self._rng, self._faults, self._clock.now_ms()
        url = f"https://{request.endpoint.host}{request.endpoint.target}"
        integration = request.endpoint.host.removesuffix(".test")
        feed = next(f for f in reversed(self._history.feeds) if any(each.url == url for each in f.settings))
        failing = now_ms in self.outages.get(integration, ()) or rng.random() < self._failure_rate
        answer = rng.choice(self._theme.bad_answers if failing else [200, 200, 204])
        if mistake := self._mistakes.refusing(feed, url, request):
            failing, answer = True, mistake.status
        if (bearer := request.headers.get("Authorization")) and self._logins.refuses(bearer.removeprefix("Bearer ")):
            failing, answer = True, rng.choice([401, 403])
        faults.counts["failed request"] += failing
        in_doubt = not request.may_repeat and request.may_reuse and faults.happens("kept connection in doubt")
        answer = "closed" if in_doubt else answer
        duration_ms = 10_000 if answer == "hang" else self.draw_duration_ms()
        if failing and faults.happens("event superseded while its request fails"):
            duration_ms = max(duration_ms, 3000)
            self._producers.publish(sweeping=True)
        status = answer if isinstance(answer, int) else None
        retry_after = rng.choice([None, "1", "100", "9999"]) if status in (429, 503) else None
        sent_by, end_ms = self._clock.task.invocation, now_ms + duration_ms
        sent = (now_ms, end_ms, url, dict(request.headers), request.body, status, retry_after, sent_by)
        (feed.examples if "Hookline-Example" in request.headers else feed.seen).append(
            Seen(*sent, feed.leased_until_ms, timed_out=answer == "hang", in_doubt=in_doubt, mistake=mistake)
        )
        if faults.happens("staff action during a request") or (
            (status == 410 or b'"ping"' in request.body) and faults.happens("staff action during a 410 or a ping")
        ):
            self._staff.plan(now_ms, integration)
        elif failing and faults.happens("staff action as a request fails"):
            self._staff.plan(rng.choice([now_ms, now_ms, end_ms - rng.randint(0, 30)]), integration)
        if faults.happens("event published during a request"):
            self._producers.publish(sweeping=rng.random() < 0.3)
        self._clock.sleep_ms(duration_ms)
        error, echo = None if status else answer.replace("hang", "timeout"), request.body[: request.read_bytes]
        return Outcome(
            status, error, retry_after, in_doubt, echo, timeout=Timeout.ENDPOINT if error == "timeout" else None
        )

    def catch_up(self, integration, limit):
        def work():
            feed, got, start_ms = self._history.latest(integration), [], self._clock.now_ms()
            with suppress(Crash, HooklineError):
                after, snapshot = feed.cursor, self._rt.existing(integration)
                reached, missed = history.catch_up(self._rt, snapshot, after, limit, lambda e: not got.append(e), None)
                feed.cursor = reached
                feed.catch_ups.append(CatchUp(start_ms, self._clock.now_ms(), after, reached, missed))
                feed.fetched |= {event.sequence for event in got}

        self._clock.spawn(work, deadline_ms=self._clock.now_ms() + API_TIMEOUT_MS)
