"""Cuts a sequence into batches that an API accepts."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def batches(items: Sequence[T], sizes: Sequence[int], max_count: int, max_bytes: int) -> Iterator[list[T]]:
    batch: list[T] = []
    used = 0
    for item, size in zip(items, sizes, strict=True):
        if batch and (len(batch) == max_count or used + size > max_bytes):
            yield batch
            batch, used = [], 0
        batch.append(item)
        used += size
    if batch:
        yield batch
