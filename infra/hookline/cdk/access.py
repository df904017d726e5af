"""Ready-made policies for the people and programs that use a deployment."""

from collections.abc import Sequence

from aws_cdk import Resource, Stack
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from constructs import Construct, IConstruct

from hookline.cdk.api import STAGE, Api
from hookline.cdk.findings import acknowledge_wildcard
from hookline.cdk.messaging import Messaging

_LISTS_RULES = "Publisher checks that a rule takes its source, and events:ListRules cannot be limited to a resource."
_FINDS_STACK = "Commands look this one stack up by name, not by id."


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
        brought_along: Sequence[IConstruct],
    ) -> None:
        super().__init__(scope, id)
        stack, api_id = Stack.of(self), api.http_api.api_id
        self._putting = _allow(["events:PutEvents", "events:DescribeEventBus"], [bus.event_bus_arn])
        self._listing = _allow(["events:ListRules"], ["*"])
        self._upstream = {Stack.of(each) for each in brought_along if Resource.is_owned_resource(each)} - {stack}
        routes = stack.format_arn(service="execute-api", resource=api_id, resource_name="*/*/admin/*")
        # The stage is named: a `*` matches slashes too, and so any route whose path ends in /POST/admin/events.
        route = stack.format_arn(service="execute-api", resource=api_id, resource_name=f"{STAGE}/POST/admin/events")
        this_stack = stack.format_arn(service="cloudformation", resource="stack", resource_name=f"{stack.stack_name}/*")
        self._posting = _allow(["execute-api:Invoke"], [route])
        self._finding = _allow(["cloudformation:DescribeStacks"], [this_stack])
        self.managing = [
            _allow(["execute-api:Invoke"], [routes]),
            self._finding,
            # The rest is for `hookline doctor`.
            self._putting,
            self._listing,
            _allow(["sqs:GetQueueAttributes"], [queue.queue_arn for queue in messaging.dead_letter_queues.values()]),
            _allow(["sns:ListSubscriptionsByTopic"], [topic.topic_arn]),
            _allow(["cloudwatch:DescribeAlarms", "lambda:ListEventSourceMappings"], ["*"]),
        ]
        publishing = [self._putting, self._listing, self._posting, self._finding]
        self.publisher_policy = iam.ManagedPolicy(self, "Publisher", statements=publishing)
        self.staff_policy = iam.ManagedPolicy(self, "Staff", statements=self.managing)
        self._acknowledge_look_ups(self.publisher_policy)
        acknowledge_wildcard(self.staff_policy, "*", "Only lists alarms, rules and mappings, for `hookline doctor`.")
        acknowledge_wildcard(self.staff_policy, this_stack, _FINDS_STACK)
        acknowledge_wildcard(self.staff_policy, routes, "Staff may call every staff route.")

    def let_staff_inspect(self, actions: list[str], arn: str) -> None:
        inspecting = _allow(actions, [arn])
        self.managing.append(inspecting)
        self.staff_policy.add_statements(inspecting)

    def grant_publish(self, principal: iam.IPrincipal) -> None:
        if not isinstance(principal, iam.Role):
            for statement in (self._putting, self._listing, self._posting, self._finding):
                principal.add_to_principal_policy(statement)
            return
        principal.add_to_principal_policy(self._putting)
        # The look-ups get a policy of their own, so that acknowledging their wildcards hides none of the role's others.
        look_ups = principal.node.try_find_child("HooklineListsRules")
        if not isinstance(look_ups, iam.Policy):
            look_ups = iam.Policy(principal, "HooklineListsRules", statements=[self._listing], roles=[principal])
        self._acknowledge_look_ups(look_ups)
        theirs = Stack.of(principal)
        if theirs in self._upstream:
            # That stack is deployed before this one, so it cannot refer to the API.
            self.publisher_policy.attach_to_role(principal)
        elif theirs.environment == Stack.of(self).environment:  # A stack elsewhere cannot refer to it either.
            principal.add_to_principal_policy(self._posting)
            look_ups.add_statements(self._finding)

    def _acknowledge_look_ups(self, policy: IConstruct) -> None:
        acknowledge_wildcard(policy, "*", _LISTS_RULES)
        acknowledge_wildcard(policy, self._finding.resources[0], _FINDS_STACK)


def _allow(actions: list[str], resources: list[str]) -> iam.PolicyStatement:
    return iam.PolicyStatement(actions=actions, resources=resources)
