"""The ingest function, which records the bus's events in the table."""

from typing import Any

from hookline.aws.queues import received_ms
from hookline.handlers.batches import answer, backoff_seconds, put_off
from hookline.handlers.wiring import Context, LambdaEvent, entry_point
from hookline.model.infrastructure import LANE_VISIBILITY_SECONDS
from hookline.publishing.intake import Message, ingest
from hookline.runtime import Runtime


def handle(rt: Runtime, event: LambdaEvent, context: Context) -> dict[str, Any]:
    records = {_message(record): record for record in event["Records"]}
    failed = ingest(rt, list(records))
    url = rt.infrastructure.lanes_url if any(each.lane for each in records) else rt.infrastructure.intake_url
    # All get the same delay, so that they come back together.
    seconds = max((backoff_seconds(records[each], LANE_VISIBILITY_SECONDS) for each in failed), default=0)
    return answer([put_off(rt, url, records[each], seconds) for each in failed])


def _message(record: Any) -> Message:
    attributes, at_ms = record["attributes"], received_ms(record)
    place = attributes.get("MessageGroupId"), int(attributes.get("SequenceNumber", at_ms))
    return Message(record["messageId"], record["body"], at_ms, int(attributes["ApproximateReceiveCount"]), *place)


handler = entry_point(handle)
