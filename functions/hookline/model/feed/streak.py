"""How a feed's latest requests went, which decides when it is paused and which queue it waits in."""

from dataclasses import dataclass, replace

from hookline.model.event import Outcome, Timeout


@dataclass(frozen=True, slots=True)
class Failure:
    text: str
    timeout: Timeout | None = None


@dataclass(frozen=True, slots=True)
class Streak:
    healthy_ms: int
    """The time of the last 2xx, resume or creation. The time until an automatic pause is counted from here."""
    last_ok_ms: int | None = None
    failures: int = 0
    """How many attempts in a row have failed."""
    last_failure: Failure | None = None
    """How the latest request failed, unless a 2xx has come since."""
    refusals: int = 0
    """How many events in a row have died of a 4xx."""
    recent_refusals: int = 0
    """How many of those refusals came after the last resume. Only they count towards a pause."""
    counted_ms: int = 0
    """When the last of the failures in a row ended."""

    def after_success(self, ok_ms: int) -> "Streak":
        return Streak(max(self.healthy_ms, ok_ms), last_ok_ms=ok_ms)

    def after_resume(self, now_ms: int) -> "Streak":
        return replace(self, healthy_ms=now_ms, failures=0, recent_refusals=0)

    def after_death(self, outcome: Outcome) -> "Streak":
        if not outcome.refuses:
            return replace(self, refusals=0, recent_refusals=0)
        return replace(self, refusals=self.refusals + 1, recent_refusals=self.recent_refusals + 1)

    def noting(self, failed: Outcome) -> "Streak":
        """Returns the streak with this as its last failure. It counts nothing, since a ping is not an attempt."""
        return replace(self, last_failure=Failure(str(failed), failed.timeout))
