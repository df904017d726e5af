"""The template that goes to AWS."""

import inspect
import json
import subprocess
import sys
from contextlib import nullcontext
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from hookline.api.partner import changes
from hookline.delivery.sender import SLICE_MS
from hookline.local import settings as local
from hookline.model.errors import Invalid
from hookline.model.intake.sources import DEFAULT_SOURCE, RULE_DESCRIPTION, may_take
from hookline.model.partner.policy import MAX_TIMEOUT_SECONDS
from tests.support.emulated import TABLE_SHAPE

pytestmark = pytest.mark.xdist_group("infra")

ROOT = Path(__file__).parents[2]


def bus_rules(rules):
    return [rule for rule in rules.values() if "EventPattern" in rule]


def named(resources, part):
    (found,) = (properties for name, properties in resources.items() if part in name)
    return found


def granted(synthesised, function):
    statements = named(synthesised.of_type("IAM::Policy"), f"{function}Role")["PolicyDocument"]["Statement"]
    return [
        (action, s) for s in statements for action in (s["Action"] if isinstance(s["Action"], list) else [s["Action"]])
    ]


def test_cdk_nag_ran_and_found_nothing(default, fitted):
    for synthesised in (default, fitted):
        reports = json.loads((synthesised.directory / "validation-report.json").read_text())["pluginReports"]
        assert all(report["conclusion"] == "success" for report in reports), reports


@pytest.mark.slow
def test_cfn_lint_passes(default, fitted):
    linted = subprocess.run(
        [Path(sys.executable).with_name("cfn-lint"), default.path, fitted.path], capture_output=True, text=True
    )
    assert (linted.returncode, linted.stdout) == (0, "")


def test_the_bundle_has_arm64_wheels_and_all_that_the_handlers_import(default, tmp_path):
    (bundle,) = default.directory.glob("asset.*")
    binaries = list(bundle.rglob("*.so"))
    assert {binary.name.partition(".")[2] for binary in binaries} == {"cpython-313-aarch64-linux-gnu.so", "abi3.so"}
    assert {binary.read_bytes()[18] for binary in binaries} == {183}  # ELF's number for arm64.
    assert (bundle / "hookline/api/portal/index.html").exists()
    # This machine's build of the packages that cannot run uncompiled.
    for package in ("pydantic_core", "cryptography", "_cffi_backend"):
        source = Path(__import__(package).__file__)
        source = source.parent if source.stem == "__init__" else source
        (tmp_path / source.name).symlink_to(source)
    functions = default.of_type("Lambda::Function").values()
    modules = [function["Handler"].removesuffix(".handler") for function in functions]
    modules.append("hookline.egress.courier")  # Imported only for the first request.
    assert list(bundle.glob("jsonschema_rs/*.so"))  # Imported only by the process that checks a catalog.
    script = f"import sys; sys.path[:0] = {[str(tmp_path), str(bundle)]}; import {', '.join(modules)}"
    script += "; import boto3; from hookline.aws.clients import SERVICES; list(map(boto3.client, SERVICES))"
    subprocess.run([sys.executable, "-I", "-S", "-B", "-c", script], check=True)
    assert {(function["Runtime"], *function["Architectures"]) for function in functions} == {("python3.13", "arm64")}


def test_lambda_can_read_the_bundle_whatever_the_umask(default):
    (bundle,) = default.directory.glob("asset.*")
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in bundle.rglob("*")}
    assert modes == {(True, 0o755), (False, 0o644)}


def test_the_bundle_holds_no_tests_or_scripts(default):
    (bundle,) = default.directory.glob("asset.*")
    assert {path.name for path in bundle.rglob("*")} & {"certifi", "tests", "bin", ".lock"} == {"certifi"}


def test_a_change_to_how_the_bundle_is_built_makes_a_new_asset(monkeypatch, tmp_path):
    from hookline.cdk import bundling

    before = bundling.asset_hash(with_wheels=True)
    (tmp_path / "bundling.py").write_text(Path(bundling.__file__).read_text().replace("0o644", "0o664"))
    monkeypatch.setattr(bundling, "_RECIPE", tmp_path / "bundling.py")
    assert bundling.asset_hash(with_wheels=True) != before


def test_the_bundle_pins_the_versions_that_the_tests_ran_with():
    lines = (ROOT / "infra/hookline/cdk/requirements.txt").read_text().splitlines()
    here = (each for each in map(Requirement, lines) if each.marker is None or each.marker.evaluate())
    pins = {each.name: str(each.specifier).removeprefix("==") for each in here}
    assert pins == {package: version(package) for package in pins}


def test_the_bundle_has_bytecode_for_lambdas_python_or_the_synthesis_warns(default):
    from hookline.cdk.bundling import lambdas_python

    (bundle,) = default.directory.glob("asset.*")
    compiled = list(bundle.rglob("*.cpython-313.pyc"))
    warned = any("without bytecode" in path.read_text() for path in default.directory.glob("*.json"))
    assert (len(compiled), warned) == ((len(list(bundle.rglob("*.py"))), False) if lambdas_python() else (0, True))
    assert {path.read_bytes()[4] for path in compiled} <= {
        1
    }  # This flag has Python load it with no look at the source.


def test_without_lambdas_python_the_synthesis_warns(monkeypatch):
    from aws_cdk import App, Stack
    from aws_cdk.assertions import Annotations, Match

    from hookline.cdk import Hookline, bundling

    monkeypatch.setattr(bundling, "lambdas_python", lambda: None)
    stack = Stack(App(context={"aws:cdk:bundling-stacks": []}))
    Hookline(stack, "Hookline")
    assert Annotations.from_stack(stack).find_warning("*", Match.string_like_regexp("uv python install 3.13"))


def test_what_holds_data_keeps_its_logical_id_in_every_release(default, fitted):
    pinned = json.loads((ROOT / "tests/fixtures/logical-ids.json").read_text())
    for synthesised in (default, fitted):
        assert {name: synthesised.template["Resources"].get(name, {}).get("Type") for name in pinned} == pinned


def test_data_outlives_the_stack_but_not_a_failed_first_deploy(default):
    kept = {
        each["Type"]: (each["DeletionPolicy"], each["UpdateReplacePolicy"])
        for each in default.template["Resources"].values()
        if each.get("DeletionPolicy", "Delete") != "Delete"
    }
    holders = ("AWS::DynamoDB::Table", "AWS::KMS::Key", "AWS::S3::Bucket")
    assert kept == dict.fromkeys(holders, ("RetainExceptOnCreate", "Retain"))


def test_the_table_is_the_one_that_the_tests_use_with_backups_and_expiry(default):
    (table,) = default.of_type("DynamoDB::Table").values()
    assert {key: table[key] for key in TABLE_SHAPE} == TABLE_SHAPE
    assert table["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}
    assert table["TimeToLiveSpecification"] == {"AttributeName": "ttl", "Enabled": True}


def test_it_deploys_in_a_new_account_and_beside_another_stack(default):
    assert not any(
        "ReservedConcurrentExecutions" in function for function in default.of_type("Lambda::Function").values()
    )
    for name, resource in default.template["Resources"].items():
        given = [
            value
            for key, value in resource.get("Properties", {}).items()
            if key.endswith("Name") and isinstance(value, str)
        ]
        fixed = [value for value in given if "Hookline" not in value and value != "$default"]
        assert not fixed or resource["Type"] == "AWS::CloudWatch::Alarm", name


def test_the_mappings_and_timeouts_keep_to_what_aws_requires(default):
    mappings, queues = default.of_type("Lambda::EventSourceMapping"), default.of_type("SQS::Queue")
    functions = default.of_type("Lambda::Function")
    for function, source in (
        ("Ingest", "Lanes"),
        ("Ingest", "Intake"),
        ("Sender", "Wakeups"),
        ("Sender", "BulkWakeups"),
        ("Sender", "SlowWakeups"),
        ("Worker", "Jobs"),
    ):
        mapping, batch_size = named(mappings, f"Messaging{source}"), 10 if function == "Ingest" else 1
        assert function in mapping["FunctionName"]["Ref"]
        queue = queues[mapping["EventSourceArn"]["Fn::GetAtt"][0]]
        assert (mapping["BatchSize"], mapping["FunctionResponseTypes"]) == (batch_size, ["ReportBatchItemFailures"])
        timeout = named(functions, function)["Timeout"]
        # A crash holds up a feed or a lane for the whole visibility timeout, so theirs are short.
        short = {"Sender": (timeout + MAX_TIMEOUT_SECONDS, 90), "Ingest": (timeout + 10, 60)}
        least, most = short.get(function, (6 * timeout, 12 * 3600))
        assert least <= queue["VisibilityTimeout"] <= most
        assert queue["VisibilityTimeout"] * queue["RedrivePolicy"]["maxReceiveCount"] >= 30 * 60
        assert queue.get("FifoQueue") == queues[queue["RedrivePolicy"]["deadLetterTargetArn"]["Fn::GetAtt"][0]].get(
            "FifoQueue"
        )
    assert named(functions, "Sender")["Timeout"] > SLICE_MS / 1000 + MAX_TIMEOUT_SECONDS + 3
    stream = named(mappings, "Relay")
    assert (stream["StartingPosition"], stream["MaximumRetryAttempts"]) == ("TRIM_HORIZON", 10)
    assert "RelayDead" in json.dumps(stream["DestinationConfig"])
    assert json.loads(stream["FilterCriteria"]["Filters"][0]["Pattern"]) == {
        "dynamodb": {"NewImage": {"signal": {"S": [{"exists": True}]}}}
    }


def test_each_function_has_only_its_own_powers(default):
    everyone = ("Ingest", "Relay", "Sender", "Worker", "Sweeper", "PartnerApi", "StaffApi", "PartnerChanges")

    def who(action, resource=""):
        return {
            f for f in everyone for a, s in granted(default, f) if a == action and resource in json.dumps(s["Resource"])
        }

    assert who("kms:Decrypt", "StorageKey") == {"Sender", "StaffApi"}
    assert who("sqs:SendMessage", "MessagingWakeups") == {"Relay", "StaffApi"}
    assert who("sqs:SendMessage", "MessagingBulkWakeups") == {"Relay", "Sweeper"}
    assert who("sqs:SendMessage", "MessagingSlowWakeups") == {"Sender"}
    assert who("dynamodb:PutItem") == {"Ingest", "Sender", "Worker", "Sweeper", "StaffApi", "PartnerChanges"}
    assert who("dynamodb:Scan") == set()
    assert not [action for function in everyone for action, _ in granted(default, function) if "*" in action]
    assert not any("ManagedPolicyArns" in role for role in default.of_type("IAM::Role").values())


def test_only_admin_routes_reach_the_staff_function_and_they_need_iam(default):
    routes = default.of_type("ApiGatewayV2::Route").values()
    staff = {
        (route["RouteKey"], route["AuthorizationType"]) for route in routes if "Staff" in json.dumps(route["Target"])
    }
    assert staff == {("ANY /admin/{proxy+}", "AWS_IAM"), ("POST /admin/events", "AWS_IAM")}
    changing = {route["RouteKey"] for route in routes if "PartnerChanges" in json.dumps(route["Target"])}
    assert changing == {
        f"{methods[0]} {path}".replace("<name>", "{name}") for path, methods, *_ in changes.router._routes
    }
    (stage,) = default.of_type("ApiGatewayV2::Stage").values()
    assert stage["DefaultRouteSettings"]["ThrottlingRateLimit"] == 50


def test_settings_reach_the_resources(fitted):
    functions = fitted.of_type("Lambda::Function")
    assert json.loads(named(functions, "Sender")["Environment"]["Variables"]["HOOKLINE_SETTINGS"]) == {
        "stack": "Hookline",
        "brand": "ChatBeds",
        "api_version": "2027-01",
        "allow_networks": ["10.20.0.0/16"],
        "retention_days": 7,
        "partner_networks": [],
        "backlog_alarm_minutes": 10,
        "fan_out_write_units": 9000,
        "brand_name": None,
        "portal_origins": [],
    }
    assert named(functions, "Sender")["MemorySize"] == 1769
    assert sorted(f["Description"] for f in functions.values() if "VpcConfig" in f) == [
        "Hookline's partner changes",
        "Hookline's sender",
        "Hookline's staff API",
    ]
    rules = bus_rules(fitted.of_type("Events::Rule"))
    taken = {(rule["EventBusName"], *json.loads(rule["EventPattern"])["source"]) for rule in rules}
    assert taken == {("company", "shop.orders", "shop.rates")}
    assert not fitted.of_type("Events::EventBus") | fitted.of_type("SNS::Topic")
    for queue, most in (("Wakeups", 15), ("BulkWakeups", 15), ("SlowWakeups", 5), ("Lanes", 20)):
        mapping = named(fitted.of_type("Lambda::EventSourceMapping"), f"Messaging{queue}")
        assert mapping["ScalingConfig"] == {"MaximumConcurrency": most}
    assert named(fitted.of_type("CloudWatch::Alarm"), "BacklogAge")["Threshold"] == 600
    assert (
        named(fitted.of_type("S3::Bucket"), "Rejected")["LifecycleConfiguration"]["Rules"][0]["ExpirationInDays"] == 7
    )


@pytest.mark.parametrize(
    ("settings", "deploys", "subscribed"),
    [
        ({}, False, []),
        ({"alert_email": ""}, False, []),
        ({"alert_email": "none"}, True, []),
        ({"alert_email": "on-call@example.com"}, True, ["on-call@example.com"]),
        ({"alert_topic": "arn:aws:sns:us-east-1:111122223333:on-call"}, True, []),
    ],
)
def test_the_construct_deploys_only_once_a_recipient_of_alerts_is_chosen(settings, deploys, subscribed):
    from aws_cdk import App, Stack, aws_sns
    from aws_cdk.assertions import Template

    from hookline.cdk import Hookline

    stack = Stack(App(context={"aws:cdk:bundling-stacks": []}))
    if "alert_topic" in settings:
        settings = {"alert_topic": aws_sns.Topic.from_topic_arn(stack, "Theirs", settings["alert_topic"])}
    Hookline(stack, "Hookline", **settings)
    template = Template.from_stack(stack)
    assert ("Nobody would get" not in json.dumps(template.to_json()["Rules"])) == deploys
    subscriptions = template.find_resources("AWS::SNS::Subscription").values()
    assert [each["Properties"]["Endpoint"] for each in subscriptions] == subscribed


def test_dev_takes_or_refuses_each_setting():
    from hookline.cdk import Hookline

    settings = inspect.signature(Hookline.__init__).parameters.keys() - {"self", "scope", "id"}
    assert sorted([*local.TAKEN, *local.REFUSED]) == sorted([*settings, "stack"])


def test_each_function_in_a_vpc_is_invoked_daily_with_an_event_that_it_takes(default, fitted):
    in_vpc = {name: each for name, each in fitted.of_type("Lambda::Function").items() if "VpcConfig" in each}
    rule = named(fitted.of_type("Events::Rule"), "KeepActive")
    sent = {target["Arn"]["Fn::GetAtt"][0]: json.loads(target["Input"]) for target in rule["Targets"]}
    assert (rule["ScheduleExpression"], sent.keys()) == ("rate(1 day)", in_vpc.keys())
    for name, function in in_vpc.items():
        assert import_module(function["Handler"].removesuffix(".handler")).handler(sent[name], None) is None
    assert not any("KeepActive" in name for name in default.of_type("Events::Rule"))


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"event_bus": "company"}, "event_bus needs sources"),
        ({"brand": "Chat Beds"}, "brand names headers"),
        ({"max_senders": "1"}, "max_senders must be a whole number from 2 to 1000"),
        ({"retention_days": "soon"}, "retention_days must be a whole number"),
        ({"allow_networks": "10.0.0.1/8"}, "allow_networks takes CIDR ranges"),
        ({"alert_email": "nobody"}, "one email address"),
        ({"alert_topic": "on-call"}, "alert_topic must be an ARN"),
        ({"alert_email": "a@example.com", "alert_topic": "arn:aws:sns:us-east-1:111122223333:t"}, "not both"),
        ({"event_bus": "arn:aws:sqs:us-east-1:111122223333:q", "sources": "shop"}, "event_bus must be an ARN like"),
        ({"state_provider": "arn:f"}, "state_provider must be an ARN like"),
        ({"vpc": "vpc-1"}, "needs AWS credentials"),
        ({"api_version": 2.10}, "api_version must be one string, in double quotes in cdk.json"),
        ({"brand": True}, "brand must be one string"),
        ({"alert_email": ["a@example.com", "b@example.com"]}, "alert_email must be one string"),
        ({"event_bus": {"name": "company"}, "sources": ["shop"]}, "event_bus must be one string"),
        ({"sources": 5}, "sources must be a list of strings"),
        ({"allow_networks": {"10.0.0.0/8": True}}, "allow_networks must be a list of strings"),
        ({"max_senders": True}, "max_senders must be a whole number"),
        ({"retention_days": 7.5}, "retention_days must be a whole number"),
        ({"Brand": "Acme"}, "no setting 'Brand'; did you mean brand"),
        ({"retentionDays": 90}, "did you mean retention_days"),
        ({"alert-email": "a@example.com"}, "did you mean alert_email"),
    ],
)
def test_a_bad_setting_fails_at_synthesis(tmp_path, context, message):
    from aws_cdk import App

    from hookline.cdk.stack import stack_from_context

    with pytest.raises(Invalid, match=message):
        stack_from_context(App(outdir=str(tmp_path), context=context))


def test_settings_in_cdk_json_give_the_template_that_flags_give(tmp_path):
    from aws_cdk import App
    from aws_cdk.assertions import Template

    from hookline.cdk.stack import stack_from_context

    def template(**settings):
        context = {"aws:cdk:bundling-stacks": [], **settings}
        return Template.from_stack(stack_from_context(App(outdir=str(tmp_path), context=context))).to_json()

    lists = {"sources": ["a", "b"], "allow_networks": ["10.0.0.0/8", "fd00::/8"], "partner_networks": []}
    numbers = {"max_senders": 20, "retention_days": 7, "backlog_alarm_minutes": 10, "api_version": 2}
    flags = {name: ",".join(each) for name, each in lists.items()} | {name: str(n) for name, n in numbers.items()}
    unused = {"vpc": None, "table": None, "cli-telemetry": False, "acknowledged-issue-numbers": [1]}
    assert template(**lists, **numbers, **unused) == template(**flags)


@pytest.mark.parametrize("setting", ["allow_networks", "partner_networks"])
def test_settings_that_would_pass_lambdas_limit_on_variables_are_refused(tmp_path, setting):
    from aws_cdk import App
    from aws_cdk.assertions import Template

    from hookline.cdk.stack import stack_from_context

    def stack_with(ranges):
        context = {"aws:cdk:bundling-stacks": [], setting: [f"10.{100 + n}.100.0/24" for n in range(ranges)]}
        return stack_from_context(App(outdir=str(tmp_path), context=context))

    with pytest.raises(Invalid, match=f"bytes too long for Lambda's 4 KB of variables; .*{setting}"):
        stack_with(100)
    sender = named(Template.from_stack(stack_with(58)).find_resources("AWS::Lambda::Function"), "Sender")
    longest_url = f"https://sqs.ap-southeast-2.amazonaws.com/111122223333/{'q' * 80}"
    variables = sender["Properties"]["Environment"]["Variables"].items()
    deployed = {name: v if isinstance(v, str) else longest_url for name, v in variables}
    assert len(json.dumps(deployed, separators=(",", ":"))) <= 4096


HERE = "us-east-1:111122223333"
BROUGHT_ALONG = [
    ("event_bus", f"arn:aws:events:{HERE}:event-bus/company", None),
    ("event_bus", "arn:aws:events:us-east-1:444455556666:event-bus/company", "event_bus is in account 444455556666"),
    ("event_bus", "arn:aws:events:eu-west-1:111122223333:event-bus/company", "event_bus is in region eu-west-1"),
    ("alert_topic", f"arn:aws:sns:{HERE}:on-call.fifo", "alert_topic is a FIFO topic"),
    ("alert_topic", "arn:aws:sns:us-east-1:444455556666:on-call", "alert_topic is in account 444455556666"),
    ("alert_topic", "arn:aws:sns:eu-west-1:111122223333:on-call", "alert_topic is in region eu-west-1"),
    ("state_provider", "arn:aws:lambda:us-east-1:444455556666:function:f", None),
    ("state_provider", "arn:aws:lambda:eu-west-1:111122223333:function:f", "state_provider is in region eu-west-1"),
]


@pytest.mark.parametrize(("setting", "arn", "refusal"), BROUGHT_ALONG)
def test_a_resource_that_cannot_be_used_from_here_is_refused_with_the_cause(
    tmp_path, monkeypatch, setting, arn, refusal
):
    from aws_cdk import App, Environment, Stack, aws_events, aws_lambda, aws_sns

    from hookline.cdk import Hookline
    from hookline.cdk.stack import stack_from_context

    def expected():
        return pytest.raises(Invalid, match=refusal) if refusal else nullcontext()

    context = {"hookline:emulator": True, "sources": "shop", setting: arn}
    stack = Stack(
        App(outdir=str(tmp_path), context=context), env=Environment(account="111122223333", region="us-east-1")
    )
    imported = {
        "event_bus": aws_events.EventBus.from_event_bus_arn,
        "alert_topic": aws_sns.Topic.from_topic_arn,
        "state_provider": aws_lambda.Function.from_function_arn,
    }[setting](stack, "Theirs", arn)
    with expected():
        Hookline(stack, "Hookline", sources=["shop"], **{setting: imported})

    monkeypatch.setenv("CDK_DEFAULT_ACCOUNT", "111122223333")
    monkeypatch.setenv("CDK_DEFAULT_REGION", "us-east-1")
    with expected():
        stack_from_context(App(outdir=str(tmp_path), context=context))


def test_the_default_source_is_taken_on_hooklines_own_bus_and_not_on_a_shared_one(tmp_path, default, fitted):
    from aws_cdk import App
    from aws_cdk.assertions import Template

    from hookline.cdk.stack import stack_from_context

    stack = stack_from_context(App(outdir=str(tmp_path), context={"hookline:emulator": True, "sources": "shop"}))
    found = Template.from_stack(stack).find_resources("AWS::Events::Rule")
    own = bus_rules({name: each["Properties"] for name, each in found.items()})
    assert {tuple(json.loads(rule["EventPattern"])["source"]) for rule in own} == {("shop", DEFAULT_SOURCE)}

    def seen_by_a_publisher(synthesised):
        rules = bus_rules(synthesised.of_type("Events::Rule"))
        assert {rule["Description"] for rule in rules} == {RULE_DESCRIPTION}
        return any(may_take(rule, DEFAULT_SOURCE) for rule in rules)

    assert (seen_by_a_publisher(default), seen_by_a_publisher(fitted)) == (True, False)
    assert "events:ListRules" in json.dumps(named(default.of_type("IAM::ManagedPolicy"), "Publisher"))


def test_a_producer_that_is_granted_publishing_still_passes_cdk_nag(tmp_path):
    from aws_cdk import App, Stack, Validations, aws_iam
    from cdk_nag import AwsSolutionsChecks

    from hookline.cdk import Hookline

    app = App(outdir=str(tmp_path), context={"aws:cdk:bundling-stacks": []})
    stack = Stack(app, "Webhooks")
    producer = aws_iam.Role(stack, "Producer", assumed_by=aws_iam.ServicePrincipal("ecs-tasks.amazonaws.com"))
    Hookline(stack, "Hookline").grant_publish(producer)
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    app.synth()  # Any finding fails it.
    policies = json.loads((tmp_path / "Webhooks.template.json").read_text())["Resources"]
    given = json.dumps([each for name, each in policies.items() if name.startswith("Producer")])
    assert all(f"events:{action}" in given for action in ("PutEvents", "DescribeEventBus", "ListRules"))
    assert ("cloudformation:DescribeStacks" in given, given.count("execute-api:Invoke")) == (True, 1)
    assert '"/$default/POST/admin/events"' in given


def test_a_producer_may_be_in_the_stack_that_owns_the_bus_or_in_another_region(tmp_path):
    from aws_cdk import App, Environment, Stack, aws_events, aws_iam

    from hookline.cdk import Hookline

    app = App(outdir=str(tmp_path), context={"hookline:emulator": True})
    regions = {"Shop": "us-east-1", "Abroad": "eu-west-1", "Webhooks": "us-east-1"}
    shop, abroad, ours = (
        Stack(app, name, env=Environment(account="1" * 12, region=at)) for name, at in regions.items()
    )
    bus = aws_events.EventBus(shop, "Bus", event_bus_name="company")
    hookline = Hookline(ours, "Hookline", event_bus=bus, sources=["shop"])
    for stack in (shop, abroad):
        hookline.grant_publish(aws_iam.Role(stack, "Producer", assumed_by=aws_iam.AccountRootPrincipal()))
    assembly = app.synth()  # A cycle between stacks, or a reference across regions, fails it.
    resources = assembly.get_stack_by_name("Webhooks").template["Resources"]
    assert "Shop:" in json.dumps(named(resources, "AccessPublisher")["Properties"]["Roles"])
    assert "events:PutEvents" in json.dumps(assembly.get_stack_by_name("Abroad").template)
