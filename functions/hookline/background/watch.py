"""Chooses the feeds that the sweeper reads. A feed *at rest* has nothing to send, measure or audit, and is left alone.

Any write that could end the rest marks its own item, and an index lists the marks, so a lost signal hides no feed. Only
the sweeper removes marks, on the condition that nothing has been written since it saw the feed at rest.
"""

from contextlib import suppress
from zlib import crc32

from hookline.model.feed.feed import FeedStatus, Snapshot
from hookline.model.feed.findings import Progress
from hookline.model.times import MINUTE_MS
from hookline.runtime import Runtime
from hookline.store.audits import Listing
from hookline.store.dynamo import Refused
from hookline.store.integrations import MARKS

QUIET_MS = 30 * MINUTE_MS
"""How long a feed must be idle to rest. Unmarking and marking it again costs about as much as this much watching."""
ROTA_MINUTES = 60
"""A feed at rest is still looked at this often, for its audit and its client certificate."""
_AUDIT_MISSED_MS = 8 * 60 * MINUTE_MS
"""The age at which an audit is overdue. An idle feed's is due after six hours, so the rota must have missed it."""


class Watch:
    """The feeds that one sweep must read, and the updates to which of them are at rest."""

    def __init__(self, rt: Runtime, listings: list[Listing]) -> None:
        self._rt = rt
        self._now_ms = rt.clock.now_ms()
        self._marked: set[str] = set()
        try:
            if any(listing.rested_ms is not None for listing in listings):
                self._marked = set().union(*rt.threads.each(rt.integrations.marked, MARKS))
        except Exception as error:
            rt.telemetry.error(error)
            self.listings = listings
        else:
            self.listings = [listing for listing in listings if self._needs_a_look(listing)]

    def is_out_of_date(self, listing: Listing, snapshot: Snapshot) -> bool:
        listed_at_rest, marked = listing.rested_ms is not None, listing.id in self._marked
        if _is_at_rest(snapshot, listing.audited, self._now_ms):
            return marked or not listed_at_rest
        return listed_at_rest and not marked

    def update(self, listing: Listing, snapshot: Snapshot) -> None:
        rt = self._rt
        # A feed that has been written to since it was read refuses the update, and so stays marked.
        with rt.telemetry.surviving(integration=listing.id), suppress(Refused):
            if not _is_at_rest(snapshot, listing.audited, self._now_ms):
                rt.table.write(rt.audits.save_rest(listing.id, None))
                return
            for unmarking in rt.integrations.unmark(snapshot):
                rt.table.write(unmarking)
            if listing.rested_ms is None:
                rt.table.write(rt.audits.save_rest(listing.id, self._now_ms))

    def _needs_a_look(self, listing: Listing) -> bool:
        if listing.id in self._marked or listing.rested_ms is None or listing.needs_migration:
            return True
        if listing.audited is None or self._now_ms >= listing.audited.at_ms + _AUDIT_MISSED_MS:
            return True
        return (crc32(listing.id.encode()) + self._now_ms // MINUTE_MS) % ROTA_MINUTES == 0


def _is_at_rest(snapshot: Snapshot, audited: Progress | None, now_ms: int) -> bool:
    feed, counter = snapshot.feed, snapshot.counter
    measured = feed.status is FeedStatus.PAUSED or feed.is_refusing
    alerting = feed.told.behind or feed.told.deaths > feed.told.deaths_counted
    if measured or alerting or feed.due_ms is not None or snapshot.has_unsent or snapshot.has_work(now_ms):
        return False
    quiet = now_ms >= max(counter.recorded_ms or 0, feed.streak.healthy_ms) + QUIET_MS
    return quiet and Progress.of(snapshot, audited).is_through(snapshot)
