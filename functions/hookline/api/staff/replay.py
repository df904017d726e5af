"""The staff routes that replay a stretch of a feed, or sync its state."""

from dataclasses import asdict

from pydantic import BaseModel, Field

from hookline.api.resolver import Routes
from hookline.api.staff.events import IdempotencyKey
from hookline.api.views import One
from hookline.integrations.specs import Strict
from hookline.model.errors import Invalid
from hookline.model.feed.replays import Run, Scope
from hookline.model.intake.publication import MAX_TEXT_LENGTH
from hookline.model.times import parse_us
from hookline.operations import replay
from hookline.operations.sync import Sync

router = Routes()


class Stretch(Strict):
    since: str
    until: str | None = None
    type: str | None = Field(None, min_length=1, max_length=MAX_TEXT_LENGTH)
    resource: str | None = Field(None, min_length=1, max_length=MAX_TEXT_LENGTH)

    skip_overtaking: bool = Field(False, description="Leaves out the events that would overtake a later one")

    @property
    def scope(self) -> Scope:
        since_ms = parse_us(self.since, "since") // 1000
        until_ms = None if self.until is None else parse_us(self.until, "until") // 1000
        if until_ms is not None and until_ms <= since_ms:
            raise Invalid("until must be later than since")
        return Scope(since_ms, until_ms, self.type, self.resource, self.skip_overtaking)


class Replay(Stretch):
    name: str | None = Field(None, max_length=MAX_TEXT_LENGTH, description="Names the run, in place of its two times")
    force: bool = Field(False, description="Goes ahead though it overtakes later events")


class DryRun(Stretch):
    after: int = Field(0, ge=0, le=2**53)


class Warned(BaseModel):
    overtakes: list[int] = Field(description="Later events about the same resources, which its copies follow")
    instead: str | None = Field(description="The command that overtakes nothing")
    left_out: int = Field(description="Events that the partner may no longer have, or that would overtake")
    expired: int = Field(description="At most this many events of the stretch are no longer kept")
    unchecked: bool = Field(description="It takes events with no resource, and leaves out others that came later")

    @classmethod
    def of(cls, integration: str, scope: Scope, run: Run) -> "Warned":
        return Warned(
            overtakes=list(run.overtakes),
            instead=replay.instead(integration, scope, run),
            left_out=run.left_out,
            expired=run.expired,
            unchecked=run.without_resource and (scope.is_narrowed or run.left_out > 0),
        )


class Replayed(Warned):
    replayed: int = Field(description="So far in this run")
    done: bool = Field(description="Until it is, send the same request again")
    read: int
    to_read: int


class Counted(Warned):
    others: int = Field(description="Events that are not state events")
    states: list[int] = Field(description="The sequence that now carries each state. Pages may repeat one")
    next_after: int | None


@router.post("/admin/integrations/<id>/replay", summary="Record a stretch of the feed again, for a few seconds")
def run(id: str, request: Replay, idempotency_key: IdempotencyKey = None) -> One[Replayed]:
    rt, scope = router.rt, request.scope
    name = request.name or repr((scope.since_ms, scope.until_ms))
    run = replay.replay(rt, id, scope, name, idempotency_key or rt.clock.token(), force=request.force)
    router.note(integration=id, events=run.replayed)
    read, to_read = min(run.after, run.through) - run.low + 1, run.through - run.low + 1
    warned = Warned.of(id, scope, run)
    return One(data=Replayed(replayed=run.replayed, done=run.done, read=read, to_read=to_read, **dict(warned)))


@router.post("/admin/integrations/<id>/replay/count", summary="Count what a replay would record")
def count(id: str, request: DryRun) -> Counted:
    scope = request.scope
    page = replay.count(router.rt, id, scope, request.after)
    router.note(integration=id, dry_run=True)
    warned = dict(Warned.of(id, scope, page.run))
    return Counted(others=page.others, states=page.states, next_after=page.next_after, **warned)


class Syncing(Strict):
    dry_run: bool = False
    after: str | None = None


class Synced(BaseModel):
    synced: int = Field(description="States that this call has recorded")
    left_out: int = Field(description="States that the partner may not have, or that are from before a disconnection")
    progress: float = Field(description="About how much of the whole sync is done, from 0 to 1")
    next_after: str | None = Field(description="Call again with this as `after` until it is null")


@router.post("/admin/integrations/<id>/sync", summary="Record the stored states of the feed and its audiences")
def sync(id: str, request: Syncing) -> Synced:
    stretch = Sync(router.rt, id, request.after, dry_run=request.dry_run).run()
    router.note(integration=id, dry_run=request.dry_run, events=stretch.synced)
    return Synced(**asdict(stretch))
