"""The options that `integration create` and `integration update` share, read into the fields of an import line."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from hookline.cli import inputs
from hookline.model.http.dialects import Dialect
from hookline.model.partner.policy import PRESETS
from hookline.model.partner.shape import Body, IdFormat

Fields = dict[str, Any]


def takes_settings(function: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's parameter `settings` with the options of `_read`, and passes it the fields that they set."""
    options = inspect.signature(_read).parameters

    @wraps(function)
    def run(*arguments: Any, **given: Any) -> None:
        settings = _read(**{name: given.pop(name) for name in options})
        function(*arguments, settings=settings, **given)

    own = inspect.signature(function).parameters.values()
    parameters = [each for one in own for each in (options.values() if one.name == "settings" else [one])]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _read(
    *,
    name: Annotated[str | None, typer.Option(help="A name for people.")] = None,
    contact: Annotated[str | None, typer.Option(help="Whom to tell of trouble; alerts carry it.")] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help=f"{', '.join(PRESETS)}, or a TOML file.")
    ] = None,
    dialect: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help=f"Signature and headers: {', '.join(Dialect)}, or a TOML file."),
    ] = None,
    event_types: Annotated[
        str | None, typer.Option(metavar="A,B", help="The types to send; a trailing * matches any rest.")
    ] = None,
    allowed_types: Annotated[
        str | None, typer.Option(metavar="A,B", help="The most that the partner may choose for any endpoint.")
    ] = None,
    filter: Annotated[
        str | None, typer.Option(metavar="JSON", help="An EventBridge pattern that events must match.")
    ] = None,
    audience: Annotated[list[str] | None, typer.Option(help="An audience to be in; repeat for more.")] = None,
    header: Annotated[
        list[str] | None, typer.Option(metavar="'K: V'", help="A header to add; repeat for more.")
    ] = None,
    id_format: Annotated[IdFormat | None, typer.Option(help="The form of event ids.")] = None,
    extra: Annotated[str | None, typer.Option(metavar="JSON", help="Constant members of every body.")] = None,
    body: Annotated[Body | None, typer.Option(help="`data` sends each event's data alone.")] = None,
    oauth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of OAuth 2 client credentials.")
    ] = None,
    ca_file: Annotated[Path | None, typer.Option(help="PEM authorities to trust, instead of the public ones.")] = None,
    client_cert: Annotated[Path | None, typer.Option(help="A PEM certificate, for mutual TLS.")] = None,
    client_key: Annotated[Path | None, typer.Option(help="Its PEM private key, not encrypted.")] = None,
) -> Fields:
    given = {
        "name": name,
        "contact": contact,
        "policy": inputs.policy(policy),
        "dialect": inputs.dialect(dialect),
        "event_types": inputs.comma_list(event_types, "--event-types"),
        "allowed_types": inputs.comma_list(allowed_types, "--allowed-types"),
        "filter": filter,
        "audiences": audience or None,
        "headers": inputs.headers(header),
        "id_format": id_format,
        "extra": extra,
        "body": body,
        "oauth": inputs.oauth(oauth),
        "ca": inputs.pem(ca_file),
        "client_cert": inputs.pem(client_cert),
        "client_key": inputs.pem(client_key),
    }
    return {field: value for field, value in given.items() if value is not None}
