"""Serves one wake-up: claims, sends and closes until the feed has nothing due or its time slice is over."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from hookline.delivery.flights import Flight, Flights
from hookline.delivery.lease import Claim, LeasedFeed
from hookline.delivery.outcomes import Outcomes
from hookline.delivery.picker import Picker
from hookline.events import report
from hookline.model.errors import NotFound
from hookline.model.event import Attempt
from hookline.model.feed.feed import EARLY_MS, Snapshot
from hookline.model.feed.oauth import FETCH_SECONDS, Token
from hookline.model.partner.shape import ID_RANDOM_BYTES
from hookline.model.schedules.base import Delivery
from hookline.model.times import SECOND_MS
from hookline.runtime import Runtime

SLICE_MS = 10 * SECOND_MS
"""How long a feed may start requests before it goes to the back of the queue."""
_CLOSING_MS = 3 * SECOND_MS
_POLL_MS = 500
_LEAD_MS = 100
"""Under a rate limit a request is claimed this long before its time, so that the claim does not make it late."""


def serve(
    rt: Runtime,
    integration: str,
    deadline_ms: int,
    pass_on: Callable[[Snapshot], bool] = lambda snapshot: False,
    owner_prefix: str = "",
) -> None:
    """Returns when the wake-up may be acknowledged. Raises `Busy` while another sender holds the feed.

    Before each turn, `pass_on` may leave the work to another wake-up. `owner_prefix` marks this sender's leases.
    """
    slice_end_ms = rt.clock.now_ms() + SLICE_MS
    with suppress(NotFound):
        # Read again after each release: the relay woke nobody for what was recorded while the lease was held.
        while (snapshot := rt.existing(integration)).has_work(rt.clock.now_ms() + EARLY_MS):
            if pass_on(snapshot) or _Turn(rt, snapshot, slice_end_ms, deadline_ms, owner_prefix).run():
                return


class _Turn:
    """From reading a feed to releasing it."""

    def __init__(self, rt: Runtime, snapshot: Snapshot, slice_end_ms: int, deadline_ms: int, owner_prefix: str) -> None:
        self._rt = rt
        self._clock = rt.clock
        self._slice_end_ms = slice_end_ms
        self._deadline_ms = deadline_ms
        self._leased = LeasedFeed(rt, snapshot, deadline_ms, owner_prefix)
        self._picker = Picker(rt, self._leased)
        self._outcomes = Outcomes(rt, self._leased)
        self._flights = Flights(rt, self._leased.pace)

    def run(self) -> bool:
        """True if it left the feed with a wake-up already on its way."""
        try:
            while True:
                if answered := self._flights.answered:
                    self._close(answered)
                if self._launch():
                    continue
                self._outcomes.receipts.stamp()
                if self._flights:
                    self._use_the_wait()
                elif not self._nap():
                    if self._leased.release(self._next_due_ms()):
                        feed = self._leased.feed
                        return feed.pings.wanted or feed.due_by(self._clock.now_ms() + EARLY_MS)
                    self._leased.reload()
        except Exception:
            self._abandon()
            raise

    # Starting requests

    def _launch(self) -> bool:
        """Starts what may go now. False if there is nothing to do but wait."""
        leased, now_ms = self._leased, self._clock.now_ms()
        if not (places := self._places(now_ms)):
            return False
        if leased.feed.ping_due(now_ms):
            if not self._flights:
                self._ping(is_check=False)
            return not self._flights
        if not (self._has_free_lane(now_ms) and self._is_due(now_ms)):
            return False
        if leased.snapshot.needs_check and self._flights:
            return False
        deliveries = self._picker.take(places, now_ms)
        if deliveries and leased.snapshot.needs_check:
            self._picker.put_back(deliveries)
            self._ping(is_check=True)
        elif deliveries:
            self._send(deliveries)
        return True

    def _send(self, deliveries: list[Delivery]) -> None:
        leased = self._leased
        token, fetched = self._token()
        # A failure must still be stored, and its wait applied, if the events were superseded during the fetch.
        if fetched and isinstance(token, Token) and not (deliveries := self._picker.without_ended(deliveries)):
            return
        unsealed_ms = self._clock.now_ms()
        destination = self._flights.destination(leased.snapshot.integration, token)
        if not (claim := self._claim(unsealed_ms)):
            self._picker.put_back(deliveries)
            leased.reload()
            return
        self._picker.forget_cover()
        # Where nothing could be done beside the request, a thread would only cost time.
        on_a_thread = leased.policy.parallel > 1 or self._outcomes.receipts.unstamped or self._picker.runs_low
        for delivery in deliveries:
            self._flights.start(delivery.events, claim, destination, on_a_thread=on_a_thread)

    def _ping(self, *, is_check: bool) -> None:
        leased, integration = self._leased, self._leased.snapshot.integration
        token, unsealed_ms = self._token()[0], self._clock.now_ms()
        destination = self._flights.destination(integration, token)
        if not (claim := self._claim(unsealed_ms)):
            leased.reload()
            return
        event = integration.shape.ping(integration.id, claim.granted_ms, self._clock.random(ID_RANDOM_BYTES))
        flight = self._flights.send_ping(event, claim, destination)
        self._picker.forget_cover()
        if not flight.attempt.outcome.in_doubt:
            report.ping(self._rt.telemetry, event, flight.attempt)
            self._outcomes.close_ping(flight, is_check=is_check)

    def _token(self) -> tuple[Token | Attempt | None, bool]:
        """And whether it had to be fetched. That comes before the claim, which would not outlast it."""
        snapshot, tokens = self._leased.snapshot, self._rt.tokens
        if (client := snapshot.integration.oauth) is None:
            return None, False
        if kept := tokens.kept(snapshot):
            return kept, False
        self._forget_checks()
        return tokens.fetch(snapshot, client), True

    def _claim(self, unsealed_ms: int) -> Claim | None:
        """Returns None also if an overlap has ended since the secrets were unsealed, because other ones sign now."""
        signing, claim = self._leased.snapshot.integration.signing_secrets, self._leased.claim()
        if claim and signing(claim.granted_ms) != signing(unsealed_ms):
            return None
        return claim if claim and self._can_finish(claim.granted_ms) else None

    # Waiting

    def _use_the_wait(self) -> None:
        leased, now_ms = self._leased, self._clock.now_ms()
        if self._has_time(now_ms) and leased.snapshot.may_send(now_ms) and self._picker.runs_low:
            self._picker.read_ahead()
            return
        could_send = self._has_time(now_ms) and self._has_free_lane(now_ms)
        if not (could_send and now_ms >= leased.read_ms + _POLL_MS):
            paced = could_send and leased.policy.spacing_ms and self._is_due(now_ms) and not leased.feed.pings.wanted
            timeout_ms = min(max(self._claim_from_ms - now_ms, _LEAD_MS // 10), _POLL_MS) if paced else _POLL_MS
            self._flights.wait_for_any(timeout_ms)
            self._forget_checks()
            if timeout_ms < _POLL_MS or self._flights.answered or not could_send:
                return
        leased.reload()  # Requests in flight must not hold up events recorded since.

    def _nap(self) -> bool:
        """Sleeps until something that is nearly due, and reads again."""
        due_ms, now_ms = self._next_due_ms(), self._clock.now_ms()
        if self._leased.feed.pings.wanted:  # It has no timer, and only the rate limit can have kept it back.
            until_ms = min(self._claim_from_ms, self._slice_end_ms - 1)
        elif due_ms is not None and due_ms <= now_ms + EARLY_MS:
            until_ms = max(due_ms, self._claim_from_ms)
        else:
            return False
        if not self._has_time(max(until_ms, now_ms)):
            return False
        self._clock.sleep_ms(max(until_ms - now_ms, 1 if self._leased.feed.pings.wanted else 0))
        self._forget_checks()
        self._leased.reload()
        return True

    def _next_due_ms(self) -> int | None:
        """Under a rate limit it is a little early, since a timer may be late."""
        leased, now_ms = self._leased, self._clock.now_ms()
        sending = leased.snapshot.may_send(now_ms)
        due_ms = leased.schedule.next_due_ms(leased.progressed(), now_ms) if sending else leased.feed.due_ms
        return due_ms and max(due_ms, leased.pace.next_free_ms(leased.policy) - EARLY_MS)

    def _forget_checks(self) -> None:
        self._leased.confirmed_ms = None
        self._picker.forget_cover()

    # Storing outcomes

    def _close(self, answered: list[Flight]) -> None:
        self._outcomes.end_repeats(answered)
        self._forget_checks()
        if successes := [flight for flight in answered if flight.succeeded]:
            goes_on = len(successes) == len(answered) and self._places(self._clock.now_ms()) > 0
            ending = [event for flight in successes for event in flight.events]
            following = self._leased.schedule.likely_after(ending) if goes_on else []
            checks = [partial(self._picker.check_cover, following)] * any(event.supersedable for event in following)
            self._outcomes.close_successes(successes, *checks, then_claim=bool(following))
            self._flights.closed(*successes)
        for flight in (flight for flight in answered if not flight.succeeded):
            self._outcomes.close(flight)
            self._flights.closed(flight)

    def _abandon(self) -> None:
        """After an error, still records each answer if it can: one that is lost means a repeat, or an early retry."""
        self._flights.wait_for_all()
        # The first error is the one to report, and the lease runs out by itself.
        with suppress(Exception):
            self._outcomes.end_repeats(self._flights.answered)
        for flight in self._flights.answered:
            with suppress(Exception):
                self._outcomes.close(flight)
        with suppress(Exception):
            self._leased.abandon()

    # What there is room and time for

    def _places(self, now_ms: int) -> int:
        """How many requests the time slice and the rate limit allow to be claimed now."""
        return self._leased.pace.places_within(self._leased.policy, now_ms, _LEAD_MS) if self._has_time(now_ms) else 0

    @property
    def _claim_from_ms(self) -> int:
        return self._leased.pace.next_free_ms(self._leased.policy) - _LEAD_MS

    def _has_free_lane(self, now_ms: int) -> bool:
        leased = self._leased
        return leased.snapshot.may_send(now_ms) and leased.schedule.room(leased.progressed(), now_ms) > 0

    def _is_due(self, now_ms: int) -> bool:
        return self._leased.schedule.next_due_ms(self._leased.progressed(), now_ms) == now_ms

    def _has_time(self, at_ms: int) -> bool:
        return at_ms < self._slice_end_ms and self._can_finish(at_ms)

    def _can_finish(self, at_ms: int) -> bool:
        """There must be time for a request, or for a token. If both do not fit, the next turn has the token."""
        integration = self._leased.snapshot.integration
        seconds = max(integration.policy.timeout_seconds, FETCH_SECONDS if integration.oauth else 0)
        return at_ms + seconds * SECOND_MS + _CLOSING_MS <= self._deadline_ms
