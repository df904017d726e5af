"""Keeps a feed that is ordered by resource from trying a dead endpoint once for each of its resources."""

from dataclasses import dataclass, replace
from http import HTTPStatus

from hookline.model.event import Attempt
from hookline.model.feed.lines import MARK_LENGTH
from hookline.model.partner.policy import Policy


@dataclass(frozen=True, slots=True)
class Brake:
    """Makes the whole feed follow the policy's retry waits, trying its resources in *rounds*.

    Between rounds a *probe* may go, which is one request about a resource that has not been tried.

    A failure under the brake calls for a ping. If the endpoint answers it, the fault may lie with the resources, so
    more probes go at once. Retries still wait for their round, since an endpoint may answer pings and nothing else.
    """

    rounds: int
    """How many rounds have failed."""
    round_ms: int
    probe_ms: int
    spare: int = 0
    """How many more probes may fail without a wait, because a ping was answered."""

    @classmethod
    def after_first_round(cls, policy: Policy, attempt: Attempt, latest_ms: int) -> "Brake":
        """Returns a new brake. Its wait runs from the round's latest failure, which may not be `attempt`."""
        opens_ms = latest_ms + policy.wait_ms(1, attempt.outcome, attempt.ended_ms)
        return cls(1, opens_ms, opens_ms)

    @property
    def opens_ms(self) -> int:
        return 0 if self.spare else self.probe_ms

    def after_failure(self, policy: Policy, attempt: Attempt) -> "Brake":
        def after_wait(number: int) -> int:
            return attempt.ended_ms + policy.wait_ms(number, attempt.outcome, attempt.ended_ms)

        if attempt.started_ms >= self.round_ms:  # A round's first failure ends it, so no more of its attempts start.
            return Brake(self.rounds + 1, after_wait(self.rounds + 1), after_wait(1))
        if self.spare or attempt.started_ms >= self.probe_ms:
            spare = 0 if asks_for_patience(attempt) else max(self.spare - 1, 0)
            return replace(self, probe_ms=after_wait(1), spare=spare)
        return Brake(self.rounds, max(self.round_ms, after_wait(self.rounds)), max(self.probe_ms, after_wait(1)))


@dataclass(frozen=True, slots=True)
class Braking:
    """The state of a feed that is ordered by resource: the failures that lead up to the brake, and the brake."""

    brake: Brake | None = None
    failing: tuple[str, ...] = ()
    """A mark of each line that has failed since the last 2xx, until there are enough to apply the brake."""
    failing_ms: int = 0
    """The latest end among the failures in `failing`, which may be stored in any order."""

    @property
    def opens_ms(self) -> int:
        """When the brake next lets any request go, or 0 if it is off."""
        return self.brake.opens_ms if self.brake else 0

    @property
    def round_ms(self) -> int:
        """When the brake next lets a retry go, or 0 if it is off."""
        if self.brake is None:
            return 0
        # A probe that has just failed, with no ping answered since, shows that the endpoint is dead now.
        return self.brake.round_ms if self.brake.spare else max(self.brake.round_ms, self.brake.probe_ms)

    def released(self) -> "Braking":
        return replace(self, brake=None, failing=()) if self.brake or self.failing else self

    def after_ping(self, policy: Policy) -> "Braking":
        return replace(self, brake=self.brake and replace(self.brake, spare=policy.parallel))

    def calls_for_ping(self, policy: Policy, failed: Attempt) -> bool:
        """Returns whether a ping should follow this failure. A policy that has no checks has no such pings either."""
        is_shut = self.brake is not None and not self.brake.spare
        return is_shut and policy.check_after_refusals is not None and not asks_for_patience(failed)

    def after_failure(self, policy: Policy, line_name: str, attempt: Attempt) -> "Braking":
        if self.brake:
            return replace(self, brake=self.brake.after_failure(policy, attempt))
        if not policy.retries(attempt.outcome.status):
            return self  # An endpoint that refuses an event is not dead.
        failing = tuple(sorted({*self.failing, line_name[:MARK_LENGTH]}))
        latest_ms = max(self.failing_ms, attempt.ended_ms)
        if len(failing) < policy.parallel:
            return replace(self, failing=failing, failing_ms=latest_ms)
        return replace(self, failing=(), brake=Brake.after_first_round(policy, attempt, latest_ms))


def asks_for_patience(failed: Attempt) -> bool:
    return failed.outcome.status == HTTPStatus.TOO_MANY_REQUESTS
