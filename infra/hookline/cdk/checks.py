"""Refuses, at synthesis, a resource that is brought along and that Hookline could not use."""

import os

from aws_cdk import IResource, Stack, Token
from aws_cdk import aws_events as events
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns

from hookline.platform.errors import Invalid


def check_brought_along(
    stack: Stack, bus: events.IEventBus | None, topic: sns.ITopic | None, provider: lambda_.IFunction | None
) -> None:
    if bus:
        why = "a rule can only read a bus beside it; forward the events to a bus here"
        _check_place(stack, "event_bus", bus, ("account", "region"), why)
    if topic:
        why = "Hookline publishes to, and checks, only a topic beside it; use one here, and subscribe to that"
        _check_place(stack, "alert_topic", topic, ("account", "region"), why)
        if topic.fifo:
            raise Invalid("alert_topic is a FIFO topic, to which CloudWatch alarms cannot publish")
    if provider:
        _check_place(stack, "state_provider", provider, ("region",), "Lambda invokes only within a region")


def _check_place(stack: Stack, setting: str, resource: IResource, parts: tuple[str, ...], why: str) -> None:
    for part in parts:
        theirs, ours = getattr(resource.env, part), getattr(stack, part)
        if Token.is_unresolved(ours):
            # A stack with no `env` goes wherever the CDK command's credentials point, which it passes on.
            ours = os.environ.get(f"CDK_DEFAULT_{part.upper()}")
        if ours and not Token.is_unresolved(theirs) and theirs != ours:
            raise Invalid(f"{setting} is in {part} {theirs} and the stack in {ours}, but {why}")
