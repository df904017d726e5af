"""Staff routes for integrations."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from operator import not_
from typing import Annotated, Any, Literal

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import BaseModel, Field, ValidationError

from hookline.api.health import Glance, Health, examine, glance
from hookline.api.paging import PageSpace
from hookline.api.resolver import Routes
from hookline.api.views import IntegrationView, One, Page, PingView
from hookline.aws.clock import Budget
from hookline.delivery import examples, pings
from hookline.integrations import lifecycle, registry, rotation
from hookline.integrations.importing import DryRun, Imported, import_integration
from hookline.integrations.specs import NewIntegration, Strict, Update
from hookline.model.errors import Conflict, Invalid, NotFound, explain
from hookline.model.feed.feed import Snapshot
from hookline.model.partner.subscription import EVERY_TYPE
from hookline.model.times import format_ms
from hookline.publishing import awaited

router = Routes()

_ONE = "/admin/integrations/<id>"
_PAGE = 100
_QUICK = "Look through 1 MB of the backlog instead of 40, and count the rest as pending"
_IMPORTING_MS = 15_000


class Listed(Glance, IntegrationView):
    pass


class Test(Strict):
    example: str | None = Field(None, description="The type whose example to send, in the place of a ping")


class Shown(Health, IntegrationView):
    awaiting_fan_out: int = Field(description="Events for its audiences that have yet to be recorded in its feed")
    awaiting_fan_out_since: str | None
    awaiting_predecessor: int = Field(description="Bus events that wait for the event which their `after` names")
    awaiting_predecessor_since: str | None
    ca: str | None = Field(description="PEM text")
    client_cert: str | None = Field(description="PEM text")


class Credentials(BaseModel):
    id: str
    secret: str
    api_key: str | None = Field(description="null for ID.NAME, which the key of ID serves")


class NewSecret(BaseModel):
    id: str
    secret: str
    signs_from: str | None = Field(description="In a custom dialect. Until then the secret before it signs alone")


class NewKey(BaseModel):
    id: str
    api_key: str


class Rotation(Strict):
    secret: str | None = Field(None, repr=False)
    overlap_seconds: int = Field(24 * 3600, ge=0, le=30 * 24 * 3600)


class KeyRotation(Strict):
    api_key: str | None = Field(None, repr=False, description="Generated unless given; the current one changes nothing")


class Import(Strict):
    integrations: list[dict[str, Any]] = Field(max_length=100, description="Each as for POST /admin/integrations")
    dry_run: bool = False
    force: bool = Field(False, description="Undoes what partners have set, and goes ahead with likely slips")
    earlier: list[dict[str, Any]] = Field(
        [], max_length=300, description="For a dry run: the file's earlier lines for these endpoints' partners"
    )


class ImportResult(BaseModel):
    result: Literal["created", "updated", "unchanged", "error"]
    error: str | None = None
    secret: str | None = None
    api_key: str | None = None
    changes: list[str] = Field(default=[], exclude_if=not_, description="The fields that an update changes")
    kept: list[str] = Field(default=[], exclude_if=not_, description="The fields that stay as the partner set them")


@router.post("/admin/integrations", summary="Create an integration")
def create(spec: NewIntegration) -> One[Credentials]:
    created = registry.create(router.rt, spec)
    router.note(integration=spec.id)
    return One(data=Credentials(id=spec.id, secret=created.secret, api_key=created.api_key))


@router.get("/admin/integrations", summary="List integrations")
def list_all(after: Annotated[str | None, Query(min_length=1, max_length=128)] = None) -> Page[Listed]:
    rt, space = router.rt, PageSpace()
    ids = rt.integrations.id_page(after, _PAGE)
    listed = rt.threads.each(
        lambda each: Listed(**dict(_view(each)), **dict(glance(rt, each))), registry.snapshots(rt, ids)
    )
    fitting = list(takewhile(space.takes_model, listed))
    if len(fitting) < len(listed):
        return Page(data=fitting, next_after=fitting[-1].id)
    return Page(data=listed, next_after=ids[-1] if len(ids) == _PAGE else None)


@router.post("/admin/import", summary="Create or update integrations; if time runs out, only the first are answered")
def import_all(request: Import) -> One[list[ImportResult]]:
    budget = Budget(router.rt.clock, _IMPORTING_MS)
    results: list[ImportResult] = []
    importer = DryRun(router.rt) if request.dry_run else partial(import_integration, router.rt)
    take = partial(importer, force=request.force)
    for line in request.earlier if request.dry_run else ():
        _import(line, take)
    for line in request.integrations:
        results.append(_import(line, take))
        if budget.spent:
            break
    changed = zip(request.integrations, results, strict=False)
    router.note(dry_run=request.dry_run, changed=[i["id"] for i, r in changed if r.result in ("created", "updated")])
    return One(data=results)


@router.get(_ONE, summary="An integration, and why its feed is stuck if it is")
def show(id: str, quick: Annotated[bool, Query(description=_QUICK)] = False) -> One[Shown]:
    snapshot = router.rt.existing(id)
    health = examine(router.rt, snapshot, max_pages=1 if quick else 40)
    authorities, certificate = snapshot.integration.authorities, snapshot.integration.certificate
    pems: dict[str, Any] = {"ca": authorities and authorities.pem, "client_cert": certificate and certificate.chain}
    return One(data=Shown(**dict(_view(snapshot)) | dict(health) | _awaited(snapshot, health.why) | pems))


@router.patch(_ONE, summary="Change settings")
def update(id: str, changes: Update) -> One[IntegrationView]:
    router.note(fields=sorted(changes.model_fields_set))
    return _changed(registry.update(router.rt, id, changes, force=changes.force))


@router.delete(_ONE, summary="Disconnect at once, then remove everything stored, in the background")
def delete(id: str) -> One[IntegrationView]:
    return _changed(lifecycle.delete(router.rt, id))


@router.post(f"{_ONE}/pause", summary="Hold the feed until staff resume it")
def pause(id: str) -> One[IntegrationView]:
    return _changed(lifecycle.hold(router.rt, id))


@router.post(f"{_ONE}/resume", summary="Resume a paused, held or disconnected feed")
def resume(id: str) -> One[IntegrationView]:
    return _changed(lifecycle.resume(router.rt, id))


@router.post(f"{_ONE}/retry-now", summary="End every wait")
def retry_now(id: str) -> One[IntegrationView]:
    return _changed(lifecycle.retry_now(router.rt, id))


@router.post(f"{_ONE}/disconnect", summary="Cancel what is pending and record nothing more")
def disconnect(id: str) -> One[IntegrationView]:
    return _changed(lifecycle.disconnect(router.rt, id))


@router.post(f"{_ONE}/revoke-key", summary="Remove the API key, which disconnects")
def revoke_key(id: str) -> One[IntegrationView]:
    return _changed(lifecycle.revoke_key(router.rt, id))


@router.post(f"{_ONE}/rotate-key", summary="Replace the API key")
def rotate_key(id: str, request: KeyRotation | None = None) -> One[NewKey]:
    router.note(integration=id)
    return One(data=NewKey(id=id, api_key=rotation.rotate_key(router.rt, id, request.api_key if request else None)))


@router.post(f"{_ONE}/rotate-secret", summary="Replace the secret; both sign during the overlap")
def rotate_secret(id: str, request: Rotation) -> One[NewSecret]:
    router.note(integration=id)
    secret, signs_from_ms = rotation.rotate_secret(router.rt, id, request.secret, request.overlap_seconds)
    return One(data=NewSecret(id=id, secret=secret, signs_from=format_ms(signs_from_ms) if signs_from_ms else None))


@router.post(f"{_ONE}/ping", summary="Send a test ping or an example now")
def ping_as_staff(id: str, test: Test | None = None) -> One[PingView]:
    router.note(integration=id)
    if (example := test.example if test else None) is not None:
        examples.allowed(router.rt, example, EVERY_TYPE)
    return One(data=PingView.of(*pings.ping(router.rt, id, limited=False, example=example)))


def _import(line: dict[str, Any], take: Callable[[NewIntegration], Imported]) -> ImportResult:
    try:
        imported = take(NewIntegration.model_validate(line))
    except ValidationError as error:
        return ImportResult(result="error", error=explain(error.errors()))
    except (Invalid, Conflict, NotFound) as error:
        return ImportResult(result="error", error=str(error))
    return ImportResult(result=imported.result, changes=imported.changes, kept=imported.kept, **imported.generated)


def _awaited(snapshot: Snapshot, why: str) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    for name, find, sentence in (
        ("fan_out", awaited.fan_outs, "Audience events have waited since {} to be recorded for it"),
        ("predecessor", awaited.deferred, "Bus events have waited since {} for the events that their `after` names"),
    ):
        times_ms = find(router.rt, snapshot.integration) if snapshot.is_connected else []
        since = format_ms(min(times_ms)) if times_ms else None
        why += f" {sentence.format(since)}, {len(times_ms)} in all." * bool(times_ms)
        shown |= {f"awaiting_{name}": len(times_ms), f"awaiting_{name}_since": since}
    return shown | {"why": why}


def _view(snapshot: Snapshot) -> IntegrationView:
    return IntegrationView.of(snapshot, router.rt.clock.now_ms(), router.rt.audiences.of(snapshot.feed.id))


def _changed(snapshot: Snapshot) -> One[IntegrationView]:
    router.note(integration=snapshot.integration.id)
    return One(data=_view(snapshot))
