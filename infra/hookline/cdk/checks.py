"""Refuses, at synthesis, a setting or a resource that Hookline could not use on AWS."""

import json
import os
import re
from collections.abc import Mapping

from aws_cdk import ArnFormat, Stack, Token
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_events as events
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns

from hookline.cdk.log_groups import RETENTION_DAYS
from hookline.model.errors import Invalid
from hookline.model.infrastructure import SETTINGS_VARIABLE

_MAX_VARIABLES_BYTES = 4096
_GENERATED_LENGTH = 140
"""The most characters of a name, URL or ARN that is known only at deployment. A queue's URL is the longest."""
_DOMAIN = r"(?=.{1,253}$)([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]*[a-z0-9]"
_SHORTER = {"HOOKLINE_REJECTED_BUCKET": 63, "HOOKLINE_KEY_ARN": 100}


def check_variables(environment: Mapping[str, str]) -> None:
    """Refuses variables that are too long for Lambda, which measures them as one JSON object."""
    deployed = {
        name: "x" * _SHORTER.get(name, _GENERATED_LENGTH) if Token.is_unresolved(value) else value
        for name, value in environment.items()
    }
    # The settings hold a token if the stack's name is one, but all the rest of them is known.
    deployed[SETTINGS_VARIABLE] = environment[SETTINGS_VARIABLE]
    if (excess := len(json.dumps(deployed, separators=(",", ":"))) - _MAX_VARIABLES_BYTES) > 0:
        raise Invalid(
            f"the settings are {excess:,} bytes too long for Lambda's 4 KB of variables; "
            "give fewer, wider ranges in allow_networks and partner_networks, or fewer portal_origins"
        )


def check_brought_along(
    stack: Stack, bus: events.IEventBus | None, topic: sns.ITopic | None, provider: lambda_.IFunction | None
) -> None:
    if bus:
        why = "a rule can only read a bus beside it; forward the events to a bus here"
        _check_place(stack, "event_bus", bus.env, ("account", "region"), why)
    if topic:
        why = "Hookline publishes to, and checks, only a topic beside it; use one here, and subscribe to that"
        _check_place(stack, "alert_topic", topic.env, ("account", "region"), why)
        if topic.fifo:
            raise Invalid("alert_topic is a FIFO topic, to which CloudWatch alarms cannot publish")
    if provider:
        _check_place(stack, "state_provider", provider.env, ("region",), "Lambda invokes only within a region")


def check_paired(*, table: bool, key: bool) -> None:
    if table and not key:
        raise Invalid("table needs key, the KMS key that its secrets are encrypted with: a new key could not read them")
    if key and not table:
        raise Invalid("key needs table: the stack's own table holds secrets that only its own key can read")


def check_adopted(stack: Stack, table: dynamodb.ITable | None, key: kms.IKey | None) -> None:
    check_paired(table=table is not None, key=key is not None)
    if not (table and key):
        return
    if not table.table_stream_arn:
        raise Invalid("table needs its stream: import it with Table.from_table_attributes, and give table_stream_arn")
    if ":alias/" in key.key_arn:
        raise Invalid("key is an alias, by which IAM cannot grant a key; give the key itself")
    # An imported table's `env` is that of the stack which imports it, whatever its ARN says.
    for setting, arn in (("table", table.table_arn), ("key", key.key_arn)):
        place = stack.split_arn(arn, ArnFormat.SLASH_RESOURCE_NAME)
        _check_place(stack, setting, place, ("account", "region"), "Hookline uses only a table and a key beside it")


def check_platform(stack: Stack, key: kms.IKey | None, log_retention_days: int, tracing: bool) -> None:
    if type(log_retention_days) is not int or log_retention_days not in RETENTION_DAYS:
        lengths = ", ".join(map(str, RETENTION_DAYS))
        raise Invalid(f"log_retention_days must be one of {lengths}, not {log_retention_days!r}")
    if type(tracing) is not bool:
        raise Invalid(f"tracing must be true or false, not {tracing!r}")
    if isinstance(key, str):
        raise Invalid("encryption_key must be a CDK key, such as one from Key.from_key_arn")
    if key and ":alias/" in key.key_arn:
        raise Invalid("encryption_key is an alias, by which IAM cannot grant a key; give the key itself")
    if key:
        place = stack.split_arn(key.key_arn, ArnFormat.SLASH_RESOURCE_NAME)
        _check_place(stack, "encryption_key", place, ("account", "region"), "Hookline uses only a key beside it")


def check_domain(stack: Stack, domain: str | None, certificate: acm.ICertificate | None) -> None:
    if (domain is None) != (certificate is None):
        raise Invalid("domain and certificate go together: give both, or neither")
    if domain is not None and not (Token.is_unresolved(domain) or re.fullmatch(_DOMAIN, domain)):
        raise Invalid(f"domain must be a host name in lower case, such as webhooks.example.com, not {domain!r}")
    if isinstance(certificate, str):
        raise Invalid("certificate must be a CDK certificate, such as one from Certificate.from_certificate_arn")
    if certificate:
        place = stack.split_arn(certificate.certificate_arn, ArnFormat.SLASH_RESOURCE_NAME)
        _check_place(stack, "certificate", place, ("account", "region"), "API Gateway takes only one beside it")


def _check_place(stack: Stack, setting: str, place: object, parts: tuple[str, ...], why: str) -> None:
    for part in parts:
        theirs, ours = getattr(place, part), getattr(stack, part)
        if Token.is_unresolved(ours):
            # A stack with no `env` goes wherever the CDK command's credentials point, which it passes on.
            ours = os.environ.get(f"CDK_DEFAULT_{part.upper()}")
        if ours and not Token.is_unresolved(theirs) and theirs != ours:
            raise Invalid(f"{setting} is in {part} {theirs} and the stack in {ours}, but {why}")
