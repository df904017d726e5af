"""Serves one wake-up, until the feed has nothing due or its time slice is over.

Every request, whether it carries events or a ping, takes the same four steps:

1. *Pick.* The `Picker` finds the events that the feed's schedule lets go next.
2. *Claim.* The `LeasedFeed` shows that the feed has not changed since they were picked.
3. *Send.* `Flights` starts the request, and keeps it until it is closed.
4. *Close.* `Outcomes` stores how it ended.

Where requests go in parallel, a success is shelved while the next request starts, and is closed with others.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count

from hookline.delivery import examples, tokens
from hookline.delivery.flights import Flight, Flights, Purpose
from hookline.delivery.lease import Claim, LeasedFeed
from hookline.delivery.outcomes import Outcomes
from hookline.delivery.picker import Picker
from hookline.delivery.receipts import Receipts
from hookline.model.errors import NotFound, Unavailable
from hookline.model.event import Attempt, Event, Outcome
from hookline.model.feed.feed import EARLY_MS, Snapshot
from hookline.model.feed.oauth import FETCH_SECONDS, Token
from hookline.model.partner.request import Destination
from hookline.model.partner.shape import ID_RANDOM_BYTES
from hookline.model.schedules.base import Delivery
from hookline.model.times import SECOND_MS
from hookline.runtime import Runtime

SLICE_MS = 10 * SECOND_MS
"""How long a feed may start requests before it goes to the back of the queue."""
_CLOSING_MS = 3 * SECOND_MS
_POLL_MS = 500
_SHELF_MS = 200
"""How long a success may wait for others to share its write."""
_LEAD_MS = 100
"""Under a rate limit a request is claimed this long before its time, so that the claim does not make it late."""


def serve(
    rt: Runtime,
    integration: str,
    deadline_ms: int,
    pass_on: Callable[[Snapshot], bool] = lambda snapshot: False,
    queue: str = "",
) -> None:
    """Returns when the wake-up may be acknowledged. Raises `Busy` while another sender holds the feed.

    Before each turn, `pass_on` may leave the work to another wake-up. `queue` names the queue of this wake-up.
    """
    slice_end_ms = rt.clock.now_ms() + SLICE_MS
    with suppress(NotFound):
        # The feed is read again after each release, since the relay wakes nobody for events that come under a lease.
        while (snapshot := rt.existing(integration)).has_work(rt.clock.now_ms() + EARLY_MS):
            if pass_on(snapshot) or _Turn(rt, snapshot, slice_end_ms, deadline_ms, queue).run():
                return


class _Turn:
    """One sender's work on a feed, from reading the feed to releasing its lease."""

    def __init__(self, rt: Runtime, snapshot: Snapshot, slice_end_ms: int, deadline_ms: int, queue: str) -> None:
        self._rt = rt
        self._clock = rt.clock
        self._slice_end_ms = slice_end_ms
        self._deadline_ms = deadline_ms
        self._leased = LeasedFeed(rt, snapshot, deadline_ms, queue)
        self._picker = Picker(rt, self._leased)
        self._flights = Flights(rt, self._leased.pace)
        self._receipts = Receipts(rt, self._leased)
        self._outcomes = Outcomes(rt, self._leased, self._flights, self._receipts)

    def run(self) -> bool:
        """Returns whether it left the feed with a wake-up already on its way."""
        try:
            while True:
                if (answered := self._flights.newly_answered) and not self._shelve(answered):
                    self._close(self._flights.answered)
                if places := self._openings(now_ms := self._clock.now_ms()):
                    self._pick(places, now_ms)
                    continue
                self._receipts.stamp()
                if self._flights.shelved and self._shelf_is_due(now_ms):
                    self._close(self._flights.answered)
                elif self._flights:
                    self._use_the_wait()
                elif not self._nap():
                    if self._leased.release(self._next_due_ms()):
                        feed = self._leased.feed
                        return feed.pings.wanted or feed.due_by(self._clock.now_ms() + EARLY_MS)
                    self._leased.reload()
        except Exception:
            self._abandon()
            raise

    # Pick, claim, send, close

    def _pick(self, places: int, now_ms: int) -> None:
        """Picks a ping or up to `places` deliveries, and passes them on to be claimed and sent."""
        if self._leased.feed.ping_due(now_ms):
            self._ping(Purpose.PING)
        elif deliveries := self._picker.take(places, now_ms):
            if self._leased.snapshot.needs_check:
                self._picker.put_back(deliveries)
                self._ping(Purpose.CHECK)
            else:
                self._send(deliveries)

    def _send(self, deliveries: list[Delivery]) -> None:
        leased = self._leased
        token, fetched = self._token()
        # The events may have been superseded during a fetch. A failed fetch is still stored, so that its wait applies.
        if fetched and isinstance(token, Token) and not (deliveries := self._picker.without_ended(deliveries)):
            return
        if isinstance(token, Attempt):  # One failed fetch is one attempt, and the whole feed then waits.
            self._picker.put_back(deliveries[1:])
            del deliveries[1:]
        if not (claimed := self._claim(token)):
            self._picker.put_back(deliveries)
            leased.reload()
            return
        self._picker.forget_cover()
        # Where nothing could be done beside the request, a thread would only cost time.
        on_a_thread = leased.policy.parallel > 1 or self._receipts.unstamped or self._picker.runs_low
        on_a_thread &= not isinstance(token, Attempt)
        for delivery in deliveries:
            self._flights.start(Purpose.DELIVERY, delivery, *claimed, on_a_thread=on_a_thread)

    def _ping(self, purpose: Purpose) -> None:
        snapshot = self._leased.snapshot
        example = snapshot.feed.pings.example if snapshot.feed.pings.is_asked else None
        content = examples.find(self._rt, example) if example else None
        token, _ = self._token()
        if not (claimed := self._claim(token)):
            self._leased.reload()
            return
        (claim, to), integration = claimed, snapshot.integration
        if example and not content:
            gone = Outcome(error="not sent: the catalog no longer has that example")
            to = replace(to, failure=Attempt(claim.granted_ms, 0, to.endpoint.host, gone))
        test = integration.shape.test(integration.id, content, claim.granted_ms, self._clock.random(ID_RANDOM_BYTES))
        self._flights.start(Purpose.EXAMPLE if example else purpose, (test,), claim, to, on_a_thread=False)

    def _claim(self, token: Token | Attempt | None) -> tuple[Claim, Destination] | None:
        """Returns the claim and the unsealed destination, or None if the request must be decided again."""
        integration, unsealed_ms = self._leased.snapshot.integration, self._clock.now_ms()
        destination = self._flights.destination(integration, token)  # Unsealing is slow, and a claim is short.
        claim = self._leased.claim()
        if claim is None or not self._can_finish(claim.granted_ms):
            return None
        if integration.signing_secrets(claim.granted_ms) != integration.signing_secrets(unsealed_ms):
            return None  # An old secret's overlap has just ended, so that secret must not sign.
        return claim, destination

    def _shelve(self, answered: list[Flight]) -> bool:
        """Frees the slots of successes that others can take at once. Returns False if the answers must be stored first.

        At most `parallel` are shelved, so a crash repeats at most twice that many requests.
        """
        leased, parallel = self._leased, self._leased.policy.parallel
        if parallel == 1 or not all(flight.delivered and not flight.was_a_repeat for flight in answered):
            return False
        shelved = answered[: max(min(parallel - len(self._flights.shelved), leased.schedule.at_hand()), 0)]
        self._flights.shelve(shelved)
        leased.schedule.accept(event for flight in shelved for event in flight.events)
        return bool(shelved)

    def _shelf_is_due(self, now_ms: int) -> bool:
        shelved = self._flights.shelved
        if len(shelved) in (len(self._flights), self._leased.policy.parallel) or now_ms >= self._shelf_due_ms:
            return True
        return self._has_free_slot(now_ms) and not self._is_due(now_ms)  # A line may be waiting for its outcome.

    @property
    def _shelf_due_ms(self) -> int:
        return self._flights.shelved[0].attempt.ended_ms + _SHELF_MS

    def _close(self, answered: list[Flight]) -> None:
        """Stores the outcomes. After successes, it makes the next request's checks in the same round trip."""
        self._picker.forget_cover()
        following: list[Event] = []
        if all(flight.delivered for flight in answered) and self._places(self._clock.now_ms()):
            following = self._leased.schedule.likely_after([event for each in answered for event in each.events])
        needs_cover = any(event.supersedable for event in following)
        beside = [partial(self._picker.check_cover, following)] if needs_cover else []
        self._outcomes.close(answered, beside, then_claim=bool(following))

    def _abandon(self) -> None:
        """Stores what answers it can after an error, because a lost answer means a repeat or an early retry."""
        self._flights.wait_for_all()
        # The first error is the one to report, and the lease runs out by itself.
        for flight in self._flights.answered:
            with suppress(Exception):
                self._close_patiently(flight)
        with suppress(Exception):
            self._leased.abandon()

    def _close_patiently(self, flight: Flight) -> None:
        """Waits out a throttled table for as long as the function can live."""
        for tries in count():
            with suppress(Unavailable):
                self._outcomes.close([flight])
                return
            if self._clock.now_ms() + _CLOSING_MS >= self._deadline_ms:
                return
            self._clock.back_off(tries)

    def _token(self) -> tuple[Token | Attempt | None, bool]:
        """Returns the token, and whether it had to be fetched. A fetch can outlast a claim, so it comes first."""
        snapshot = self._leased.snapshot
        if (client := snapshot.integration.oauth) is None:
            return None, False
        if kept := tokens.kept(self._rt, snapshot):
            return kept, False
        self._picker.forget_cover()
        return tokens.obtain(self._rt, snapshot, client), True

    # Waiting

    def _use_the_wait(self) -> None:
        """While requests are in flight, reads ahead, waits for an answer, or looks for new events."""
        leased, now_ms = self._leased, self._clock.now_ms()
        if self._has_time(now_ms) and leased.snapshot.may_send(now_ms) and self._picker.runs_low:
            self._picker.read_ahead()
            return
        could_send = self._has_time(now_ms) and self._has_free_slot(now_ms)
        if not (could_send and now_ms >= leased.read_ms + _POLL_MS):
            paced = could_send and leased.policy.spacing_ms and self._is_due(now_ms) and not leased.feed.pings.wanted
            timeout_ms = min(max(self._claim_from_ms - now_ms, _LEAD_MS // 10), _POLL_MS) if paced else _POLL_MS
            if self._flights.shelved:
                timeout_ms = min(timeout_ms, max(self._shelf_due_ms - now_ms, 1))
            self._flights.wait_for_any(timeout_ms)
            self._picker.forget_cover()
            if timeout_ms < _POLL_MS or self._flights.answered or not could_send:
                return
        leased.reload()  # Requests in flight must not hold up events recorded since.

    def _nap(self) -> bool:
        """Sleeps until work that is nearly due, and reads the feed again. Returns False if there is no such work."""
        due_ms, now_ms = self._next_due_ms(), self._clock.now_ms()
        if self._leased.feed.pings.wanted:  # A test ping has no timer, and only the rate limit can have delayed it.
            until_ms = min(self._claim_from_ms, self._slice_end_ms - 1)
        elif due_ms is not None and due_ms <= now_ms + EARLY_MS:
            until_ms = max(due_ms, self._claim_from_ms)
        else:
            return False
        if not self._has_time(max(until_ms, now_ms)):
            return False
        self._clock.sleep_ms(max(until_ms - now_ms, 1 if self._leased.feed.pings.wanted else 0))
        self._picker.forget_cover()
        self._leased.reload()
        return True

    def _next_due_ms(self) -> int | None:
        """Returns when a sender is next needed. Under a rate limit that is a little early, since timers run late."""
        leased, now_ms = self._leased, self._clock.now_ms()
        if leased.snapshot.may_send(now_ms):
            due_ms = leased.schedule.next_due_ms(leased.progressed(), now_ms)
        else:
            due_ms = leased.snapshot.reopens_ms
        return due_ms and max(due_ms, leased.pace.next_free_ms(leased.policy) - EARLY_MS)

    # What there is room and time for

    def _openings(self, now_ms: int) -> int:
        """Returns how many requests may be picked now, or 0 if the sender can only wait."""
        leased, places = self._leased, self._places(now_ms)
        ping_due = leased.feed.ping_due(now_ms)
        if not places or (self._flights and (ping_due or leased.snapshot.needs_check)):
            return 0  # A ping never overlaps another request.
        return places if ping_due or (self._has_free_slot(now_ms) and self._is_due(now_ms)) else 0

    def _places(self, now_ms: int) -> int:
        """Returns how many requests the time slice and the rate limit allow to be claimed now."""
        return self._leased.pace.places_within(self._leased.policy, now_ms, _LEAD_MS) if self._has_time(now_ms) else 0

    @property
    def _claim_from_ms(self) -> int:
        return self._leased.pace.next_free_ms(self._leased.policy) - _LEAD_MS

    def _has_free_slot(self, now_ms: int) -> bool:
        leased = self._leased
        return leased.snapshot.may_send(now_ms) and leased.schedule.room(leased.progressed(), now_ms) > 0

    def _is_due(self, now_ms: int) -> bool:
        return self._leased.schedule.next_due_ms(self._leased.progressed(), now_ms) == now_ms

    def _has_time(self, at_ms: int) -> bool:
        return at_ms < self._slice_end_ms and self._can_finish(at_ms)

    def _can_finish(self, at_ms: int) -> bool:
        """Returns whether a request or a token's fetch fits before the deadline. A token is kept for the next turn."""
        integration = self._leased.snapshot.integration
        seconds = max(integration.policy.timeout_seconds, FETCH_SECONDS if integration.oauth else 0)
        return at_ms + seconds * SECOND_MS + _CLOSING_MS <= self._deadline_ms
