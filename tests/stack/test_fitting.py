"""Each option for fitting a partner, given by the command line to a deployed stack with IAM enforced."""

import json
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
import trustme
from gidgethub.sansio import Event
from requests.structures import CaseInsensitiveDict

from hookline.cli import main
from hookline.client import Publisher
from hookline.local import stack as local
from hookline.local.emulator import emulator
from hookline.local.synth import local_context
from hookline.model.outputs import Output
from hookline.verify import verify
from tests.support.assemblies import assembly
from tests.support.cdk_cli import ROOT
from tests.support.oauth import CLIENT_ID, CLIENT_SECRET, Authority
from tests.support.tls import TlsReceiver, client_pair
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("fitting")

PAYLOAD = '{"price": 1.10, "guest": "Zoë", "note": "{id}"}'


@pytest.fixture(scope="module")
def stack():
    template = assembly(local_context())
    with emulator(enforce_iam=True) as running:
        deployed = local.deploy(running, "Hookline", template)
        deployed.warm_up()
        yield deployed
        lines = deployed.log_lines()
    assert [line for line in lines if line.get("message") == "error"] == []
    assert not any(secret in str(lines) for secret in (CLIENT_SECRET, "PRIVATE KEY"))


@pytest.fixture
def hookline(stack, capsys):
    def run(*arguments, code=0):
        assert main.run([*map(str, arguments), "--json"]) == code, capsys.readouterr()
        out, err = capsys.readouterr()
        return json.loads(out) if out else err

    return run


@pytest.fixture
def create(hookline, tmp_path):
    """Each keyword is an option that takes a file, with that file's text."""

    def run(integration, partner, *options, code=0, **files):
        for name, text in ({"ca_file": partner.ca} | files).items():
            (tmp_path / name).write_text(text, encoding="utf-8")
            options += (f"--{name.replace('_', '-')}", tmp_path / name)
        return hookline("integration", "create", integration, "--url", partner.url, *options, code=code)

    return run


@pytest.fixture
def partner():
    with TlsReceiver() as receiver:
        yield receiver


def test_uuids_extra_members_and_a_user_agent_are_in_events_and_pings(stack, hookline, create, partner):
    options = ("--id-format", "uuid", "--extra", '{"property_id": 7, "rate": 1.10}', "--header", "User-Agent: Old/1.0")
    secret = create("beds", partner, *options)["secret"]
    Publisher(stack.outputs[Output.BUS]).publish("t", integration="beds", data=1, envelope={"property_id": 8})
    assert hookline("integration", "ping", "beds")["ok"]
    eventually(lambda: len(partner.requests) == 2)
    assert {each.event["type"]: each.event["property_id"] for each in partner.requests} == {"ping": 7, "t": 8}
    for request in partner.requests:
        verify(request.body, request.headers, secret)
        assert (UUID(request.event["id"]).version, request.headers["User-Agent"]) == (7, "Old/1.0")
        assert b'"rate":1.10,' in request.body


def test_a_receiver_for_githubs_webhooks_accepts_the_data_alone(hookline, create, partner):
    secret = create("hub", partner, "--body", "data", "--dialect", ROOT / "examples/dialects/github.toml")["secret"]
    (published,) = hookline("publish", "push", "--integration", "hub", "--data", PAYLOAD)
    (request,) = eventually(lambda: partner.requests)
    event = Event.from_http(CaseInsensitiveDict(request.headers), request.body, secret=secret)
    assert (event.event, event.delivery_id, request.body) == ("push", published["id"], PAYLOAD.encode())


def test_types_and_a_filter_choose_among_an_audiences_events(stack, hookline, create, partner):
    pattern = '{"data": {"total": [{"numeric": [">", 100]}]}}'
    create("picky", partner, "--audience", "all", "--event-types", "booking.*,x", "--filter", pattern)
    events = [("booking.created", 100), ("invoice.paid", 101), ("booking.changed", 101), ("x", 102)]
    Publisher(stack.outputs[Output.BUS]).publish_many(
        {"type": event_type, "audience": "all", "data": {"total": total}} for event_type, total in events
    )
    eventually(lambda: len(partner.requests) >= 2)
    eventually(lambda: [line.get("reason") for line in stack.log_lines()].count("unsubscribed") == 2)
    assert sorted(each.event["type"] for each in partner.requests) == ["booking.changed", "x"]
    assert hookline("integration", "show", "picky")["last_sequence"] == 2


def test_oauth_over_mutual_tls_gets_a_new_token_after_a_401(hookline, create):
    authority, clients = Authority(), trustme.CA()
    cert, key = client_pair(clients)

    def revoking_the_first_token(request):
        if len(authority.asked) == 1:
            authority.revoke_all()
        return authority.answer(request)

    with TlsReceiver(revoking_the_first_token, clients=clients) as partner:
        oauth = f'token_url = "{partner.url}/token"\nclient_id = "{CLIENT_ID}"\nclient_secret = "{CLIENT_SECRET}"'
        create("bank", partner, oauth=oauth, client_cert=cert, client_key=key)
        hookline("publish", "t", "--integration", "bank", "--data", 1)
        eventually(lambda: hookline("events", "bank", "--status", "delivered"))
    assert [(each.path, each.client) for each in partner.requests] == [
        ("/token", "client.test"),
        ("/", "client.test"),
    ] * 2
    assert [attempt["status"] for attempt in hookline("event", "bank", 1)["attempt_log"]] == [200]


def test_a_wrong_key_is_refused_and_staff_hear_of_a_certificate_that_expires(stack, create, partner):
    clients = trustme.CA()
    cert, key = client_pair(clients, not_after=datetime.now(UTC) + timedelta(days=13))
    refusal = create("expiring", partner, client_cert=cert, client_key=client_pair(clients).key, code=1)
    assert "client_key is not the key of the certificate" in refusal
    create("expiring", partner, client_cert=cert, client_key=key)

    sqs, sns, functions = (stack.session.client(service) for service in ("sqs", "sns", "lambda"))
    anyone = {"Statement": [{"Effect": "Allow", "Principal": "*", "Action": "sqs:SendMessage", "Resource": "*"}]}
    url = sqs.create_queue(QueueName="on-call", Attributes={"Policy": json.dumps(anyone)})["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    sns.subscribe(TopicArn=stack.outputs[Output.ALERT_TOPIC], Protocol="sqs", Endpoint=arn)
    (sweeper,) = (f["FunctionName"] for f in functions.list_functions()["Functions"] if "Sweeper" in f["FunctionName"])
    functions.invoke(FunctionName=sweeper)
    (alert,) = eventually(lambda: sqs.receive_message(QueueUrl=url).get("Messages"))
    assert json.loads(alert["Body"])["Subject"] == "Hookline: expiring has a certificate that expires"
