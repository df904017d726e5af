"""`hookline doctor`: is a deployed stack able to do its job?"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Annotated
from uuid import uuid4

import typer
from botocore.exceptions import ClientError

from hookline.cli.session import Session, command, plural
from hookline.client import Admin, HooklineError, Publisher
from hookline.client.api import Api, Json
from hookline.client.deployment import Deployment
from hookline.model.encryption import services_without_use
from hookline.model.feed.health import Condition
from hookline.model.outputs import Output
from hookline.store.schema import EXPIRY
from hookline.store.table import RESOURCE_INDEX

app = typer.Typer()

_DELIVERY_SECONDS = 60
_FINDINGS_SHOWN = 5
_PARTNERS_SHOWN = 20
_UNHEALTHY = (Condition.REFUSING, Condition.PAUSED, Condition.FAILING, Condition.BEHIND)


class _Warning(Exception):
    """A check found something that staff should know, but that is no fault of the stack's."""


@command(app)
def doctor(
    cli: Session,
    url: Annotated[str | None, typer.Option(help="Also send a real event, from the bus to this endpoint.")] = None,
) -> None:
    """Check a deployed stack, and say what to do about each fault."""
    deployment = Deployment(cli.stack, None)
    listed = cache(lambda: list(cli.admin.integrations()))
    checks: dict[str, Callable[[], str]] = {
        "staff API": lambda: plural(len(listed()), "integration"),
        "audit of the feeds": partial(audit_findings, Api(deployment)),
        "event source mappings": partial(_mappings, deployment),
        "dead-letter queues": partial(_dead_letters, deployment),
        "alarms": partial(_alarms, deployment),
        "alert subscribers": partial(_subscribers, deployment),
    }
    # Reading the outputs here makes a missing stack one error, not one for each check.
    if Output.ADOPTED_STREAM in deployment.outputs:
        checks["adopted table"] = partial(_adopted_table, deployment)
    if Output.ENCRYPTION_KEY in deployment.outputs:
        checks["encryption key"] = partial(_encryption_key, deployment)
    checks["partners"] = lambda: partners(listed())
    if url:
        checks["delivery"] = partial(_delivery, deployment, cli.admin, url)
    rows = [{"check": name} | _run(check) for name, check in cli.out.track(list(checks.items()), "Checking")]
    cli.out.table(rows, ("check", "result", "detail"), "")
    if failed := [row for row in rows if row["result"] == "failed"]:
        raise HooklineError(f"{plural(len(failed), 'check')} failed on stack {cli.stack}")


def _run(check: Callable[[], str]) -> dict[str, str]:
    try:
        return {"result": "ok", "detail": check()}
    except (_Warning, HooklineError, ClientError) as error:
        return {"result": "warning" if isinstance(error, _Warning) else "failed", "detail": str(error)}


def partners(listed: Sequence[Json]) -> str:
    """Names the unhealthy integrations, the worst first. Staff chose a hold or a disconnection, so those are not."""
    unhealthy = [f"{each['id']} is {health}" for health in _UNHEALTHY for each in listed if each["health"] == health]
    if unhealthy:
        more = f", and {len(unhealthy) - _PARTNERS_SHOWN:,} more" if unhealthy[_PARTNERS_SHOWN:] else ""
        raise _Warning(f"{', '.join(unhealthy[:_PARTNERS_SHOWN])}{more}; see `hookline integration list --unhealthy`")
    return "none is refusing, paused, failing or behind"


def audit_findings(api: Api) -> str:
    found = list(api.pages("GET", "/findings"))
    if details := [each["detail"] for each in found if each["needs_staff"]]:
        more = [f"And {len(details) - _FINDINGS_SHOWN} more."] if details[_FINDINGS_SHOWN:] else []
        raise HooklineError(" ".join(details[:_FINDINGS_SHOWN] + more))
    return f"{plural(len(found), 'finding')} in seven days" + (", all mended" if found else "")


def _mappings(deployment: Deployment) -> str:
    client = deployment.session.client("lambda")
    read: set[str] = set()
    for function in deployment.outputs[Output.CONSUMERS].split(","):
        mappings = client.list_event_source_mappings(FunctionName=function)["EventSourceMappings"]
        if not mappings:
            raise HooklineError(f"nothing feeds {function}; run `cdk drift`")
        read |= {mapping["EventSourceArn"] for mapping in mappings if mapping["State"] == "Enabled"}
        if off := next((mapping for mapping in mappings if mapping["EventSourceArn"] not in read), None):
            fix = f"aws lambda update-event-source-mapping --enabled --uuid {off['UUID']}"
            raise HooklineError(f"nothing feeds {function} from {off['EventSourceArn']}; run `{fix}`")
    return f"all {len(read)} are enabled"


def _dead_letters(deployment: Deployment) -> str:
    def waiting() -> Iterator[str]:
        sqs = deployment.session.client("sqs")
        for url in deployment.outputs[Output.DEAD_LETTER_QUEUES].split(","):
            answer = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["ApproximateNumberOfMessages"])
            if count := int(answer["Attributes"]["ApproximateNumberOfMessages"]):
                yield f"{count} in {url.rpartition('/')[2]}"

    if found := list(waiting()):
        raise HooklineError(f"{', '.join(found)}; mend the cause, then run `hookline redrive`")
    return "all are empty"


def _alarms(deployment: Deployment) -> str:
    names = deployment.outputs[Output.ALARMS].split(",")
    alarms = deployment.session.client("cloudwatch").describe_alarms(AlarmNames=names)["MetricAlarms"]
    if missing := set(names) - {alarm["AlarmName"] for alarm in alarms if alarm.get("ActionsEnabled", True)}:
        raise HooklineError(f"missing or muted: {', '.join(sorted(missing))}")
    if firing := [f"{a['AlarmName']}: {a.get('AlarmDescription')}" for a in alarms if a["StateValue"] == "ALARM"]:
        raise HooklineError(" | ".join(firing))
    return f"none of {len(alarms)} is firing"


def _subscribers(deployment: Deployment) -> str:
    topic = deployment.outputs[Output.ALERT_TOPIC]
    listed = deployment.session.client("sns").list_subscriptions_by_topic(TopicArn=topic)["Subscriptions"]
    confirmed = [each for each in listed if each["SubscriptionArn"].startswith("arn:")]
    if listed and not confirmed:
        raise HooklineError("no subscription is confirmed; follow the link in the email from AWS")
    if not confirmed and Output.ALERTS_DECLINED in deployment.outputs:
        raise _Warning(f"nobody gets alerts, since alert_email is none; to get them, subscribe to {topic}")
    if not confirmed:
        raise HooklineError(f"nobody gets alerts; set alert_email in cdk.json and deploy, or subscribe to {topic}")
    return plural(len(confirmed), "subscription")


def _encryption_key(deployment: Deployment) -> str:
    """Without the bus among the key's users, events would be lost before they reach any queue."""
    key, session = deployment.outputs[Output.ENCRYPTION_KEY], deployment.session
    policy = json.loads(session.client("kms").get_key_policy(KeyId=key, PolicyName="default")["Policy"])
    if lacking := services_without_use(policy, session.region_name):
        raise HooklineError(
            f"the key's policy does not let {', '.join(lacking)} use it; docs/deploying.md has the statements"
        )
    return "its policy names the bus, the alarms and the logs"


def _adopted_table(deployment: Deployment) -> str:
    client, name = deployment.session.client("dynamodb"), deployment.outputs[Output.TABLE]
    found = client.describe_table(TableName=name)["Table"]
    expiry = client.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
    backups = client.describe_continuous_backups(TableName=name)["ContinuousBackupsDescription"]
    stream, recovery = found.get("StreamSpecification"), backups.get("PointInTimeRecoveryDescription", {})
    indexes = [index["IndexName"] for index in found.get("GlobalSecondaryIndexes", [])]
    expires = expiry["TimeToLiveStatus"] in ("ENABLED", "ENABLING")
    has = {
        "a stream of type NEW_IMAGE": stream and stream["StreamEnabled"] and "NEW" in stream["StreamViewType"],
        f"the index {RESOURCE_INDEX}": RESOURCE_INDEX in indexes,
        f"time to live on `{EXPIRY}`": expires and expiry["AttributeName"] == EXPIRY,
        "point-in-time recovery": recovery.get("PointInTimeRecoveryStatus") == "ENABLED",
    }
    if lacking := [what for what, present in has.items() if not present]:
        raise HooklineError(f"{name} lacks {', '.join(lacking)}; docs/runbook.md has the commands")
    if found["LatestStreamArn"] != deployment.outputs[Output.ADOPTED_STREAM]:
        fix = f"set table to {found['LatestStreamArn']} in cdk.json and deploy"
        raise HooklineError(f"the stack reads a closed stream; {fix}")
    return f"{name} has its stream, index, time to live and backups"


def _delivery(deployment: Deployment, admin: Admin, url: str) -> str:
    """Sends a real event through a temporary integration, whose policy raises no alert if the endpoint fails."""
    integration = f"doctor-{uuid4().hex[:12]}"
    admin.create(integration, url=url, name="hookline doctor", policy={"retry_statuses": "all"})
    try:
        outputs, started = deployment.outputs, time.monotonic()
        publisher = Publisher(outputs[Output.BUS], source=outputs[Output.SOURCE], session=deployment.session)
        publisher.publish("hookline.doctor", integration=integration, data={})
        stage = "was not recorded: check the bus's rule and the ingest function"
        while time.monotonic() < started + _DELIVERY_SECONDS:
            for event in admin.events(integration):
                if event["status"] == "delivered":
                    return f"an event went from the bus to the endpoint within {time.monotonic() - started:.1f} s"
                if event["last_error"]:
                    raise HooklineError(f"the event was sent, and the attempt failed: {event['last_error']}")
                stage = "was recorded but not sent: check the relay and sender functions"
            time.sleep(0.25)
        raise HooklineError(f"after {_DELIVERY_SECONDS} s the event {stage}")
    finally:
        admin.delete(integration, wait_seconds=10)
