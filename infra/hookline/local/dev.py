"""`hookline dev`: a local stack until stopped, with its deliveries shown as they happen."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import TextIOWrapper
from pathlib import Path
from typing import Any, cast

from hookline.console.terminal import Terminal
from hookline.local import log_lines
from hookline.local.settings import read_settings
from hookline.local.stack import LocalStack, local_stack
from hookline.model.errors import Invalid
from hookline.model.outputs import Output

_POLL_SECONDS = 0.5
_OVERLAP_MS = 2000


def run(out: Terminal, *, stack: str, port: int, context: Sequence[str], env_file: Path) -> None:
    settings = read_settings(context)
    stack = settings.pop("stack", stack)
    _check_replaceable(env_file)
    out.say("Starting a local stack. The first start builds its template, which takes a little longer.")
    with suppress(KeyboardInterrupt), local_stack(stack, port=port, **settings) as local:
        variables = local.variables()
        # The file is renamed into place, so that whoever waits for it never reads half of it.
        draft = env_file.with_name(f".{env_file.name}.new")
        draft.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        draft.replace(env_file)
        try:
            _welcome(out, local, env_file)
            local.warm_up()
            show(out, _follow(local))
        finally:
            env_file.unlink(missing_ok=True)


def _check_replaceable(env_file: Path) -> None:
    if not env_file.parent.is_dir():
        raise Invalid(f"cannot write {env_file}: there is no such folder")
    ours = ("AWS_", "HOOKLINE_")
    text = env_file.read_text(errors="replace") if env_file.exists() else ""
    if text.strip() and not (
        "AWS_ACCESS_KEY_ID=test\n" in text and all(line.startswith(ours) for line in text.split())
    ):
        raise Invalid(f"{env_file} holds other settings, which would be lost; choose another --env-file")
    env_file.unlink(missing_ok=True)


def _welcome(out: Terminal, local: LocalStack, env_file: Path) -> None:
    if out.as_json:
        out.json({"message": "ready", "env_file": str(env_file), **local.variables()}, indent=None)
    out.say(f"Ready on {local.emulator.endpoint}. Ctrl-C stops it, and nothing is kept. In another terminal:", "bold")
    for line in (
        "",
        f"  set -a; . {env_file.resolve()}; set +a",
        "  hookline listen &",
        "  hookline integration create acme --url http://127.0.0.1:8900/hooks",
        """  hookline publish booking.created --integration acme --data '{"booking": 123}'""",
        "  hookline events acme",
        "",
        f"The partners' portal: {local.outputs[Output.PORTAL_URL]}",
        "",
    ):
        out.say(line)


def _follow(local: LocalStack) -> Iterator[dict[str, Any]]:
    since_ms, seen = 0, set()
    while True:
        lines = local.log_lines(since_ms)
        yield from sorted(
            (line for line in lines if line["@id"] not in seen), key=lambda line: str(line.get("timestamp"))
        )
        seen = {line["@id"] for line in lines}
        since_ms = max([since_ms, *(line["@timestamp"] - _OVERLAP_MS for line in lines)])
        time.sleep(_POLL_SECONDS)


def show(out: Terminal, lines: Iterable[dict[str, Any]]) -> None:
    # A character that the terminal's encoding lacks would otherwise raise an error, and so end the stack.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    for line in lines:
        if (words := log_lines.describe(line)) is None:
            continue
        if out.as_json:
            out.json({name: value for name, value in line.items() if not name.startswith("@")}, indent=None)
        good = line.get("status") in ("delivered", "active")
        out.say(f"{time.strftime('%H:%M:%S')}  {words}", "green" if good else "yellow")
