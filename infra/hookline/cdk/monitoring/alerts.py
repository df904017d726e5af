"""The topic that alarms and alerts go to, for deployments that bring none."""

from aws_cdk import Annotations, CfnParameter, CfnRule, CfnRuleAssertion, Fn, RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sns_subscriptions as subscriptions
from constructs import Construct

NOBODY = "none"
"""The value of `alert_email` that chooses a topic with no subscriber."""
_UNNAMED = "unnamed"
_NO_RECIPIENT = (
    "Nobody would get Hookline's alerts. Set alert_email to an address, or alert_topic to a topic, under context in "
    f"cdk.json with all your other settings (in your own app, on the construct). Or choose alert_email={NOBODY}."
)


class Alerts(Construct):
    def __init__(self, scope: Construct, id: str, *, email: str | None, key: kms.IKey | None, tls_only: bool) -> None:
        super().__init__(scope, id)
        alarms = iam.ServicePrincipal("cloudwatch.amazonaws.com")
        self.key = key or self._key_for(alarms)
        self.topic = sns.Topic(self, "Topic", master_key=self.key, enforce_ssl=tls_only)
        self.topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[alarms],
                actions=["sns:Publish"],
                resources=[self.topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Stack.of(self).account}},
            )
        )
        if not email:
            self._refuse_to_deploy()
        elif email != NOBODY:
            self.topic.add_subscription(subscriptions.EmailSubscription(email))

    def _key_for(self, alarms: iam.IPrincipal) -> kms.IKey:
        """Alarms cannot publish to a topic under the AWS-managed key."""
        key = kms.Key(
            self,
            "Key",
            description="Encrypts Hookline's alert topic",
            enable_key_rotation=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        key.grant(alarms, "kms:Decrypt", "kms:GenerateDataKey*")
        return key

    def _refuse_to_deploy(self) -> None:
        """Adds a rule that always fails. CloudFormation checks a template's rules before it changes anything.

        An error raised here would stop `cdk synth` too, since an app is not told which command runs it.
        """
        # CloudFormation's rules judge parameters, so this rule needs one.
        recipient = CfnParameter(self, "Recipient", default=_UNNAMED, allowed_values=[_UNNAMED])
        named = Fn.condition_not(Fn.condition_contains([_UNNAMED], recipient.value_as_string))
        CfnRule(
            self, "RecipientIsNamed", assertions=[CfnRuleAssertion(assert_=named, assert_description=_NO_RECIPIENT)]
        )
        Annotations.of(self).add_info(f"This stack will not deploy. {_NO_RECIPIENT}")
