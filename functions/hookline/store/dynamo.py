"""DynamoDB's JSON protocol, with Hookline's retry rules.

A delivery is two writes and little else, so the cost of a call is the cost of the sender. botocore signs, and supplies
the endpoint and credentials; its model-driven marshalling, which is most of a call's CPU time, is left out.
"""

import json
import ssl
import time
from collections.abc import Callable
from functools import lru_cache
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

import boto3
import certifi
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from hookline.platform.clock import Clock
from hookline.platform.errors import Unavailable

Transport = Callable[[str, bytes], tuple[int, bytes]]
"""Sends an operation's request body, and returns the status and body. Raises `ConnectionError` if there is none."""

_MAX_TRIES = 7
_RECOVERY_MS = 5000
_TIMEOUT_SECONDS = 4
_SIGNATURE_REUSE_SECONDS = 10  # AWS accepts one for five minutes.
_CANCELLED = "TransactionCanceledException"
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
        problem, first_ms = _CANCELLED, self._clock.now_ms()
        for tries in range(_MAX_TRIES):
            if tries:
                self._clock.back_off(tries)
            if tries == _MAX_TRIES - 1 and operation == "TransactWriteItems":
                # It may yet commit, and DynamoDB needs five seconds to finish one whose coordinator has failed.
                self._clock.sleep_ms(first_ms + _RECOVERY_MS - self._clock.now_ms())
            # The token makes it safe to repeat a transaction whose answer was lost. A cancelled one starts afresh.
            if operation == "TransactWriteItems" and problem == _CANCELLED:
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
    if code in _PASSING or (code == _CANCELLED and reasons <= _PASSING_REASONS):
        return code
    raise DynamoError(f"{operation}: {code}: {error.get('message') or error.get('Message')}")


class SignedTransport:
    """One kept-alive connection, for one thread."""

    def __init__(self, session: boto3.Session) -> None:
        meta = session.client("dynamodb").meta
        credentials = session.get_credentials()
        if credentials is None:
            raise DynamoError("no AWS credentials were found")
        self._credentials = credentials
        self._region = meta.region_name
        self._url = meta.endpoint_url + "/"
        self._connection = _connection(self._url)
        # Every other call of a sender is the same read, and signing it is a third of its cost.
        self._headers = lru_cache(maxsize=2)(self._sign)

    def __call__(self, operation: str, body: bytes) -> tuple[int, bytes]:
        headers = self._headers(operation, body, int(time.time()) // _SIGNATURE_REUSE_SECONDS)
        try:
            self._connection.request("POST", "/", body, headers)
            response = self._connection.getresponse()
            return response.status, response.read()
        except (OSError, HTTPException) as error:
            self._connection.close()  # The next request opens it again.
            raise ConnectionError(type(error).__name__) from error

    def _sign(self, operation: str, body: bytes, period: int) -> dict[str, str]:
        """`period` is only part of the cache's key."""
        headers = {"Content-Type": "application/x-amz-json-1.0", "X-Amz-Target": f"DynamoDB_20120810.{operation}"}
        request = AWSRequest("POST", self._url, headers, body)
        SigV4Auth(self._credentials.get_frozen_credentials(), "dynamodb", self._region).add_auth(request)
        return dict(request.headers.items())


def _connection(url: str) -> HTTPConnection:
    parts = urlsplit(url)
    if parts.scheme == "http":
        return HTTPConnection(parts.netloc, timeout=_TIMEOUT_SECONDS)
    tls = ssl.create_default_context(cafile=certifi.where())
    return HTTPSConnection(parts.netloc, timeout=_TIMEOUT_SECONDS, context=tls)
