"""Finds a deployment from its stack's outputs."""

import os
from functools import cached_property

import boto3
from botocore.exceptions import ClientError

from hookline.model.errors import NotFound, quoted
from hookline.model.outputs import Output


class Deployment:
    def __init__(self, stack: str | None, session: boto3.Session | None) -> None:
        self.stack = stack or os.environ.get("HOOKLINE_STACK") or "Hookline"
        self.session = session or boto3.Session()

    @cached_property
    def outputs(self) -> dict[str, str]:
        cloudformation = self.session.client("cloudformation")
        where = f"{quoted(self.stack)} in {cloudformation.meta.region_name}"
        try:
            (stack,) = cloudformation.describe_stacks(StackName=self.stack)["Stacks"]
        except ClientError as error:
            if error.response["Error"]["Code"] != "ValidationError":
                raise
            raise NotFound(f"there is no stack {where}; name yours with --stack or HOOKLINE_STACK") from None
        outputs = {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}
        if Output.API_URL not in outputs:
            raise NotFound(f"the stack {where} has no Hookline in it")
        if path := outputs.get(Output.EMULATOR_PATH):
            outputs[Output.API_URL] = cloudformation.meta.endpoint_url + path
            outputs[Output.PORTAL_URL] = f"{outputs[Output.API_URL]}/portal"
        return outputs
