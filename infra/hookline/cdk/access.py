"""Ready-made policies for the people and programs that use a deployment."""

from aws_cdk import Stack
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from constructs import Construct

from hookline.cdk.api import Api
from hookline.cdk.findings import acknowledge_wildcard
from hookline.cdk.messaging import Messaging

_LISTS_RULES = "Publisher checks that a rule takes its source, and events:ListRules cannot be limited to a resource."


class Access(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        bus: events.IEventBus,
        api: Api,
        messaging: Messaging,
        topic: sns.ITopic,
    ) -> None:
        super().__init__(scope, id)
        stack, api_id = Stack.of(self), api.http_api.api_id
        self._putting = _allow(["events:PutEvents", "events:DescribeEventBus"], [bus.event_bus_arn])
        self._listing = _allow(["events:ListRules"], ["*"])
        publishing = [self._putting, self._listing]
        routes = stack.format_arn(service="execute-api", resource=api_id, resource_name="*/*/admin/*")
        this_stack = stack.format_arn(service="cloudformation", resource="stack", resource_name=f"{stack.stack_name}/*")
        self.managing = [
            _allow(["execute-api:Invoke"], [routes]),
            _allow(["cloudformation:DescribeStacks"], [this_stack]),
            # The rest is for `hookline doctor`.
            *publishing,
            _allow(["sqs:GetQueueAttributes"], [queue.queue_arn for queue in messaging.dead_letter_queues.values()]),
            _allow(["sns:ListSubscriptionsByTopic"], [topic.topic_arn]),
            _allow(["cloudwatch:DescribeAlarms", "lambda:ListEventSourceMappings"], ["*"]),
        ]
        self.publisher_policy = iam.ManagedPolicy(self, "Publisher", statements=publishing)
        self.staff_policy = iam.ManagedPolicy(self, "Staff", statements=self.managing)
        acknowledge_wildcard(self.publisher_policy, "*", _LISTS_RULES)
        acknowledge_wildcard(self.staff_policy, "*", "Only lists alarms, rules and mappings, for `hookline doctor`.")
        acknowledge_wildcard(self.staff_policy, this_stack, "Commands look this one stack up by name, not by id.")
        acknowledge_wildcard(self.staff_policy, routes, "Staff may call every staff route.")

    def grant_publish(self, principal: iam.IPrincipal) -> None:
        principal.add_to_principal_policy(self._putting)
        if not isinstance(principal, iam.Role):
            principal.add_to_principal_policy(self._listing)
        elif not principal.node.try_find_child("HooklineListsRules"):
            # A policy of its own, so that acknowledging this wildcard hides none of the role's others.
            policy = iam.Policy(principal, "HooklineListsRules", statements=[self._listing], roles=[principal])
            acknowledge_wildcard(policy, "*", _LISTS_RULES)


def _allow(actions: list[str], resources: list[str]) -> iam.PolicyStatement:
    return iam.PolicyStatement(actions=actions, resources=resources)
