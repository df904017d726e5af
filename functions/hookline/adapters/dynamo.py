"""DynamoDB's JSON protocol, with Hookline's retry rules.

A delivery is two writes and little else, so the cost of a call is the cost of the sender. botocore signs, and supplies
the endpoint and credentials; its model-driven marshalling, which is most of a call's CPU time, is left out.
"""

import json
from collections.abc import Callable
from typing import Any

import boto3
import certifi
import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from hookline.adapters.clock import Clock
from hookline.core.errors import Unavailable

Transport = Callable[[str, bytes], tuple[int, bytes]]
"""Sends an operation's request body, and returns the status and body. Raises `ConnectionError` if there is none."""

_MAX_TRIES = 7
_PASSING = {
    *("ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded"),
    *("TransactionConflictException", "TransactionInProgressException"),
}
_PASSING_REASONS = {"None", "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}


class Refused(Exception):
    """A write's condition failed: read again. It may be that an earlier try of the same write went through."""


class DynamoError(Exception):
    """An error that trying again would not mend."""


class Dynamo:
    def __init__(self, transport: Transport, clock: Clock) -> None:
        self._transport = transport
        self._clock = clock

    def call(self, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        problem = "TransactionCanceledException"
        for tries in range(_MAX_TRIES):
            if tries:
                self._clock.back_off(tries)
            # The token makes it safe to repeat a transaction whose answer was lost. A cancelled one starts afresh.
            if operation == "TransactWriteItems" and problem == "TransactionCanceledException":
                request = request | {"ClientRequestToken": self._clock.token()}
            try:
                status, body = self._transport(operation, json.dumps(request, separators=(",", ":")).encode())
            except ConnectionError as error:
                problem = str(error)
                continue
            if status == 200:
                answer: dict[str, Any] = json.loads(body)
                return answer
            problem = f"HTTP {status}" if status >= 500 else _passing_error(operation, json.loads(body))
        raise Unavailable(f"DynamoDB {operation} failed {_MAX_TRIES} times, last with {problem}")


def _passing_error(operation: str, error: dict[str, Any]) -> str:
    """The error's code, if it is worth another try. Otherwise raises."""
    code: str = error.get("__type", "").rpartition("#")[2]
    reasons = {reason.get("Code", "None") for reason in error.get("CancellationReasons", [])}
    if code == "ConditionalCheckFailedException" or "ConditionalCheckFailed" in reasons:
        raise Refused
    if code in _PASSING or (code == "TransactionCanceledException" and reasons <= _PASSING_REASONS):
        return code
    raise DynamoError(f"{operation}: {code}: {error.get('message') or error.get('Message')}")


class SignedTransport:
    def __init__(self, session: boto3.Session) -> None:
        meta = session.client("dynamodb").meta
        credentials = session.get_credentials()
        if credentials is None:
            raise DynamoError("no AWS credentials were found")
        self._credentials = credentials
        self._region = meta.region_name
        self._url = meta.endpoint_url + "/"
        pools = urllib3.PoolManager(timeout=urllib3.Timeout(connect=2, read=4), retries=False, ca_certs=certifi.where())
        self._pool = pools.connection_from_url(self._url)

    def __call__(self, operation: str, body: bytes) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/x-amz-json-1.0", "X-Amz-Target": f"DynamoDB_20120810.{operation}"}
        request = AWSRequest("POST", self._url, headers, body)
        SigV4Auth(self._credentials.get_frozen_credentials(), "dynamodb", self._region).add_auth(request)
        try:
            response = self._pool.urlopen("POST", "/", body, dict(request.headers.items()), redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(type(error).__name__) from error
        return response.status, response.data
