"""Keeps what an erasure covers from being stored again, by a copy or by work that was still queued."""

from collections.abc import Iterable, Mapping, Sequence

from hookline.model.event import Content, Label
from hookline.model.feed.feed import Snapshot
from hookline.store.erasures import ErasureStore
from hookline.store.rejected import Rejected


def erased_for_feed(erasures: ErasureStore, snapshot: Snapshot, contents: Sequence[Content]) -> set[Content]:
    """Returns the contents that an erasure covers. An erasure that begins later refuses an append to `snapshot`."""
    doubtful = [each for each in contents if each.labels and snapshot.may_have_erased(each.received_ms)]
    return _covered(doubtful, erasures.erased_at(_labels(doubtful), snapshot.feed.id))


def erased_everywhere(erasures: ErasureStore, contents: Sequence[Content]) -> set[Content]:
    return _covered(contents, erasures.erased_at(_labels(contents), None))


def erased_rejected(erasures: ErasureStore, rejected: Rejected) -> bool:
    erased_ms = erasures.erased_at(rejected.labels, min(rejected.integrations, default=None))
    return any(rejected.received_ms <= at_ms for at_ms in erased_ms.values())


def _covered(contents: Iterable[Content], erased_ms: Mapping[Label, int]) -> set[Content]:
    return {each for each in contents if any(each.received_ms <= erased_ms.get(label, -1) for label in each.labels)}


def _labels(contents: Iterable[Content]) -> list[Label]:
    return [label for content in contents for label in content.labels]
