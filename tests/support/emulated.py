"""ministack's services, answering in this process."""

import io
import json
from base64 import b64encode
from functools import cache
from importlib import import_module
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import uuid4
from zlib import crc32

import boto3
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError
from ministack.services import dynamodb, sqs
from urllib3 import HTTPResponse

from hookline.aws.clients import Aws
from hookline.store.dynamo import ClientTransport
from hookline.store.schema import signal_of

TABLE_SHAPE = {
    "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
    "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk", "resource")],
    "GlobalSecondaryIndexes": [
        {
            "IndexName": "by-resource",
            "KeySchema": [
                {"AttributeName": "resource", "KeyType": "HASH"},
                {"AttributeName": "pk", "KeyType": "RANGE"},
            ],
            "Projection": {"ProjectionType": "KEYS_ONLY"},
        }
    ],
    "BillingMode": "PAY_PER_REQUEST",
}

# ministack parses an expression again for every item that it looks at. Both functions are pure.
dynamodb._tokenize = cache(dynamodb._tokenize)
dynamodb._condition_syntax_error = cache(dynamodb._condition_syntax_error)


def _finish(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("the emulator tried to wait")


def _transport(service, prefix, operation, body):
    headers = {"x-amz-target": f"{prefix}.{operation}", "content-type": "application/x-amz-json-1.0"}
    status, _, answer = _finish(service.handle_request("POST", "/", headers, body, {}))
    return status, answer


def _accepted(status, answer):
    assert status == 200, answer
    return json.loads(answer)


def dynamo_transport(operation, body):
    return _transport(dynamodb, "DynamoDB_20120810", operation, body)


def dynamo(operation, **request):
    return _accepted(*dynamo_transport(operation, json.dumps(request).encode()))


def queues(operation, **request):
    """For what AWS itself does with a queue, which needs no boto3."""
    return _accepted(*_transport(sqs, "AmazonSQS", operation, json.dumps(request).encode()))


class EmulatedTable:
    def __init__(self):
        self.name = f"table-{uuid4().hex}"
        stream = {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}
        created = dynamo("CreateTable", TableName=self.name, StreamSpecification=stream, **TABLE_SHAPE)
        self.stream_arn = created["TableDescription"]["LatestStreamArn"]
        self._position = 0

    def new_signalling_records(self):
        """What the relay's stream filter would let through since the last call."""
        end = dynamodb.stream_end_position(self.name)
        if end == self._position:
            return []
        start, self._position = max(self._position, dynamodb.stream_start_position(self.name)), end
        return [record for record in dynamodb.stream_records_since(self.name, start, end - start) if signal_of(record)]

    def items(self):
        page = dynamo("Scan", TableName=self.name)
        items = page["Items"]
        while "LastEvaluatedKey" in page:
            page = dynamo("Scan", TableName=self.name, ExclusiveStartKey=page["LastEvaluatedKey"])
            items += page["Items"]
        return items

    def drop(self):
        dynamodb.drop_stream_records(self.name)
        dynamodb._txn_idempotency.clear()  # A seed that is run again draws the same request tokens.
        dynamo("DeleteTable", TableName=self.name)


@cache
def session():
    """A boto3 session whose requests are built and checked by botocore, and never reach a socket."""
    made = boto3.Session()
    for prefix in ("sqs", "kms", "s3", "dynamodb-streams", "eventbridge"):
        module = prefix.replace("-", "_")
        made.events.register(f"before-send.{prefix}", _answerer(import_module(f"ministack.services.{module}")))
    # On a clock that stands still, a long poll would never end.
    made.events.register("before-parameter-build.sqs", lambda params, **_: params.pop("WaitTimeSeconds", None))
    return made


def _answerer(service):
    def answer(request, **_):
        url = urlsplit(request.url)
        headers = {name.lower(): v.decode() if isinstance(v, bytes) else v for name, v in request.headers.items()}
        body = request.body.read() if hasattr(request.body, "read") else request.body or b""
        query = parse_qs(url.query, keep_blank_values=True)
        status, headers, body = _finish(service.handle_request(request.method, unquote(url.path), headers, body, query))
        return _response(request, status, headers, body if isinstance(body, bytes) else body.encode())

    return answer


def through_boto3(answer):
    """The functions' own transport and client. `answer(operation, body)` gives the status and body of each answer."""

    def send(request, event_name, **_):
        compact = json.dumps(json.loads(request.body), separators=(",", ":")).encode()
        status, body = answer(event_name.rpartition(".")[2], compact)
        return _response(request, status, {"x-amz-crc32": str(crc32(body))}, body)

    client = Aws(session()).dynamodb
    client.meta.events.register("before-send.dynamodb", send)
    return ClientTransport(client)


def past_boto3(answer):
    """Like `through_boto3`, without the millisecond that each call spends in botocore."""

    def transport(operation, request):
        text = json.dumps(request, separators=(",", ":"), default=lambda binary: b64encode(binary).decode())
        status, body = answer(operation, text.encode())
        parsed = json.loads(body)
        if status == 200:
            return parsed
        error = {"Code": parsed.get("__type", "").rpartition("#")[2], "Message": parsed.get("message")}
        raise ClientError(parsed | {"Error": error, "ResponseMetadata": {"HTTPStatusCode": status}}, operation)

    return transport


def _response(request, status, headers, body):
    return AWSResponse(request.url, status, headers, HTTPResponse(io.BytesIO(body), preload_content=False))
