"""The settings that a platform team asks for: its own key, the logs' retention, tracing and a domain."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from hookline.model.encryption import services_without_use
from hookline.model.errors import Invalid
from tests.support import platform
from tests.support.platform import CERTIFICATE

pytestmark = pytest.mark.xdist_group("infra")

KEY = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
ENCRYPTED = ("DynamoDB::Table", "SQS::Queue", "S3::Bucket", "SNS::Topic", "Logs::LogGroup")


@pytest.fixture(scope="module")
def all_on(tmp_path_factory):
    return platform.all_on(tmp_path_factory.mktemp("platform"))


def from_context(directory, monkeypatch, **settings):
    from aws_cdk import App
    from aws_cdk.assertions import Template

    from hookline.cdk.stack import stack_from_context

    monkeypatch.setenv("CDK_DEFAULT_ACCOUNT", "111122223333")
    monkeypatch.setenv("CDK_DEFAULT_REGION", "us-east-1")
    app = App(outdir=str(directory), context={"aws:cdk:bundling-stacks": [], **settings})
    return Template.from_stack(stack_from_context(app)).to_json()


def test_the_companys_key_is_on_all_that_holds_data_and_cdk_nag_finds_nothing(all_on):
    reports = json.loads((all_on.directory / "validation-report.json").read_text())["pluginReports"]
    assert [report for report in reports if report["conclusion"] != "success"] == []
    holders = [each for kind in ENCRYPTED for each in all_on.of_type(kind).values()]
    assert (len(holders), [each for each in holders if "CompanyKey" not in json.dumps(each)]) == (16, [])
    assert not any("SqsManagedSseEnabled" in queue for queue in all_on.of_type("SQS::Queue").values())


@pytest.mark.slow
def test_cfn_lint_passes_with_them_all(all_on):
    linted = subprocess.run([Path(sys.executable).with_name("cfn-lint"), all_on.path], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_turning_them_on_keeps_each_resources_id_and_all_that_would_replace_it(default, all_on):
    replacing = ("TableName", "KeySchema", "QueueName", "FifoQueue", "BucketName", "TopicName", "LogGroupName")
    before, after = (
        {name: [each.get(key) for key in replacing] for kind in ENCRYPTED for name, each in made.of_type(kind).items()}
        for made in (default, all_on)
    )
    assert before == after


def test_a_key_of_the_apps_own_gets_the_statements_that_doctor_looks_for(all_on):
    (policy,) = (each["KeyPolicy"] for name, each in all_on.of_type("KMS::Key").items() if "CompanyKey" in name)
    assert services_without_use(policy, "us-east-1") == []
    policy["Statement"] = [each for each in policy["Statement"] if "events." not in json.dumps(each)]
    assert services_without_use(policy, "us-east-1") == ["events.amazonaws.com"]


def test_the_manuals_statements_are_those_of_the_construct(all_on):
    page = (Path(__file__).parents[2] / "docs/deploying.md").read_text().partition("### Your own key")[2]
    written = json.loads(page.partition("```json")[2].partition("```")[0])
    (policy,) = (each["KeyPolicy"] for name, each in all_on.of_type("KMS::Key").items() if "CompanyKey" in name)

    def granted(statements):
        return {
            (each["Principal"]["Service"], *sorted(each["Action"]))
            for each in statements
            if "Service" in each["Principal"]
        }

    assert granted(written) == granted(policy["Statement"])


def test_the_settings_are_read_from_context_and_reach_the_resources_and_outputs(tmp_path, monkeypatch):
    given = {"encryption_key": KEY, "log_retention_days": "400", "tracing": "true", "certificate": CERTIFICATE}
    template = from_context(tmp_path, monkeypatch, domain="hooks.example.com", **given)

    def each(kind, name):
        found = (one for one in template["Resources"].values() if one["Type"] == f"AWS::{kind}")
        return {json.dumps(one["Properties"].get(name)) for one in found}

    assert (each("Logs::LogGroup", "RetentionInDays"), each("Logs::LogGroup", "KmsKeyId")) == ({"400"}, {f'"{KEY}"'})
    assert each("Lambda::Function", "TracingConfig") == {'{"Mode": "Active"}'}
    assert each("StepFunctions::StateMachine", "TracingConfiguration") == {'{"Enabled": true}'}
    assert each("ApiGatewayV2::DomainName", "DomainName") == {'"hooks.example.com"'}
    urls = [template["Outputs"][name]["Value"] for name in ("HooklineApiUrl", "HooklinePortalUrl")]
    assert urls == ["https://hooks.example.com", "https://hooks.example.com/portal"]
    assert {"HooklineDomainTarget", "HooklineDomainZone", "HooklineEncryptionKey"} <= template["Outputs"].keys()


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"encryption_key": "alias/company"}, "encryption_key must be a KMS key's id or ARN"),
        ({"encryption_key": KEY.replace("us-east-1", "eu-west-1")}, "encryption_key is in region eu-west-1"),
        ({"log_retention_days": "45"}, "log_retention_days must be one of 1, 3, 5"),
        ({"brand_name": " Acme"}, "brand_name is up to 60 characters"),
        ({"portal_origins": "https://app.example/page"}, "portal_origins takes origins"),
        ({"portal_origins": ["*"]}, "portal_origins takes origins"),
        ({"portal_origins": ["https://a.example; script-src *"]}, "portal_origins takes origins"),
        ({"tracing": "yes"}, "tracing must be true or false"),
        ({"domain": "hooks.example.com"}, "domain and certificate go together"),
        ({"certificate": CERTIFICATE}, "domain and certificate go together"),
        ({"domain": "https://hooks.example.com", "certificate": CERTIFICATE}, "domain must be a host name"),
        ({"domain": "hooks.example.com", "certificate": "mine"}, "certificate must be an ARN"),
        (
            {"domain": "a.example", "certificate": CERTIFICATE.replace("us-east-1", "eu-west-1")},
            "is in region eu-west-1",
        ),
        ({"sender_memory_mb": "100"}, "sender_memory_mb must be a whole number from 256"),
        ({"fan_out_write_units": "0"}, "fan_out_write_units must be a whole number from 500"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_bad_setting_fails_at_synth(tmp_path, monkeypatch, settings, reason):
    with pytest.raises(Invalid, match=reason):
        from_context(tmp_path, monkeypatch, **settings)
