"""Puts questions about the template's policies to iam-simulate."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

_ACCOUNT, _REGION = "111122223333", "us-east-1"
_PSEUDO_PARAMETERS = {"AWS::Partition": "aws", "AWS::Region": _REGION, "AWS::AccountId": _ACCOUNT}
_ARNS = {
    "AWS::DynamoDB::Table": "dynamodb:{where}:table/{name}",
    "AWS::IAM::Role": "iam::{account}:role/{name}",
    "AWS::KMS::Key": "kms:{where}:key/{name}",
    "AWS::S3::Bucket": "s3:::{name}",
    "AWS::StepFunctions::StateMachine": "states:{where}:stateMachine:{name}",
}


class Access(NamedTuple):
    function: str
    action: str
    resource: str
    partition: str | None = None
    transaction: str | None = None
    attributes: tuple[str, ...] = ()
    returning: str | None = None
    via: str | None = None


class Policies:
    """The template, with an ARN in the place of every reference."""

    def __init__(self, resources):
        self._resources = resources
        self.functions = {
            function["Handler"].split(".")[-2]: function for function in self.of_type("Lambda::Function").values()
        }
        self.statements = {name: self._statements_of(function["Role"]) for name, function in self.functions.items()}
        """What each function's role is granted."""

    def of_type(self, kind):
        found = (name for name, resource in self._resources.items() if resource["Type"] == f"AWS::{kind}")
        return {self._arn(name): self._resolved(self._resources[name]["Properties"]) for name in found}

    def named_by(self, function, variable):
        return self.functions[function]["Environment"]["Variables"][variable]

    def refused(self, accesses):
        return _refused(
            {
                access: self._simulation(
                    access, self.functions[access.function]["Role"], self.statements[access.function]
                )
                for access in accesses
            }
        )

    def refused_to_holder(self, policy, action, resources):
        """Those of `resources` that a role with only that managed policy is refused."""
        (held,) = (each for arn, each in self.of_type("IAM::ManagedPolicy").items() if policy in arn)
        role, statements = f"arn:aws:iam::{_ACCOUNT}:role/holder", held["PolicyDocument"]["Statement"]
        return _refused({each: self._simulation(Access(policy, action, each), role, statements) for each in resources})

    def refused_use_of_key(self, key, uses):
        """Each use is a function, a role or a service's principal, with an action and the service that asks."""
        roles = self.of_type("IAM::Role")

        def simulation(user, action, via):
            role = self.functions.get(user, {}).get("Role") or next((arn for arn in roles if user in arn), None)
            statements = self._statements_of(role) if role else []
            made = self._simulation(Access(user, action, key, via=via), role or user, statements)
            return made if role else made | {"identityPolicies": []}

        return _refused({use: simulation(*use) for use in uses})

    def route(self, route):
        """As API Gateway names a request to IAM."""
        ((_, stage),), (method, path) = self.of_type("ApiGatewayV2::Stage").items(), route.split()
        return arn_of("execute-api", f"{stage['ApiId']}/{stage['StageName']}/{method}{path}")

    def _simulation(self, access, role, statements):
        context = {
            "aws:SecureTransport": "true",
            "dynamodb:LeadingKeys": access.partition and [access.partition],
            "dynamodb:Attributes": list(access.attributes),
            "dynamodb:EnclosingOperation": access.transaction,
            "dynamodb:ReturnValues": access.returning,
            "kms:ViaService": access.via and f"{access.via}.{_REGION}.amazonaws.com",
        }
        policy = {"Version": "2012-10-17", "Statement": statements}
        return {
            "request": {
                "principal": role,
                "action": access.action,
                "resource": {"resource": access.resource, "accountId": _ACCOUNT},
                "contextVariables": {key: value for key, value in context.items() if value},
            },
            "identityPolicies": [{"name": access.function, "policy": policy}],
            "resourcePolicy": self._resource_policy(access.resource),
            "serviceControlPolicies": [],
            "resourceControlPolicies": [],
        }

    def _statements_of(self, role):
        assert self.of_type("IAM::Role")[role].keys().isdisjoint({"Policies", "ManagedPolicyArns"}), "not simulated"
        attached = (policy for policy in self.of_type("IAM::Policy").values() if role in policy["Roles"])
        return [statement for policy in attached for statement in policy["PolicyDocument"]["Statement"]]

    def _resource_policy(self, arn):
        if key := self.of_type("KMS::Key").get(arn):
            return key["KeyPolicy"]
        for kind, field in {"SQS::Queue": "Queues", "SNS::Topic": "Topics", "S3::Bucket": "Bucket"}.items():
            for policy in self.of_type(f"{kind}Policy").values():
                if arn.partition("/")[0] in listed(policy[field]):
                    return policy["PolicyDocument"]
        return None

    def _resolved(self, part):
        match part:
            case {"Ref": name}:
                return _PSEUDO_PARAMETERS.get(name) or self._arn(name)
            case {"Fn::GetAtt": [name, attribute]}:
                return stream_of(self._arn(name)) if attribute == "StreamArn" else self._arn(name)
            case {"Fn::Join": [separator, pieces]}:
                return separator.join(self._resolved(pieces))
            case dict():
                return {key: self._resolved(value) for key, value in part.items()}
            case list():
                return [self._resolved(each) for each in part]
        return part

    def _arn(self, name):
        kind = self._resources[name]["Type"]
        if kind == "AWS::ApiGatewayV2::Api":
            return "a1b2c3d4e5"  # A reference gives its id.
        form = _ARNS.get(kind, kind.split("::")[1].lower() + ":{where}:{name}")
        return "arn:aws:" + form.format(where=f"{_REGION}:{_ACCOUNT}", account=_ACCOUNT, name=name.lower())


def _refused(simulations):
    command = ["node", Path(__file__).with_name("simulate.mjs")]
    ran = subprocess.run(command, input=json.dumps(list(simulations.values())), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return {asked for asked, verdict in zip(simulations, json.loads(ran.stdout), strict=True) if verdict != "Allowed"}


def arn_of(service, resource):
    return f"arn:aws:{service}:{_REGION}:{_ACCOUNT}:{resource}"


def stream_of(table):
    return f"{table}/stream/2027-01-01T00:00:00.000"


def listed(value):
    """A policy may give one value without a list."""
    return value if isinstance(value, list) else [value]
