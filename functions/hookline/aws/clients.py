"""boto3 clients, made on first use, with timeouts that fit inside a Lambda invocation."""

from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, cast

import boto3
from botocore.config import Config

from hookline.aws.threads import MAX_CALLS

if TYPE_CHECKING:
    from types_boto3_kms import KMSClient
    from types_boto3_lambda import LambdaClient
    from types_boto3_s3 import S3Client
    from types_boto3_sns import SNSClient
    from types_boto3_sqs import SQSClient
    from types_boto3_stepfunctions import SFNClient

SERVICES = ("dynamodb", "dynamodbstreams", "kms", "lambda", "s3", "sns", "sqs", "stepfunctions")
"""The services that the functions call. The bundle keeps botocore's models of these alone."""

_QUICK = Config(
    connect_timeout=2,
    read_timeout=5,
    max_pool_connections=MAX_CALLS,
    retries={"mode": "standard", "total_max_attempts": 4},
)
_ONCE = Config(connect_timeout=2, read_timeout=15, retries={"total_max_attempts": 1})
_DYNAMODB = Config(
    connect_timeout=2,
    read_timeout=4,
    max_pool_connections=MAX_CALLS,
    retries={"mode": "standard", "total_max_attempts": 1},  # The store retries, by its own rules.
    parameter_validation=False,  # The store builds every request, and DynamoDB checks it anyway.
    user_agent="hookline",  # botocore would build its own, which is long, twice for every call.
    account_id_endpoint_mode="disabled",  # A firewall then has one host name to allow, whatever the credentials.
)


class Aws:
    def __init__(self, session: boto3.Session) -> None:
        self.session = session
        self._making_client = Lock()

    @cached_property
    def dynamodb(self) -> Any:
        return self._client("dynamodb", _DYNAMODB)

    @cached_property
    def kms(self) -> "KMSClient":
        return cast("KMSClient", self._client("kms", _QUICK))

    @cached_property
    def s3(self) -> "S3Client":
        return cast("S3Client", self._client("s3", _QUICK))

    @cached_property
    def sns(self) -> "SNSClient":
        return cast("SNSClient", self._client("sns", _QUICK))

    @cached_property
    def sqs(self) -> "SQSClient":
        return cast("SQSClient", self._client("sqs", _QUICK))

    @cached_property
    def stepfunctions(self) -> "SFNClient":
        return cast("SFNClient", self._client("stepfunctions", _QUICK))

    @cached_property
    def streams(self) -> Any:
        return self._client("dynamodbstreams", _QUICK)

    @cached_property
    def functions(self) -> "LambdaClient":
        return cast("LambdaClient", self._client("lambda", _ONCE))

    def _client(self, service: Any, config: Config) -> Any:
        """Makes a client under a lock, because threads may share a client but not the session that makes it."""
        assert service in SERVICES
        with self._making_client:
            return self.session.client(service, config=config)
