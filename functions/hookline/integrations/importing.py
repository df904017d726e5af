"""Brings in partners from another sender. Importing the same line again changes nothing."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

from hookline.integrations import audiences, endpoints, registry, revisions
from hookline.integrations.specs import Changes, NewIntegration
from hookline.model.errors import Conflict
from hookline.model.feed.feed import Snapshot
from hookline.model.names import is_endpoint, main_of
from hookline.model.partner.credentials import hash_api_key
from hookline.model.partner.integration import Integration
from hookline.model.partner.subscription import in_both, read_types
from hookline.runtime import Runtime


@dataclass(frozen=True, slots=True)
class Imported:
    result: Literal["created", "updated", "unchanged"]
    generated: dict[str, str] = field(default_factory=dict, repr=False)
    """The credentials that the line did not give."""
    changes: list[str] = field(default_factory=list)
    """The fields of the line that an update changes."""
    kept: list[str] = field(default_factory=list)
    """The fields of the line that were passed over, because the partner has set them otherwise."""


_FIELDS = {
    **{name: name for name in ("name", "contact", "policy", "dialect", "oauth")},
    **{name: f"shape.{name}" for name in ("id_format", "body", "extra")},
    "url_set_by": "url_by_partner",
    "event_types": "subscription.types",
    "allowed_types": "subscription.allowed",
    "filter": "subscription.filter",
    "headers": "sealed_headers",
    "ca": "authorities",
    "client_cert": "certificate",
}
"""The attribute of `Integration` that holds each field of an import's line."""


def import_integration(rt: Runtime, spec: NewIntegration, *, force: bool = False) -> Imported:
    old = rt.integrations.snapshot(spec.id)
    if old is None:
        created = registry.create(rt, spec)
        made = {"secret": created.secret, "api_key": created.api_key}
        return Imported("created", {k: v for k, v in made.items() if v and getattr(spec, k) is None})
    main = endpoints.main_for(rt, spec.id)
    imported, _ = _plan(rt, old, spec, main, force=force)
    if imported.result == "updated":
        revised = revisions.revise(rt, spec.id, lambda current: _plan(rt, current, spec, main, force=force)[1])
        audiences.replace_all(rt, revised.integration, spec.audiences)
    return imported


class DryRun:
    """Says what an import would do. It remembers earlier lines, since an endpoint's line needs its main one's."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._planned: dict[str, Snapshot] = {}

    def __call__(self, spec: NewIntegration, *, force: bool = False) -> Imported:
        rt, main = self._rt, self._main_for(spec.id)
        if old := rt.integrations.snapshot(spec.id):
            imported, self._planned[spec.id] = _plan(rt, old, spec, main, force=force)
            return imported
        self._planned[spec.id] = new = registry.plan_creation(rt, spec, main).snapshot
        if main and spec.id not in main.integration.endpoint_ids:
            self._planned[main.integration.id] = endpoints.with_endpoint(main, new)
        return Imported("created")

    def _main_for(self, integration: str) -> Snapshot | None:
        if not is_endpoint(integration):
            return None
        main = main_of(integration)
        if found := self._planned.get(main) or self._rt.integrations.snapshot(main):
            return found
        raise Conflict(f"{integration} is an endpoint of {main}, which must exist or have a good line before this one")


def _plan(
    rt: Runtime, old: Snapshot, spec: NewIntegration, main: Snapshot | None, *, force: bool
) -> tuple[Imported, Snapshot]:
    _check_is_same_partner(rt, old.integration, spec)
    kept = [] if force else _set_by_partner(rt, old.integration, spec, main or old)
    # Types that only repeat the partner's are left out too, or they would become staff's, for the next import to undo.
    theirs = [] if force or old.integration.subscription.chosen is None else ["event_types"]
    planned = registry.plan_update(rt, old, _without(spec, kept + theirs), main, force=force)
    new = _renumbered(planned, spec.next_sequence)
    if "url" in kept and new.integration.locks_url and not old.integration.locks_url:
        raise Conflict(
            f"the partner has given {spec.id} another URL, and this line's credentials must not go there unseen; "
            "put their URL in the line, or use --force to put back the line's"
        )
    moved = audiences.differ(rt, old.integration, spec.audiences)
    changes = _changed_fields(rt, old, new) + ["audiences"] * moved
    return Imported("updated" if new != old or moved else "unchanged", changes=sorted(changes), kept=kept), new


def _check_is_same_partner(rt: Runtime, integration: Integration, spec: NewIntegration) -> None:
    if integration.deleting:
        raise Conflict(f"{spec.id} is being deleted")
    # An old file must neither bring back a credential that was rotated away nor discard a backlog.
    if spec.secret is not None and spec.secret != rt.vault.open(spec.id, integration.sealed_secret):
        raise Conflict(f"{spec.id} exists with another secret; an import does not replace it")
    if spec.api_key is not None and hash_api_key(spec.api_key) != integration.api_key_hash:
        raise Conflict(f"{spec.id} exists with another API key; an import does not replace it")
    if spec.url is None and integration.url is not None:
        raise Conflict(f"{spec.id} has a URL; an import does not remove it")


def _set_by_partner(rt: Runtime, old: Integration, spec: NewIntegration, main: Snapshot) -> list[str]:
    """Returns the fields in which the line would undo what the partner has set."""
    kept = ["url"] if old.url_by_partner and spec.url not in (old.shown_url, old.whole_url(rt.vault.open)) else []
    chosen = old.subscription.chosen
    if chosen is not None and spec.event_types is not None:
        as_exported = in_both(chosen, main.integration.subscription.allowed)
        kept += ["event_types"] * (read_types(spec.event_types, chosen) not in (chosen, as_exported))
    return kept


def _without(spec: NewIntegration, fields: list[str]) -> Changes:
    dropped = {*fields, "url_set_by"} if "url" in fields else set(fields)
    given: dict[str, Any] = {name: getattr(spec, name) for name in spec.model_fields_set & Changes.model_fields.keys()}
    return Changes.model_construct(**{name: value for name, value in given.items() if name not in dropped})


def _renumbered(new: Snapshot, next_sequence: int) -> Snapshot:
    counter = new.counter
    if next_sequence <= counter.last_sequence + 1:
        return new
    if counter.last_sequence >= counter.first_sequence:
        raise Conflict(f"{new.feed.id} has events up to {counter.last_sequence}, so next_sequence cannot move any more")
    return registry.renumbered(new, next_sequence)


def _changed_fields(rt: Runtime, old: Snapshot, new: Snapshot) -> list[str]:
    before, after = old.integration, new.integration
    fields = [name for name, path in _FIELDS.items() if attrgetter(path)(before) != attrgetter(path)(after)]
    fields += ["url"] * (before.whole_url(rt.vault.open) != after.whole_url(rt.vault.open))
    return fields + ["next_sequence"] * (old.counter.first_sequence != new.counter.first_sequence)
