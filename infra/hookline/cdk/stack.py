"""A stack that holds only Hookline, set up from CDK context. `app.py` and the local stack both use it."""

import json
import os
import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import Any

import boto3
from aws_cdk import App, CliCredentialsStackSynthesizer, Environment, Stack
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_events as events
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from hookline.cdk.checks import check_paired
from hookline.cdk.construct import Hookline, for_emulator
from hookline.model.errors import Invalid


def stack_from_context(app: App) -> Stack:
    context = app.node.try_get_context
    name = _text("stack", context("stack") or "Hookline")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,99}", name):
        raise Invalid(f"stack is a letter and then up to 99 letters, digits and '-', not {name!r}")
    stack = Stack(
        app,
        name,
        description="Hookline: signed, ordered outbound webhooks",
        env=_environment() if context("vpc") else None,
        # With IAM enforced, ministack cannot use the bootstrap roles.
        synthesizer=CliCredentialsStackSynthesizer() if for_emulator(app) else None,
    )
    from_text: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys(("brand", "brand_name", "api_version", "alert_email", "domain"), str),
        "event_bus": lambda bus: _bus(stack, bus),
        "vpc": lambda vpc: ec2.Vpc.from_lookup(stack, "Vpc", vpc_id=_vpc_id(vpc)),
        "state_provider": lambda function: _function(stack, function),
        "alert_topic": lambda arn: sns.Topic.from_topic_arn(stack, "Topic", _arn("alert_topic", arn, "sns", "")),
        "key": lambda key: _key(stack, "key", key),
        "encryption_key": lambda key: _key(stack, "encryption_key", key),
        "certificate": lambda arn: acm.Certificate.from_certificate_arn(
            stack, "Certificate", _arn("certificate", arn, "acm", "certificate/")
        ),
        "table": lambda table: _table(stack, table),
    }
    from_json: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(("sources", "allow_networks", "partner_networks", "portal_origins"), _strings),
        **dict.fromkeys(("max_senders", "retention_days", "backlog_alarm_minutes"), _number),
        **dict.fromkeys(("sender_memory_mb", "fan_out_write_units", "log_retention_days"), _number),
        "tracing": _flag,
        "routes": _routes,
    }
    given = {setting: value for setting, value in app.node.get_all_context().items() if value is not None}
    _check_spelling(given, ["stack", *from_text, *from_json])
    check_paired(table="table" in given, key="key" in given)
    settings = {each: read(_text(each, given[each])) for each, read in from_text.items() if each in given}
    settings |= {each: read(given[each]) for each, read in from_json.items() if each in given}
    Hookline(stack, "Hookline", **settings)
    return stack


def _environment() -> Environment:
    """Returns the account and region of the `cdk` command. Only a VPC's look-up needs the template tied to them."""
    account, region = os.environ.get("CDK_DEFAULT_ACCOUNT"), os.environ.get("CDK_DEFAULT_REGION")
    if not (account and region):
        raise Invalid("vpc is looked up in the account, so it needs AWS credentials and a region")
    return Environment(account=account, region=region)


def _check_spelling(given: Collection[str], settings: Collection[str]) -> None:
    """Refuses a name that is nearly a setting's. The context also holds CDK's own names, so others are let be."""
    for name in given:
        if name not in settings and (near := get_close_matches(name.lower(), settings, 1, cutoff=0.75)):
            raise Invalid(f"there is no setting {name!r}; did you mean {near[0]}? Settings are in cdk.json's context")


def _text(setting: str, value: Any) -> str:
    """Takes a whole number as its digits. A fraction is refused, since JSON has already made 2.1 of 2.10."""
    if type(value) not in (str, int):
        raise Invalid(f"{setting} must be one string, in double quotes in cdk.json, not {value!r}")
    return str(value)


def _strings(value: Any) -> Any:
    """Returns a list setting. cdk.json gives a list, but `-c name=a,b` and `-c name='["a"]'` give a string."""
    if not isinstance(value, str):
        return value
    try:
        return (
            json.loads(value) if value.startswith("[") else [part.strip() for part in value.split(",") if part.strip()]
        )
    except ValueError:
        raise Invalid(f"{value!r} is neither a JSON list nor values between commas") from None


def _routes(value: Any) -> Any:
    """Returns the list of routes. cdk.json gives a list, but `-c` gives its JSON text."""
    try:
        return json.loads(value.removeprefix("\ufeff")) if isinstance(value, str) else value
    except ValueError as error:
        raise Invalid(f"routes is not valid JSON: {error}") from None


def _number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _flag(value: Any) -> Any:
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def _vpc_id(value: str) -> str:
    if not value.startswith("vpc-"):
        raise Invalid(f"vpc must be a VPC's id, not {value!r}")
    return value


def _arn(setting: str, value: str, service: str, kind: str) -> str:
    if not re.fullmatch(rf"arn:[a-z-]+:{service}:[a-z0-9-]+:[0-9]{{12}}:{kind}\S+", value):
        raise Invalid(f"{setting} must be an ARN like arn:aws:{service}:REGION:ACCOUNT:{kind}NAME, not {value!r}")
    return value


def _bus(stack: Stack, bus: str) -> events.IEventBus:
    if bus.startswith("arn:"):
        return events.EventBus.from_event_bus_arn(stack, "Bus", _arn("event_bus", bus, "events", "event-bus/"))
    return events.EventBus.from_event_bus_name(stack, "Bus", bus)


def _function(stack: Stack, function: str) -> lambda_.IFunction:
    if function.startswith("arn:"):
        arn = _arn("state_provider", function, "lambda", "function:")
        return lambda_.Function.from_function_arn(stack, "StateProvider", arn)
    return lambda_.Function.from_function_name(stack, "StateProvider", function)


def _key(stack: Stack, setting: str, key: str) -> kms.IKey:
    if re.fullmatch(r"(mrk-)?[0-9a-f-]{32,36}", key):
        key = stack.format_arn(service="kms", resource="key", resource_name=key)
    elif not re.fullmatch(r"arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/\S+", key):
        raise Invalid(f"{setting} must be a KMS key's id or ARN, and no alias, not {key!r}")
    return kms.Key.from_key_arn(stack, setting.title(), key)


def _table(stack: Stack, table: str) -> dynamodb.ITable:
    stream = _arn("table", table, "dynamodb", "table/") if "/stream/" in table else _stream_of(table)
    table_arn = stream.partition("/stream/")[0]
    return dynamodb.Table.from_table_attributes(stack, "Table", table_arn=table_arn, table_stream_arn=stream)


def _stream_of(table: str) -> str:
    """Looks up the ARN of a table's stream. It ends in a timestamp, which a template has no way to find."""
    brief = Config(connect_timeout=5, retries={"total_max_attempts": 2})
    try:
        client = boto3.Session().client("dynamodb", os.environ.get("CDK_DEFAULT_REGION"), config=brief)
        found = client.describe_table(TableName=table)["Table"]
    except (BotoCoreError, ClientError) as error:
        raise Invalid(f"table {table!r} could not be looked up ({error}); its stream's ARN needs no look-up") from None
    if not found.get("StreamSpecification", {}).get("StreamEnabled"):
        raise Invalid(f"table {table!r} has no stream, as after a restore; turn on one of type NEW_IMAGE")
    return str(found["LatestStreamArn"])
