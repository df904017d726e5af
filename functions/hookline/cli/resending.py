"""The commands that send something again."""

from collections.abc import Mapping
from typing import Annotated

import typer

from hookline.cli import inputs
from hookline.cli.session import Id, Session, Since, command, plural
from hookline.client.api import Json
from hookline.console.terminal import complain
from hookline.model.errors import HooklineError, Invalid

app = typer.Typer()
_Force = Annotated[bool, typer.Option("--force", help="Go ahead though old data overtakes a later event.")]


@command(app)
def redeliver(
    cli: Session,
    integration: Id,
    sequence: Annotated[int | None, typer.Argument(metavar="SEQUENCE", min=0, help="The event's number.")] = None,
    dead: Annotated[bool, typer.Option("--dead", help="Every dead event that has not been redelivered.")] = False,
    since: Since = None,
    same_data: Annotated[bool, typer.Option("--same-data", help="Send the old data of non-state events.")] = False,
    force: _Force = False,
) -> None:
    """Record a new event, with today's payload, in place of an old one."""
    if dead == (sequence is not None) or (since and not dead):
        raise Invalid("give either a SEQUENCE, or --dead with an optional --since")
    if sequence is not None:
        result = cli.admin.redeliver(integration, sequence, same_data=same_data, force=force)
        cli.out.done(result, f"Event {sequence} is redelivered as event {result['redelivered_as']}.")
        _warn({f"event {sequence} overtakes": result})
        return
    with cli.out.working("Redelivering"):
        results = cli.admin.redeliver_dead(integration, since=inputs.since(since), same_data=same_data, force=force)
    cli.out.table(results, ("sequence", "redelivered_as", "error"), "There are no dead events to redeliver.")
    _warn({f"event {result['sequence']} overtakes": result for result in results})
    if refused := [result for result in results if result["error"]]:
        raise HooklineError(f"{plural(len(refused), 'event')} not redelivered: {refused[0]['error']}")


@command(app)
def replay(
    cli: Session,
    integration: Id,
    since: Annotated[str, typer.Option(metavar="T", help="From this time: 2h, 7d, a date or a time (UTC).")],
    until: Annotated[str | None, typer.Option(metavar="T", help="Up to this time, and not at it.")] = None,
    type: Annotated[str | None, typer.Option(help="Only events of this type.")] = None,
    resource: Annotated[str | None, typer.Option(help="Only events about this resource.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    force: _Force = False,
    skip_overtaking: Annotated[
        bool, typer.Option("--skip-overtaking", help="Leave out the events that would overtake a later one.")
    ] = False,
) -> None:
    """Record again, in their first order, the events since a time. If it stops, the same command goes on."""
    if force and skip_overtaking:
        raise Invalid("--skip-overtaking contradicts --force")
    with cli.out.advancing("Counting" if dry_run else "Replaying") as progress:
        result = cli.admin.replay(
            integration,
            since=inputs.moment(since, "--since"),
            until=inputs.until(until),
            type=type,
            resource=resource,
            dry_run=dry_run,
            force=force,
            skip_overtaking=skip_overtaking,
            # The name holds the times as typed, since `2h` means another time when the replay is resumed.
            name=f"{since.strip()}/{(until or '').strip()}",
            progress=progress,
        )
    cli.out.done(result, f"{'Would replay' if dry_run else 'Replayed'} {plural(result['replayed'], 'event')}.")
    refused = dry_run and not force
    _warn({"this replay needs --force, because it overtakes" if refused else "this replay overtakes": result})


@command(app)
def sync(
    cli: Session,
    integration: Id,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
) -> None:
    """Record today's state for a partner who is new or has lost their data. It is safe to run again."""
    with cli.out.advancing("Counting" if dry_run else "Syncing") as progress:
        result = cli.admin.sync(integration, dry_run=dry_run, progress=progress)
    cli.out.done(result, f"{'Would sync' if dry_run else 'Synced'} {plural(result['synced'], 'state')}.")
    for warning in result.get("warnings", ()):
        complain(f"warning: {warning}")


def _warn(results: Mapping[str, Json]) -> None:
    """Prints each result's warnings. Its key is the opening words of the one about what it overtakes."""
    for beginning, result in results.items():
        if later := result["overtakes"]:
            named = ", ".join(map(str, later[-10:])) + ", and others" * (len(later) > 10)
            complain(
                f"warning: {beginning} what came later about the same resource (sequence {named}), so the partner "
                f"may end on old data. This overtakes nothing: {result['instead']}"
            )
    for warning in dict.fromkeys(each for result in results.values() for each in result.get("warnings", ())):
        complain(f"warning: {warning}")
