"""`hookline report`: what became of each integration's events."""

from typing import Annotated

import typer

from hookline.cli import inputs
from hookline.cli.session import Csv, Session, Until, command
from hookline.console.terminal import complain

app = typer.Typer()

_COLUMNS = (
    *("integration", "recorded", "delivered", "first_attempt", "dead", "superseded", "cancelled", "pending"),
    *("resent", "latency_p50_ms", "latency_p95_ms", "name"),
)


@command(app)
def report(
    cli: Session,
    since: Annotated[str, typer.Option(metavar="T", help="From the UTC day of this time: 7d, a date or a time.")],
    integration: Annotated[str | None, typer.Argument(metavar="ID", help="Leave it out for all.")] = None,
    until: Until = None,
    as_csv: Csv = False,
) -> None:
    """Count each integration's events by what became of them, for whole UTC days of recording."""
    with cli.out.working("Counting"):
        rows = cli.admin.report(integration, since=inputs.moment(since, "--since"), until=inputs.until(until))
    cli.table(rows, _COLUMNS, "There are no integrations.", as_csv=as_csv)
    for row in rows:
        for warning in row["warnings"]:
            complain(f"warning: {row['integration']}: {warning}")
