"""The eight functions and what triggers them. They share one bundle and one log group; each has its own role."""

from collections.abc import Mapping

from aws_cdk import Duration
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_lambda_event_sources as sources
from constructs import Construct

from hookline.cdk.findings import X_RAY, accept_role_dependency, acknowledge, acknowledge_wildcard
from hookline.cdk.log_groups import log_group
from hookline.cdk.messaging import CONSUMER_TIMEOUT, Messaging
from hookline.cdk.storage import Storage
from hookline.handlers.wiring import KEEP_ACTIVE
from hookline.model.feed.slow_feeds import slow_senders
from hookline.model.infrastructure import MEMORY_MB
from hookline.store.schema import SIGNAL

_API_TIMEOUT = Duration.seconds(29)
_VPC_ACTIONS = [
    *("ec2:CreateNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"),
    *("ec2:DeleteNetworkInterface", "ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses"),
]


class Functions(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        code: lambda_.Code,
        environment: Mapping[str, str],
        vpc: ec2.IVpc | None,
        sender_mb: int,
        log_days: int,
        tracing: bool,
    ) -> None:
        super().__init__(scope, id)
        self._code = code
        self._memory_mb = MEMORY_MB | {"sender": sender_mb}
        self._environment = environment
        self._tracing = tracing
        self.log_group = log_group(self, "Logs", log_days)
        self.ingest = self._function("Ingest", "ingest", CONSUMER_TIMEOUT)
        self.relay = self._function("Relay", "relay", Duration.seconds(60))
        self.sender = self._function("Sender", "sender", CONSUMER_TIMEOUT, vpc=vpc)
        self.worker = self._function("Worker", "worker", CONSUMER_TIMEOUT)
        self.sweeper = self._function("Sweeper", "sweeper", Duration.minutes(5))
        self.partner_api = self._function("PartnerApi", "partner_api", _API_TIMEOUT)
        # These two are in the VPC too, so that a URL resolves at registration as it will when it is dialled.
        self.staff_api = self._function("StaffApi", "staff_api", _API_TIMEOUT, vpc=vpc)
        self.partner_changes = self._function("PartnerChanges", "partner_changes", _API_TIMEOUT, vpc=vpc)
        if vpc:
            self._keep_active(self.sender, self.staff_api, self.partner_changes)

    @property
    def consumers(self) -> list[lambda_.Function]:
        return [self.ingest, self.relay, self.sender, self.worker]

    @property
    def all(self) -> list[lambda_.Function]:
        return [*self.consumers, self.sweeper, self.partner_api, self.staff_api, self.partner_changes]

    def connect(self, storage: Storage, messaging: Messaging, *, max_senders: int) -> None:
        # The mappings cap concurrency, because reserved concurrency fails to deploy in a new account. They have no
        # batching window, because on a quiet queue Lambda may stretch even a short one to 20 seconds.
        for function, queue, batch_size, most in (
            (self.ingest, messaging.lanes, 10, max_senders),
            (self.ingest, messaging.intake, 10, 2),
            (self.sender, messaging.wakeups, 1, max_senders - slow_senders(max_senders)),
            (self.sender, messaging.bulk_wakeups, 1, max_senders - slow_senders(max_senders)),
            (self.sender, messaging.slow_wakeups, 1, slow_senders(max_senders)),
            (self.worker, messaging.jobs, 1, max_senders),
        ):
            if queue:
                function.add_event_source(
                    sources.SqsEventSource(
                        queue, batch_size=batch_size, max_concurrency=most, report_batch_item_failures=True
                    )
                )
        signalling = {"dynamodb": {"NewImage": {SIGNAL: {"S": lambda_.FilterRule.exists()}}}}
        self.relay.add_event_source_mapping(
            "Stream",
            event_source_arn=storage.table.table_stream_arn,
            starting_position=lambda_.StartingPosition.TRIM_HORIZON,
            filters=[lambda_.FilterCriteria.filter(signalling)],
            batch_size=100,
            retry_attempts=10,
            bisect_batch_on_error=True,
            on_failure=sources.SqsDlq(messaging.relay_dead),
        )
        every_minute = events.Schedule.rate(Duration.minutes(1))
        events.Rule(self, "Sweep", schedule=every_minute, targets=[targets.LambdaFunction(self.sweeper)])

    def _keep_active(self, *functions: lambda_.Function) -> None:
        """Invokes each function daily. One that is idle for 14 days loses its network interface, and then fails."""
        nudge = events.RuleTargetInput.from_object(KEEP_ACTIVE)
        invoked = [targets.LambdaFunction(function, event=nudge) for function in functions]
        events.Rule(self, "KeepActive", schedule=events.Schedule.rate(Duration.days(1)), targets=invoked)

    def _function(self, id: str, module: str, timeout: Duration, *, vpc: ec2.IVpc | None = None) -> lambda_.Function:
        role = iam.Role(self, f"{id}Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        self.log_group.grant_write(role)
        if vpc:
            role.add_to_policy(iam.PolicyStatement(actions=_VPC_ACTIONS, resources=["*"]))
            acknowledge_wildcard(role, "*", "Lambda requires its network-interface actions on all resources.")
        function = lambda_.Function(
            self,
            id,
            description=f"Hookline's {module.replace('_api', ' API').replace('_', ' ')}",
            code=self._code,
            handler=f"hookline.handlers.{module}.handler",
            runtime=lambda_.Runtime.PYTHON_3_13,
            architecture=lambda_.Architecture.ARM_64,
            memory_size=self._memory_mb[module],
            timeout=timeout,
            environment=self._environment,
            role=role,
            log_group=self.log_group,
            tracing=lambda_.Tracing.ACTIVE if self._tracing else None,
            vpc=vpc,
            vpc_subnets=ec2.SubnetSelection(subnet_type=ec2.SubnetType.PRIVATE_WITH_EGRESS) if vpc else None,
        )
        acknowledge(function, "L1", "The bundled wheels are for Python 3.13, which Lambda supports until June 2029.")
        accept_role_dependency(function)
        if self._tracing:
            acknowledge_wildcard(role, "*", X_RAY)
        return function
