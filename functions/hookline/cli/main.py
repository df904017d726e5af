"""The entry point: whatever goes wrong ends as one line on standard error, and a non-zero exit."""

import signal
import sys
from collections.abc import Sequence

import typer
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from hookline.cli import audiences, doctor, events, integrations, portal, report, resending, trying
from hookline.console.terminal import complain
from hookline.model.errors import HooklineError

_NO_AWS = "set up AWS credentials and a region, or load the variables that `hookline dev` wrote"


def build_app() -> typer.Typer:
    app = typer.Typer(help="Signed, ordered outbound webhooks on AWS.", add_completion=False, rich_markup_mode=None)
    app.add_typer(trying.app)
    app.add_typer(integrations.app, name="integration")
    app.add_typer(integrations.endpoint_app, name="endpoint")
    app.add_typer(audiences.app, name="audience")
    app.add_typer(events.app)
    app.add_typer(report.app)
    app.add_typer(resending.app)
    app.add_typer(portal.app)
    app.add_typer(portal.catalog_app, name="catalog")
    app.add_typer(doctor.app)
    return app


def run(arguments: Sequence[str]) -> int:
    try:
        return int(build_app()(list(arguments) or ["--help"], prog_name="hookline", standalone_mode=False) or 0)
    except typer.TyperException as error:
        complain(f"error: {' '.join(error.format_message().split())}")
        return 2
    except (NoCredentialsError, NoRegionError):
        complain(f"error: {_NO_AWS}")
    except (HooklineError, BotoCoreError, ClientError, OSError) as error:
        complain(f"error: {error}")
    return 1


def main() -> None:
    # SIGTERM is treated as Ctrl-C, so that `dev`, `demo` and `listen` clean up and end quietly.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))
