"""The functions' DynamoDB client, on a real socket."""

import json
import os
import socket
import ssl
from zlib import crc32

import boto3
import pytest
import trustme

from hookline.aws import clients as aws
from hookline.model.errors import Unavailable
from hookline.store.dynamo import ClientTransport, Dynamo
from hookline.store.table import Table
from tests.support.doubles import CallsInTurn, RecordedTelemetry
from tests.support.hostile import hostile, says
from tests.support.sleepless import Sleepless

ITEM = {"pk": "p", "sk": "s", "payload": b"\x00\xff"}
BODY = json.dumps({"Item": {"pk": {"S": "p"}, "sk": {"S": "s"}, "payload": {"B": "AP8="}}}).encode()
REFUSAL = b'{"__type": "#ConditionalCheckFailedException"}'


def answer(body, status=200, checksum_of=None):
    checksum = f"x-amz-crc32: {crc32(checksum_of)}\r\n" if checksum_of else ""
    return f"HTTP/1.1 {status} -\r\n{checksum}Content-Length: {len(body)}\r\n\r\n".encode() + body


GOOD = answer(BODY, checksum_of=BODY)
FAULTS = {
    "a closed connection": (says(b"", close=True), "ConnectionClosedError"),
    "half an answer": (says(GOOD[:-20], close=True), "ConnectionClosedError"),
    "a 500": (says(answer(b'{"__type": "#InternalServerError"}', 500)), "HTTP 500"),
    "a 503 that is not JSON": (says(answer(b"Service Unavailable", 503)), "HTTP 503"),
    "a changed value": (says(answer(BODY.replace(b"AP8=", b"AP4="), checksum_of=BODY)), "checksum"),
    "bytes that are not text": (says(answer(b"\xff" + BODY[1:], checksum_of=BODY)), "checksum"),
    "a corrupt refusal": (says(answer(REFUSAL, 400, checksum_of=BODY)), "checksum"),
    "a 200 that is not JSON": (says(answer(b"<html>Welcome</html>")), "not JSON"),
}


@pytest.fixture
def table_at(monkeypatch):
    def connect(port, scheme="http"):
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"{scheme}://127.0.0.1:{port}")
        client, clock = aws.Aws(boto3.Session()).dynamodb, Sleepless()
        return Table(Dynamo(ClientTransport(client), clock), "table", clock, CallsInTurn(), RecordedTelemetry())

    return connect


def in_turn(*scripts):
    left = iter(scripts)
    return lambda wire: next(left)(wire)


def test_botocore_does_not_parse_a_successful_answer(monkeypatch):
    unparsable = {"Item": {"payload": {"B": "a"}}}  # botocore would fail to decode this as base64.
    with hostile(says(answer(json.dumps(unparsable).encode()))) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
        call = ClientTransport(aws.Aws(boto3.Session()).dynamodb)
        assert call("GetItem", {"TableName": "table", "Key": {"pk": {"S": "p"}}})["Item"] == unparsable["Item"]


def test_signed_calls_share_a_connection(table_at):
    with hostile(says(GOOD)) as server:
        table = table_at(server.port)
        assert [table.get(("p", "s")) for _ in range(3)] == [ITEM] * 3
    assert server.connections == 1
    assert all("Authorization: AWS4-HMAC-SHA256 Credential=test/" in head for head in server.requests)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_answer_is_never_used_and_only_our_loop_tries_again(table_at, monkeypatch, fault):
    monkeypatch.setenv("AWS_RETRY_MODE", "legacy")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "3")
    script, problem = FAULTS[fault]
    with hostile(in_turn(script, says(GOOD), *[script] * 7)) as server:
        table = table_at(server.port)
        assert table.get(("p", "s")) == ITEM
        with pytest.raises(Unavailable, match=f"failed 7 times, last with .*{problem}"):
            table.get(("p", "s"))
    assert len(server.requests) == 2 + 7


def test_an_answer_that_never_comes_is_asked_for_again(table_at, monkeypatch):
    monkeypatch.setattr(aws, "_DYNAMODB", aws._DYNAMODB.merge(aws.Config(read_timeout=0.5)))
    with hostile(in_turn(says(b""), *[says(GOOD)] * 6)) as server:
        assert table_at(server.port).get(("p", "s")) == ITEM
    assert server.connections > 1


def test_a_refused_connection_is_tried_again(table_at):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="failed 7 times, last with EndpointConnectionError"):
            table_at(deaf.getsockname()[1]).get(("p", "s"))


def test_a_private_authority_is_trusted_once_aws_ca_bundle_names_it(table_at, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with authority.cert_pem.tempfile() as ca_file, hostile(says(GOOD), tls) as server:
        with pytest.raises(Unavailable, match="SSLError"):
            table_at(server.port, "https").get(("p", "s"))
        assert server.requests == []
        monkeypatch.setenv("AWS_CA_BUNDLE", ca_file)
        assert table_at(server.port, "https").get(("p", "s")) == ITEM


def test_calls_go_through_the_proxy_that_the_environment_names(table_at, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with hostile(says(GOOD)) as endpoint, hostile(says(GOOD)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.port}")
        assert table_at(endpoint.port).get(("p", "s")) == ITEM
    assert proxy.requests[0].startswith(f"POST http://127.0.0.1:{endpoint.port}/ ")
    assert endpoint.connections == 0
