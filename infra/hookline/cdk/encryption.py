"""Puts the company's key on all that holds Hookline's data, and lets each writer and reader use it.

The key is set on the CloudFormation resources. CDK's own way would also grant each role the whole key, with wildcards.
None of these properties makes CloudFormation replace its resource.
"""

from collections.abc import Sequence

from aws_cdk import Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from hookline.model.encryption import USING, needs

_KEY_REUSE_SECONDS = 3600
"""How long SQS keeps a data key. Each sender of messages would otherwise pay for a call to KMS every five minutes."""


def encrypt(scope: Construct, key: kms.IKey, users: Sequence[iam.IGrantable]) -> None:
    """Encrypts the table, queues, bucket and logs under `scope`. The alert topic takes the key when it is made."""
    stack = Stack.of(scope)
    for resource in scope.node.find_all():
        _set_key(resource, key.key_arn)
    # A role may use the key only through these services, so it gains no way to read a secret, whichever key that has.
    services = [f"{service}.{stack.region}.amazonaws.com" for service in ("dynamodb", "logs", "s3", "sqs")]
    for user in users:
        through = {"StringEquals": {"kms:ViaService": services}}
        user.grant_principal.add_to_principal_policy(
            iam.PolicyStatement(actions=list(USING), resources=[key.key_arn], conditions=through)
        )
    groups = stack.format_arn(service="logs", resource="log-group:*")
    for service, actions in needs(stack.region).items():
        for_logs = {"ArnLike": {"kms:EncryptionContext:aws:logs:arn": groups}} if service.startswith("logs.") else None
        statement = iam.PolicyStatement(
            principals=[iam.ServicePrincipal(service)], actions=list(actions), resources=["*"], conditions=for_logs
        )
        # This does nothing to an imported key, whose owner must add the statements. `doctor` checks that.
        key.add_to_resource_policy(statement, True)


def _set_key(resource: object, arn: str) -> None:
    match resource:
        case dynamodb.CfnTable():
            resource.sse_specification = dynamodb.CfnTable.SSESpecificationProperty(
                sse_enabled=True, sse_type="KMS", kms_master_key_id=arn
            )
        case sqs.CfnQueue():
            resource.sqs_managed_sse_enabled, resource.kms_master_key_id = None, arn
            resource.kms_data_key_reuse_period_seconds = _KEY_REUSE_SECONDS
        case logs.CfnLogGroup():
            resource.kms_key_id = arn
        case s3.CfnBucket():
            default = s3.CfnBucket.ServerSideEncryptionByDefaultProperty(sse_algorithm="aws:kms", kms_master_key_id=arn)
            rule = s3.CfnBucket.ServerSideEncryptionRuleProperty(
                server_side_encryption_by_default=default, bucket_key_enabled=True
            )
            resource.bucket_encryption = s3.CfnBucket.BucketEncryptionProperty(
                server_side_encryption_configuration=[rule]
            )
