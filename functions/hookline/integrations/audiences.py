"""Changes the audiences that an integration is in. A change that stops midway is finished by running it again."""

from collections.abc import Collection

from hookline.integrations.specs import MAX_AUDIENCES
from hookline.model.errors import Conflict
from hookline.model.partner.integration import Integration
from hookline.runtime import Runtime
from hookline.store.dynamo import Refused
from hookline.store.table import MAX_WRITES

WITH_CREATION = 40
"""How many memberships fit in the transaction that creates an integration."""
PER_STEP = (MAX_WRITES - 1) // 2


def differ(rt: Runtime, integration: Integration, wanted: Collection[str] | None) -> bool:
    return wanted is not None and set(wanted) != set(rt.audiences.of(integration.id))


def replace_all(rt: Runtime, integration: Integration, wanted: Collection[str] | None) -> None:
    """Makes `wanted` the integration's only audiences. If `wanted` is None, nothing changes."""
    if wanted is not None:
        change(rt, integration, join=wanted, leave=rt.audiences.of(integration.id))


def change(rt: Runtime, integration: Integration, *, join: Collection[str], leave: Collection[str]) -> None:
    """Joins and leaves audiences. An audience that is in both lists is joined."""
    present, left = set(rt.audiences.of(integration.id)), set(leave).difference(join)
    if (count := len(present.union(join) - left)) > MAX_AUDIENCES:
        raise Conflict(f"{integration.id} would be in {count:,} audiences, and the limit is {MAX_AUDIENCES:,}")
    # A short list is written whole, because a membership that was just read may be one whose removal has yet to land.
    joined = set(join) if len(join) <= PER_STEP else set(join) - present
    writes = [*rt.audiences.join(integration.id, sorted(joined)), *rt.audiences.leave(integration.id, sorted(left))]
    try:
        for start in range(0, len(writes), 2 * PER_STEP):
            rt.table.write(rt.integrations.undeleted(integration), *writes[start : start + 2 * PER_STEP])
    except Refused:
        raise Conflict(f"{integration.id} is being deleted") from None
