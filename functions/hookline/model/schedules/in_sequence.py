"""The schedule of a feed that is ordered as a whole."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf

from hookline.model.event import Event, EventStatus
from hookline.model.feed.feed import Feed, Snapshot
from hookline.model.partner.request import EMPTY_LIST_BYTES
from hookline.model.schedules.base import PAGE, Delivery, Schedule
from hookline.model.schedules.wants import Wanted

_BATCH_PAGE = 100


class InSequence(Schedule):
    """One delivery is out at a time. An event that fails stays first, and the whole feed waits for its retry."""

    def __init__(self, snapshot: Snapshot, earlier: Schedule | None) -> None:
        super().__init__(snapshot, earlier)
        self._fresh: deque[Event] = deque()

    def room(self, feed: Feed, now_ms: int) -> int:
        return 0 if self._out else 1

    def next_due_ms(self, feed: Feed, now_ms: int) -> int | None:
        return now_ms if self._fresh or self._has_unread else None

    def wants(self, feed: Feed, now_ms: int) -> Iterator[Wanted]:
        return self.wants_ahead(feed)

    def take(self, feed: Feed, now_ms: int) -> Delivery | None:
        count, is_full = self._next_batch(feed)
        if self._out or not count or (self._has_unread and not is_full):
            return None
        assert self._fresh[0].sequence <= min(self._owed, default=inf), "an ordered feed sends its earliest event first"
        return self._hand_out(*(self._fresh.popleft() for _ in range(count)))

    def runs_low(self, feed: Feed) -> bool:
        return self._has_unread and not self._next_batch(feed)[1]

    def wants_ahead(self, feed: Feed) -> Iterator[Wanted]:
        # A schedule that was made while a batch was out would read its events again, before they are stamped.
        self._read_to = max(self._read_to, feed.cursor)
        if self.runs_low(feed):
            self._fresh += yield from self._read_on(max(PAGE, min(self._policy.batch_size, _BATCH_PAGE)))

    def likely_after(self, ending: Sequence[Event]) -> list[Event]:
        return list(islice(self._fresh, len(ending)))

    def _done(self, event: Event) -> None:
        del self._out[event.sequence]
        if event.status is EventStatus.PENDING:
            self._fresh.appendleft(event)
        else:
            self._owed.discard(event.sequence)

    def _next_batch(self, feed: Feed) -> tuple[int, bool]:
        """Returns how many of the events at hand go in the next request, and whether that request is full."""
        if not (self._fresh and self._policy.batches):
            return min(len(self._fresh), 1), bool(self._fresh)
        limit, size = feed.batches.sizing.limit(self._policy, self._fresh[0]), EMPTY_LIST_BYTES - len(b",")
        for count, event in enumerate(islice(self._fresh, limit)):
            size += len(event.body()) + len(b",")
            if size > self._policy.batch_bytes:
                return max(count, 1), True
        return min(len(self._fresh), limit), len(self._fresh) >= limit
