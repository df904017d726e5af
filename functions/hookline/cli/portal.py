"""What partners see in the portal: `hookline portal-link` and `hookline catalog ...`"""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from hookline.cli import inputs
from hookline.cli.session import Id, Session, command, plural
from hookline.client import ApiError
from hookline.model.errors import Invalid

app = typer.Typer()
catalog_app = typer.Typer(help="Describe the event types to partners.")

_MAX_LINK_DAYS = 7


@command(app)
def portal_link(
    cli: Session,
    integration: Id,
    manage: Annotated[bool, typer.Option("--manage", help="Let it change the partner's endpoints.")] = False,
    expires: Annotated[str | None, typer.Option(help="How long it works: 1h unless given, and up to 7d.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="End all of this partner's links instead.")] = False,
) -> None:
    """Print a link that opens the portal, signed in as this partner."""
    if revoke:
        if manage or expires:
            raise Invalid("--revoke ends every link, and takes neither --manage nor --expires")
        cli.out.done(cli.admin.revoke_links(integration), f"Every link for {integration} has ended.")
        return
    lifetime = inputs.duration("1h" if expires is None else expires, "--expires")
    if not timedelta(0) < lifetime <= timedelta(days=_MAX_LINK_DAYS):
        raise Invalid(f"--expires takes from 1s to {_MAX_LINK_DAYS}d")
    link = cli.admin.portal_link(integration, manage=manage, expires_seconds=int(lifetime.total_seconds()))
    cli.out.done(link, link["url"])
    cli.out.say(f"Whoever has it can {'manage' if manage else 'see'} {integration} until {link['expires_at']}.", "dim")


@command(catalog_app, "set")
def set_catalog(
    cli: Session, file: Annotated[Path, typer.Argument(metavar="FILE", help="A JSON list of event types.")]
) -> None:
    """Replace the catalog. Each entry has a type and a description, and may have a schema and an example."""
    # This import is late so that no other command waits for pydantic to load.
    from hookline.integrations.self_service.catalog import MAX_CHARACTERS

    try:
        stored = cli.admin.set_catalog(inputs.text_of(file, MAX_CHARACTERS))
    except ApiError as error:
        if error.code != "invalid":
            raise
        raise Invalid(f"{file}: {error}") from None
    cli.out.done(stored, f"The catalog has {plural(len(stored), 'event type')}.")


@command(catalog_app)
def show(cli: Session) -> None:
    """Print the catalog. With --json it is whole, and fit for `catalog set`."""
    cli.out.table(cli.admin.catalog(), ("type", "description"), "The catalog is empty.")
