"""Closes a batch with one write, and stamps its events while the next request is on its way."""

from hookline.delivery.flights import Flight
from hookline.delivery.lease import LeasedFeed
from hookline.events import endings
from hookline.model.event import Event, EventStatus
from hookline.model.feed import transitions
from hookline.model.feed.batching import Receipt
from hookline.model.feed.feed import Feed
from hookline.runtime import Runtime


class Receipts:
    def __init__(self, rt: Runtime, leased: LeasedFeed) -> None:
        self._rt = rt
        self._leased = leased
        self._stamped: Receipt | None = None
        self._events: tuple[Event, ...] = ()
        """The events of the last batch that this sender closed."""

    @property
    def unstamped(self) -> bool:
        return self._leased.feed.batches.receipt not in (None, self._stamped)

    def is_needed_for(self, flight: Flight) -> bool:
        """Returns whether a success needs a receipt. A lone event does only if it changes the size of batches."""
        policy, sizing = flight.claimed.integration.policy, self._leased.feed.batches.sizing
        if len(flight.events) > 1 or not policy.batches:
            return policy.batches
        return sizing.after_success(policy, flight.events[0], flight.attempt.ended_ms) != sizing

    def store(self, flight: Flight) -> None:
        def change(feed: Feed) -> Feed | None:
            if feed.has_delivered(flight.events[-1].sequence):
                return None  # An earlier try of this write went through.
            return transitions.batch_delivered(feed, flight.claimed.integration.policy, flight.events, flight.attempt)

        self.stamp()
        self._events = flight.events
        self._leased.save_until_accepted(change)

    def stamp(self) -> None:
        """Marks the events of the feed's receipt as delivered, unless this sender has done so already."""
        while self.unstamped and (receipt := self._leased.feed.batches.receipt):
            if (events := self._events_of(receipt)) is not None:
                endings.deliver_each(self._rt, [(event, receipt.attempt) for event in events])
                self._stamped = receipt

    def _events_of(self, receipt: Receipt) -> list[Event] | None:
        """Returns the receipt's events that are still to be stamped, or None if the feed had to be read again."""
        if receipt.sequences == {event.sequence for event in self._events}:
            return list(self._events)
        stored = self._rt.log.get_many(self._leased.feed.id, list(receipt.sequences), payloads=False)
        if not self._leased.is_current():  # The events may belong to a new integration with the same id.
            self._leased.reload()
            return None
        return [event for event in stored.values() if event.status is not EventStatus.DELIVERED]
