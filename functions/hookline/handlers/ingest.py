"""The ingest function, which records the intake queue's events in the table."""

from typing import Any

from hookline.aws.queues import received_ms
from hookline.handlers.batches import answer, put_off
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.publishing.intake import Message, ingest
from hookline.runtime import Runtime


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> dict[str, Any]:
    records = {record["messageId"]: record for record in event["Records"]}
    failed = ingest(rt, [Message(each, record["body"], received_ms(record)) for each, record in records.items()])
    return answer(put_off(rt, rt.infrastructure.intake_url, records[message_id]) for message_id in failed)


handler = entry_point(handle)
