"""Applies staff's changes to an integration's settings. It checks values and encrypts secrets, but stores nothing."""

from dataclasses import replace

from hookline.integrations import slips
from hookline.integrations.access import with_access
from hookline.integrations.policies import read_policy
from hookline.integrations.specs import Changes
from hookline.model import rawjson
from hookline.model.errors import Invalid
from hookline.model.http.dialects import signing_key
from hookline.model.partner.filters import read_filter
from hookline.model.partner.integration import Integration
from hookline.model.partner.patterns import check_new_pattern
from hookline.model.partner.shape import Body, Shape, read_extra
from hookline.model.partner.subscription import EVERY_TYPE, Subscription, check_allowed, read_types
from hookline.runtime import Runtime


def changed(rt: Runtime, old: Integration, changes: Changes, main: Integration | None) -> Integration:
    """Returns the settings with `changes` applied. For a further endpoint, `main` is its main integration."""
    if main and changes.allowed_types is not None:
        raise Invalid(f"allowed_types are for all of a partner's endpoints, so set them on {main.id}")
    new = replace(old, name=changes.name or old.name, dialect=changes.given_dialect or old.dialect)
    if changes.gives("contact"):
        new = replace(new, contact=changes.contact)
    if changes.policy is not None:
        new = replace(new, policy=read_policy(changes.policy))
    new = replace(new, subscription=_filtered(_types(old.subscription, changes, main), changes))
    slips.check_types(rt, old.subscription, new.subscription, main.subscription.allowed if main else EVERY_TYPE)
    if new.dialect != old.dialect:
        for sealed in old.secrets(rt.clock.now_ms()):
            signing_key(rt.vault.open(old.id, sealed), new.dialect)
    return with_access(rt, replace(new, shape=_shape(new, changes)), changes)


def _types(old: Subscription, changes: Changes, main: Integration | None) -> Subscription:
    types = old.types if changes.event_types is None else read_types(changes.event_types, old.types)
    limit = old.limit
    if changes.gives("allowed_types"):
        limit = None if changes.allowed_types is None else read_types(changes.allowed_types, old.allowed)
    if old.chosen is not None and types == old.types and (main or limit == old.allowed):
        return old  # The changes only repeat what an export shows, so the partner's choice stays.
    if changes.event_types is not None:
        allowed = main.subscription.allowed if main else limit
        check_allowed(types, EVERY_TYPE if allowed is None else allowed, had=old.types)
        return Subscription(types, old.filter, limit)
    return replace(old, limit=limit)


def _filtered(new: Subscription, changes: Changes) -> Subscription:
    if changes.filter is not None:
        read_filter(changes.filter)
        rawjson.load(changes.filter, "filter")  # The API must be able to parse the filter to show it.
        if rawjson.compact(changes.filter) != new.filter:
            check_new_pattern(changes.filter)
        return replace(new, filter=rawjson.compact(changes.filter))
    return replace(new, filter=None) if changes.gives("filter") else new


def _shape(integration: Integration, changes: Changes) -> Shape:
    old = integration.shape
    new = Shape(changes.id_format or old.id_format, changes.body or old.body, old.extra)
    if changes.gives("extra"):
        new = replace(new, extra=None if changes.extra is None else read_extra(changes.extra))
    if new.body is Body.DATA and new.extra:
        raise Invalid("body 'data' cannot go with extra, since the data alone has no place for other members")
    if new.body is Body.DATA and integration.policy.batches:
        raise Invalid("body 'data' cannot go with batches, since a partner needs each member's id to drop repeats")
    return new
