"""Gets a sender quickly past a backlog that is mostly superseded, as after an outage. A job stamps what it passes."""

from hookline.delivery.lease import LeasedFeed
from hookline.model.jobs import Stamp
from hookline.runtime import Runtime

STRETCH = 1000
"""How many events are read at once, without their payloads."""
SIGN = 3
"""A sender that has met this many superseded events skims what follows."""
WORTH_A_JOB = 25


class Skimmer:
    def __init__(self, rt: Runtime, leased: LeasedFeed) -> None:
        self._rt = rt
        self._leased = leased
        self._met = 0
        self._pays = False
        """Whether the last stretch had enough superseded events to be worth a job."""

    def met_superseded(self, count: int) -> None:
        self._met += count

    def skim_if_it_pays(self) -> None:
        leased, schedule = self._leased, self._leased.schedule
        after = max(schedule.cursor, schedule.skimmed_to)
        through = min(after + STRETCH, leased.snapshot.counter.last_sequence)
        if not (self._pays or self._met >= SIGN) or schedule.read_to < after or through - after < WORTH_A_JOB:
            return
        rt, integration = self._rt, leased.snapshot.integration
        events = rt.log.get_many(integration.id, range(after + 1, through + 1), payloads=False)
        superseded = rt.states.covered(list(events.values()))
        self._met, self._pays = 0, len(superseded) >= WORTH_A_JOB
        if self._pays:  # The job is stored before the cursor can pass them.
            job = Stamp(integration.id, integration.created_ms, after, through)
            rt.table.write(rt.jobs.start(job, rt.clock.now_ms()))
        if self._pays and schedule.read_to > after:
            leased.reschedule()  # The schedule has already read some of the superseded events.
        leased.schedule.pass_over(superseded if self._pays else set(), through)
