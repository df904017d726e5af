"""The log groups."""

from typing import cast

from aws_cdk import RemovalPolicy
from aws_cdk import aws_logs as logs
from constructs import Construct

RETENTION_DAYS = (
    1,
    3,
    5,
    7,
    14,
    30,
    60,
    90,
    120,
    150,
    180,
    365,
    400,
    545,
    731,
    1096,
    1827,
    2192,
    2557,
    2922,
    3288,
    3653,
)
"""The only lengths that CloudWatch Logs takes."""


def log_group(scope: Construct, id: str, retention_days: int) -> logs.LogGroup:
    group = logs.LogGroup(scope, id, removal_policy=RemovalPolicy.DESTROY)
    # CDK names each length, and the setting is a number.
    cast(logs.CfnLogGroup, group.node.default_child).retention_in_days = retention_days
    return group
