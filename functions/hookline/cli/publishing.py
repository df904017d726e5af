"""`hookline publish`: checks every event before it sends any, and says how to finish if it has to stop."""

import time
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from hookline.cli import inputs
from hookline.cli.session import Session
from hookline.client import ApiError
from hookline.model import rawjson
from hookline.model.errors import HooklineError, Invalid, quoted
from hookline.model.intake import publication
from hookline.model.names import endpoint_id

_BATCH = 100
_TARGETS = {"integration", "audience"}


def one(cli: Session, fields: Mapping[str, str], resume: str | None) -> list[dict[str, Any]]:
    text = rawjson.join(fields.items())
    _read(text)
    return _send(cli, {1: text}, "event", resume)


def lines(cli: Session, file: Path, defaults: Mapping[str, str], resume: str | None) -> list[dict[str, Any]]:
    texts: dict[int, str] = {}
    first_use: dict[str, int] = {}
    for number, line in inputs.numbered_lines(file):
        try:
            texts[number] = _filled_in(rawjson.members(line, "the line"), defaults)
            read = _read(texts[number])
        except Invalid as error:
            raise Invalid(f"{file}, line {number}: {error}; nothing was published") from None
        if not read.to_audience:
            first_use.setdefault(read.target, number)
    if not texts:
        raise Invalid(f"{file} holds nothing")
    if unknown := _unknown(cli, first_use):
        raise Invalid(
            f"{file}, line {first_use[unknown[0]]}: there is no integration {quoted(unknown[0])}; nothing was published"
        )
    return _send(cli, texts, "line", resume)


def show_each(cli: Session, published: list[dict[str, Any]], target: str) -> None:
    if cli.out.as_json:
        cli.out.json(published)
    cli.out.rows([*published, *_on_further_endpoints(published)], (target, "result", "sequence", "id"), "")


def show_counts(cli: Session, published: list[dict[str, Any]]) -> None:
    cli.out.done(published, f"{_counted(published) or 'No events'}.")
    if further := _on_further_endpoints(published):
        cli.out.say(f"On further endpoints: {_counted(further)}.")


def _on_further_endpoints(published: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {"integration": endpoint_id(each["integration"], name), **result}
        for each in published
        for name, result in each.get("endpoints", {}).items()
    ]


def _counted(results: list[dict[str, Any]]) -> str:
    return ", ".join(f"{count} {result}" for result, count in Counter(each["result"] for each in results).items())


def _unknown(cli: Session, integrations: Collection[str]) -> list[str]:
    """Returns the ids that name no integration, or none if the caller has only the publisher's policy.

    The API then still refuses a request that names an unknown integration.
    """
    try:
        return cli.admin.unknown(integrations)
    except ApiError as error:
        if error.status != 403:
            raise
        return []


def _filled_in(fields: dict[str, str], defaults: Mapping[str, str]) -> str:
    overruled = _TARGETS if fields.keys() & _TARGETS else set()
    return rawjson.join(({name: raw for name, raw in defaults.items() if name not in overruled} | fields).items())


def _read(text: str) -> publication.Publication:
    return publication.from_request(text, "", time.time_ns() // 1_000_000)


def _send(cli: Session, texts: Mapping[int, str], noun: str, resume: str | None) -> list[dict[str, Any]]:
    run = cli.admin.publishing(list(texts.values()), _BATCH, resume)
    try:
        return list(cli.out.track(run, "Publishing", len(texts) - run.recorded))
    except (HooklineError, BotoCoreError, ClientError, KeyboardInterrupt) as error:
        if not (run.recorded or run.in_doubt):
            raise
        raise HooklineError(
            f"{str(error) or 'interrupted'}; {run.account(noun, list(texts))}; "
            f"to finish without doubling any, run the same command with --resume {run.token}"
        ) from None
