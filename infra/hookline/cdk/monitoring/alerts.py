"""The topic that alarms and alerts go to, for deployments that bring none."""

from aws_cdk import RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sns_subscriptions as subscriptions
from constructs import Construct


class Alerts(Construct):
    def __init__(self, scope: Construct, id: str, *, email: str | None, tls_only: bool) -> None:
        super().__init__(scope, id)
        # Alarms cannot publish to a topic under the AWS-managed key.
        self.key = kms.Key(
            self,
            "Key",
            description="Encrypts Hookline's alert topic",
            enable_key_rotation=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        self.topic = sns.Topic(self, "Topic", master_key=self.key, enforce_ssl=tls_only)
        alarms = iam.ServicePrincipal("cloudwatch.amazonaws.com")
        self.key.grant(alarms, "kms:Decrypt", "kms:GenerateDataKey*")
        self.topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[alarms],
                actions=["sns:Publish"],
                resources=[self.topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Stack.of(self).account}},
            )
        )
        if email:
            self.topic.add_subscription(subscriptions.EmailSubscription(email))
