"""The README's commands for deploying, with the real CDK CLI, for someone who has yet to name a recipient of alerts."""

import boto3
import pytest

from hookline.client.deployment import Deployment
from hookline.local.emulator import emulator
from hookline.model.outputs import Output
from tests.support import cdk_cli

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("first deploy")]

ADVICE = r"Nobody would get Hookline's alerts.*alert_email.*cdk\.json.*alert_email=none"


def recipients():
    topic = Deployment("Hookline", None).outputs[Output.ALERT_TOPIC]
    listed = boto3.Session().client("sns").list_subscriptions_by_topic(TopicArn=topic)["Subscriptions"]
    return [each["Endpoint"] for each in listed]


def test_only_a_deploy_needs_a_recipient_and_a_later_one_cannot_lose_it(tmp_path):
    here = {"cwd": tmp_path, "home": tmp_path}
    with emulator():
        cdk_cli.configure(tmp_path)
        cdk_cli.cdk("bootstrap", **here)
        cdk_cli.cdk("synth", "--strict", "--output", "unnamed", *cdk_cli.EMULATOR, **here)
        with pytest.raises(cdk_cli.Failed, match=ADVICE):
            cdk_cli.deploy("--app", "unnamed", **here)
        assert boto3.Session().client("sqs").list_queues().get("QueueUrls", []) == []

        cdk_cli.configure(tmp_path, alert_email="on-call@example.com")
        cdk_cli.deploy(**here)
        assert recipients() == ["on-call@example.com"]

        with pytest.raises(cdk_cli.Failed, match=ADVICE):
            cdk_cli.deploy("--app", "unnamed", **here)
        assert recipients() == ["on-call@example.com"]
