"""Spaces a feed's requests evenly. Only the holder of the lease sends, so the limit needs no shared count."""

from math import ceil

from hookline.model.partner.policy import Policy

_SLACK_MS = 2
"""A start that is late by this much, as most sleeps are, does not put off the next."""


class Pace:
    """Each request takes a ticket and waits for its time on its own thread, so the sender's work delays none.

    No lock is needed, because only the sender gives out tickets and only the holder of the next one starts.
    """

    def __init__(self) -> None:
        self._heeded_ms = 0
        self._started_ms = 0.0
        self._tickets = 0
        self._starts = 0

    @property
    def last_start_ms(self) -> int:
        return ceil(self._last_ms)

    def heed(self, started_ms: int) -> None:
        """Notes that another sender may have started a request as late as this."""
        self._heeded_ms = max(self._heeded_ms, started_ms)

    def next_free_ms(self, policy: Policy) -> int:
        """Returns when the next ticket's request could start, or 0 without a rate limit."""
        return self._place_ms(policy, self._tickets) if policy.spacing_ms else 0

    def places_within(self, policy: Policy, now_ms: int, duration_ms: int) -> int:
        """Returns how many more requests could start in the next `duration_ms`."""
        if not policy.spacing_ms:
            return policy.parallel
        waiting_ms = (self._tickets - self._starts) * policy.spacing_ms
        left_ms = now_ms + duration_ms - max(self.next_free_ms(policy), now_ms + waiting_ms)
        return max(int(left_ms // policy.spacing_ms) + 1, 0)

    def take_ticket(self) -> int:
        self._tickets += 1
        return self._tickets - 1

    def try_to_start(self, policy: Policy, ticket: int, now_ms: int) -> int:
        """Returns 0 if the ticket's request starts now, and otherwise how long to wait before asking again."""
        is_next = ticket == self._starts
        wait_ms = max(self._place_ms(policy, ticket) - now_ms, 0 if is_next else 1)
        if not wait_ms:
            self._started_ms = max(self._last_ms + policy.spacing_ms, now_ms - _SLACK_MS)
            self._starts += 1
        return wait_ms

    @property
    def _last_ms(self) -> float:
        return max(self._started_ms, self._heeded_ms)

    def _place_ms(self, policy: Policy, ticket: int) -> int:
        return ceil(self._last_ms + (ticket - self._starts + 1) * policy.spacing_ms)
