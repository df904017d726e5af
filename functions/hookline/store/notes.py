"""What a sender notes beside a feed, because it is too large or too seldom read for the feed's own item.

That is the OAuth token, the batches that failed, and the answer to the last example. Each note expires.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from hookline.model.event import Attempt
from hookline.model.feed.batching import Receipt
from hookline.model.feed.oauth import SealedToken
from hookline.store.codec import dump_attempts, dump_receipt, read_attempts, read_receipt, ttl
from hookline.store.schema import Partition
from hookline.store.table import Key, Put, Store, Write

_BATCHES_READ = 2000
"""Halving the largest batch down to single events makes half as many batches fail."""


class NoteStore(Store):
    def token(self, integration: str) -> SealedToken | None:
        item = self._table.get(_key(integration, "token"))
        return SealedToken(item["terms"], item["sealed"], item["good_until"]) if item else None

    def save_token(self, integration: str, token: SealedToken, expires_ms: int) -> Write:
        values = {"terms": token.terms, "sealed": token.parts, "good_until": token.good_until_ms}
        return Put(_key(integration, "token"), values | {"ttl": ttl(expires_ms)})

    def failed_batches(self, integration: str, sequences: Sequence[int]) -> list[Receipt]:
        """Returns the failed batches that held any of these events, oldest first."""
        if not sequences:
            return []
        between = "batch#", f"batch#{max(sequences):016d}$"
        pages = self._table.pages(Partition.NOTE + integration, between=between, size=_BATCHES_READ, reverse=True)
        batches = (read_receipt(*item["batch"]) for item in islice(chain.from_iterable(pages), _BATCHES_READ))
        holding = (each for each in batches if not each.sequences.isdisjoint(sequences))
        return sorted(holding, key=lambda each: each.attempt.started_ms)

    def save_failed_batch(self, integration: str, batch: Receipt, expires_ms: int) -> Write:
        name = f"batch#{min(batch.sequences):016d}#{batch.attempt.started_ms}#{len(batch.sequences)}"
        return Put(_key(integration, name), {"batch": dump_receipt(batch), "ttl": ttl(expires_ms)})

    def example_answer(self, integration: str, asked_ms: int) -> Attempt | None:
        """Returns how the example went that was asked for at that time."""
        key = _key(integration, f"example#{asked_ms}")
        if item := self._table.get_landed([key]).get(key):
            (attempt,) = read_attempts(item["attempt"])
            return replace(attempt, outcome=replace(attempt.outcome, response=item.get("response")))
        return None

    def save_example_answer(self, integration: str, asked_ms: int, attempt: Attempt, expires_ms: int) -> Write:
        values = {"attempt": dump_attempts([attempt]), "response": attempt.outcome.response, "ttl": ttl(expires_ms)}
        return Put(_key(integration, f"example#{asked_ms}"), values)


def _key(integration: str, name: str) -> Key:
    return Partition.NOTE + integration, name
