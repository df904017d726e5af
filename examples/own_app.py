"""Hookline inside a CDK app of your own."""

from aws_cdk import App, Stack
from aws_cdk import aws_iam as iam

from hookline.cdk import Hookline

app = App()
stack = Stack(app, "Webhooks")
hookline = Hookline(stack, "Hookline", brand="Example", alert_email="oncall@example.com")
hookline.grant_publish(iam.Role(stack, "Producer", assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com")))
app.synth()
