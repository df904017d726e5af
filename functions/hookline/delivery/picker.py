"""Finds the deliveries that may go: it does what the schedule asks, and weeds out the events that have ended."""

from collections.abc import Iterator, Sequence
from itertools import islice

from hookline.delivery.lease import LeasedFeed
from hookline.delivery.skimming import Skimmer
from hookline.events import endings
from hookline.model.event import Event, EventStatus
from hookline.model.feed import transitions
from hookline.model.schedules import wants
from hookline.model.schedules.base import Delivery
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import MAX_WRITES


class Picker:
    def __init__(self, rt: Runtime, leased: LeasedFeed) -> None:
        self._rt = rt
        self._leased = leased
        self._skimmer = Skimmer(rt, leased)
        self._covered: dict[int, bool] = {}

    def take(self, count: int, now_ms: int) -> list[Delivery]:
        """Returns up to `count` deliveries. It reads only a little, so it may find none though more are to come."""
        self._skimmer.skim_if_it_pays()
        leased, schedule = self._leased, self._leased.schedule
        if not self._fulfil(schedule.wants(leased.progressed(), now_ms)):
            return []
        feed = leased.progressed()
        count = min(count, schedule.room(feed, now_ms))
        return self.without_ended(list(islice(iter(lambda: schedule.take(feed, now_ms), None), max(count, 0))))

    def put_back(self, deliveries: Sequence[Delivery]) -> None:
        self._leased.schedule.put_back(event for delivery in deliveries for event in delivery)

    @property
    def runs_low(self) -> bool:
        return self._leased.schedule.runs_low(self._leased.feed)

    def read_ahead(self) -> None:
        self._skimmer.skim_if_it_pays()
        self._fulfil(self._leased.schedule.wants_ahead(self._leased.feed))

    def check_cover(self, events: Sequence[Event]) -> None:
        """Finds out which of the events are superseded, for the next `take`. It may run beside other calls."""
        unknown = [event for event in events if event.supersedable and event.sequence not in self._covered]
        covered = self._rt.states.covered(unknown) if unknown else set()
        self._covered |= {event.sequence: event.sequence in covered for event in unknown}

    def forget_cover(self) -> None:
        """Forgets what `check_cover` found, because any event may have been superseded since."""
        self._covered = {}

    def without_ended(self, deliveries: list[Delivery]) -> list[Delivery]:
        """Returns the deliveries whose events are all pending. It stamps the ended events, and puts back the rest."""
        leased, events = self._leased, [event for delivery in deliveries for event in delivery]
        self.check_cover(events)
        statuses = (
            (event, transitions.true_status(event, leased.feed, covered=self._covered.get(event.sequence, False)))
            for event in events
        )
        ended = [(event, status) for event, status in statuses if status is not EventStatus.PENDING]
        # Cancellation is judged from the feed, and the integration may have been deleted and created again since.
        if any(status is EventStatus.CANCELLED for _, status in ended) and not leased.is_current():
            self.put_back(deliveries)
            leased.reload()
            return []
        if not ended:
            return deliveries
        self._skimmer.met_superseded(sum(status is EventStatus.SUPERSEDED for _, status in ended))
        stamped = {event.sequence: event for event in endings.stamp_each(self._rt, ended)}
        spoilt = [each for each in deliveries if any(event.sequence in stamped for event in each)]
        leased.schedule.put_back(stamped.get(event.sequence, event) for each in spoilt for event in each)
        return [each for each in deliveries if each not in spoilt]

    def _fulfil(self, wanted: Iterator[wants.Wanted]) -> bool:
        """Does what the schedule asks. Returns False if a write was refused, after making a new schedule."""
        try:
            for each in wanted:
                self._do(each)
        except Refused:
            self._leased.reload(landed=True)
            self._leased.reschedule()
            return False
        return True

    def _do(self, wanted: wants.Wanted) -> None:
        log, lines, feed = self._rt.log, self._rt.lines, self._leased.feed
        match wanted:
            case wants.EventsWanted():
                wanted.found = log.get_many(feed.id, wanted.sequences)
            case wants.RetriesWanted():
                wanted.found = log.retries(feed.id, wanted.count)
            case wants.DueLinesWanted():
                wanted.found = list(islice(lines.by_due_time(feed, wanted.count), wanted.count))
            case wants.LinesWanted():
                wanted.found = lines.named(feed, wanted.names)
            case wants.ParkedWanted():
                wanted.found = list(lines.parked_in(feed, wanted.name, wanted.count))
            case wants.Park():
                self._park(wanted)
            case wants.StoreLine():
                self._store_line(wanted)

    def _park(self, wanted: wants.Park) -> None:
        """Parks events in their lines. The cursor passes them only in a later write, since they may land late."""
        leased, lines = self._leased, self._rt.lines
        # A turn reads again from the cursor, and a read costs a tenth of parking an event twice.
        parks = [lines.park(leased.feed, each) for each in lines.not_parked(leased.feed, wanted.events)]
        for start in range(0, len(parks), MAX_WRITES - 1):
            leased.save(leased.claimed(), *parks[start : start + MAX_WRITES - 1])

    def _store_line(self, wanted: wants.StoreLine) -> None:
        leased, lines = self._leased, self._rt.lines
        if line := wanted.new or wanted.old:
            writes = lines.replace(leased.feed, wanted.old, wanted.new)
            writes += [lines.unpark(leased.feed, each) for each in wanted.ended]
            leased.save(transitions.line_stored(leased.claimed(), line), *writes)
