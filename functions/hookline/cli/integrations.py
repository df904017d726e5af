"""`hookline integration ...`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from hookline.cli import bulk, importing, inputs
from hookline.cli.session import Id, Session, Yes, command, plural
from hookline.cli.settings import Fields, takes_settings
from hookline.client.exporting import SPELLED, USUAL
from hookline.console.terminal import age, complain
from hookline.model import rawjson
from hookline.model.errors import HooklineError, Invalid
from hookline.model.feed.health import Condition
from hookline.model.names import endpoint_id, endpoint_name, integration_id

app = typer.Typer(help="Create, inspect and change integrations.")
endpoint_app = typer.Typer(help="Give a partner further endpoints. `integration` commands take their ids, ID.NAME.")

_Url = Annotated[str, typer.Option(help="The partner's endpoint.")]
_FirstSequence = Annotated[
    int | None, typer.Option(min=1, help="The number of the first event; by default 1, or a deleted namesake's next.")
]
_Held = Annotated[bool, typer.Option("--held", help="Record events, but send none until `resume`.")]
_SecretFile = Annotated[Path | None, typer.Option(help="A file with the secret to use instead of a new one.")]

_SHOWN = (
    *("id", "name", "contact", "status", "health", "verdict", "why", "backlog", "dead", "blocking_event", "last_error"),
    *("last_success_at", "next_attempt_at", "next_ping_at", "last_sequence", "url", "policy", "dialect"),
    *("url_set_by", "endpoints", "custom_dialect", "event_types", "allowed_types"),
    *("filter", "audiences", "header_names", "user_agent", "id_format", "body"),
    *("extra", "oauth", "ca_subjects", "client_cert_subject", "client_cert_expires_at", "old_secret_until"),
    "signs_from",
)
_CREDENTIALS = {
    "--header": ("headers", "header_names"),
    "--oauth": ("oauth", "oauth"),
    "--client-cert": ("client_cert", "client_cert_expires_at"),
}
"""For each option that sets a credential: its field in an update, and the field of `show` that says it is set."""


@command(app)
@takes_settings
def create(
    cli: Session,
    integration: Id,
    url: _Url,
    *,
    settings: Fields,
    secret_file: _SecretFile = None,
    first_sequence: _FirstSequence = None,
    held: _Held = False,
) -> None:
    """Create an integration, and print its secret and API key."""
    _create(cli, integration, secret_file, first_sequence, url=url, held=held, **settings)


@command(endpoint_app)
@takes_settings
def add(
    cli: Session,
    integration: Id,
    endpoint: Annotated[str, typer.Argument(metavar="NAME", help="The endpoint's name.")],
    url: _Url,
    *,
    settings: Fields,
    secret_file: _SecretFile = None,
    first_sequence: _FirstSequence = None,
    held: _Held = False,
) -> None:
    """Add the integration ID.NAME, and print its secret. It takes ID's policy and request format unless told."""
    further = integration_id(f"{integration}.{endpoint_name(endpoint)}")
    _create(cli, further, secret_file, first_sequence, url=url, held=held, **settings)


def _create(cli: Session, integration: str, secret_file: Path | None, first: int | None, **fields: Any) -> None:
    if first is not None:
        fields["next_sequence"] = first
    created = cli.admin.create(integration, secret=inputs.secret(secret_file), **fields)
    cli.out.record(created)
    cli.out.say(f"The secret {'and the key are' if created['api_key'] else 'is'} not shown again.", "dim")


@command(app)
def show(cli: Session, integration: Id) -> None:
    """Show an integration, and why its feed is stuck if it is."""
    shown = cli.admin.show(integration)
    if not cli.out.as_json:
        shown["verdict"] = shown["verdict"]["headline"]
        if event := shown["blocking_event"]:
            shown["blocking_event"] = f"{event['sequence']} ({event['type']}), {plural(event['attempts'], 'attempt')}"
        custom = [f"{key}={value}" for key, value in shown["policy"].items()]
        shown["policy"] = custom if shown["policy_name"] == "custom" else shown["policy_name"]
        shown |= {field: None for field, usual in USUAL.items() if shown[field] == usual}
        if shown["allowed_types"] == shown["event_types"]:
            shown["allowed_types"] = None
        shown |= {field: shown[f"{field}_json"] for field in SPELLED}
        shown |= {field: shown[field] and rawjson.dump(shown[field]) for field in ("custom_dialect", "oauth")}
    cli.out.record(shown, _SHOWN)
    if blocked := shown["blocked_resources"]:
        cli.out.say()
        cli.out.say(f"Blocked resources ({len(blocked)} of {shown['blocked_resource_count']})")
        cli.out.rows(blocked, ("resource", "sequence", "type", "attempts", "last_error", "next_attempt_at"), "")


@command(app, "list")
def list_all(
    cli: Session,
    health: Annotated[Condition | None, typer.Option(help="Only those with this health.")] = None,
    unhealthy: Annotated[bool, typer.Option("--unhealthy", help="Only those whose health is not ok.")] = False,
) -> None:
    """List every integration, and how it is doing."""
    found = cli.out.track(cli.admin.integrations(), "Listing")
    listed = [each for each in found if health in (None, each["health"]) and not (unhealthy and each["health"] == "ok")]
    if not cli.out.as_json:
        listed = [
            each | {"waiting": age(each["oldest_pending_seconds"]), "policy": each["policy_name"]} for each in listed
        ]
    columns = ("id", "name", "health", "backlog", "waiting", "dead", "last_success_at", "policy", "host", "last_error")
    cli.out.table(listed, columns, "No integration matches." if health or unhealthy else "There are no integrations.")


@command(app)
@takes_settings
def update(
    cli: Session,
    integration: Id,
    url: Annotated[str | None, typer.Option(help="A new endpoint. A new host drops credentials.")] = None,
    no_url: Annotated[bool, typer.Option("--no-url", help="Remove the URL, which disconnects.")] = False,
    *,
    settings: Fields,
    no_contact: Annotated[bool, typer.Option("--no-contact", help="Remove the contact.")] = False,
    no_audiences: Annotated[bool, typer.Option("--no-audiences", help="Leave every audience.")] = False,
    no_headers: Annotated[bool, typer.Option("--no-headers", help="Remove every added header.")] = False,
    no_filter: Annotated[bool, typer.Option("--no-filter", help="Remove the filter.")] = False,
    no_extra: Annotated[bool, typer.Option("--no-extra", help="Add no constant members.")] = False,
    no_oauth: Annotated[bool, typer.Option("--no-oauth", help="Send no OAuth token.")] = False,
    no_ca_file: Annotated[bool, typer.Option("--no-ca-file", help="Trust the public authorities.")] = False,
    no_client_cert: Annotated[bool, typer.Option("--no-client-cert", help="Show no certificate.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Go ahead with a change that looks like a slip.")] = False,
    yes: Yes = False,
) -> None:
    """Change settings. Audiences and headers, if given, replace the old ones."""
    changes = settings | ({} if url is None else {"url": url})
    removals: dict[str, tuple[bool, Fields]] = {
        "url": (no_url, {"url": None}),
        "contact": (no_contact, {"contact": None}),
        "audiences": (no_audiences, {"audiences": []}),
        "headers": (no_headers, {"headers": {}}),
        "filter": (no_filter, {"filter": None}),
        "extra": (no_extra, {"extra": None}),
        "oauth": (no_oauth, {"oauth": None}),
        "ca-file": (no_ca_file, {"ca": None}),
        "client-cert": (no_client_cert, {"client_cert": None, "client_key": None}),
    }
    for option, (asked, removal) in removals.items():
        if asked and removal.keys() & changes.keys():
            raise Invalid(f"--no-{option} contradicts --{option.removesuffix('s')}")
        changes |= removal if asked else {}
    if not changes:
        raise Invalid("name something to change; --help lists what can be")
    if no_url:
        _confirm_cancelling(cli, integration, "removes the URL of", yes)
    before = cli.admin.show(integration, quick=True) if url else {}
    updated = cli.admin.update(integration, force=force, **changes)
    bulk.report(cli, updated, "is updated, and")
    if dropped := [
        what
        for what, (field, shown) in _CREDENTIALS.items()
        if before.get(shown) and not updated[shown] and field not in changes
    ]:
        complain(
            f"These did not follow the URL to its new host; give them again if it needs them: {', '.join(dropped)}."
        )


@command(app)
def pause(cli: Session, integrations: bulk.Ids = None, everyone: bulk.All = False) -> None:
    """Hold feeds: events are recorded, and none is sent until `resume`."""
    bulk.run(cli, cli.admin.pause, integrations, everyone, among=("active", "paused"), reaches_endpoints=True)


@command(app)
def resume(cli: Session, integrations: bulk.Ids = None, everyone: bulk.All = False) -> None:
    """Resume paused, held or disconnected feeds. --all leaves the disconnected as they are."""
    bulk.run(cli, cli.admin.resume, integrations, everyone, among=("paused", "held"))


@command(app)
def retry_now(cli: Session, integrations: bulk.Ids = None, everyone: bulk.All = False) -> None:
    """End every wait, and send now."""
    bulk.run(
        cli, cli.admin.retry_now, integrations, everyone, among=("active", "paused"), how="is being tried now, and"
    )


@command(app)
def ping(
    cli: Session,
    integration: Id,
    example: Annotated[str | None, typer.Option(metavar="TYPE", help="Send the catalog's example instead.")] = None,
) -> None:
    """Send a test ping. A 2xx resumes a paused feed; an example changes nothing."""
    pinged, what = cli.admin.ping(integration, example=example), "example" if example else "ping"
    attempt = pinged["attempt"]
    if cli.out.as_json:
        cli.out.json(pinged)
    if attempt is None:
        raise HooklineError(f"the {what} is queued, but no sender has taken it yet; run `hookline doctor`")
    if not pinged["ok"]:
        raise HooklineError(f"the {what} failed: {attempt['error'] or 'HTTP ' + str(attempt['status'])}")
    cli.out.say(f"HTTP {attempt['status']} in {attempt['duration_ms']} ms; {integration} is {pinged['status']}.")


@command(app)
def rotate_secret(
    cli: Session,
    integration: Id,
    overlap: Annotated[str, typer.Option(help="How long the old secret also signs: 24h, 30m or 0.")] = "24h",
    secret_file: _SecretFile = None,
) -> None:
    """Replace the signing secret, and print the new one."""
    seconds = int(inputs.duration(overlap, "--overlap").total_seconds())
    rotated = cli.admin.rotate_secret(integration, secret=inputs.secret(secret_file), overlap_seconds=seconds)
    cli.out.record(rotated)
    if rotated["signs_from"] and seconds:
        cli.out.say(
            f"This dialect has one signature. The partner must accept both secrets until {rotated['signs_from']}."
        )


@command(app)
def rotate_key(cli: Session, integration: Id) -> None:
    """Replace the API key, and print the new one. Nothing is discarded."""
    cli.out.record(cli.admin.rotate_key(integration))


@command(app)
def revoke_key(cli: Session, integration: Id, yes: Yes = False) -> None:
    """Remove the API key and disconnect. For a leaked key, use rotate-key."""
    _confirm_cancelling(cli, integration, "revokes the key of", yes)
    bulk.report(cli, cli.admin.revoke_key(integration))


@command(app)
def disconnect(cli: Session, integration: Id, yes: Yes = False) -> None:
    """Cancel every pending event, and record no more."""
    _confirm_cancelling(cli, integration, "disconnects", yes)
    bulk.report(cli, cli.admin.disconnect(integration))


@command(app)
def delete(cli: Session, integration: Id, yes: Yes = False) -> None:
    """Remove the integration and everything stored for it."""
    _confirm_cancelling(cli, integration, "deletes the whole history of", yes)
    with cli.out.working("Deleting"):
        gone = cli.admin.delete(integration)
    cli.out.done(
        {"id": integration, "deleted": gone}, f"{integration} is {'deleted' if gone else 'still being deleted'}."
    )


command(app, "import")(importing.import_file)
command(app)(importing.export)


def _confirm_cancelling(cli: Session, integration: str, what: str, yes: bool) -> None:
    shown = cli.admin.show(integration, quick=True)
    further = [cli.admin.show(endpoint_id(integration, name), quick=True) for name in shown["endpoints"]]
    pending = plural(sum(each["backlog"] for each in (shown, *further)), "pending event")
    whom = f"{integration} with its {plural(len(further), 'further endpoint')}," if further else integration
    cli.confirm(f"{what} {whom} and cancels up to {pending}", yes)
