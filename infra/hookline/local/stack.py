"""Deploys a cloud assembly to the emulator, as `cdk deploy` would but with nothing to download."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import boto3
from botocore.exceptions import WaiterError

from hookline.client import Admin
from hookline.client.deployment import Deployment
from hookline.handlers.wiring import KEEP_ACTIVE
from hookline.local import log_lines
from hookline.local.emulator import Emulator, emulator
from hookline.local.environment import ACCOUNT, REGION, local_variables
from hookline.local.synth import local_context, synthesis
from hookline.model.errors import HooklineError
from hookline.model.outputs import Output

_BUCKET = f"cdk-hnb659fds-assets-{ACCOUNT}-{REGION}"
_POLLING: Any = {"Delay": 0.1, "MaxAttempts": 600}  # boto3's type stubs allow only whole seconds.


@dataclass(frozen=True, slots=True)
class LocalStack:
    name: str
    emulator: Emulator
    session: boto3.Session
    outputs: dict[str, str]

    @classmethod
    def deployed(cls, name: str, running: Emulator) -> "LocalStack":
        """Finds a deployed stack, and lets it serve several feeds at once, as on AWS."""
        session = boto3.Session()
        stack = cls(name, running, session, Deployment(name, session).outputs)
        stack._add_mappings()
        return stack

    def variables(self) -> dict[str, str]:
        ours = {"STACK": self.name, "BUS": self.outputs[Output.BUS], "API_URL": self.outputs[Output.API_URL]}
        return local_variables(self.emulator.endpoint) | {f"HOOKLINE_{name}": value for name, value in ours.items()}

    def warm_up(self) -> None:
        """Starts the functions side by side. The first event would start them one after another."""
        client = self.session.client("lambda")
        with ThreadPoolExecutor() as pool:
            for function in self.outputs[Output.CONSUMERS].split(","):
                pool.submit(client.invoke, FunctionName=function, Payload=json.dumps(KEEP_ACTIVE))
            list(Admin(self.name, session=self.session).integrations())

    def log_lines(self, since_ms: int = 0) -> list[dict[str, Any]]:
        """Returns the functions' JSON log lines, with `@id` and `@timestamp`. They appear when an invocation ends."""
        paginator = self.session.client("logs").get_paginator("filter_log_events")
        pages = paginator.paginate(logGroupName=self.outputs[Output.LOG_GROUP], startTime=since_ms)
        return [
            log_lines.read(event["message"])
            | {"@id": (event["logStreamName"], event["message"]), "@timestamp": event["timestamp"]}
            for page in pages
            for event in page["events"]
            if event["message"].startswith("{")
        ]

    def _add_mappings(self) -> None:
        # ministack runs one batch at a time for each FIFO mapping, whatever its concurrency setting.
        client = self.session.client("lambda")
        for function in self.outputs[Output.CONSUMERS].split(","):
            mappings = client.list_event_source_mappings(FunctionName=function)["EventSourceMappings"]
            made = Counter(mapping["EventSourceArn"] for mapping in mappings)
            # Each mapping slows every write, so jobs and bulk wake-ups, which are few here, keep their one.
            for mapping in (each for each in mappings if re.search("(?<!Bulk)Wakeups", each["EventSourceArn"])):
                wanted = mapping.get("ScalingConfig", {}).get("MaximumConcurrency", 0)
                for _ in range(wanted - made[mapping["EventSourceArn"]]):
                    client.create_event_source_mapping(
                        FunctionName=function,
                        EventSourceArn=mapping["EventSourceArn"],
                        BatchSize=mapping["BatchSize"],
                        FunctionResponseTypes=mapping["FunctionResponseTypes"],
                    )


@contextmanager
def local_stack(name: str = "Hookline", *, port: int = 0, **settings: object) -> Iterator[LocalStack]:
    with ExitStack() as later:
        with synthesis(local_context(name, **settings)) as finish:
            running = later.enter_context(emulator(port))
            # The emulator loads its services on first use, which is best done while there is no template yet.
            boto3.Session().client("cloudformation").list_stacks()
            directory = finish()
        yield deploy(running, name, directory)


def deploy(running: Emulator, name: str, directory: Path) -> LocalStack:
    session = boto3.Session()
    s3, cloudformation = session.client("s3"), session.client("cloudformation")
    s3.create_bucket(Bucket=_BUCKET)
    keys = {}
    for asset in json.loads((directory / f"{name}.assets.json").read_text())["files"].values():
        source = directory / asset["source"]["path"]
        keys[source.name] = next(iter(asset["destinations"].values()))["objectKey"]
        s3.put_object(
            Bucket=_BUCKET, Key=keys[source.name], Body=_zipped(source) if source.is_dir() else source.read_bytes()
        )
    template_url = f"{running.endpoint}/{_BUCKET}/{keys[f'{name}.template.json']}"
    cloudformation.create_stack(StackName=name, TemplateURL=template_url, Capabilities=["CAPABILITY_IAM"])
    try:
        cloudformation.get_waiter("stack_create_complete").wait(StackName=name, WaiterConfig=_POLLING)
    except WaiterError:
        events = cloudformation.describe_stack_events(StackName=name)["StackEvents"]
        reasons = [event.get("ResourceStatusReason") for event in events if event["ResourceStatus"].endswith("FAILED")]
        raise HooklineError(f"the local stack did not deploy: {reasons or running.log.read_text()}") from None
    return LocalStack.deployed(name, running)


def _zipped(directory: Path) -> bytes:
    with TemporaryDirectory() as scratch:
        return Path(shutil.make_archive(f"{scratch}/code", "zip", directory)).read_bytes()
