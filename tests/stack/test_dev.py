"""`hookline dev` and `hookline listen` as processes, and the portal in a real browser."""

import json
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import boto3
import psutil
import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from hookline.cli import main
from hookline.client import Admin
from hookline.console.receiver import Receiver, Reply
from tests.contract.publishing.test_routes import ROUTE
from tests.support import cdk_cli
from tests.support.accessibility import faults_of
from tests.support.browser import Portal, chromium
from tests.support.oauth import Authority
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("dev")

HOOKLINE = Path(sys.executable).with_name("hookline")
CATALOG = Path(__file__).parents[2] / "examples" / "catalog.json"
SETTINGS = (
    "--brand",
    "Acme",
    "-c",
    "api_version=2027-01",
    "-c",
    "max_senders=3",
    "-c",
    f"routes={json.dumps([ROUTE])}",
)
PRODUCTION = {"alert_email": "on-call@example.com", "vpc": "vpc-1", "table": "live", "allow_networks": ["10.0.0.0/8"]}
"""In the cdk.json beside each local stack, which none of them may reach."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(output, *arguments):
    with (
        output.open("w") as sink,
        subprocess.Popen([HOOKLINE, *map(str, arguments)], stdout=sink, stderr=sink, cwd=output.parent) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def dev_stack(folder):
    env_file, output = folder / "dev.env", folder / "dev.log"
    cdk_cli.configure(folder, **PRODUCTION)
    with running(output, "dev", "--port", free_port(), "--env-file", env_file, *SETTINGS) as process:
        eventually(lambda: env_file.exists() or process.poll() is not None)
        assert env_file.exists(), output.read_text()

        def hookline(*arguments):
            script = f'set -a; . {env_file}; "$@" --json'
            return json.loads(
                subprocess.run(
                    ["sh", "-c", script, "sh", HOOKLINE, *arguments], stdout=subprocess.PIPE, check=True
                ).stdout
            )

        variables = dict(line.split("=", 1) for line in env_file.read_text().splitlines())
        yield SimpleNamespace(process=process, output=output, env_file=env_file, variables=variables, hookline=hookline)


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    with dev_stack(tmp_path_factory.mktemp("dev")) as stack:
        yield stack


def test_dev_shows_deliveries_and_listen_verifies_them(dev, tmp_path):
    port, heard = free_port(), tmp_path / "heard"
    secret = dev.hookline("integration", "create", "acme", "--url", f"http://127.0.0.1:{port}/hooks")["secret"]
    dev.hookline("integration", "create", "stranger", "--url", f"http://127.0.0.1:{port}/hooks")
    (tmp_path / "secret").write_text(secret + "\n")
    with running(heard, "listen", "--port", port, "--secret-file", tmp_path / "secret", "--status", 202):
        eventually(lambda: "Listening" in heard.read_text())
        for integration in ("acme", "stranger"):
            dev.hookline("publish", "booking.created", "--integration", integration, "--data", '{"price": 1.10}')
        eventually(lambda: "acme #1 attempt 1: HTTP 202" in dev.output.read_text())
        eventually(lambda: "stranger #1 attempt 1: HTTP 401" in dev.output.read_text())
    assert "#1 booking.created  signature verified  answered 202" in heard.read_text()
    assert '"data":{"price": 1.10}}' in heard.read_text()


def test_dev_shows_a_halved_batch_and_a_renewed_token_and_goes_on(dev, monkeypatch):
    for name, value in dev.variables.items():
        monkeypatch.setenv(name, value)
    admin, authority = Admin(), Authority()

    def answer(request):
        if request.path != "/token" and len(authority.asked) == 1:
            authority.revoke_all()
        answered = authority.answer(request)
        return 413 if answered == 200 and len(request.events) > 1 else answered

    with Receiver(answer) as receiver:
        oauth = authority.settings(receiver.url)
        admin.create("fussy", url=receiver.url, policy={"batch_size": 2}, oauth=oauth, held=True)
        admin.publish([{"type": "t", "integration": "fussy", "data": n} for n in (1, 2)])
        admin.resume("fussy")
        eventually(lambda: "fussy #2 attempt 1: HTTP 200" in dev.output.read_text() or dev.process.poll() is not None)
    assert dev.process.poll() is None, dev.output.read_text()
    assert re.findall(r"fussy #1 to #2: HTTP (\d+)", dev.output.read_text()) == ["401", "413"]


def test_doctor_passes_and_only_warns_that_nobody_gets_alerts(dev):
    unusual = {each["check"]: each["result"] for each in dev.hookline("doctor") if each["result"] != "ok"}
    unusual.pop("partners", None)  # Other tests may have left a partner behind that is unhealthy.
    assert unusual == {"alert subscribers": "warning"}


def test_a_companys_own_event_reaches_a_partner_by_one_route(dev, monkeypatch):
    for name, value in dev.variables.items():
        monkeypatch.setenv(name, value)
    seen, entry = [], {"EventBusName": dev.variables["HOOKLINE_BUS"], "Source": "pms.bookings"}
    with Receiver(lambda request: seen.append(request) or 200) as receiver:
        dev.hookline("integration", "create", "routed", "--url", receiver.url, "--audience", "tenant-7")
        for detail_type in ("BookingViewed", "BookingCreated"):
            detail = json.dumps({"tenantId": 7, "booking": {"id": detail_type}})
            boto3.Session().client("events").put_events(Entries=[entry | {"DetailType": detail_type, "Detail": detail}])
        (request,) = eventually(lambda: seen)
    assert (request.event["type"], request.event["data"]) == ("booking.created", {"id": "BookingCreated"})
    assert dev.hookline("rejected") == []


def test_dev_takes_the_deployments_settings(dev):
    seen = []
    with Receiver(lambda request: seen.append(request) or 200) as receiver:
        dev.hookline("integration", "create", "versioned", "--url", receiver.url)
        dev.hookline("publish", "t", "--integration", "versioned", "--data", "1")
        assert eventually(lambda: seen)[0].headers["User-Agent"] == "Acme-Webhooks/2027-01"


@pytest.mark.parametrize(
    ("setting", "refusal"),
    [
        ("vpc=vpc-1", "vpc has no meaning on a local stack"),
        ("max_sender=3", "there is no setting"),
        ("max_senders", "-c takes name=value"),
        ("api_version=a b", "api_version is up to 40"),
    ],
)
def test_dev_refuses_a_setting_before_it_starts_anything(tmp_path, capsys, setting, refusal):
    assert main.run(["dev", "-c", setting, "--env-file", str(tmp_path / "no" / "folder")]) == 1
    assert capsys.readouterr().err.startswith(f"error: {refusal}")


@pytest.mark.slow
def test_a_partner_serves_themselves_in_the_portal(dev, monkeypatch):
    """The main flows, through the deployed routes and functions. `portal/` has the details."""
    for name, value in dev.variables.items():
        monkeypatch.setenv(name, value)
    admin, seen = Admin(), []

    def answer(request):
        seen.append(request)
        return Reply(503, {}, b"back soon") if request.path == "/down" else 200

    with (
        Receiver(answer) as receiver,
        chromium() as browser,
        Portal(browser, dev.variables["HOOKLINE_API_URL"]) as portal,
    ):
        key = admin.create("travel", url=f"{receiver.url}/main", policy={"keep_response_bytes": 100})["api_key"]
        admin.set_catalog(CATALOG.read_text())
        portal.context.clock.install()  # So that the test need not wait for the page's next update.
        policy = portal.page.goto(admin.portal_link("travel", manage=True)["url"]).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'nonce-")
        portal.page.evaluate(AXE_SCRIPT)
        portal.link("Event types").click()
        portal.field("Types").get_by_role("link", name="calendar.updated").click()
        portal.shows('"price": 129.50', portal.field("Body"))
        assert faults_of(portal) == []

        portal.link("Endpoints").click()
        portal.link("Add endpoint").click()
        assert "token" not in portal.page.url
        portal.field("Name").fill("crm")
        portal.field("URL").fill(f"{receiver.url}/down")
        portal.choose("Only those that I choose")
        portal.choose("booking.created")
        assert faults_of(portal) == []
        portal.press("Add endpoint")
        secret = portal.take_secret()
        snippet = {}
        exec(portal.field("Python code").text_content(), snippet)
        assert faults_of(portal) == []

        event = {"type": "booking.created", "integration": "travel", "data_json": '{"total":1.10}'}
        admin.publish([event | {"resource": f"booking {number}"} for number in (1, 2)])
        eventually(lambda: next(admin.events("travel.crm"))["attempts"])
        check, *_, request = (each for each in seen if each.path == "/down")
        assert (check.event["type"], request.event["sequence"]) == ("ping", 1)
        assert snippet["is_authentic"](request.body, request.headers, secret)
        portal.link("Deliveries").click()
        portal.lists([2, 1])
        assert faults_of(portal) == []
        portal.field("Resource, id or sequence").fill("booking 1")
        portal.press("Search")
        portal.lists([1])
        portal.rows.click()
        portal.shows('"total": 1.10', portal.field("Body"))
        portal.shows("back soon", portal.field("Answer to attempt 1"))
        assert faults_of(portal) == []
        portal.page.go_back()
        portal.lists([1])

        portal.link("Settings").click()
        portal.press("Roll secret")
        portal.press("Roll secret")
        assert portal.take_secret() != secret
        assert faults_of(portal) == []
        portal.press("Remove endpoint")
        portal.press("Remove and discard 2 events")
        expect(portal.main.locator("h2")).to_have_text(["main"])
        assert faults_of(portal) == []

        portal.visit("#/endpoints/main/settings")
        portal.press("Change URL")
        portal.field("URL").fill(f"{receiver.url}/moved")
        portal.press("Save")
        portal.shows("succeeded: HTTP 200")
        assert seen[-1].path == "/moved"

        portal.page.goto("about:blank")  # An open page could hear of it first, and a reload would clear its message.
        admin.revoke_links("travel")
        portal.visit("/#/endpoints/main")
        portal.shows("This link has been revoked")
        portal.sign_in(key)
        portal.lists([2, 1])
        expect(portal.badge).to_have_text("Healthy")

        portal.rest()
        admin.publish([event])
        portal.context.clock.fast_forward(25_000)
        portal.lists([3, 2, 1])


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_dev_leaves_no_process_behind(tmp_path, stop):
    with dev_stack(tmp_path) as stack:
        assert stack.hookline("integration", "list") == []
        children = psutil.Process(stack.process.pid).children(recursive=True)
        assert len(children) >= 2
        getattr(stack.process, stop)()
    eventually(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    assert stack.env_file.exists() == (stop == "kill")


@pytest.mark.slow
def test_dev_stopped_during_synthesis_leaves_no_process_behind(tmp_path):
    # No template is ever cached for this brand, since no synthesis of it gets to its end.
    arguments = ("dev", "--brand", "Unbuilt", "--port", free_port(), "--env-file", tmp_path / "dev.env")
    with running(tmp_path / "dev.log", *arguments) as process:
        dev = psutil.Process(process.pid)
        eventually(lambda: any(child.children() for child in dev.children()))  # The CDK app has started Node.
        children = dev.children(recursive=True)
    eventually(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    assert "Traceback" not in (tmp_path / "dev.log").read_text()
