"""Calls to DynamoDB, tried again according to why they failed.

botocore's own retries are off. It retries neither kind of conflict, does not look at why a transaction was cancelled,
and may give up on one that can still commit.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any
from zlib import crc32

from botocore import exceptions, xform_name

from hookline.aws.clock import Clock
from hookline.model.errors import Unavailable

Transport = Callable[[str, dict[str, Any]], dict[str, Any]]
"""Makes one try of an operation. Binary values go as bytes, and come back in base64, as they do in a stream record.

Raises `ClientError` if the answer is an error, and `ConnectionError` if there is no answer that can be trusted.
"""

_MAX_TRIES = 7
_RECOVERY_MS = 5000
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
                # An earlier try may yet commit. DynamoDB needs five seconds to finish one whose coordinator failed.
                self._clock.sleep_ms(first_ms + _RECOVERY_MS - self._clock.now_ms())
            # The token makes it safe to repeat a transaction whose answer was lost. A cancelled one starts afresh.
            if operation == "TransactWriteItems" and problem == _CANCELLED:
                request = request | {"ClientRequestToken": self._clock.token()}
            try:
                return self._transport(operation, request)
            except ConnectionError as error:
                problem = str(error)
            except exceptions.ClientError as error:
                problem = _passing_error(operation, error.response)
        raise Unavailable(f"DynamoDB {operation} failed {_MAX_TRIES} times, last with {problem}")


def _passing_error(operation: str, error: Mapping[str, Any]) -> str:
    """Returns the error's code if the call is worth another try, and raises otherwise."""
    if (status := error["ResponseMetadata"]["HTTPStatusCode"]) >= 500:
        return f"HTTP {status}"
    code: str = error["Error"]["Code"]
    reasons = {reason.get("Code", "None") for reason in error.get("CancellationReasons", [])}
    if code == "ConditionalCheckFailedException" or "ConditionalCheckFailed" in reasons:
        raise Refused
    if code in _PASSING or (code == _CANCELLED and reasons <= _PASSING_REASONS):
        return code
    raise DynamoError(f"{operation}: {code}: {error['Error'].get('Message')}")


def lasting_errors(answer: Mapping[str, Any]) -> list[DynamoError]:
    """Returns each kind of error among a batch's statements that is neither a failed condition nor a passing one."""
    errors = {each["Error"]["Code"]: each["Error"].get("Message") for each in answer["Responses"] if "Error" in each}
    lasting = (
        errors.keys() - _PASSING_REASONS - {"ConditionalCheckFailed", "RequestLimitExceeded", "InternalServerError"}
    )
    return [DynamoError(f"BatchExecuteStatement: {code}: {errors[code]}") for code in sorted(lasting)]


class ClientTransport:
    """A `Transport` on boto3's low-level client. It changes how the client reads answers, so give it its own."""

    def __init__(self, client: Any) -> None:
        self._client = client
        client.meta.events.register("before-parse.dynamodb", _read_answer)

    def __call__(self, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        try:
            answer: dict[str, Any] = getattr(self._client, xform_name(operation))(**request)
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise ConnectionError(type(error).__name__) from error
        return answer


def _read_answer(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object) -> None:
    """Checks a body before botocore parses it, and parses a successful one in botocore's place.

    botocore looks at the checksum only to decide on a retry. In standard mode it returns a corrupt body once its tries
    are spent, and in legacy mode it parses the body first. Its parser takes a body that is not JSON for an empty
    answer, which would read as a missing item, and it spends CPU on the service's model for every attribute.

    botocore has no public way to replace its parser, so this empties the body that the parser is about to read.
    `test_dynamo_connection.py` proves that for the version in `uv.lock`, which is the one in the bundle.
    """
    body, checksum = response_dict["body"], response_dict["headers"].get("x-amz-crc32")
    if checksum is not None and checksum != str(crc32(body)):
        raise ConnectionError("an answer that fails its checksum")
    if response_dict["status_code"] == 200:
        try:
            customized_response_dict.update(json.loads(body))
        except ValueError:
            raise ConnectionError("an answer that is not JSON") from None
        response_dict["body"] = b""
