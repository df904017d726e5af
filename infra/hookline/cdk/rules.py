"""The bus rules, one for each lane."""

import json
from collections.abc import Sequence

from aws_cdk import Stack
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from constructs import Construct

from hookline.cdk.messaging import Messaging
from hookline.model.errors import Invalid
from hookline.model.intake import lanes
from hookline.model.intake.routes import Routes
from hookline.model.intake.sources import RULE_DESCRIPTION

_MAX_PATTERN_LENGTH = 2048
_MAX_ROUTED_SOURCES = 100
"""A bus takes 300 rules by default, and a stack 500 resources."""


class Rules(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        bus: events.IEventBus,
        messaging: Messaging,
        sources: Sequence[str] | None,
        routes: Routes,
    ) -> None:
        """`sources` is None if events from any source are read."""
        super().__init__(scope, id)
        if len(routes.sources) > _MAX_ROUTED_SOURCES:
            raise Invalid(f"routes has {len(routes.sources)} sources, and the limit is {_MAX_ROUTED_SOURCES}")
        self._bus, self._messaging = bus, messaging
        self._allow_sending()
        routed = [self._rule(*each) for each in lanes.of_routed_sources(sources, routes).items()]
        for lane, pattern in lanes.of_targets(sources, routes).items():
            # A newly routed source gets its own rule before these let go of it, so a deploy drops none of its events.
            self._rule(lane, pattern).node.add_dependency(*routed)

    def _allow_sending(self) -> None:
        """Lets the bus's rules send. A policy that named each rule could exist only after the rule had lost events."""
        name = self._bus.event_bus_name
        rules = Stack.of(self).format_arn(
            service="events", resource="rule", resource_name="*" if name == "default" else f"{name}/*"
        )
        # During an upgrade, the rule that fed the intake queue lives on until the others exist.
        for queue in (self._messaging.lanes, self._messaging.intake, self._messaging.intake_dead):
            sending = iam.PolicyStatement(
                principals=[iam.ServicePrincipal("events.amazonaws.com")],
                actions=["sqs:SendMessage"],
                resources=[queue.queue_arn],
                conditions={"ArnLike": {"aws:SourceArn": rules}},
            )
            if policy := queue.add_to_resource_policy(sending).policy_dependable:
                self.node.add_dependency(policy)

    def _rule(self, lane: str, pattern: lanes.Pattern) -> events.CfnRule:
        text = json.dumps(pattern, separators=(",", ":"))
        if (excess := len(text) - _MAX_PATTERN_LENGTH) > 0:
            raise Invalid(f"sources and routes name {excess:,} characters more than one of the bus's rules can hold")
        target = events.CfnRule.TargetProperty(
            id="Lanes",
            arn=self._messaging.lanes.queue_arn,
            sqs_parameters=events.CfnRule.SqsParametersProperty(message_group_id=lane),
            dead_letter_config=events.CfnRule.DeadLetterConfigProperty(arn=self._messaging.intake_dead.queue_arn),
        )
        description = "Takes routed events to Hookline" if "detail-type" in pattern else RULE_DESCRIPTION
        rule = events.CfnRule(
            self,
            lane,
            description=description,
            event_bus_name=self._bus.event_bus_name,
            state="ENABLED",
            targets=[target],
        )
        # The pattern is given as text, because a template cannot hold the null in it.
        rule.add_property_override("EventPattern", text)
        return rule
