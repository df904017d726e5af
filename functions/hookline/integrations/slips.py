"""Refuses changes of settings that are probably mistakes, and would silently stop a partner's events."""

import shlex
from collections.abc import Collection
from itertools import chain, islice

from hookline.integrations import endpoints
from hookline.model.errors import Conflict, quoted
from hookline.model.feed.feed import Snapshot
from hookline.model.partner.integration import Integration
from hookline.model.partner.subscription import Subscription, Types, check_cataloged, covers, in_both
from hookline.runtime import Runtime

_EVENTS_TRIED = 100
_NAMED = 5
_FORCE = "--force goes ahead"


def check_types(rt: Runtime, old: Subscription, new: Subscription, visible: Types) -> None:
    """Checks the newly chosen types against the catalog, if there is one. An error names only `visible` entries."""
    fresh = sorted({*new.types} - {*old.types} | {*new.allowed} - {*old.allowed, *old.types})
    if fresh and (cataloged := rt.partners.cataloged_types()):
        check_cataloged(fresh, [each for each in cataloged if covers(visible, each)])


def check_filter(rt: Runtime, old: Snapshot, new: Subscription) -> None:
    if new.filter in (None, old.integration.subscription.filter):
        return
    low = max(old.counter.first_sequence, old.counter.last_sequence - _EVENTS_TRIED + 1)
    tried = 0
    for event in chain.from_iterable(rt.log.pages(old.feed.id, low, old.counter.last_sequence, 10, reverse=True)):
        if not event.erased and new.passes(event.content):
            return
        tried += not event.erased
    if tried:
        latest = "the latest event" if tried == 1 else f"any of the last {tried} events"
        raise Conflict(f"the filter does not match {latest} of {old.feed.id}, so check its spelling; {_FORCE}")


def check_endpoints_are_fed(rt: Runtime, old: Integration, new: Subscription) -> None:
    """Refuses new event types that would also narrow an endpoint's, as they can until staff set the allowed types."""
    if new.limit is not None or new.given == old.subscription.given:
        return
    for further in filter(None, (endpoints.listed(rt, each) for each in old.endpoint_ids)):
        had = in_both(further.integration.subscription.types, old.subscription.allowed)
        if lost := [each for each in had if not covers(new.allowed, each)]:
            types, allowed = (shlex.quote(",".join(each)) for each in (new.given, old.subscription.allowed))
            raise Conflict(
                f"{further.feed.id} would stop getting {quoted(lost[0])} too. To change {old.id} alone, run: "
                f"hookline integration update {old.id} --event-types {types} --allowed-types {allowed}; {_FORCE}"
            )


def check_audiences_are_kept(rt: Runtime, old: Integration, wanted: Collection[str] | None) -> None:
    """Refuses a list that omits a present audience. An empty list passes, since it plainly means to leave them all."""
    present = set(rt.audiences.of(old.id)) if wanted else set()
    if wanted and (left := sorted(present.difference(wanted))):
        joined = sorted(set(wanted) - present)
        meant = f"audience add {joined[0]}" if joined else f"audience remove {left[0]}"
        named = ", ".join(islice(left, _NAMED)) + f" and {len(left) - _NAMED} more" * (len(left) > _NAMED)
        raise Conflict(
            f"{old.id} would leave {named}, since the list replaces its audiences. "
            f"To change only one, run: hookline {meant} {old.id}; {_FORCE}"
        )
