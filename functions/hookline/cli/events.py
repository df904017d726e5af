"""The commands about events."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hookline.cli import inputs, publishing
from hookline.cli.session import Csv, Id, Session, Since, Until, Yes, command, plural
from hookline.client.api import Json
from hookline.console.terminal import complain
from hookline.model import rawjson
from hookline.model.errors import HooklineError, Invalid
from hookline.model.event import EventStatus

app = typer.Typer()

_Sequence = Annotated[int, typer.Argument(metavar="SEQUENCE", min=0, help="The event's number in the feed.")]
_DETAIL = (
    *("id", "sequence", "type", "status", "story", "key", "subjects", "next_attempt_at", "delivered_at"),
    *("superseded_by", "redelivered_as", "redelivery_of", "body"),
)


@command(app)
def publish(
    cli: Session,
    event_type: Annotated[str | None, typer.Argument(metavar="TYPE", help="With --file, the default type.")] = None,
    integration: Annotated[str | None, typer.Option(metavar="ID", help="The integration to send it to.")] = None,
    audience: Annotated[list[str] | None, typer.Option(help="An audience to send it to; repeat for more.")] = None,
    data: Annotated[str | None, typer.Option(metavar="JSON", help="The payload.")] = None,
    file: Annotated[Path | None, typer.Option(metavar="EVENTS.jsonl", help="Events, one to a line.")] = None,
    key: Annotated[str | None, typer.Option(help="An idempotency key.")] = None,
    resource: Annotated[str | None, typer.Option(help="What the event is about.")] = None,
    subject: Annotated[list[str] | None, typer.Option(help="Whom it names; repeat for more.")] = None,
    window: Annotated[str | None, typer.Option(metavar="all|FROM..TO", help="The dates that it describes.")] = None,
    resume: Annotated[str | None, typer.Option(metavar="TOKEN", help="Finish a publish that stopped.")] = None,
) -> None:
    """Record an event, or a file of them, in order."""
    if (data is None) == (file is None):
        raise Invalid("give exactly one of --data and --file")
    if file and key:
        raise Invalid("--key would make every line a repeat of the first; give each line its own key")
    dates = window if window in (None, "all") else dict(zip(("from", "to"), str(window).split("..", 1), strict=False))
    given = {"type": event_type, "integration": integration, "audience": audience or None}
    given_too = {"key": key, "resource": resource, "subjects": subject or None, "window": dates}
    defaults = {name: rawjson.dump(value) for name, value in {**given, **given_too}.items() if value is not None}
    if file is None:
        published = publishing.one(cli, defaults | {"data": rawjson.value(data or "", "--data")}, resume)
        publishing.show_each(cli, published, "audience" if audience else "integration")
    else:
        published = publishing.lines(cli, file, defaults, resume)
        publishing.show_counts(cli, published)
    if empty := sorted({audience for each in published for audience in each.get("empty_audiences", ())}):
        complain(f"warning: nobody gets what went to an empty audience: {', '.join(empty)}")
    results = (one for each in published for one in (each, *each.get("endpoints", {}).values()))
    if reasons := [each["reason"] for each in results if "reason" in each]:
        raise HooklineError(f"{plural(len(reasons), 'event')} kept as rejected, the first because {reasons[0]}")


@command(app)
def events(
    cli: Session,
    integration: Annotated[
        str | None, typer.Argument(metavar="ID", help="Leave it out to search all, by --resource or --subject.")
    ] = None,
    status: Annotated[EventStatus | None, typer.Option(help="Only events with this status.")] = None,
    type: Annotated[str | None, typer.Option(help="Only events of this type.")] = None,
    resource: Annotated[str | None, typer.Option(help="Only events about this resource.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only events that name this subject.")] = None,
    key: Annotated[str | None, typer.Option(help="Only events with this idempotency key.")] = None,
    since: Since = None,
    until: Until = None,
    as_csv: Csv = False,
) -> None:
    """List a feed's events, oldest first."""
    if (integration, resource, subject) == (None, None, None):
        raise Invalid("give an integration's ID, or search them all with --resource or --subject")
    search = partial(
        cli.admin.events, integration, status=status, type=type, resource=resource, subject=subject, key=key
    )
    found = list(cli.out.track(search(since=inputs.since(since), until=inputs.until(until)), "Searching"))
    columns = ["sequence", "type", "resource", "status", "attempts", "created_at", "delivered_at", "last_error"]
    columns = ["integration"] * (integration is None) + columns + ["id", "key"] * as_csv
    cli.table(found, columns, "No event matches.", as_csv=as_csv)


@command(app)
def event(cli: Session, integration: Id, sequence: _Sequence) -> None:
    """Show one event: its body, each attempt, and what superseded it."""
    shown = cli.admin.event(integration, sequence)
    if shown["waits_behind"] and not cli.out.as_json:
        shown["next_attempt_at"] = None  # That time is the other event's.
    cli.out.record(shown, _DETAIL)
    if shown["body"] is None:
        cli.out.say("Its body has been erased.")
    cli.out.say()
    for each in (requests := shown["requests"]):
        each["batch"] = each["batch"] and "{size} events, {first_sequence} to {last_sequence}".format(**each["batch"])
    used = [name for name in ("batch", "response") if any(each[name] for each in requests)]
    cli.out.rows(requests, ("at", "status", "duration_ms", "host", "error", *used), "No attempts.")


@command(app)
def skip(cli: Session, integration: Id, sequence: _Sequence, yes: Yes = False) -> None:
    """Give up the event that blocks a feed. It becomes dead, and can be redelivered."""
    shown = cli.admin.event(integration, sequence)
    cli.confirm(f"gives up 1 event: {sequence} ({shown['type']}) of {integration}", yes)
    cli.out.done(cli.admin.skip(integration, sequence), f"Event {sequence} is dead.")


@command(app)
def erase(
    cli: Session,
    resource: Annotated[str | None, typer.Option(help="The resource to forget.")] = None,
    subject: Annotated[str | None, typer.Option(help="The subject to forget.")] = None,
    integration: Annotated[str | None, typer.Option(metavar="ID", help="Only in this integration.")] = None,
    yes: Yes = False,
) -> None:
    """Remove every stored payload about a resource or a subject. Pending events about it are cancelled."""
    if (resource is None) == (subject is None):
        raise Invalid("give exactly one of --resource and --subject")
    run = partial(cli.admin.erase, resource, subject=subject, integration=integration)
    with cli.out.working("Counting"):
        count = run(dry_run=True)
    where = integration or "every integration"
    cli.confirm(f"erases {plural(count, 'event')} about {resource or subject} in {where}", yes)
    with cli.out.working(f"Erasing {plural(count, 'event')}"):
        # What a try erased is missing from the total if its answer was lost.
        erased = max(count, run())
    about = {"resource": resource} if subject is None else {"subject": subject}
    cli.out.done(about | {"erased": erased}, f"Erased {plural(erased, 'event')}.")


@command(app)
def rejected(
    cli: Session,
    retry: Annotated[bool, typer.Option("--retry", help="Try each again, and drop those now taken.")] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Drop them all for good.")] = False,
    yes: Yes = False,
) -> None:
    """List the events that could not be recorded, in order of receipt. With --json, each comes whole."""
    if retry and discard:
        raise Invalid("--discard contradicts --retry")
    with cli.out.working("Retrying" if retry else "Listing"):
        found = cli.admin.retry_rejected() if retry else list(cli.admin.rejected())
    if discard:
        _discard(cli, found, yes)
        return
    left = [each for each in found if each["reason"]]
    if cli.out.as_json:
        cli.out.json(found)
    if retry:
        cli.out.say(f"{plural(len(found) - len(left), 'event')} taken.")
    cli.out.rows(left, ("rejected_at", "id", "reason"), "There are no rejected events.")
    if retry and left:
        raise HooklineError(f"{plural(len(left), 'event')} still rejected")


def _discard(cli: Session, found: list[Json], yes: bool) -> None:
    """Drops only the events that staff were asked about, and none that has been rejected since."""
    if found:
        cli.confirm(f"drops {plural(len(found), 'rejected event')} for good", yes)
    count = cli.admin.discard_rejected(each["id"] for each in found)
    cli.out.done({"discarded": count}, f"Discarded {plural(count, 'rejected event')}.")


@command(app)
def redrive(cli: Session) -> None:
    """Bring back everything in the dead-letter queues, once the cause is mended."""
    with cli.out.working("Redriving"):
        moved = cli.admin.redrive()
    cli.out.record(moved)
