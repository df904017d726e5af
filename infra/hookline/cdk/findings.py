"""Records why a cdk-nag finding does not apply. It needs only CDK itself, and does nothing without cdk-nag."""

from typing import Any

from aws_cdk import Acknowledgment, Stack, Validations
from constructs import IConstruct


def acknowledge(scope: IConstruct, rule: str, reason: str) -> None:
    Validations.of(scope).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def acknowledge_wildcard(scope: IConstruct, arn: str, reason: str) -> None:
    acknowledge(scope, f"IAM5[Resource::{_as_reported(Stack.of(scope).resolve(arn))}]", reason)


def _as_reported(value: Any) -> str:
    """An ARN as cdk-nag spells it in a finding."""
    match value:
        case {"Fn::Join": [separator, parts]}:
            return str(separator).join(map(_as_reported, parts))
        case {"Fn::GetAtt": [resource, attribute]}:
            return f"<{resource}.{attribute}>"
        case {"Ref": name}:
            return f"<{name}>"
    return str(value)
