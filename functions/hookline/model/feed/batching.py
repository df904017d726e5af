"""How large a feed's next batch may be, from what became of the last ones."""

from dataclasses import dataclass, replace

from hookline.model.event import Attempt, Event, Timeout
from hookline.model.partner.policy import Policy
from hookline.model.times import MINUTE_MS

CEILING_MS = 60 * MINUTE_MS
_ATTEMPTS_IN_COMPANY = 2


@dataclass(frozen=True, slots=True)
class Receipt:
    """A batch, and how its request went."""

    sequences: frozenset[int]
    attempt: Attempt

    @classmethod
    def of(cls, events: tuple[Event, ...], attempt: Attempt) -> "Receipt":
        return cls(frozenset(event.sequence for event in events), attempt)


@dataclass(frozen=True, slots=True)
class Batching:
    size: int = 0
    """The most events that the next batch may hold. 0 leaves that to the policy."""
    capped_until_ms: int = 0
    """Until then the size does not grow past `cap`, because a batch of twice that was too much for the endpoint."""
    cap: int = 0
    failed_through: int = 0
    """The last sequence of the last batch that failed."""
    singly_through: int = 0
    """Events up to here go one at a time, because one of them probably made their batch fail."""

    def limit(self, policy: Policy, first: Event) -> int:
        """Returns the most events that may go in a batch which begins with `first`."""
        if _goes_alone(policy, first) or first.sequence <= self.singly_through:
            return 1
        return min(self.size or policy.batch_size, policy.batch_size)

    def after_success(self, policy: Policy, first: Event, now_ms: int) -> "Batching":
        if now_ms < self.capped_until_ms:
            size = min(2 * self.size, self.cap)
        else:
            size = 2 * self.size if 2 * self.size < policy.batch_size else 0
        singly_through = self.failed_through if _goes_alone(policy, first) else 0
        return replace(self, size=size, singly_through=max(singly_through, self.singly_through))

    def after_failure(self, policy: Policy, events: tuple[Event, ...], attempt: Attempt) -> "Batching":
        outcome, half = attempt.outcome, len(events) // 2
        new = replace(self, size=half) if policy.kills(outcome.status) else self
        if outcome.status == 413 or outcome.timeout is Timeout.ENDPOINT:
            new = replace(new, size=half, cap=half, capped_until_ms=attempt.ended_ms + CEILING_MS)
        return new if policy.kills(outcome.status) else replace(new, failed_through=events[-1].sequence)


@dataclass(frozen=True, slots=True)
class Batches:
    """The state of a feed that is ordered as a whole and sends batches."""

    sizing: Batching = Batching()
    receipt: Receipt | None = None
    """The last batch that got a 2xx. A sender stamps its events before it replaces this or releases the lease."""

    def after_success(self, policy: Policy, events: tuple[Event, ...], attempt: Attempt) -> "Batches":
        return Batches(self.sizing.after_success(policy, events[0], attempt.ended_ms), Receipt.of(events, attempt))

    def after_failure(self, policy: Policy, events: tuple[Event, ...], attempt: Attempt) -> "Batches":
        if len(events) == 1:
            return self  # The failure of a lone event says nothing about sizes.
        return replace(self, sizing=self.sizing.after_failure(policy, events, attempt))


def _goes_alone(policy: Policy, event: Event) -> bool:
    return len(event.attempts) >= min(_ATTEMPTS_IN_COMPANY, policy.max_attempts - 1)
