"""A turn's requests, from their start until their outcomes are stored.

A feed with several requests in flight has as many *slots*. A request that has succeeded may give up its slot before it
is closed. It is then *shelved*, so that its outcome can be stored in one call with others.
"""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from http import HTTPStatus

from hookline.delivery.lease import Claim
from hookline.model.event import Attempt, Event, Outcome
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.oauth import REFUSED_AGAIN, Token
from hookline.model.feed.pace import Pace
from hookline.model.partner import responses
from hookline.model.partner.integration import Integration
from hookline.model.partner.request import Destination, build_request
from hookline.runtime import Runtime


class Purpose(Enum):
    DELIVERY = auto()
    PING = auto()
    CHECK = auto()
    """A ping that an event is waiting for."""
    EXAMPLE = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Flight:
    purpose: Purpose
    events: tuple[Event, ...]
    claimed: Snapshot
    answer: Future[Attempt]

    @property
    def attempt(self) -> Attempt:
        return self.answer.result()

    @property
    def delivered(self) -> bool:
        return self.purpose is Purpose.DELIVERY and self.attempt.outcome.ok and not self.attempt.outcome.in_doubt

    @property
    def was_a_repeat(self) -> bool:
        return self.claimed.repeats(self.events[0])

    @property
    def needs_a_new_token(self) -> bool:
        """A second 401 has become an error by now, and a second 403 is an ordinary one."""
        doubts_token = self.attempt.outcome.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        return doubts_token and self.claimed.integration.oauth is not None and not self.was_a_repeat


class Flights:
    def __init__(self, rt: Runtime, pace: Pace) -> None:
        self._rt = rt
        self._pace = pace
        self._courier = rt.courier  # The runtime makes it on first use, and the threads must share one.
        self._in_slots: list[Flight] = []
        self.shelved: list[Flight] = []
        self._in_doubt: set[int] = set()
        """The first sequence of each request that is to be repeated on a new connection."""

    def __len__(self) -> int:
        return len(self._in_slots) + len(self.shelved)

    @property
    def newly_answered(self) -> list[Flight]:
        return [flight for flight in self._in_slots if flight.answer.done()]

    @property
    def answered(self) -> list[Flight]:
        return [*self.shelved, *self.newly_answered]

    def destination(self, integration: Integration, token: Token | Attempt | None) -> Destination:
        unseal = partial(self._rt.vault.open, integration.id)
        return Destination(
            endpoint=integration.endpoint_at(integration.whole_url(self._rt.vault.open) or ""),
            dialect=integration.dialect,
            timeout_seconds=integration.policy.timeout_seconds,
            secrets=[unseal(sealed) for sealed in integration.signing_secrets(self._rt.clock.now_ms())],
            headers=json.loads(unseal(integration.sealed_headers)) if integration.sealed_headers else {},
            takes_lists=integration.policy.batches,
            keep_bytes=integration.policy.keep_response_bytes,
            trust=integration.trust(self._rt.vault.open, integration.url or ""),
            token=token.text if isinstance(token, Token) else None,
            failure=token if isinstance(token, Attempt) else None,
        )

    def start(
        self, purpose: Purpose, events: tuple[Event, ...], claim: Claim, to: Destination, *, on_a_thread: bool
    ) -> None:
        slots = claim.snapshot.integration.policy.parallel if purpose is Purpose.DELIVERY else 1
        assert len(self._in_slots) < slots, "a feed has at most `parallel` requests in flight, and a ping goes alone"
        attempt = self._prepared(events, claim, to)
        answer = self._rt.threads.start(attempt) if on_a_thread else _made(attempt)
        self._in_slots.append(Flight(purpose, events, claim.snapshot, answer))

    def wait_for_any(self, timeout_ms: int) -> None:
        self._rt.threads.wait_for_any([flight.answer for flight in self._in_slots], timeout_ms)

    def wait_for_all(self) -> None:
        while unanswered := [flight.answer for flight in self._in_slots if not flight.answer.done()]:
            self._rt.threads.wait_for_any(unanswered, 1000)

    def shelve(self, flights: Sequence[Flight]) -> None:
        self.closed(*flights)
        self.shelved += flights

    def closed(self, *flights: Flight) -> None:
        self._in_slots = [flight for flight in self._in_slots if flight not in flights]
        self.shelved = [flight for flight in self.shelved if flight not in flights]

    def _prepared(self, events: Sequence[Event], claim: Claim, to: Destination) -> Callable[[], Attempt]:
        if claim.snapshot.integration.policy.spacing_ms:
            return partial(self._paced_attempt, events, claim, to, self._pace.take_ticket())
        # The requests of one claim share their start, so that their failures overlap however quickly they come.
        return partial(self._attempt, events, claim, to, claim.granted_ms)

    def _paced_attempt(self, events: Sequence[Event], claim: Claim, to: Destination, ticket: int) -> Attempt:
        clock, policy, first = self._rt.clock, claim.snapshot.integration.policy, events[0].sequence
        while wait_ms := self._pace.try_to_start(policy, ticket, started_ms := clock.now_ms()):
            clock.sleep_ms(wait_ms)
        if not claim.holds(started_ms):
            return Attempt(started_ms, 0, to.endpoint.host, Outcome(error="not sent", in_doubt=True))
        attempt = self._attempt(events, claim, to, started_ms, may_repeat=False, may_reuse=first not in self._in_doubt)
        (self._in_doubt.add if attempt.outcome.in_doubt else self._in_doubt.discard)(first)
        return attempt

    def _attempt(
        self,
        events: Sequence[Event],
        claim: Claim,
        to: Destination,
        started_ms: int,
        may_repeat: bool = True,
        may_reuse: bool = True,
    ) -> Attempt:
        if to.failure:
            return to.failure
        request = responses.asking_for_it(build_request(events, to, self._rt.settings, started_ms), to)
        outcome = responses.kept(self._courier.send(replace(request, may_repeat=may_repeat, may_reuse=may_reuse)), to)
        if outcome.status == HTTPStatus.UNAUTHORIZED and to.token and claim.snapshot.repeats(events[0]):
            outcome = replace(outcome, status=None, error=REFUSED_AGAIN)
        return Attempt(started_ms, self._rt.clock.now_ms() - started_ms, to.endpoint.host, outcome)


def _made(attempt: Callable[[], Attempt]) -> Future[Attempt]:
    future: Future[Attempt] = Future()
    future.set_result(attempt())
    return future
