"""What every command shares: --json, --stack, and the question asked before events are discarded."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Annotated, Any

import typer

from hookline.cli import inputs
from hookline.cli.sheets.writing import write_table
from hookline.client import Admin, ApiError, HooklineError
from hookline.console.terminal import Terminal, complain
from hookline.model.errors import Invalid, NotFound, quoted

Id = Annotated[str, typer.Argument(metavar="ID", help="The integration's id.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before discarding events.")]
Since = Annotated[str | None, typer.Option(metavar="T", help="Recorded since: 2h, 7d, a date or a time (UTC).")]
Until = Annotated[str | None, typer.Option(metavar="T", help="Recorded up to this time, and not at it.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")]
_Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_Stack = Annotated[str, typer.Option("--stack", envvar="HOOKLINE_STACK", help="The deployment's stack.")]


class Session:
    def __init__(self, stack: str, *, as_json: bool) -> None:
        self.stack = stack
        self.out = Terminal(as_json=as_json)

    @cached_property
    def admin(self) -> Admin:
        return Admin(self.stack)

    def existing(self, integrations: Sequence[str]) -> list[str]:
        """Returns the ids without repeats. It refuses all if one is unknown, so that no command is left half done."""
        ids = list(dict.fromkeys(integrations))
        if unknown := self.admin.unknown(ids):
            raise NotFound(f"there is no integration {', '.join(map(quoted, unknown))}; nothing was changed")
        return ids

    def hand_over(self, credentials: Sequence[dict[str, Any]]) -> None:
        """Prints the credentials that a failed command made. Nothing can read them back later."""
        if credentials:
            self.out.say("These credentials were generated and may be in force. They are not shown again:")
            self.out.table(credentials, ("id", "secret", "api_key"), "")

    def table(self, rows: Sequence[dict[str, Any]], columns: Sequence[str], empty: str, *, as_csv: bool) -> None:
        if as_csv and self.out.as_json:
            raise Invalid("give at most one of --csv and --json")
        if as_csv:
            typer.echo(write_table(rows, columns), nl=False)
        else:
            self.out.table(rows, columns, empty)

    def confirm(self, what: str, yes: bool) -> None:
        notice = f"On stack {self.stack}, this {what}."
        complain(notice)
        try:
            agreed = yes or typer.confirm("Go on?", err=True)
        except typer.Abort:
            complain("")
            agreed = False
        if not agreed:
            raise HooklineError("not confirmed, so nothing was changed; --yes confirms")


def command(app: typer.Typer, name: str | None = None) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Registers a function whose first parameter is a `Session`, and gives it the shared options."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def run(*, stack: str, as_json: bool, **options: Any) -> None:
            for option, value in {"stack": stack, **options}.items():
                inputs.check_text(option, value)
            cli = Session(stack, as_json=as_json)
            try:
                function(cli, **options)
            except ApiError as error:
                cli.hand_over(error.credentials)
                raise

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            *list(inspect.signature(function).parameters.values())[1:],
            inspect.Parameter("as_json", keyword, default=False, annotation=_Json),
            inspect.Parameter("stack", keyword, default="Hookline", annotation=_Stack),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name)(run)
        return function

    return register


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
