"""Today's source, deployed by the real CDK CLI over a released stack that has work in hand."""

import hmac
import json
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from uuid import UUID

import pytest
import requests
import trustme

from hookline.client import Admin
from hookline.client.deployment import Deployment
from hookline.console.receiver import Receiver
from hookline.local import stack as local
from hookline.local.emulator import emulator
from hookline.local.synth import local_context
from hookline.model.outputs import Output
from hookline.verify import verify
from tests.stack.releases import RELEASES, Release
from tests.stack.schedule import stop_sweeping
from tests.stack.work_in_hand import CATALOG, Partners, Work, numbered, state, timers
from tests.support import cdk_cli
from tests.support.assemblies import assembly
from tests.support.tls import TlsReceiver
from tests.support.waiting import eventually

BASIC = f"Basic {b64encode(b'partner:s3cret').decode()}"


@dataclass
class Upgraded:
    stack: local.LocalStack
    admin: Admin
    partners: Partners
    url: str
    before: Work
    identity: dict

    def taken(self, feed):
        """The requests that the partner took, once nothing is pending."""
        eventually(lambda: not list(self.admin.events(feed, status="pending")))
        return self.partners.events(feed)

    def drained(self, feed, *, password=True):
        """The sequences that the partner took. Each event must be signed, and be as the release recorded it."""
        bodies, sequences = self.before.bodies[feed], []
        for request in self.taken(feed):
            verify(request.body, request.headers, self.before.credentials[feed]["secret"])
            assert (request.headers.get("Authorization") == BASIC) == password
            for event, text in zip(request.events, request.texts, strict=True):
                sequences.append(event["sequence"])
                if event["sequence"] <= len(bodies):
                    assert text == bodies[event["sequence"] - 1]
        return sequences

    def data(self, feed, count):
        eventually(lambda: len(list(self.admin.events(feed))) >= count)
        return [request.event["data"] for request in self.taken(feed)]

    def get(self, path, token):
        answer = requests.get(self.stack.outputs[Output.API_URL] + path, headers={"Authorization": f"Bearer {token}"})
        assert answer.status_code == 200, answer.text
        return answer.json()["data"]

    def sweep(self):
        client = self.stack.session.client("lambda")
        (sweeper,) = (f["FunctionName"] for f in client.list_functions()["Functions"] if "Sweeper" in f["FunctionName"])
        assert "FunctionError" not in client.invoke(FunctionName=sweeper)


def identity(stack):
    listed = stack.session.client("cloudformation").describe_stack_resources(StackName=stack.name)["StackResources"]
    kinds = ("DynamoDB::Table", "KMS::Key", "S3::Bucket", "SQS::Queue", "StepFunctions::StateMachine", "SNS::Topic")
    return {
        each["LogicalResourceId"]: each["PhysicalResourceId"] for each in listed if each["ResourceType"].endswith(kinds)
    }


def allow_statements(stack):
    """ministack looks for an action named as the API call, where IAM has PartiQLUpdate. tests/opinions checks that."""
    client = stack.session.client("iam")
    policy = {"Statement": [{"Effect": "Allow", "Action": "dynamodb:BatchExecuteStatement", "Resource": "*"}]}
    for role in (each["RoleName"] for each in client.list_roles()["Roles"]):
        if "SenderRole" in role or "WorkerRole" in role:
            client.put_role_policy(RoleName=role, PolicyName="statements", PolicyDocument=json.dumps(policy))


@contextmanager
def no_new_invocations(stack):
    """An update kills ministack's running invocations, where Lambda lets them finish. A crash stalls a feed."""
    client = stack.session.client("lambda")
    mappings = client.list_event_source_mappings()["EventSourceMappings"]
    for mapping in mappings:
        client.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)
    yield
    for mapping in client.list_event_source_mappings()["EventSourceMappings"]:
        client.update_event_source_mapping(UUID=mapping["UUID"], Enabled=True)


@pytest.fixture(scope="class")
def upgraded(request, tmp_path_factory):
    release, home = Release(request.cls.commit, tmp_path_factory.mktemp("release")), tmp_path_factory.mktemp("cdk")
    released, today = release.synthesise(local_context()), assembly(local_context())
    partners, clients = Partners(), trustme.CA()
    with ExitStack() as exits:
        running = exits.enter_context(emulator(enforce_iam=True))
        url = exits.enter_context(Receiver(partners.respond)).url
        exits.callback(partners.upgraded.set)
        old_admin = exits.enter_context(release.admin())
        stack = local.deploy(running, "Hookline", released)
        # The releases have no output for the API's path on the emulator.
        api_id = stack.outputs["HooklineApiId"]
        stack.outputs[Output.API_URL] = f"{running.endpoint}/_aws/execute-api/{api_id}/%24default"
        stop_sweeping(stack)  # A sweep would make up for a timer or a wake-up that the upgrade had lost.
        allow_statements(stack)
        work, before = Work(stack, old_admin, url), identity(stack)
        work.in_the_first_modes()
        if request.cls.has_later_modes:
            mutual = exits.enter_context(TlsReceiver(partners.respond, clients=clients))
            work.in_the_later_modes(mutual, clients, partners.authority)
        work.note_bodies()
        with no_new_invocations(stack):
            work.in_the_queues()
            cdk_cli.deploy("--app", today, cwd=home, home=home)
        partners.upgraded.set()
        yield Upgraded(stack, Admin("Hookline"), partners, url, work, before)
        errors = [line["trace"] + line["error"] for line in stack.log_lines() if line.get("message") == "error"]
        assert not errors, errors[0]


class FromAnyRelease:
    commit: str
    has_later_modes = True

    def test_nothing_that_holds_data_or_work_is_replaced(self, upgraded):
        assert upgraded.stack.outputs[Output.TABLE] in upgraded.identity.values()
        assert upgraded.identity.items() <= identity(upgraded.stack).items()
        assert Deployment("Hookline", None).outputs[Output.API_URL] == upgraded.stack.outputs[Output.API_URL]

    def test_a_long_timer_runs_on_and_staff_end_the_wait(self, upgraded):
        assert "hourly" in timers(upgraded.stack, "RUNNING")
        assert upgraded.admin.show("hourly")["backlog"] == 1
        upgraded.admin.retry_now("hourly")
        assert upgraded.drained("hourly") == [1]
        assert [attempt["status"] for attempt in upgraded.admin.event("hourly", 1)["attempt_log"]] == [503, 200]

    def test_a_hold_lasts_and_a_new_state_event_supersedes_one_that_the_release_recorded(self, upgraded):
        upgraded.admin.publish([state(5, 10, 19)])
        assert (upgraded.admin.show("calendar")["status"], upgraded.partners.events("calendar")) == ("held", [])
        upgraded.admin.resume("calendar")
        assert upgraded.drained("calendar") == [2, 4, 5]
        superseded = upgraded.admin.events("calendar", status="superseded")
        assert [event["sequence"] for event in superseded] == [1, 3]

    def test_a_late_state_event_does_not_end_on_top_of_one_that_the_release_recorded(self, upgraded):
        upgraded.admin.resume("calendar")
        upgraded.admin.publish([state(0, 1, 31)])
        eventually(lambda: [each for each in upgraded.taken("calendar")[-1:] if each.event["data"] != 0])
        windows = [(each.event["window"], each.event["data"]) for each in upgraded.taken("calendar")]
        assert 0 in [version for _, version in windows]

        def version_of(day):
            return [version for w, version in windows if w["from"] <= f"2027-01-{day:02}" <= w["to"]][-1]

        assert [version_of(day) for day in (1, 9, 20, 31)] == [2, 2, 4, 0]

    def test_the_old_timer_wakes_the_new_code_which_sends_the_backlog_in_order(self, upgraded):
        assert upgraded.drained("ordered") == list(range(1, 31))
        assert "ordered" in timers(upgraded.stack, "SUCCEEDED")
        assert not any(line.get("woken") for line in upgraded.stack.log_lines()), "the sweeper had to do it"
        for request in upgraded.partners.events("ordered"):
            verify(request.body, request.headers, upgraded.before.rotated_secret)

        published = upgraded.admin.publish([numbered("ordered", 7), numbered("ordered", 31)])
        assert [each["sequence"] for each in published] == [7, 31]
        assert upgraded.drained("ordered") == list(range(1, 32))

    def test_a_further_rotation_does_not_end_the_overlap_that_the_release_began(self, upgraded):
        secrets = [upgraded.before.credentials["ordered"]["secret"], upgraded.before.rotated_secret]
        secrets.append(upgraded.admin.rotate_secret("ordered")["secret"])
        upgraded.admin.publish([numbered("ordered", 32)])
        last = upgraded.taken("ordered")[-1]
        assert last.event["data"]["n"] == 32
        for secret in secrets:
            verify(last.body, last.headers, secret)

    def test_each_unordered_retry_is_sent_once_with_the_bytes_that_failed(self, upgraded):
        assert sorted(upgraded.drained("unordered")) == [1, 2, 3, 4, 5]
        failed = {request.body for request in upgraded.partners.failed if request.path == "/unordered"}
        assert failed == {request.body for request in upgraded.partners.events("unordered")}

    def test_a_paused_feed_resumes_by_itself_with_its_dialect_and_headers(self, upgraded):
        assert upgraded.drained("paused") == [1, 2, 3]
        ping, *events = (request for request in upgraded.partners.taken if request.path == "/paused")
        assert ping.event["type"] == "ping"
        assert {(each.headers["X-Tenant"], "webhook-signature" in each.headers) for each in events} == {("north", True)}

    def test_a_feed_whose_endpoint_hung_catches_up(self, upgraded):
        assert upgraded.drained("hanging") == [1, 2]

    def test_a_feed_that_was_refusing_goes_on_and_its_dead_events_can_be_sent_again(self, upgraded):
        upgraded.admin.redeliver_dead("refusing", same_data=True)
        assert [data["n"] for data in upgraded.data("refusing", 6)] == [1, 2, 3]

    def test_a_waiting_fan_out_reaches_each_member_once(self, upgraded):
        assert [upgraded.data(member, 1) for member in ("member-1", "member-2")] == [["fanned out"]] * 2

    def test_what_waited_in_the_queues_or_was_rejected_is_delivered(self, upgraded):
        assert upgraded.data("queued", 2) == ["recorded", "on the bus"]
        upgraded.sweep()
        assert len(list(upgraded.admin.rejected())) == 2  # The release's own, and the dead letter.
        upgraded.admin.create("latecomer", url=f"{upgraded.url}/latecomer")
        assert [each["reason"] for each in upgraded.admin.retry_rejected()] == [None, None]
        assert upgraded.data("latecomer", 1) == ["rejected"]
        assert upgraded.data("queued", 3) == ["recorded", "on the bus", "dead letter"]

    def test_a_partners_key_still_reads_their_events(self, upgraded):
        key = upgraded.before.credentials["unordered"]["api_key"]
        assert upgraded.get("/me", key)["slug"] == "unordered"
        assert [each["event"]["sequence"] for each in upgraded.get("/events", key)] == [1, 2, 3, 4, 5]

    def test_the_sweeper_finds_nothing_wrong(self, upgraded):
        for each in upgraded.admin.integrations():
            if each["status"] != "held":
                upgraded.taken(each["id"])
        before = {line["@id"] for line in upgraded.stack.log_lines()}
        upgraded.sweep()
        lines = [line for line in upgraded.stack.log_lines() if line["@id"] not in before]
        feeds = len(list(upgraded.admin.integrations()))
        assert {(line["feeds"], line["woken"]) for line in lines if line.get("message") == "swept"} == {(feeds, 0)}
        assert [line for line in lines if line.get("level") == "ERROR"] == []
        assert [line for line in upgraded.stack.log_lines() if line.get("message") == "finding"] == []

    def test_an_integration_of_the_release_gains_an_endpoint_and_a_link(self, upgraded):
        link = {"Authorization": f"Bearer {upgraded.admin.portal_link('hourly', manage=True)['token']}"}
        endpoint = {"name": "new", "url": f"{upgraded.url}/hourly.new"}
        added = requests.post(f"{upgraded.stack.outputs[Output.API_URL]}/endpoints", headers=link, json=endpoint)
        upgraded.admin.publish([numbered("hourly", 2)])
        (request,) = upgraded.taken("hourly.new")
        verify(request.body, request.headers, added.json()["data"]["secret"])


@pytest.mark.slow
@pytest.mark.xdist_group("upgrade from the first release")
class TestFromTheFirstRelease(FromAnyRelease):
    commit = RELEASES["0.1.0"]
    has_later_modes = False


@pytest.mark.slow
@pytest.mark.xdist_group("upgrade")
class TestFromTheSecondRelease(FromAnyRelease):
    commit = RELEASES["0.2.0"]

    def test_a_batch_that_failed_goes_again_and_the_rest_follow_in_batches(self, upgraded):
        assert upgraded.drained("batches") == list(range(1, 11))
        sizes = [len(request.events) for request in upgraded.taken("batches")]
        assert 1 < max(sizes) <= 4

    def test_a_blocked_line_goes_on_in_order_and_no_other_is_repeated(self, upgraded):
        sequences = upgraded.drained("lines")
        assert sequences == [2, 4, 1, 3, 5]

    def test_a_rate_limit_is_kept(self, upgraded):
        assert upgraded.drained("limited") == [1, 2, 3, 4]
        assert upgraded.admin.show("limited")["policy"]["rate_per_second"] == 2

    def test_the_stored_client_secret_gets_a_token(self, upgraded):
        assert upgraded.drained("oauth", password=False) == [1, 2]

    def test_the_stored_certificate_and_authority_make_a_connection(self, upgraded):
        assert upgraded.drained("mutual", password=False) == [1, 2]
        assert {(each.client, each.event["hotel"]) for each in upgraded.taken("mutual")} == {("client.test", 7)}

    def test_a_custom_dialect_signs_the_bare_data(self, upgraded):
        taken, secret = upgraded.taken("fitted"), upgraded.before.credentials["fitted"]["secret"]
        assert [request.body for request in taken] == [b'{"n":1,"price":1.10}', b'{"n":2,"price":1.10}']
        for request in taken:
            assert request.headers["X-Their-Signature"] == hmac.digest(secret.encode(), request.body, "sha256").hex()
            assert UUID(request.headers["X-Their-Id"]).version == 7

    def test_a_partners_endpoints_keep_their_backlogs_types_and_filter(self, upgraded):
        upgraded.admin.publish([numbered("choosy", 3), numbered("choosy", 4)])
        assert (upgraded.drained("choosy"), upgraded.drained("choosy.own", password=False)) == ([1, 2, 3], [1, 2])
        assert [data["n"] for data in upgraded.data("choosy", 3)] == [1, 2, 4]
        assert [data["n"] for data in upgraded.data("choosy.own", 2)] == [1, 4]

    def test_a_link_and_the_catalog_still_work(self, upgraded):
        assert [each["name"] for each in upgraded.get("/endpoints", upgraded.before.link)] == ["main", "own"]
        assert [each["type"] for each in upgraded.get("/event-types", upgraded.before.link)] == ["t", "u"]
        assert [each["type"] for each in upgraded.admin.catalog()] == CATALOG

    def test_an_erasure_finds_what_the_release_recorded_about_a_subject(self, upgraded):
        assert upgraded.admin.erase(subject="guest-1") == 1
        upgraded.admin.resume("private")
        assert upgraded.drained("private") == [2]
