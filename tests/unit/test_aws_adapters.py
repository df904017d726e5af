"""Where real AWS is harsher than the emulator."""

import json
from types import SimpleNamespace

import boto3
import pytest
from botocore.exceptions import ClientError
from moto import mock_aws

from hookline.aws.clients import Aws
from hookline.aws.dispatch import Dispatcher
from hookline.aws.threads import MAX_CALLS
from hookline.aws.vault import Vault
from hookline.model.errors import Conflict, Unavailable
from hookline.model.signals import Alert
from hookline.store.dynamo import Dynamo, DynamoError, Refused
from hookline.store.integrations import IntegrationStore
from hookline.store.table import Table, encode_item
from tests.support import emulated
from tests.support.doubles import CallsInTurn, RecordedTelemetry
from tests.support.emulated import through_boto3
from tests.support.sleepless import Sleepless


def scripted(*answers):
    script, requests = iter(answers), []

    def transport(operation, body):
        requests.append(json.loads(body))
        answer = next(script)
        if isinstance(answer, Exception):
            raise answer
        return answer[0], json.dumps(answer[1]).encode()

    return Dynamo(through_boto3(transport), Sleepless()), requests


def error(code, *reasons):
    return 400, {
        "__type": f"com.amazonaws.dynamodb.v20120810#{code}",
        "CancellationReasons": [{"Code": r} for r in reasons],
    }


def cancelled(*reasons):
    return error("TransactionCanceledException", *reasons)


def test_a_transaction_keeps_its_token_until_it_is_known_to_have_been_cancelled():
    answers = [
        ConnectionError(),
        (500, {}),
        error("TransactionInProgressException"),
        cancelled("None", "TransactionConflict"),
    ]
    dynamo, requests = scripted(*answers, cancelled("ThrottlingError"), (200, {}))
    dynamo.call("TransactWriteItems", {})
    tokens = [request["ClientRequestToken"] for request in requests]
    assert [tokens.index(token) for token in tokens] == [0, 0, 0, 0, 4, 5]


def test_a_transaction_in_progress_is_asked_about_again_after_five_seconds():
    clock, in_progress = Sleepless(), json.dumps(error("TransactionInProgressException")[1]).encode()
    transport = through_boto3(lambda operation, body: (400, in_progress) if clock.slept_ms < 5000 else (200, b"{}"))
    assert Dynamo(transport, clock).call("TransactWriteItems", {})["ResponseMetadata"]["HTTPStatusCode"] == 200


@pytest.mark.parametrize(
    ("answer", "raised", "tries"),
    [
        (error("ConditionalCheckFailedException"), Refused, 1),
        (cancelled("TransactionConflict", "ConditionalCheckFailed"), Refused, 1),
        (cancelled("None", "ValidationError"), DynamoError, 1),
        (error("AccessDeniedException"), DynamoError, 1),
        (error("TransactionConflictException"), Unavailable, 7),
        (error("ProvisionedThroughputExceededException"), Unavailable, 7),
    ],
)
def test_errors_are_retried_by_their_reason(answer, raised, tries):
    dynamo, requests = scripted(*[answer] * 10)
    with pytest.raises(raised):
        dynamo.call("UpdateItem", {})
    assert len(requests) == tries


def test_unprocessed_keys_and_empty_pages_with_a_successor_are_followed():
    a, b = (encode_item({"pk": "p", "sk": sk}) for sk in "ab")
    dynamo, _ = scripted(
        (200, {"Responses": {"t": [a]}, "UnprocessedKeys": {"t": {"Keys": [b]}}}),
        (200, {"Responses": {"t": [b]}, "UnprocessedKeys": {}}),
        (200, {"Items": [], "LastEvaluatedKey": a}),
        (200, {"Items": [b]}),
    )
    table = Table(dynamo, "t", Sleepless(), CallsInTurn(), RecordedTelemetry())
    assert list(table.get_many([("p", "a"), ("p", "b")])) == [("p", "a"), ("p", "b")]
    assert [item["sk"] for item in table.all("p")] == ["b"]


def test_a_query_that_sees_half_of_a_staff_change_waits_for_the_rest(world):
    def parts():
        return [item for item in world.table.items() if item["pk"]["S"] == "INTEGRATION#acme"]

    world.create()
    old = parts()
    world.admin.update("acme", name="renamed")
    dynamo, requests = scripted(
        (200, {"Items": [old[0], *parts()[1:]]}), (200, {"Responses": [{"Item": item} for item in parts()]})
    )
    assert (
        IntegrationStore(Table(dynamo, "t", Sleepless(), CallsInTurn(), RecordedTelemetry()))
        .snapshot("acme")
        .integration.name
        == "renamed"
    )
    assert len(requests) == 2


def test_an_item_from_a_later_release_is_refused_and_not_misread():
    dynamo, _ = scripted((200, {"Item": encode_item({"pk": "p", "sk": "s", "v": 4})}))
    with pytest.raises(Conflict, match="later release"):
        Table(dynamo, "t", Sleepless(), CallsInTurn(), RecordedTelemetry()).get(("p", "s"))


@pytest.fixture
def moto_aws(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        yield Aws(boto3.Session())


def test_a_secret_opens_only_for_its_own_integration(moto_aws):
    vault = Vault(moto_aws, moto_aws.kms.create_key()["KeyMetadata"]["Arn"])
    sealed = vault.seal("acme", "s3cret")
    assert vault.open("acme", sealed) == "s3cret"
    with pytest.raises(ClientError, match="InvalidCiphertext"):
        vault.open("other", sealed)


def test_an_alert_for_the_longest_id_reaches_a_subscriber(moto_aws):
    topic, queue = (
        moto_aws.sns.create_topic(Name="alerts")["TopicArn"],
        moto_aws.sqs.create_queue(QueueName="q")["QueueUrl"],
    )
    moto_aws.sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint="arn:aws:sqs:us-east-1:123456789012:q")
    Dispatcher(moto_aws, SimpleNamespace(alerts_arn=topic), "Live").alert(Alert("a" * 64, "a" * 200, "Why.", "doctor"))
    message = json.loads(moto_aws.sqs.receive_message(QueueUrl=queue)["Messages"][0]["Body"])
    assert len(message["Subject"]) == 99
    assert message["Message"].endswith("Why.\n\nNext: hookline doctor --stack Live\n")


@pytest.mark.parametrize("service", ["dynamodb", "kms", "s3", "sns", "sqs", "stepfunctions"])
def test_a_client_keeps_a_connection_for_each_thread(service):
    assert getattr(Aws(emulated.session()), service).meta.config.max_pool_connections == MAX_CALLS
