"""Stores how a request ended, whatever has happened to the feed or the events since it was claimed.

Every write here may be made again, because the sender tries once more to close its requests after an error.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from hookline.delivery.flights import Flight, Flights, Purpose
from hookline.delivery.lease import LeasedFeed
from hookline.delivery.receipts import Receipts
from hookline.events import endings, report
from hookline.model.event import Event
from hookline.model.feed import transitions
from hookline.model.feed.batching import Receipt
from hookline.model.feed.feed import CONFIRMED_MS, Feed
from hookline.model.feed.lines import line_of
from hookline.model.times import DAY_MS
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import Write


class Outcomes:
    def __init__(self, rt: Runtime, leased: LeasedFeed, flights: Flights, receipts: Receipts) -> None:
        self._rt = rt
        self._leased = leased
        self._flights = flights
        self._receipts = receipts

    def close(
        self, answered: Sequence[Flight], beside: Sequence[Callable[[], object]] = (), *, then_claim: bool = False
    ) -> None:
        """Stores each outcome.

        The successes share one round trip with the calls `beside` them, and with `then_claim` also with a
        confirmation, if the next claims will soon need one.
        """
        self.end_repeats(answered)
        if successes := [flight for flight in answered if flight.delivered]:
            self._close_successes(successes, beside, then_claim=then_claim)
            self._flights.closed(*successes)
        for flight in (flight for flight in answered if not flight.delivered):
            if flight.purpose is Purpose.DELIVERY:
                self._close_undelivered(flight)
            elif not flight.attempt.outcome.in_doubt:
                self._close_ping(flight)
            self._flights.closed(flight)

    def _close_successes(
        self, flights: Sequence[Flight], beside: Sequence[Callable[[], object]], *, then_claim: bool
    ) -> None:
        rt, leased = self._rt, self._leased
        leased.note_success(max(flight.attempt.ended_ms for flight in flights))
        if self._receipts.is_needed_for(flights[0]):  # The receipt's write also confirms the feed.
            (batch,) = flights
            rt.threads.together(partial(self._receipts.store, batch), *beside)
            closed = [[transitions.succeed(event, batch.attempt, rt.expiry_ms()) for event in batch.events]]
        else:
            write = partial(endings.deliver_each, rt, [(flight.events[0], flight.attempt) for flight in flights])
            confirming = [leased.confirm] if then_claim and leased.needs_confirming(CONFIRMED_MS // 2) else []
            closed = [[event] for event in rt.threads.together(write, *beside, *confirming)[0]]
        for events in closed:
            self._put_back(events)
            report.attempt(rt.telemetry, *events)

    def end_repeats(self, flights: Sequence[Flight]) -> None:
        """Stores that these requests have used up their repeat after a 401.

        It comes before their outcomes are stored, so a crash in between costs only one more repeat.
        """
        leased = self._leased
        if firsts := [each.events[0] for each in flights if each.was_a_repeat and not each.attempt.outcome.in_doubt]:
            leased.save_until_accepted(lambda feed: transitions.repeated(feed, leased.policy, firsts))

    def _close_undelivered(self, flight: Flight) -> None:
        outcome = flight.attempt.outcome
        if outcome.in_doubt:
            self._put_back(flight.events)
        elif flight.needs_a_new_token:
            self._close_refused_token(flight)
            self._put_back(flight.events)
            report.uncounted(self._rt.telemetry, flight.events, flight.attempt)
        elif len(flight.events) > 1 and self._leased.policy.kills(outcome.status):
            self._close_refused_batch(flight)
        else:
            self._close_failure(flight)

    def _close_ping(self, flight: Flight) -> None:
        if flight.needs_a_new_token:
            self._close_refused_token(flight)
        elif flight.purpose is Purpose.EXAMPLE:
            self._store_example(flight)
        else:
            self._store_ping(flight)
        report.ping(self._rt.telemetry, flight.events[0], flight.attempt)

    def _store_example(self, flight: Flight) -> None:
        claimed, attempt = flight.claimed.feed, flight.attempt
        asked_ms, expires_ms = claimed.pings.asked_ms or 0, attempt.ended_ms + DAY_MS
        answer = self._rt.notes.save_example_answer(claimed.id, asked_ms, attempt, expires_ms)
        self._leased.save_until_accepted(lambda feed: transitions.example_sent(feed, claimed), answer)
        self._leased.reschedule()

    def _store_ping(self, flight: Flight) -> None:
        leased, attempt, claimed = self._leased, flight.attempt, flight.claimed.feed
        is_check = flight.purpose is Purpose.CHECK

        def change(feed: Feed) -> Feed | None:
            recorded = feed.pings.last is not None and feed.pings.last.started_ms == attempt.started_ms
            awaited = feed.ping_due(attempt.started_ms) or (is_check and feed.pings.check == claimed.pings.check)
            if recorded and not awaited:
                return None  # An earlier try of this write went through.
            return transitions.pinged(feed, leased.policy, attempt, claimed, is_check=is_check)

        leased.save_until_accepted(change)
        leased.reschedule()

    def _close_refused_token(self, flight: Flight) -> None:
        leased, first, generation = self._leased, flight.events[0], flight.claimed.feed.renewal.generation
        leased.save_until_accepted(lambda feed: transitions.token_refused(feed, leased.policy, first, generation))

    def _close_refused_batch(self, flight: Flight) -> None:
        """Halves the size of batches, and counts no attempt, since it is not known which event was refused."""
        leased = self._leased

        def change(feed: Feed) -> Feed | None:
            halved = transitions.batch_failed(feed, leased.policy, flight.events, flight.attempt)
            quiet = transitions.quietened(halved, leased.policy, flight.attempt, flight.claimed.feed.epoch)
            return quiet if self._has_url_of(flight) else None

        leased.save_until_accepted(change, *self._note_of_batch(flight))
        self._put_back(flight.events)
        report.uncounted(self._rt.telemetry, flight.events, flight.attempt)

    def _close_failure(self, flight: Flight) -> None:
        rt, attempt, event = self._rt, flight.attempt, flight.events[0]
        made_before = len(event.attempts)

        def write() -> Event | None:
            nonlocal event
            if any(made.started_ms == attempt.started_ms for made in event.attempts[made_before:]):
                return event  # An earlier try of this write went through.
            try:
                if not self._has_url_of(flight):
                    # A failure at the old URL is not stored. Only a read can then tell whether staff ended the event.
                    event = endings.again(rt, event)
                    return None
                return self._write_failure(flight, event)
            except Refused:
                # An earlier try may have gone through. The read must then show the wait that it gave the feed.
                event = endings.again(rt, event)
                self._leased.reload(landed=True)
                raise

        self._put_back(flight.events[1:])
        closed = rt.optimistically(write)
        self._put_back([closed or event])
        report.attempt(rt.telemetry, closed or replace(event, attempts=(*event.attempts, attempt)))

    def _write_failure(self, flight: Flight, event: Event) -> Event:
        rt, leased = self._rt, self._leased
        feed, failed, line = transitions.fail(
            transitions.batch_failed(leased.progressed(), leased.policy, flight.events, flight.attempt),
            leased.policy,
            event,
            flight.attempt,
            status=transitions.true_status(event, leased.feed, covered=bool(rt.states.covered([event]))),
            epoch=flight.claimed.feed.epoch,
            line_name=line_of(flight.events[0]),
            expires_ms=rt.expiry_ms(),
        )
        waits = rt.lines.replace(feed, rt.lines.named(feed, [line.name]).get(line.name), line) if line else []
        leased.save(feed, *rt.log.revise(event, failed), *waits, *self._note_of_batch(flight))
        return failed

    def _note_of_batch(self, flight: Flight) -> list[Write]:
        """One note tells all members of a failed batch of it, where a write to each would cost as much as sending."""
        if len(flight.events) == 1 or flight.attempt.outcome.no_token:
            return []
        batch, expires_ms = Receipt.of(flight.events, flight.attempt), self._rt.settings.expiry_ms(self._rt.expiry_ms())
        return [self._rt.notes.save_failed_batch(flight.claimed.feed.id, batch, expires_ms)]

    def _has_url_of(self, flight: Flight) -> bool:
        return self._leased.snapshot.integration.has_url_of(flight.claimed.integration)

    def _put_back(self, events: Sequence[Event]) -> None:
        schedule = self._leased.schedule
        schedule.put_back(filter(schedule.is_out, events))
        if any(map(schedule.is_stale, events)):
            self._leased.reschedule()
