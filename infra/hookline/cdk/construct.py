"""The `Hookline` construct, which checks the settings and puts the parts together."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from aws_cdk import CfnOutput, Fn, Stack, Token
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from hookline.cdk import grants
from hookline.cdk.access import Access
from hookline.cdk.api import Api
from hookline.cdk.bundling import function_code
from hookline.cdk.checks import check_adopted, check_brought_along, check_domain, check_platform, check_variables
from hookline.cdk.encryption import encrypt
from hookline.cdk.functions import Functions
from hookline.cdk.messaging import Messaging
from hookline.cdk.monitoring.alarms import Alarms
from hookline.cdk.monitoring.alerts import NOBODY, Alerts
from hookline.cdk.monitoring.dashboard import Dashboard
from hookline.cdk.rules import Rules
from hookline.cdk.storage import Storage
from hookline.model.errors import Invalid
from hookline.model.feed.slow_feeds import slow_senders
from hookline.model.infrastructure import MEMORY_MB, SETTINGS_VARIABLE, Infrastructure
from hookline.model.intake.routes import Routes
from hookline.model.intake.sources import DEFAULT_SOURCE
from hookline.model.outputs import Output
from hookline.model.settings import Settings

EMULATOR_CONTEXT = "hookline:emulator"
"""The context key that builds for ministack, which has no TLS, uses its own Python, and lacks some of CloudWatch."""
_EMAIL_OR_NOBODY = rf"[^@\s,]+@[^@\s,]+|{NOBODY}"


def for_emulator(scope: Construct) -> bool:
    return scope.node.try_get_context(EMULATOR_CONTEXT) in (True, "true")


class Hookline(Construct):
    """A whole deployment; a stack holds at most one. docs/deploying.md explains each setting."""

    bus: events.IEventBus
    """Where producers put events."""
    alert_topic: sns.ITopic
    api_url: str

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        brand: str = "Hookline",
        brand_name: str | None = None,
        api_version: str = "2026-09",
        event_bus: events.IEventBus | None = None,
        sources: Sequence[str] = (),
        routes: Sequence[Mapping[str, Any]] = (),
        vpc: ec2.IVpc | None = None,
        allow_networks: Sequence[str] = (),
        partner_networks: Sequence[str] = (),
        max_senders: int = 8,
        sender_memory_mb: int = MEMORY_MB["sender"],
        fan_out_write_units: int = 2000,
        retention_days: int = 30,
        state_provider: lambda_.IFunction | None = None,
        alert_email: str | None = None,
        alert_topic: sns.ITopic | None = None,
        backlog_alarm_minutes: int = 30,
        table: dynamodb.ITable | None = None,
        key: kms.IKey | None = None,
        encryption_key: kms.IKey | None = None,
        log_retention_days: int = 30,
        tracing: bool = False,
        domain: str | None = None,
        certificate: acm.ICertificate | None = None,
        portal_origins: Sequence[str] = (),
    ) -> None:
        super().__init__(scope, id)
        _check_number("max_senders", max_senders, 2, 1000)
        _check_number("sender_memory_mb", sender_memory_mb, 256, 10_240)
        _check_number("fan_out_write_units", fan_out_write_units, 500, 1_000_000)
        _check_number("retention_days", retention_days, 1, 3650)
        _check_number("backlog_alarm_minutes", backlog_alarm_minutes, 1, 43_200)
        _check_lists(sources=sources, allow_networks=allow_networks, partner_networks=partner_networks)
        _check_lists(portal_origins=portal_origins)
        routed = Routes(routes)
        _check_surroundings(self, event_bus, [*sources, *routed.sources], vpc, alert_email, alert_topic)
        check_brought_along(Stack.of(self), event_bus, alert_topic, state_provider)
        check_adopted(Stack.of(self), table, key)
        check_platform(Stack.of(self), encryption_key, log_retention_days, tracing)
        check_domain(Stack.of(self), domain, certificate)
        settings = Settings(
            Stack.of(self).stack_name,
            brand,
            api_version,
            tuple(allow_networks),
            retention_days,
            tuple(partner_networks),
            backlog_alarm_minutes,
            fan_out_write_units,
            brand_name,
            tuple(portal_origins),
        )
        emulator = for_emulator(self)

        storage = Storage(self, "Storage", table=table, key=key, retention_days=retention_days, tls_only=not emulator)
        slow_queue = slow_senders(max_senders) > 0
        messaging = Messaging(self, "Messaging", tls_only=not emulator, slow_queue=slow_queue, tracing=tracing)
        self.bus = event_bus or events.EventBus(self, "Bus", event_bus_name=Stack.of(self).stack_name)
        read = _sources_read(sources, shared_bus=event_bus is not None)
        Rules(self, "Rules", bus=self.bus, messaging=messaging, sources=read, routes=routed)
        topic_key = None
        if alert_topic is None:
            alerts = Alerts(self, "Alerts", email=alert_email, key=encryption_key, tls_only=not emulator)
            alert_topic, topic_key = alerts.topic, alerts.key
        self.alert_topic = alert_topic

        infrastructure = _infrastructure(storage, messaging, alert_topic, state_provider)
        environment = {SETTINGS_VARIABLE: settings.dump(), **infrastructure.as_environment()}
        check_variables(environment)
        code = function_code(self, with_wheels=not emulator, routes=json.dumps(routes, default=dict))
        functions = Functions(
            self,
            "Functions",
            code=code,
            environment=environment,
            vpc=vpc,
            sender_mb=sender_memory_mb,
            log_days=log_retention_days,
            tracing=tracing,
        )
        functions.connect(storage, messaging, max_senders=max_senders)
        grants.grant_functions(functions, storage, messaging, alert_topic, topic_key)
        if emulator:
            grants.grant_for_emulator(functions)
        if state_provider:
            grants.grant_state_provider(functions, state_provider)

        api = Api(self, "Api", functions=functions, log_days=log_retention_days)
        self.api_url = f"https://{domain}" if domain else api.http_api.api_endpoint
        if domain and certificate:
            name = api.serve_at(domain, certificate)
            self._output(
                {Output.DOMAIN_TARGET: name.regional_domain_name, Output.DOMAIN_ZONE: name.regional_hosted_zone_id}
            )
        alarms = Alarms(
            self,
            "Alarms",
            functions=functions,
            messaging=messaging,
            topic=alert_topic,
            api=api,
            backlog_minutes=backlog_alarm_minutes,
            metric_math=not emulator,
        ).all
        dashboard = Dashboard(self, "Dashboard", functions=functions, messaging=messaging, api=api, alarms=alarms)
        if not emulator:
            dashboard.save_queries()
        brought = [
            each
            for each in (self.bus, alert_topic, vpc, state_provider, table, key, encryption_key, certificate)
            if each
        ]
        self._access = Access(
            self, "Access", bus=self.bus, api=api, messaging=messaging, topic=alert_topic, brought_along=brought
        )

        self._output(
            {
                Output.API_URL: self.api_url,
                Output.PORTAL_URL: f"{self.api_url}/portal",
                Output.BUS: self.bus.event_bus_name,
                Output.ALERT_TOPIC: alert_topic.topic_arn,
                Output.DASHBOARD_URL: dashboard.url,
                Output.LOG_GROUP: functions.log_group.log_group_name,
                Output.TABLE: storage.table.table_name,
                Output.STAFF_POLICY: self._access.staff_policy.managed_policy_arn,
                Output.PUBLISHER_POLICY: self._access.publisher_policy.managed_policy_arn,
                # The rest are for the command line.
                Output.SOURCE: sources[0] if sources else DEFAULT_SOURCE,
                Output.CONSUMERS: [function.function_name for function in functions.consumers],
                Output.DEAD_LETTER_QUEUES: [queue.queue_url for queue in messaging.dead_letter_queues.values()],
                Output.ALARMS: [alarm.alarm_name for alarm in alarms],
            }
        )
        if encryption_key:
            encrypt(self, encryption_key, [*functions.all, messaging.timer])
            self._access.let_staff_inspect(["kms:GetKeyPolicy"], encryption_key.key_arn)
            self._output({Output.ENCRYPTION_KEY: encryption_key.key_arn})
        if alert_email == NOBODY:
            self._output({Output.ALERTS_DECLINED: "true"})
        if emulator:
            # The API has no host name there. `$default` is escaped so that a shell can read the URL from a file.
            self._output({Output.EMULATOR_PATH: f"/_aws/execute-api/{api.http_api.api_id}/%24default"})
        if table:
            # CloudFormation keeps the stack's own table in shape. Staff keep an adopted one, and `doctor` checks it.
            looks = ["dynamodb:DescribeTable", "dynamodb:DescribeTimeToLive", "dynamodb:DescribeContinuousBackups"]
            self._access.let_staff_inspect(looks, table.table_arn)
            self._output({Output.ADOPTED_STREAM: table.table_stream_arn or ""})

    def grant_publish(self, grantee: iam.IGrantable) -> None:
        """Lets `grantee` put events on the bus, find the stack, and call `POST /admin/events` but no other route."""
        self._access.grant_publish(grantee.grant_principal)

    def grant_staff(self, grantee: iam.IGrantable) -> None:
        """Lets `grantee` use every staff route and command."""
        for statement in self._access.managing:
            grantee.grant_principal.add_to_principal_policy(statement)

    def _output(self, values: Mapping[Output, str | list[str]]) -> None:
        for output, value in values.items():
            text = value if isinstance(value, str) else Fn.join(",", value)
            CfnOutput(self, output.value, key=output.value, value=text)


def _sources_read(sources: Sequence[str], *, shared_bus: bool) -> Sequence[str] | None:
    """Returns the sources whose events have Hookline's `Detail`, or None if any may."""
    if shared_bus:  # There the default source would reach every Hookline, so it is taken only if it is named.
        return sources
    return list(dict.fromkeys([*sources, DEFAULT_SOURCE])) if sources else None


def _infrastructure(
    storage: Storage, messaging: Messaging, topic: sns.ITopic, provider: lambda_.IFunction | None
) -> Infrastructure:
    return Infrastructure(
        table=storage.table.table_name,
        key_arn=storage.key.key_arn,
        rejected_bucket=storage.rejected.bucket_name,
        timer_arn=messaging.timer.state_machine_arn,
        alerts_arn=topic.topic_arn,
        lanes_url=messaging.lanes.queue_url,
        intake_url=messaging.intake.queue_url,
        wakeups_url=messaging.wakeups.queue_url,
        bulk_wakeups_url=messaging.bulk_wakeups.queue_url,
        jobs_url=messaging.jobs.queue_url,
        lanes_dead_url=messaging.lanes_dead.queue_url,
        intake_dead_url=messaging.intake_dead.queue_url,
        wakeups_dead_url=messaging.wakeups_dead.queue_url,
        jobs_dead_url=messaging.jobs_dead.queue_url,
        relay_dead_url=messaging.relay_dead.queue_url,
        state_provider_arn=provider.function_arn if provider else "",
        slow_wakeups_url=messaging.slow_wakeups.queue_url if messaging.slow_wakeups else "",
    )


def _check_number(name: str, value: int, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise Invalid(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def _check_lists(**lists: Sequence[str]) -> None:
    for name, values in lists.items():
        listed = isinstance(values, Collection) and not isinstance(values, str | Mapping)
        if not (listed and all(isinstance(value, str) and value for value in values)):
            raise Invalid(f"{name} must be a list of strings, not {values!r}")


def _check_surroundings(
    hookline: Hookline,
    event_bus: events.IEventBus | None,
    sources: Sequence[str],
    vpc: ec2.IVpc | None,
    alert_email: str | None,
    alert_topic: sns.ITopic | None,
) -> None:
    if sum(isinstance(each, Hookline) for each in Stack.of(hookline).node.find_all()) > 1:
        raise Invalid("a stack holds one Hookline, because commands find it by the stack's name")
    if event_bus and not sources:
        raise Invalid("event_bus needs sources or routes, so that Hookline never reads the bus's other traffic")
    if vpc and not vpc.private_subnets:
        raise Invalid("vpc needs private subnets with a route to a NAT gateway")
    if alert_email and alert_topic:
        raise Invalid("give alert_email or alert_topic, not both")
    if alert_email and not (Token.is_unresolved(alert_email) or re.fullmatch(_EMAIL_OR_NOBODY, alert_email)):
        raise Invalid(f"alert_email must be one email address, or {NOBODY}, not {alert_email!r}")
