"""Keeps a feed that is ordered by resource from trying a dead endpoint once for each of its resources."""

from dataclasses import dataclass, replace

from hookline.model.event import Attempt
from hookline.model.partner.policy import Policy


@dataclass(frozen=True, slots=True)
class Brake:
    """The whole feed follows the ladder, in *rounds*. Between them a *probe*, one untried resource, may go."""

    rounds: int
    """How many have failed."""
    round_ms: int
    probe_ms: int

    @classmethod
    def after_first_round(cls, policy: Policy, attempt: Attempt, latest_ms: int) -> "Brake":
        """The wait runs from the round's latest failure, which need not be the `attempt` that was stored last."""
        opens_ms = latest_ms + policy.wait_ms(1, attempt.outcome, attempt.ended_ms)
        return cls(1, opens_ms, opens_ms)

    @property
    def opens_ms(self) -> int:
        return min(self.round_ms, self.probe_ms)

    def after_failure(self, policy: Policy, attempt: Attempt) -> "Brake":
        def after_wait(number: int) -> int:
            return attempt.ended_ms + policy.wait_ms(number, attempt.outcome, attempt.ended_ms)

        if attempt.started_ms >= self.round_ms:  # A round's first failure ends it, so no more of its attempts start.
            return Brake(self.rounds + 1, after_wait(self.rounds + 1), after_wait(1))
        if attempt.started_ms >= self.probe_ms:
            return replace(self, probe_ms=after_wait(1))
        return Brake(self.rounds, max(self.round_ms, after_wait(self.rounds)), max(self.probe_ms, after_wait(1)))
