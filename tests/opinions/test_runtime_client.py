"""The eight handlers under AWS's runtime client, on Python 3.13, from the bundle. ministack is the rest of AWS."""

import json
import os
import shlex
import shutil
import ssl
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import pytest
import requests
import trustme

from hookline.client import Admin, Publisher
from hookline.console.receiver import Receiver
from hookline.local.environment import local_variables
from hookline.local.stack import LocalStack, local_stack
from hookline.model.outputs import Output
from hookline.verify import verify
from tests.opinions import runtime_api, sources
from tests.opinions.sandbox import build
from tests.support.gateway import STAFF_ARN, Gateway
from tests.support.hostile import OK, hostile
from tests.support.waiting import eventually

API = "http://api.test"


@dataclass
class Cloud:
    stack: LocalStack
    configurations: dict
    functions: dict
    pollers: list

    def run_until(self, probe):
        def step():
            for poller in self.pollers:
                poller.poll()
            return probe()

        return eventually(step, seconds=300)

    def lines(self, name):
        """A warning or a traceback is not JSON, and fails here."""
        return [json.loads(line) for line in self.functions[name].log()]


@contextmanager
def started(stack, configuration, sandbox, log):
    variables = local_variables(stack.emulator.endpoint) | {"PYTHONPATH": str(sandbox.runtime_dir)}
    with runtime_api.running(configuration, sandbox.python, sandbox.task_root, variables, log) as function:
        yield function


@pytest.fixture(scope="module")
def sandbox(for_aws, tmp_path_factory):
    if not (python := shlex.split(os.environ.get("LAMBDA_PYTHON", ""))):
        pytest.fail("LAMBDA_PYTHON names no Python 3.13; run .ci/opinions", pytrace=False)
    (asset,) = for_aws.glob("asset.*")
    return build(python, asset, tmp_path_factory.mktemp("lambda"))


@pytest.fixture(scope="module")
def deployed(sandbox, tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    with local_stack() as stack, ExitStack() as exits:
        listed = stack.session.client("lambda").list_functions()["Functions"]
        configurations = {each["Handler"].split(".")[-2]: each for each in listed}
        functions = {
            name: exits.enter_context(started(stack, configuration, sandbox, logs / name))
            for name, configuration in configurations.items()
        }
        by_arn = {configurations[name]["FunctionArn"]: function for name, function in functions.items()}
        yield Cloud(stack, configurations, functions, sources.take_over(stack, by_arn))


@pytest.fixture
def cloud(deployed):
    yield deployed
    assert [line for name in deployed.functions for line in deployed.lines(name) if line.get("level") == "ERROR"] == []


@pytest.fixture
def admin(cloud):
    admin = Admin("Hookline", session=cloud.stack.session)
    admin._deployment.outputs = {Output.API_URL: API, Output.PORTAL_URL: f"{API}/portal"}
    admin._api.http.mount(API, Gateway(cloud.functions["staff_api"].invoke, STAFF_ARN))
    return admin


def statuses(admin, integration):
    return [event["status"] for event in admin.events(integration)]


def test_an_event_goes_from_the_bus_to_a_partner_by_way_of_a_timer(cloud, admin):
    received = []
    with Receiver(lambda request: received.append(request) or (503 if len(received) == 1 else 200)) as receiver:
        secret = admin.create("acme", url=receiver.url, policy={"retry_waits_seconds": [5]})["secret"]
        detail = json.dumps({"integration": "acme", "data_json": '{"price":1.10,"guest":"Zoë"}'})
        entry = {"Source": "shop", "DetailType": "booking.created", "Detail": detail}
        bus = cloud.stack.outputs[Output.BUS]
        cloud.stack.session.client("events").put_events(Entries=[entry | {"EventBusName": bus}])
        cloud.run_until(lambda: statuses(admin, "acme") == ["delivered"])
    first, second = received
    assert first.body == second.body
    assert first.body.endswith('"data":{"price":1.10,"guest":"Zoë"}}'.encode())
    for request in received:
        verify(request.body, request.headers, secret)
    assert any("EventsRecorded" in line and "_aws" in line for line in cloud.lines("ingest"))
    assert any("EventsDelivered" in line and "_aws" in line for line in cloud.lines("sender"))


def test_the_worker_fans_an_event_out_to_an_audience(cloud, admin):
    received = []
    with Receiver(lambda request: received.append(request.event) or 200) as receiver:
        for integration, policy in {"one": "ordered", "two": "unordered"}.items():
            admin.create(integration, url=receiver.url, policy=policy, audiences=["both"])
        Publisher(cloud.stack.outputs[Output.BUS]).publish("t", audience="both", data=7)
        cloud.run_until(lambda: statuses(admin, "one") == statuses(admin, "two") == ["delivered"])
    assert sorted((event["integration"], event["data"]) for event in received) == [("one", 7), ("two", 7)]


def test_ingest_keeps_a_rejected_event_and_staff_read_it(cloud, admin):
    Publisher(cloud.stack.outputs[Output.BUS]).publish("t", integration="nobody", data=1)
    (rejected,) = cloud.run_until(lambda: list(admin.rejected()))
    assert "nobody" in rejected["reason"]


def test_the_sender_refuses_a_certificate_that_the_bundle_does_not_trust(cloud, admin):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with hostile(lambda connection: connection.sendall(OK), tls) as server:
        admin.create("untrusted", url=f"https://127.0.0.1:{server.port}", policy={"max_attempts": 1})
        admin.publish([{"type": "t", "integration": "untrusted", "data": 1}])
        cloud.run_until(lambda: statuses(admin, "untrusted") == ["dead"])
    assert "certificate" in admin.event("untrusted", 1)["last_error"].lower()
    assert (server.connections, server.requests) == (1, [])


def test_a_partner_reads_its_feed_and_the_portal(cloud, admin):
    key = admin.create("reader", url="http://127.0.0.1:9", held=True)["api_key"]
    admin.publish([{"type": "t", "integration": "reader", "data": 1}])
    http = requests.Session()
    http.mount(API, Gateway(cloud.functions["partner_api"].invoke))
    assert http.get(f"{API}/me").status_code == 401
    me = http.get(f"{API}/me", headers={"Authorization": f"Bearer {key}"}).json()["data"]
    assert (me["slug"], me["health"]["backlog"]) == ("reader", 1)
    assert "</html>" in http.get(f"{API}/portal").text
    assert "/me" in http.get(f"{API}/openapi.json").json()["paths"]


def test_a_partner_rolls_its_secret_with_a_managing_link(cloud, admin):
    old = admin.create("roller", url="http://127.0.0.1:9")["secret"]
    http = requests.Session()
    http.mount(API, Gateway(cloud.functions["partner_changes"].invoke))
    path = f"{API}/endpoints/main/rotate-secret"
    assert http.post(path).status_code == 401
    token = admin.portal_link("roller", manage=True)["token"]
    new = http.post(path, headers={"Authorization": f"Bearer {token}"}).json()["data"]["secret"]
    received = []
    with Receiver(lambda request: received.append(request) or 200) as receiver:
        admin.update("roller", url=receiver.url)
        admin.publish([{"type": "t", "integration": "roller", "data": 1}])
        _check, request = cloud.run_until(lambda: received[1:] and received)
    assert new != old
    verify(request.body, request.headers, new)


def test_the_sweeper_looks_at_every_feed(cloud, admin):
    admin.create("idle", url="http://127.0.0.1:9")
    cloud.functions["sweeper"].invoke({})
    (swept,) = (line for line in cloud.lines("sweeper") if line.get("message") == "swept")
    assert swept["feeds"] == len(list(admin.integrations()))


def test_a_bundle_without_one_of_its_packages_does_not_start(cloud, sandbox, tmp_path):
    without = shutil.copytree(sandbox.task_root, tmp_path / "task", ignore=shutil.ignore_patterns("idna"))
    configuration, broken = cloud.configurations["sender"], replace(sandbox, task_root=without)
    with (
        started(cloud.stack, configuration, broken, tmp_path / "log") as sender,
        pytest.raises(runtime_api.FunctionError, match="No module named 'idna'"),
    ):
        sender.invoke({})
