"""A Lambda function that publishes each change to a table of bookings, in order, from the table's stream.

The stream's view type is NEW_AND_OLD_IMAGES. Each item has an `id`, a `tenant`, a `version` that rises with every
write, and `updated_at` in seconds since 1970.
"""

import time
from functools import cache
from typing import Any

from boto3.dynamodb.types import TypeDeserializer

from hookline.client import Publisher

TYPES = {"INSERT": "booking.created", "MODIFY": "booking.changed", "REMOVE": "booking.deleted"}
DAY_SECONDS = 86_400

publisher = cache(Publisher)


def handler(event: dict[str, Any], context: object) -> None:
    # If this raises, Lambda offers the whole batch again. The keys make that harmless.
    publisher().publish_many(map(as_event, event["Records"]))


def as_event(record: dict[str, Any]) -> dict[str, Any]:
    old, new = (
        TypeDeserializer().deserialize({"M": record["dynamodb"].get(f"{age}Image", {})}) for age in ("Old", "New")
    )
    booking = new or old
    # Another instance of this function may have published the change before, so `Publisher` cannot name it by itself.
    # A change from long ago has arrived, and Hookline may have forgotten its key.
    follows = old and old["updated_at"] > time.time() - DAY_SECONDS
    return {
        "type": TYPES[record["eventName"]],
        "audience": f"tenant-{booking['tenant']}",
        "resource": f"booking-{booking['id']}",
        "key": f"{booking['id']}:{new['version'] if new else 'deleted'}",
        "after": f"{old['id']}:{old['version']}" if follows else None,
        "data": booking,
    }
