"""Keeps what an erasure covers from being stored again, by a copy or by work that was still queued."""

from collections.abc import Iterable, Sequence

from hookline.feed.event import Content
from hookline.feed.feed import Snapshot
from hookline.publishing.rejection import stated
from hookline.runtime import Runtime
from hookline.store.rejected import Rejected


def erased_for_feed(rt: Runtime, snapshot: Snapshot, contents: Sequence[Content]) -> set[Content]:
    """Those that may not be appended. An erasure that begins after this look refuses an append to `snapshot`."""
    doubtful = [each for each in contents if each.resource and snapshot.may_have_erased(each.received_ms)]
    erased_ms = rt.erasures.erased_at(_resources(doubtful), snapshot.feed.id)
    return {each for each in doubtful if each.received_ms <= erased_ms.get(each.resource or "", -1)}


def erased_everywhere(rt: Runtime, content: Content) -> bool:
    return any(content.received_ms <= at_ms for at_ms in rt.erasures.erased_at(_resources([content]), None).values())


def erased_rejected(rt: Runtime, rejected: Rejected) -> bool:
    integration = min(stated(rejected.event, "integration"), default=None)
    erased_ms = rt.erasures.erased_at(stated(rejected.event, "resource"), integration)
    return any(rejected.received_ms <= at_ms for at_ms in erased_ms.values())


def _resources(contents: Iterable[Content]) -> list[str]:
    return [content.resource for content in contents if content.resource]
