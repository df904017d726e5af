"""Makes one change to several integrations. Each change is safe to repeat, and so is the whole command."""

from collections.abc import Callable, Collection
from typing import Annotated

import typer

from hookline.cli.session import Session, plural
from hookline.client import ApiError
from hookline.client.api import Json
from hookline.model.errors import HooklineError, Invalid
from hookline.model.names import is_endpoint, main_of

Ids = Annotated[list[str] | None, typer.Argument(metavar="ID...", help="The integrations' ids.")]
All = Annotated[bool, typer.Option("--all", help="Every integration that this would change.")]


def run(
    cli: Session,
    change: Callable[[str], Json],
    ids: list[str] | None,
    everyone: bool,
    among: Collection[str],
    how: str = "",
    *,
    reaches_endpoints: bool = False,
) -> None:
    """Makes the change to each of `ids`, or with `--all` to each integration whose status is in `among`."""
    if everyone == bool(ids):
        raise Invalid("give either one ID or more, or --all")
    if ids and len(ids) == 1:
        report(cli, change(ids[0]), how)
        return
    chosen = cli.existing(ids) if ids else [each["id"] for each in cli.admin.integrations() if each["status"] in among]
    if everyone and reaches_endpoints:
        # An endpoint that was held separately would not resume with its main integration.
        chosen = [each for each in chosen if not (is_endpoint(each) and main_of(each) in chosen)]
    results = [_tried(change, integration) for integration in cli.out.track(chosen, "Changing")]
    cli.out.table(results, ("id", "status", "error"), f"No integration is {' or '.join(among)}.")
    if refused := [result for result in results if result["error"]]:
        raise HooklineError(f"{plural(len(refused), 'integration')} not changed: {refused[0]['error']}")


def report(cli: Session, shown: Json, how: str = "") -> None:
    cli.out.done(shown, " ".join(filter(None, (shown["id"], how, f"is {shown['status']}."))))


def _tried(change: Callable[[str], Json], integration: str) -> Json:
    """Returns the change's result. A refusal is a result too, but any other fault would recur, and so is raised."""
    try:
        return {"id": integration, "status": change(integration)["status"], "error": None}
    except ApiError as error:
        if error.code not in ("conflict", "not_found"):
            error.add(f"it stopped at {integration}; run the same command again to finish")
            raise
        return {"id": integration, "status": None, "error": str(error)}
