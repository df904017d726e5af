"""Reads the table's stream records."""

from typing import Any

from hookline.store.schema import SIGNAL


def signal_of(stream_record: Any) -> str | None:
    signal: str | None = stream_record["dynamodb"].get("NewImage", {}).get(SIGNAL, {}).get("S")
    return signal
