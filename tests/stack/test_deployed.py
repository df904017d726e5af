"""`cdk bootstrap` and `cdk deploy` against ministack with IAM enforced, used with only the grants that it hands out."""

import io
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass, field

import boto3
import pytest
import requests
from botocore.exceptions import ClientError

from hookline.cli import main
from hookline.client import Admin, Publisher
from hookline.console.receiver import Receiver
from hookline.local import stack as local
from hookline.local.emulator import emulator
from hookline.local.synth import local_context
from hookline.model.outputs import Output
from hookline.verify import verify
from tests.stack.schedule import stop_sweeping
from tests.support import cdk_cli
from tests.support.assemblies import assembly
from tests.support.cdk_cli import ROOT
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("deployed")]

SETTINGS = {
    "alert_email": "none",
    "allow_networks": ["127.0.0.0/8"],
    "partner_networks": ["127.0.0.0/8"],
    "state_provider": "current-state",
    "max_senders": 3,
}
QUICK = {"retry_waits_seconds": [4], "pause_after_failures": 3, "pause_after_seconds": 0, "ping_every_seconds": 4}


@dataclass
class Partners:
    url: str = ""
    answers: dict = field(default_factory=dict)
    """By integration: a function from the event to the status."""
    seen: list = field(default_factory=list)

    def respond(self, request):
        self.seen.append(request)
        return self.answers.get(request.event["integration"], lambda event: 200)(request.event)

    def events(self, integration):
        return [request.event for request in self.seen if request.event["integration"] == integration]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("cdk")


@pytest.fixture(scope="module")
def stack(home):
    with emulator(enforce_iam=True) as running:
        cdk_cli.bootstrap(home)
        cdk_cli.configure(home, **SETTINGS)
        cdk_cli.deploy(cwd=home, home=home)
        yield local.LocalStack.deployed("Hookline", running)


@pytest.fixture(scope="module")
def partners():
    partners = Partners()
    with Receiver(partners.respond) as receiver:
        partners.url = receiver.url
        yield partners


def user_with(stack, policy, suffix=""):
    iam, name = stack.session.client("iam"), policy.name + suffix
    iam.create_user(UserName=name)
    iam.attach_user_policy(UserName=name, PolicyArn=stack.outputs[policy])
    key = iam.create_access_key(UserName=name)["AccessKey"]
    return boto3.Session(key["AccessKeyId"], key["SecretAccessKey"])


@pytest.fixture(scope="module")
def staff(stack):
    return user_with(stack, Output.STAFF_POLICY)


@pytest.fixture(scope="module")
def producer(stack):
    return user_with(stack, Output.PUBLISHER_POLICY)


@pytest.fixture
def admin(stack, staff):
    yield Admin("Hookline", session=staff)
    assert [line["error"] for line in stack.log_lines() if line.get("message") == "error"] == []


@pytest.fixture(scope="module")
def alerts(stack):
    sqs, sns, seen = stack.session.client("sqs"), stack.session.client("sns"), []
    anyone = {"Statement": [{"Effect": "Allow", "Principal": "*", "Action": "sqs:SendMessage", "Resource": "*"}]}
    url = sqs.create_queue(QueueName="on-call", Attributes={"Policy": json.dumps(anyone)})["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    sns.subscribe(TopicArn=stack.outputs[Output.ALERT_TOPIC], Protocol="sqs", Endpoint=arn)

    def subjects():
        got = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, VisibilityTimeout=3600).get("Messages", [])
        seen.extend(json.loads(message["Body"])["Subject"] for message in got)
        return seen

    return subjects


def statuses(admin, integration):
    return [event["status"] for event in admin.events(integration)]


def timers(stack, status):
    client = stack.session.client("stepfunctions")
    machines = [machine["stateMachineArn"] for machine in client.list_state_machines()["stateMachines"]]
    found = (client.list_executions(stateMachineArn=arn, statusFilter=status)["executions"] for arn in machines)
    return [execution["name"].rpartition("-")[0] for executions in found for execution in executions]


def test_delivery_retry_dead_letter_pause_and_recovery_by_ping(stack, admin, producer, partners, alerts):
    secret = admin.create("acme", url=partners.url, policy=QUICK)["secret"]
    script = iter([200, 500, 200, 400, 503, 503, 503, 200, 200, 200])
    partners.answers["acme"] = lambda event: next(script)
    for n in range(1, 6):
        entry = {
            "Source": "shop",
            "DetailType": "booking.created",
            "Detail": json.dumps({"integration": "acme", "data": n}),
        }
        producer.client("events").put_events(Entries=[entry | {"EventBusName": stack.outputs[Output.BUS]}])
        eventually(lambda n=n: len(statuses(admin, "acme")) == n)
    eventually(lambda: statuses(admin, "acme") == ["delivered", "delivered", "dead", "delivered", "delivered"])
    assert [event["sequence"] for event in partners.events("acme")] == [1, 2, 2, 3, 4, 4, 0, 0, 4, 5]
    for request in partners.seen:
        verify(request.body, request.headers, secret)
    assert "acme" in timers(stack, "SUCCEEDED")
    eventually(lambda: alerts() == [f"Hookline: acme {what}" for what in ("has a dead event", "paused", "resumed")])


@pytest.mark.parametrize("feed", ["acme", "acme.billing"])
def test_the_timer_puts_a_wakeup_in_its_partners_group(stack, feed):
    """It runs a copy of the deployed timer, which sends to a queue that no sender reads."""
    machines, sqs, name = stack.session.client("stepfunctions"), stack.session.client("sqs"), f"copy-{len(feed)}"
    (arn,) = (m["stateMachineArn"] for m in machines.list_state_machines()["stateMachines"] if "Timer" in m["name"])
    timer = machines.describe_state_machine(stateMachineArn=arn)
    definition = json.loads(timer["definition"])
    url = sqs.create_queue(QueueName=f"{name}.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"]
    definition["States"]["Wake"]["Parameters"]["QueueUrl"] = url
    copy = machines.create_state_machine(name=name, definition=json.dumps(definition), roleArn=timer["roleArn"])
    wanted = {"at": "2020-01-01T00:00:00Z", "id": name, "wakeup": {"integration": feed}}
    machines.start_execution(stateMachineArn=copy["stateMachineArn"], input=json.dumps(wanted))
    (got,) = eventually(lambda: sqs.receive_message(QueueUrl=url, MessageSystemAttributeNames=["All"]).get("Messages"))
    assert (got["Attributes"]["MessageGroupId"], json.loads(got["Body"])) == ("acme", wanted["wakeup"])


def test_the_unordered_policy_and_an_audience(stack, admin, producer, partners):
    admin.create(
        "loose", url=partners.url, policy={"extends": "unordered", "retry_waits_seconds": [4]}, audiences=["all"]
    )
    partners.answers["loose"] = lambda event: 404 if event["data"] == 0 and len(partners.events("loose")) < 20 else 200
    events = ({"type": "t", "audience": "all", "data": n} for n in range(20))
    Publisher(stack.outputs[Output.BUS], session=producer).publish_many(events)
    eventually(lambda: statuses(admin, "loose") == ["delivered"] * 20)
    assert [event["data"] for event in partners.events("loose")].count(0) >= 2


def test_the_publishers_grant_finds_the_stack_and_publishes_in_order(admin, producer, partners):
    admin.create("in-order", url=partners.url, held=True)
    events = [{"type": "t", "integration": "in-order", "data": n} for n in range(2)]
    assert [each["sequence"] for each in Admin("Hookline", session=producer).publish(events)] == [1, 2]


def test_the_grants_are_really_enforced(stack, staff, producer):
    for session in (staff, producer):
        with pytest.raises(ClientError, match="AccessDenied"):
            session.client("dynamodb").scan(TableName=stack.outputs[Output.TABLE])


def install_example_provider(session):
    shape = {"resource": "HASH", "type": "RANGE"}
    session.resource("dynamodb").create_table(
        TableName="state",
        KeySchema=[{"AttributeName": name, "KeyType": kind} for name, kind in shape.items()],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in shape],
        BillingMode="PAY_PER_REQUEST",
    ).put_item(Item={"resource": "r", "type": "t", "data_json": '{"price":1.10}'})
    trust = {
        "Statement": [{"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}]
    }
    role = session.client("iam").create_role(RoleName="provider", AssumeRolePolicyDocument=json.dumps(trust))["Role"][
        "Arn"
    ]
    read = {"Statement": [{"Effect": "Allow", "Action": "dynamodb:GetItem", "Resource": "*"}]}
    session.client("iam").put_role_policy(RoleName="provider", PolicyName="read", PolicyDocument=json.dumps(read))
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.write(ROOT / "examples/state_provider.py", "state_provider.py")
    session.client("lambda").create_function(
        FunctionName="current-state",
        Runtime="python3.13",
        Role=role,
        Handler="state_provider.handler",
        Code={"ZipFile": code.getvalue()},
        Timeout=15,
        Environment={"Variables": {"STATE_TABLE": "state"}},
    )


@pytest.fixture
def hookline(staff, monkeypatch, capsys):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", staff.get_credentials().access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", staff.get_credentials().secret_key)

    def run(command, code=0):
        assert main.run([*command.split(), "--json"]) == code, capsys.readouterr()
        out, err = capsys.readouterr()
        return json.loads(out) if out else err

    return run


def test_every_command_and_route_works_with_the_production_grants(stack, admin, hookline, partners, tmp_path):
    install_example_provider(stack.session)
    partners.answers["p"] = lambda event: 500 if event["sequence"] == 1 else 200
    Publisher(stack.outputs[Output.BUS]).publish("t", integration="p", data=0, resource="other")
    eventually(lambda: hookline("rejected"))
    hookline(f"integration create p --url {partners.url} --header X-Key:1 --audience few")
    hookline("rejected --retry")
    hookline("publish t --integration p --data 1 --resource r --window 2027-01-01..2027-01-05")
    eventually(lambda: hookline("integration show p")["blocking_event"])
    for command in (
        "pause p",
        "resume p",
        "retry-now p",
        "update p --dialect standard",
        "rotate-secret p",
        "list",
    ):
        hookline(f"integration {command}")
    hookline("skip p 1 --yes")
    assert "no current t for other" in hookline("redeliver p --dead", code=1)[0]["error"]
    eventually(lambda: hookline("events p --resource r --status delivered"))
    assert hookline("redeliver p 2")["redelivered_as"] == 3
    late = {
        "type": "t",
        "integration": "p",
        "data": 2,
        "resource": "r",
        "window": "all",
        "occurred_at": "2026-01-01T00:00:00Z",
    }
    (tmp_path / "events").write_text(json.dumps(late))
    hookline(f"publish --file {tmp_path / 'events'}")
    eventually(lambda: statuses(admin, "p")[-2:] == ["delivered"] * 2 and len(statuses(admin, "p")) == 5)
    assert hookline("event p 5")["body"].endswith('"data":{"price":1.10}}')

    api, key = (
        stack.outputs[Output.API_URL],
        {"Authorization": f"Bearer {hookline('integration rotate-key p')['api_key']}"},
    )
    for route in ("GET /me", "GET /events", "GET /deliveries", "POST /ping", "GET /portal", "GET /openapi.json"):
        assert requests.request(route.split()[0], api + route.split()[1], headers=key).status_code == 200, route
    assert hookline("integration ping p")["ok"]
    assert requests.get(f"{api}/stats", headers=key).json()["total"]["recorded"] == 3
    assert hookline("report p --since 7d")[0]["recorded"] == 3
    for path in (
        "/admin/integrations",
        "//admin/integrations",
        "/me/%2e%2e/admin/integrations",
        "/%61dmin/integrations",
    ):
        assert requests.get(api + path, headers=key).status_code in (401, 403, 404), path

    (tmp_path / "partners").write_text("\n".join(map(json.dumps, hookline("integration export"))))
    assert {line["result"] for line in hookline(f"integration import {tmp_path / 'partners'}")} == {"unchanged"}
    Publisher(stack.outputs[Output.BUS]).publish("t", integration="nobody", data=0, resource="r")
    eventually(lambda: hookline("rejected"))
    assert hookline("erase --resource r --yes")["erased"] == 5
    hookline("integration pause p")
    hookline("publish t --integration p --data 1")
    hookline("integration disconnect p --yes")
    hookline("integration revoke-key p --yes")
    assert hookline("integration delete p --yes")["deleted"]

    functions = stack.session.client("lambda")
    (sweeper,) = (f["FunctionName"] for f in functions.list_functions()["Functions"] if "Sweeper" in f["FunctionName"])
    assert "FunctionError" not in functions.invoke(FunctionName=sweeper)
    callers = {line["caller"] for line in stack.log_lines() if line.get("message") == "staff"}
    assert callers - {"arn:aws:iam::000000000000:user/PUBLISHER_POLICY"} == {
        "arn:aws:iam::000000000000:user/STAFF_POLICY"
    }


def test_a_partner_serves_themselves_with_the_production_grants(stack, admin, hookline, partners, alerts, tmp_path):
    hookline(f"integration create self --url {partners.url} --allowed-types booking.*")
    hookline(f"endpoint add self by-staff --url {partners.url} --audience few")
    catalog = [{"type": f"booking.{what}", "description": "d", "schema": {}, "example": 1} for what in ("made", "lost")]
    (tmp_path / "catalog").write_text(json.dumps(catalog))
    hookline(f"catalog set {tmp_path / 'catalog'}")
    link = hookline("portal-link self --manage")

    def call(route, status=200, **body):
        method, path = route.split()
        url, headers = stack.outputs[Output.API_URL] + path, {"Authorization": f"Bearer {link['token']}"}
        answer = requests.request(method, url, headers=headers, json=body or None)
        assert answer.status_code == status, answer.text
        return answer

    secret = call("POST /endpoints", 201, name="own", url=f"{partners.url}/own").json()["data"]["secret"]
    call("PATCH /endpoints/main", url=partners.url.replace("//", "//user:password@"), event_types=["booking.lost"])
    call("POST /endpoints/own/rotate-secret")
    call("DELETE /endpoints/by-staff")
    hookline("publish booking.made --integration self --data 1 --resource b --subject guest")
    eventually(lambda: statuses(admin, "self.own") == ["delivered"])
    check, request = (each for each in partners.seen if each.path == "/own")
    assert (check.event["type"], request.event["type"]) == ("ping", "booking.made")
    verify(request.body, request.headers, secret)
    for path in (
        "/endpoints",
        "/event-types",
        "/deliveries?resource=b",
        "/deliveries/1?endpoint=own",
        "/portal/",
        "/guide",
    ):
        call(f"GET {path}")
    assert call("POST /ping?endpoint=own").json()["data"]["ok"]
    assert call("POST /examples", type="booking.made").json()["data"]["ok"]
    assert hookline("replay self.own --since 1h")["replayed"] == 1
    assert hookline("erase --subject guest --integration self --yes")["erased"] == 2
    eventually(lambda: "Hookline: self.own was added by its partner" in alerts())
    eventually(lambda: "self.by-staff" not in [each["id"] for each in admin.integrations()])
    hookline("portal-link self --revoke")
    call("GET /me", 401)
    assert hookline("integration delete self --yes")["deleted"]


def test_doctor_finds_faults_and_sends_a_real_event(stack, admin, hookline, partners, alerts):
    def failed(findings):
        return {finding["check"] for finding in findings if finding["result"] == "failed"}

    stop_sweeping(stack)  # A sweep would move the dead letter.
    functions, sqs, cloudwatch = (stack.session.client(service) for service in ("lambda", "sqs", "cloudwatch"))
    ingest = stack.outputs[Output.CONSUMERS].split(",")[0]
    mapping, _ = functions.list_event_source_mappings(FunctionName=ingest)["EventSourceMappings"]
    functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)
    (dead,) = (url for url in stack.outputs[Output.DEAD_LETTER_QUEUES].split(",") if "IntakeDead" in url)
    sqs.send_message(QueueUrl=dead, MessageBody="{}")
    cloudwatch.set_alarm_state(AlarmName="Hookline-StreamLag", StateValue="ALARM", StateReason="test")
    assert failed(hookline("doctor", code=1)) == {"event source mappings", "dead-letter queues", "alarms"}

    functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=True)
    cloudwatch.set_alarm_state(AlarmName="Hookline-StreamLag", StateValue="OK", StateReason="test")
    assert hookline("redrive")["intake"] == 1
    assert len(hookline(f"doctor --url {partners.url}")) == 8
    assert partners.seen[-1].event["type"] == "hookline.doctor"
    assert not [each for each in admin.integrations() if each["id"].startswith("doctor")]


@pytest.fixture(scope="module")
def second(stack):
    return local.deploy(stack.emulator, "Second", assembly(local_context("Second", max_senders=2)))


def test_two_stacks_share_nothing(stack, second, admin, partners):
    both = {"Hookline": (admin, stack), "Second": (Admin("Second", session=second.session), second)}
    for name, (staff_of_it, deployed) in both.items():
        staff_of_it.create("twin", url=partners.url)
        Publisher(deployed.outputs[Output.BUS]).publish("t", integration="twin", data=name, key="same")
    eventually(lambda: all(statuses(staff_of_it, "twin") == ["delivered"] for staff_of_it, _ in both.values()))
    assert sorted((event["sequence"], event["data"]) for event in partners.events("twin")) == [
        (1, "Hookline"),
        (1, "Second"),
    ]
    assert {name for name in stack.outputs if stack.outputs[name] == second.outputs[name]} == {
        Output.SOURCE,
        Output.ALERTS_DECLINED,
    }


def test_a_new_stack_adopts_a_deleted_ones_table_and_key_and_sends_its_backlog(
    second, partners, tmp_path, monkeypatch, capsys
):
    admin, cloudformation = Admin("Second", session=second.session), second.session.client("cloudformation")
    secret = admin.create("kept", url=partners.url, held=True)["secret"]
    events = [{"type": "t", "integration": "kept", "data": n, "key": str(n)} for n in (1, 2, 3)]
    admin.publish(events[:2])
    resources = cloudformation.describe_stack_resources(StackName="Second")["StackResources"]
    (key,) = (each["PhysicalResourceId"] for each in resources if "StorageKey" in each["LogicalResourceId"])
    table = second.outputs[Output.TABLE]
    cloudformation.delete_stack(StackName="Second")

    context = json.dumps(local_context("Heir", max_senders=2, table=table, key=key))
    variables = {"CDK_OUTDIR": str(tmp_path), "CDK_CONTEXT_JSON": context, "CDK_VALIDATION": "false"}
    subprocess.run([sys.executable, ROOT / "app.py"], env=os.environ | variables, check=True)
    heir = local.deploy(second.emulator, "Heir", tmp_path)
    staff, dynamodb = user_with(heir, Output.STAFF_POLICY, "-heir"), heir.session.client("dynamodb")
    admin = Admin("Heir", session=staff)
    assert [each["sequence"] for each in admin.publish(events[1:])] == [2, 3]
    admin.resume("kept")
    eventually(lambda: statuses(admin, "kept") == ["delivered"] * 3)
    assert [event["data"] for event in partners.events("kept")] == [1, 2, 3]
    verify(partners.seen[-1].body, partners.seen[-1].headers, secret)

    def diagnosis(*, kept_up):
        dynamodb.update_continuous_backups(
            TableName=table, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": kept_up}
        )
        dynamodb.update_time_to_live(
            TableName=table, TimeToLiveSpecification={"Enabled": kept_up, "AttributeName": "ttl"}
        )
        main.run(["doctor", "--stack", "Heir", "--json"])
        return next(each for each in json.loads(capsys.readouterr().out) if each["check"] == "adopted table")

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", staff.get_credentials().access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", staff.get_credentials().secret_key)
    assert diagnosis(kept_up=True)["result"] == "ok"
    assert "lacks time to live on `ttl`, point-in-time recovery;" in diagnosis(kept_up=False)["detail"]
