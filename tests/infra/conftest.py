import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

VPC_LOOKUP = (
    "vpc-provider:account=111122223333:filter.vpc-id=vpc-0123456789abcdef0:region=us-east-1"
    ":returnAsymmetricSubnets=true"
)
PRIVATE_SUBNETS = {
    "name": "Private",
    "type": "Private",
    "subnets": [{"subnetId": "subnet-0123abcd", "availabilityZone": "us-east-1a", "routeTableId": "rtb-0123abcd"}],
}


@dataclass
class Synthesised:
    directory: Path

    @property
    def path(self):
        return self.directory / "Hookline.template.json"

    @property
    def template(self):
        return json.loads(self.path.read_text())

    def of_type(self, kind):
        resources = self.template["Resources"].items()
        return {name: each.get("Properties", {}) for name, each in resources if each["Type"] == f"AWS::{kind}"}

    def alarmed_metrics(self):
        for alarm in self.of_type("CloudWatch::Alarm").values():
            used = [each["MetricStat"]["Metric"] for each in alarm.get("Metrics", []) if "MetricStat" in each]
            yield from used or [alarm]


def synthesise(directory, context):
    """With cdk-nag attached, so that any finding fails the synthesis."""
    from aws_cdk import App, Validations
    from cdk_nag import AwsSolutionsChecks

    from hookline.cdk.stack import stack_from_context

    app = App(outdir=str(directory), context=context)
    stack_from_context(app)
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    app.synth()
    return Synthesised(directory)


@pytest.fixture(scope="session")
def default(tmp_path_factory):
    """Under the strictest umask in use."""
    usual = os.umask(0o077)
    try:
        return synthesise(tmp_path_factory.mktemp("default"), {})
    finally:
        os.umask(usual)


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """Every setting given, as strings, as `-c` gives them."""
    context = {
        "brand": "ChatBeds",
        "api_version": "2027-01",
        "event_bus": "company",
        "sources": "shop.orders, shop.rates",
        "vpc": "vpc-0123456789abcdef0",
        "allow_networks": '["10.20.0.0/16"]',
        "max_senders": "20",
        "retention_days": "7",
        "state_provider": "arn:aws:lambda:us-east-1:111122223333:function:current-state",
        "alert_topic": "arn:aws:sns:us-east-1:111122223333:on-call",
        "backlog_alarm_minutes": "10",
        "sender_memory_mb": "1769",
        "fan_out_write_units": 9000,
        VPC_LOOKUP: {"vpcId": "vpc-0123456789abcdef0", "availabilityZones": [], "subnetGroups": [PRIVATE_SUBNETS]},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CDK_DEFAULT_ACCOUNT", "111122223333")
        patch.setenv("CDK_DEFAULT_REGION", "us-east-1")
        return synthesise(tmp_path_factory.mktemp("fitted"), context)
