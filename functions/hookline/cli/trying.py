"""The commands for trying Hookline on one's own machine."""

from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from threading import Event, Lock
from typing import Annotated, Any

import typer

from hookline.cli import inputs
from hookline.cli.session import Session, command
from hookline.console.receiver import Received, Receiver
from hookline.console.terminal import complain
from hookline.model.errors import HooklineError, Invalid
from hookline.verify import VerificationError, verify

_INDENT = " " * 10

app = typer.Typer()


@command(app)
def demo(cli: Session) -> None:
    """Tell the whole story on a local stack, and check what the receiver got."""
    _need_local_extra()
    from hookline.local.demo import run

    run(cli.out)


@command(app)
def dev(
    cli: Session,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The emulator's port.")] = 4566,
    brand: Annotated[str | None, typer.Option(help="The brand in the headers: short for -c brand=B.")] = None,
    context: Annotated[
        list[str] | None, typer.Option("--context", "-c", metavar="NAME=VALUE", help="A setting, as for cdk deploy.")
    ] = None,
    env_file: Annotated[Path, typer.Option(help="Where to write the stack's variables.")] = Path("hookline.env"),
) -> None:
    """Run a local stack until stopped. It keeps nothing."""
    _need_local_extra()
    from hookline.local.dev import run

    branded = [] if brand is None else [f"brand={brand}"]
    run(cli.out, stack=cli.stack, port=port, context=[*branded, *(context or ())], env_file=env_file)


@command(app)
def listen(
    cli: Session,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port, on 127.0.0.1.")] = 8900,
    secret_file: Annotated[Path | None, typer.Option(help="A file with the secrets to verify with.")] = None,
    status: Annotated[int, typer.Option(min=200, max=599, help="The status to answer.")] = 200,
) -> None:
    """Receive webhooks, verify them and print them. A bad signature is answered with 401."""
    secrets = [secret for _, secret in inputs.numbered_lines(secret_file)] if secret_file else []
    if secret_file and not secrets:
        raise HooklineError(f"{secret_file} holds no secret")
    printing = Lock()

    def respond(request: Received) -> int:
        signature = _check(request, secrets)
        answer = status if signature in ("verified", "not checked") else 401
        with printing:
            _print(cli, request, signature, answer)
        return answer

    with Receiver(respond, port) as receiver:
        complain(f"Listening on {receiver.url}. Ctrl-C stops.")
        Event().wait()


def _check(request: Received, secrets: list[str]) -> str:
    if not secrets:
        return "not checked"
    try:
        verify(request.body, request.headers, secrets)
    except VerificationError as error:
        return f"refused: {error}"
    return "verified"


def _print(cli: Session, request: Received, signature: str, answer: int) -> None:
    try:
        members, is_batch = list(zip(request.events, request.texts, strict=True)), request.is_batch
    except Invalid:  # Python reads some bodies that are not JSON, such as one with NaN.
        members, is_batch = [({}, request.body.decode(errors="replace"))], False
    at = datetime.fromtimestamp(request.at, UTC).astimezone()
    what = f"batch of {len(members)}" if is_batch else _title(members[0][0])
    heading = f"{at:%H:%M:%S}  {what}  signature {signature}  answered {answer}"
    cli.out.say(heading, "green" if answer < 300 else "red")
    for position, (event, body) in enumerate(members, 1):
        if cli.out.as_json:
            about = {name: event.get(name) for name in ("id", "sequence", "type")}
            place = {"batch": {"position": position, "size": len(members)}} if is_batch else {}
            cli.out.json(about | {"signature": signature, "status": answer, "body": body} | place, indent=None)
        if is_batch:
            cli.out.say(f"{_INDENT}{_title(event)}")
        cli.out.say(f"{_INDENT}{body}", "dim")


def _title(event: dict[str, Any]) -> str:
    return f"#{event['sequence']} {event['type']}" if {"sequence", "type"} <= event.keys() else "no envelope"


def _need_local_extra() -> None:
    if not (find_spec("ministack") and find_spec("aws_cdk")):
        raise HooklineError("this command needs Hookline's `local` extra: in a clone, `pip install '.[local]'`")
