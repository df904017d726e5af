"""Records why a finding of cdk-nag or cfn-lint does not apply. Neither needs to be installed."""

from typing import Any, cast

from aws_cdk import Acknowledgment, CfnResource, Stack, Validations
from constructs import IConstruct

X_RAY = "X-Ray's actions cannot be limited to a resource."


def acknowledge(scope: IConstruct, rule: str, reason: str) -> None:
    Validations.of(scope).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def acknowledge_wildcard(scope: IConstruct, arn: str, reason: str) -> None:
    acknowledge(scope, f"IAM5[Resource::{_as_reported(Stack.of(scope).resolve(arn))}]", reason)


def accept_role_dependency(resource: IConstruct) -> None:
    """Silences cfn-lint about the `DependsOn` that CDK adds for a role which the resource also names."""
    cast(CfnResource, resource.node.default_child).add_metadata("cfn-lint", {"config": {"ignore_checks": ["W3005"]}})


def _as_reported(value: Any) -> str:
    """Returns an ARN as cdk-nag spells it in a finding."""
    match value:
        case {"Fn::Join": [separator, parts]}:
            return str(separator).join(map(_as_reported, parts))
        case {"Fn::GetAtt": [resource, attribute]}:
            return f"<{resource}.{attribute}>"
        case {"Ref": name}:
            return f"<{name}>"
    return str(value)
