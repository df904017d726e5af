"""The audiences that an integration is in. A few change with its other settings, and many in steps after them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from hookline.integrations.revisions import revise, with_settings
from hookline.integrations.specs import MAX_AUDIENCES
from hookline.model.errors import Conflict
from hookline.model.feed.feed import Snapshot
from hookline.model.partner.integration import Integration
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import MAX_WRITES

FEW = 40
"""Leaving them all and joining as many must fit in one transaction."""
PER_STEP = (MAX_WRITES - 1) // 2


def of(rt: Runtime, integration: Integration) -> Sequence[str]:
    # Changes that ran side by side may together have passed the limit.
    return (
        rt.audiences.itemised(integration.id, 2 * MAX_AUDIENCES)
        if integration.itemises_audiences
        else integration.audiences
    )


def in_settings(integration: Integration, wanted: Collection[str] | None) -> Integration:
    """Puts them in the settings, if they go there. Otherwise it leaves them to `complete`."""
    if wanted is None or integration.itemises_audiences or len(set(wanted)) > FEW:
        return integration
    return replace(integration, audiences=tuple(sorted(set(wanted))))


def differ(rt: Runtime, integration: Integration, wanted: Collection[str] | None) -> bool:
    return wanted is not None and set(wanted) != set(of(rt, integration))


def complete(rt: Runtime, snapshot: Snapshot, wanted: Collection[str] | None) -> Snapshot:
    """After a change of settings. If it stops midway, the same change again does the rest."""
    if wanted is None or set(wanted) == (present := set(of(rt, snapshot.integration))):
        return snapshot
    return change(rt, snapshot.integration.id, join=wanted, leave=present - set(wanted))


def change(rt: Runtime, integration: str, *, join: Collection[str], leave: Collection[str]) -> Snapshot:
    def in_few(old: Snapshot) -> Snapshot:
        wanted = set(old.integration.audiences).difference(leave).union(join)
        if len(wanted) > FEW and not old.integration.itemises_audiences:
            return with_settings(old, replace(old.integration, audiences=(), itemises_audiences=True))
        return with_settings(old, in_settings(old.integration, wanted))

    snapshot = revise(rt, integration, in_few)
    if snapshot.integration.itemises_audiences:
        _change_items(rt, snapshot.integration, set(join), set(leave) - set(join))
    return snapshot


def _change_items(rt: Runtime, integration: Integration, join: set[str], leave: set[str]) -> None:
    present = set(of(rt, integration))
    if (count := len(present - leave | join)) > MAX_AUDIENCES:
        raise Conflict(f"{integration.id} would be in {count:,} audiences, and the limit is {MAX_AUDIENCES:,}")
    writes = rt.audiences.join(integration.id, sorted(join - present)) + rt.audiences.leave(
        integration.id, sorted(leave)
    )
    try:
        for start in range(0, len(writes), 2 * PER_STEP):
            rt.table.write(rt.integrations.undeleted(integration), *writes[start : start + 2 * PER_STEP])
    except Refused:
        raise Conflict(f"{integration.id} is being deleted, or its audiences are being changed elsewhere") from None
