"""What holds Hookline's data. All of it outlives the stack, and no upgrade may change these constructs' ids."""

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from constructs import Construct

from hookline.cdk.findings import acknowledge
from hookline.store import schema
from hookline.store.table import RESOURCE_INDEX

# Under plain RETAIN, each first deploy that fails would leave an empty table, key and bucket behind.
_KEPT = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE


class Storage(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        table: dynamodb.ITable | None,
        key: kms.IKey | None,
        retention_days: int,
        tls_only: bool,
    ) -> None:
        super().__init__(scope, id)
        self.key = key or self._key()
        self.table = table or self._table()
        # The bucket has no versions, so that what is erased is gone.
        self.rejected = s3.Bucket(
            self,
            "Rejected",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=tls_only,
            lifecycle_rules=[s3.LifecycleRule(expiration=Duration.days(retention_days))],
            removal_policy=_KEPT,
        )
        acknowledge(self.rejected, "S1", "Only Hookline's functions are granted the bucket; staff go through the API.")

    def _key(self) -> kms.IKey:
        # Secrets have a key of their own, so that the right to read the table is not enough to decrypt them.
        return kms.Key(
            self,
            "Key",
            description="Encrypts Hookline's signing secrets and staff headers",
            enable_key_rotation=True,
            removal_policy=_KEPT,
        )

    def _table(self) -> dynamodb.ITable:
        table = dynamodb.Table(
            self,
            "Table",
            partition_key=_text(schema.PARTITION_KEY),
            sort_key=_text(schema.SORT_KEY),
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            encryption=dynamodb.TableEncryption.AWS_MANAGED,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            stream=dynamodb.StreamViewType.NEW_IMAGE,
            time_to_live_attribute=schema.EXPIRY,
            removal_policy=_KEPT,
        )
        table.add_global_secondary_index(
            index_name=RESOURCE_INDEX,
            partition_key=_text(schema.RESOURCE),
            sort_key=_text(schema.PARTITION_KEY),
            projection_type=dynamodb.ProjectionType.KEYS_ONLY,
        )
        return table


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)
