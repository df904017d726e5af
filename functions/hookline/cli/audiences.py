"""`hookline audience ...`"""

from collections.abc import Callable
from typing import Annotated

import typer

from hookline.cli.session import Session, command, plural
from hookline.model import names

app = typer.Typer(help="See and change who is in each audience.")

_Audience = Annotated[str, typer.Argument(metavar="AUDIENCE", help="The audience's label.")]
_Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="The integrations' ids.")]


@command(app, "list")
def list_all(cli: Session) -> None:
    """List every audience that has a member."""
    with cli.out.working("Listing"):
        listed = cli.admin.audiences()
    cli.out.table(listed, ("audience", "members"), "No integration is in an audience.")


@command(app)
def show(cli: Session, audience: _Audience) -> None:
    """List an audience's members."""
    members = list(cli.out.track(cli.admin.members(audience), "Listing"))
    cli.out.table(members, ("id", "name", "status"), f"{audience} is empty.")


@command(app)
def add(cli: Session, audience: _Audience, integrations: _Ids) -> None:
    """Add integrations to an audience. They keep their other audiences."""
    ids = _move(cli, cli.admin.join, audience, integrations)
    cli.out.done({"audience": audience, "added": ids}, f"Added {plural(len(ids), 'integration')} to {audience}.")


@command(app)
def remove(cli: Session, audience: _Audience, integrations: _Ids) -> None:
    """Take integrations out of an audience. What was recorded for them is still sent."""
    ids = _move(cli, cli.admin.leave, audience, integrations)
    cli.out.done({"audience": audience, "removed": ids}, f"Removed {plural(len(ids), 'integration')} from {audience}.")


def _move(cli: Session, move: Callable[[str, str], None], audience: str, integrations: list[str]) -> list[str]:
    names.audience(audience)
    ids = cli.existing(integrations)
    for integration in cli.out.track(ids, "Changing"):
        move(integration, audience)
    return ids
