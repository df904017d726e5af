"""Grants each function its IAM permissions, all in one place."""

from collections.abc import Mapping, Sequence
from typing import Any

from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns

from hookline.cdk.findings import acknowledge_wildcard
from hookline.cdk.functions import Functions
from hookline.cdk.messaging import Messaging
from hookline.cdk.storage import Storage
from hookline.store import schema
from hookline.store.schema import Partition
from hookline.store.table import RESOURCE_INDEX

_READ = ("GetItem", "BatchGetItem", "Query")  # GetItem also permits TransactGetItems.
_WRITE = ("PutItem", "UpdateItem", "DeleteItem")
_MEND = (*_WRITE, "ConditionCheckItem")
_READ_STREAM = ("GetShardIterator", "GetRecords")
_SENDING = (Partition.LOG, Partition.RETRY, Partition.LINE, Partition.DEAD)
_RECORDING = (
    *(Partition.INTEGRATION, Partition.LOG, Partition.IDEMPOTENCY_KEY),
    *(Partition.STATE, Partition.SUBJECT, Partition.JOBS),
)


def grant_functions(
    functions: Functions, storage: Storage, messaging: Messaging, topic: sns.ITopic, topic_key: kms.IKey | None
) -> None:
    """Grants the functions their rights. Consuming a queue and writing logs are granted where they are made."""
    _grant_table(functions, storage)
    _grant_partners(functions, storage.table.table_arn)
    for function in (functions.partner_changes, functions.worker):
        _allow(function, "kms", ["Encrypt"], storage.key.key_arn)
    for function in (functions.sender, functions.staff_api):
        _allow(function, "kms", ["Encrypt", "Decrypt"], storage.key.key_arn)

    for function in (functions.ingest, functions.sweeper):
        _allow_objects(function, storage.rejected, ["PutObject", "DeleteObject"])
    for function in (functions.worker, functions.staff_api):
        _allow_objects(function, storage.rejected, ["GetObject", "PutObject", "DeleteObject"])
    for function in (functions.worker, functions.staff_api, functions.sweeper):
        _allow(function, "s3", ["ListBucket"], storage.rejected.bucket_arn)

    for function in (functions.relay, functions.sweeper):
        _allow(function, "sqs", ["SendMessage"], messaging.bulk_wakeups.queue_arn, messaging.jobs.queue_arn)
    _allow(functions.relay, "sqs", ["SendMessage"], messaging.wakeups.queue_arn)
    draining = ["GetQueueAttributes", "ReceiveMessage", "DeleteMessage"]
    _allow(functions.sweeper, "sqs", draining, messaging.lanes_dead.queue_arn, messaging.intake_dead.queue_arn)
    _allow(functions.sweeper, "sqs", ["SendMessage"], messaging.lanes.queue_arn)
    if messaging.slow_wakeups:
        _allow(functions.sender, "sqs", ["SendMessage"], messaging.slow_wakeups.queue_arn)
    _allow(functions.relay, "states", ["StartExecution"], messaging.timer.state_machine_arn)
    _allow(functions.relay, "sns", ["Publish"], topic.topic_arn)
    _allow_topic_key(functions.relay, topic_key)

    live = [queue.queue_arn for queue in (messaging.lanes, messaging.intake, messaging.wakeups, messaging.jobs)]
    dead = [queue.queue_arn for queue in messaging.dead_letter_queues.values()]
    _allow(functions.staff_api, "sqs", ["SendMessage"], *live)
    _allow(functions.staff_api, "sqs", ["ReceiveMessage", "DeleteMessage"], *dead)


def grant_for_emulator(functions: Functions) -> None:
    """The emulator checks a batch of statements by its name alone, where AWS checks `PartiQLUpdate` on the table."""
    for function in (functions.sender, functions.worker):
        _allow(function, "dynamodb", ["BatchExecuteStatement"], "*")


def grant_state_provider(functions: Functions, provider: lambda_.IFunction) -> None:
    _allow(functions.staff_api, "lambda", ["InvokeFunction"], provider.function_arn)


def _grant_table(functions: Functions, storage: Storage) -> None:
    table, stream = storage.table.table_arn, storage.table.table_stream_arn or ""
    for function in functions.all:
        if function is not functions.partner_changes:
            _allow(function, "dynamodb", _READ, table)
    for function, actions, partitions in (
        (functions.ingest, _WRITE, (*_RECORDING, Partition.POSITION, Partition.AUDIENCES, Partition.DEFERRED)),
        (functions.sender, _WRITE, (Partition.INTEGRATION, *_SENDING)),
        (functions.sender, ("PartiQLUpdate",), (Partition.LOG,)),
        (functions.sender, ("PutItem",), (Partition.JOBS, Partition.NOTE)),
        (functions.sender, ("ConditionCheckItem",), (Partition.INTEGRATION,)),
        (functions.worker, ("PartiQLUpdate",), (Partition.LOG,)),
        (functions.worker, _MEND, (*_RECORDING, Partition.RETRY, Partition.LINE, Partition.DEAD, Partition.DIRECTORY)),
        (functions.worker, ("DeleteItem",), (Partition.AUDIENCE, Partition.JOINED)),
        (functions.worker, ("DeleteItem",), (Partition.TRACE, Partition.TOTALS, Partition.NOTE)),
        (functions.worker, ("PutItem",), (Partition.JOINED,)),
        (functions.sweeper, _MEND, (Partition.DIRECTORY, Partition.FINDINGS, Partition.INTEGRATION, *_SENDING)),
        (functions.sweeper, ("UpdateItem",), (Partition.SUBJECT,)),
        (functions.sweeper, ("PutItem",), (Partition.JOBS, Partition.IDEMPOTENCY_KEY, Partition.TOTALS)),
        (functions.staff_api, ("ConditionCheckItem",), (Partition.INTEGRATION, Partition.STATE)),
    ):
        _allow(function, "dynamodb", actions, table, conditions=_only(*(each.pattern for each in partitions)))
    _allow(functions.staff_api, "dynamodb", _WRITE, table)
    for function in (functions.staff_api, functions.sweeper, functions.partner_api):
        _allow(function, "dynamodb", ["Query"], f"{table}/index/{RESOURCE_INDEX}")
    _allow(functions.staff_api, "dynamodb", _READ_STREAM, stream)
    _allow(functions.relay, "dynamodb", ["DescribeStream", *_READ_STREAM], stream)
    _allow(functions.relay, "dynamodb", ["ListStreams"], "*")
    acknowledge_wildcard(_role(functions.relay), "*", "dynamodb:ListStreams cannot be limited to a resource.")


def _grant_partners(functions: Functions, table: str) -> None:
    """Limits the two functions that outsiders reach. IAM cannot tell partners apart, but can protect staff's data."""
    reader, changer = functions.partner_api, functions.partner_changes
    integrations = Partition.INTEGRATION.pattern
    endpoints = f"{integrations}.*"
    credentials = (Partition.API_KEY.pattern, Partition.LINK.pattern)
    for function, actions, patterns in (
        (reader, ("UpdateItem",), (integrations,)),
        (changer, ("GetItem", "Query"), (integrations, *credentials, Partition.CHANGES.pattern)),
        (changer, ("GetItem",), (Partition.CATALOG.pattern,)),
        (changer, ("UpdateItem", "ConditionCheckItem"), (integrations,)),
        (
            changer,
            ("PutItem",),
            (endpoints, Partition.CHANGES.pattern, Partition.DIRECTORY.pattern, Partition.JOBS.pattern),
        ),
    ):
        _allow(function, "dynamodb", actions, table, conditions=_only(*patterns))
    of_a_main_one = {"ForAnyValue:StringNotLike": {"dynamodb:LeadingKeys": [endpoints]}}
    for function, action, attributes, where in (
        (reader, "UpdateItem", (*schema.STAFF_SETTINGS, *schema.PARTNERS_SETTINGS), {}),
        (changer, "UpdateItem", schema.STAFF_SETTINGS, {}),
        (changer, "UpdateItem", (schema.DELETING,), of_a_main_one),
        (changer, "PutItem", schema.NEVER_INHERITED, {}),
        (changer, "PutItem", (schema.PAYLOAD,), {}),  # A job with a payload would publish an event.
    ):
        _deny(
            function, [action], table, {"ForAnyValue:StringEquals": {"dynamodb:Attributes": list(attributes)}, **where}
        )
    # A write could otherwise read back an item that the function may not read, such as a fan-out with its payload.
    asking_back = {"StringEquals": {"dynamodb:ReturnValues": ["ALL_OLD", "ALL_NEW", "UPDATED_OLD", "UPDATED_NEW"]}}
    _deny(changer, ["PutItem", "UpdateItem"], table, asking_back)


def _deny(function: lambda_.Function, actions: Sequence[str], table: str, conditions: Mapping[str, Any]) -> None:
    qualified = [f"dynamodb:{action}" for action in actions]
    function.add_to_role_policy(
        iam.PolicyStatement(effect=iam.Effect.DENY, actions=qualified, resources=[table], conditions=conditions)
    )


def _only(*patterns: str) -> dict[str, Any]:
    return {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": list(patterns)}}


def _allow_objects(function: lambda_.Function, bucket: s3.Bucket, actions: Sequence[str]) -> None:
    objects = bucket.arn_for_objects("rejected/*")
    _allow(function, "s3", actions, objects)
    acknowledge_wildcard(_role(function), objects, "Each rejected event is its own object.")


def _allow_topic_key(function: lambda_.Function, key: kms.IKey | None) -> None:
    """A topic that is brought along does not say which key encrypts it, so then any is allowed, through SNS."""
    through_sns = {"StringEquals": {"kms:ViaService": f"sns.{Stack.of(function).region}.amazonaws.com"}}
    _allow(function, "kms", ["Decrypt", "GenerateDataKey"], key.key_arn if key else "*", conditions=through_sns)
    if key is None:
        acknowledge_wildcard(_role(function), "*", "The alert topic's key is not known, and is used only through SNS.")


def _allow(
    function: lambda_.Function,
    service: str,
    actions: Sequence[str],
    *arns: str,
    conditions: Mapping[str, Any] | None = None,
) -> None:
    qualified = [f"{service}:{action}" for action in actions]
    function.add_to_role_policy(iam.PolicyStatement(actions=qualified, resources=list(arns), conditions=conditions))


def _role(function: lambda_.Function) -> iam.IRole:
    assert function.role
    return function.role
