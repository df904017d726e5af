"""Finds the events that are on their way to an integration, but are not yet in its feed. Its filter is not applied."""

from collections.abc import Iterator
from itertools import chain

from hookline.model.intake.publication import Target
from hookline.model.names import main_of
from hookline.model.partner.integration import Integration
from hookline.model.partner.subscription import covers
from hookline.runtime import Runtime

_AUDIENCES_ASKED = 40
"""The most audiences to query one by one. Above it, listing those with queued events first is cheaper."""


def fan_outs(rt: Runtime, integration: Integration) -> list[int]:
    """Returns the time of queueing of each audience event that has yet to reach the integration."""
    coming = chain.from_iterable(_coming(rt, member) for member in _with_main(integration))
    types = integration.subscription.types
    return list({key: queued_ms for key, event_type, queued_ms in coming if covers(types, event_type)}.values())


def deferred(rt: Runtime, integration: Integration) -> list[int]:
    """Returns the time of deferral of each event for the integration, or its audiences, that awaits a predecessor."""
    types, members = integration.subscription.types, _with_main(integration)
    wanted = [each for each in rt.deferred.listed() if covers(types, each.publication.content.type)]
    targets = {Target(member, is_audience=False) for member in members}
    if any(each.target.is_audience for each in wanted):
        targets |= {Target(label, is_audience=True) for member in members for label in rt.audiences.of(member)}
    return list({(each.target, each.key): each.deferred_ms or 0 for each in wanted if each.target in targets}.values())


def _with_main(integration: Integration) -> list[str]:
    return sorted({integration.id, main_of(integration.id)})


def _coming(rt: Runtime, member: str) -> Iterator[tuple[str, str, int]]:
    joined = rt.audiences.of(member)
    if len(joined) > _AUDIENCES_ASKED:
        joined = sorted(rt.jobs.waiting_audiences().intersection(joined))
    return chain(*rt.threads.each(lambda audience: rt.jobs.fan_outs_to_come(audience, member), joined))
