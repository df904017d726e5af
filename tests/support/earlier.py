"""Stored data as an upgrade finds it, and its migrations."""

import json
from types import SimpleNamespace

from hookline.model.jobs import Migrate
from hookline.store.table import Update
from tests.support import emulated


def unmigrated(rt, integration="acme"):
    rt.table.write(Update(("DIRECTORY", integration), {"migrated": None}, {"sk": integration}))


def migrate(rt, integration="acme"):
    job = Migrate(integration)
    while job:
        job = rt.optimistically(lambda job=job: rt.migrations.step(job))


def without_encryption(world):
    """A fixture cannot carry its KMS key."""
    world.aws.kms = SimpleNamespace(
        encrypt=lambda Plaintext, **_: {"CiphertextBlob": Plaintext},
        decrypt=lambda CiphertextBlob, **_: {"Plaintext": CiphertextBlob},
    )


def restore(world, fixture):
    """Fills the world with what a fixture holds, and returns that."""
    host = world.url.partition("//")[2]
    stored = json.loads(fixture.read_text().replace("RECEIVER", world.url).replace("HOST", host))
    without_encryption(world)
    for item in stored["items"]:
        emulated.dynamo("PutItem", TableName=world.table.name, Item=item)
    for url, messages in (
        (world.infrastructure.wakeups_url, stored["wakeups"]),
        (world.infrastructure.jobs_url, stored["jobs"]),
    ):
        for number, message in enumerate(messages):
            world.aws.sqs.send_message(QueueUrl=url, MessageDeduplicationId=str(number), **message)
    for text in stored["timers"]:
        world.aws.stepfunctions.start_execution("timer", json.loads(text)["id"], text)
    for key, body in stored["rejected"].items():
        world.aws.s3.put_object(Bucket=world.infrastructure.rejected_bucket, Key=key, Body=body)
    world.clock.sleep_ms(270_000)
    return stored
