"""A `state_provider` function that answers from a DynamoDB table of current state.

The table, named by STATE_TABLE, has the keys `resource` and `type`, and the payload as JSON text in `data_json`.
"""

import os
from typing import Any

import boto3


def handler(event: dict[str, Any], context: object) -> dict[str, str]:
    """`event` has `integration`, `type`, `resource`, `window`, and the old payload as `data` and as `data_json`."""
    if event["resource"] is None:
        raise LookupError(f"{event['type']} events name no resource, so there is no state to look up")
    table = boto3.resource("dynamodb").Table(os.environ["STATE_TABLE"])
    item = table.get_item(Key={"resource": event["resource"], "type": event["type"]}, ConsistentRead=True).get("Item")
    if item is None:
        # Hookline then records nothing, and shows staff this message.
        raise LookupError(f"there is no current {event['type']} for {event['resource']}")
    return {"data_json": str(item["data_json"])}
