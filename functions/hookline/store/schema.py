"""The names in the table that something outside `store` must know: the construct builds and grants by them."""

import re
from enum import StrEnum
from typing import Any

PARTITION_KEY = "pk"
SORT_KEY = "sk"
EXPIRY = "ttl"
SIGNAL = "signal"
RESOURCE = "resource"
PAYLOAD = "payload"
API_KEY = "api_key"
DELETING = "deleting"
STAFF_SETTINGS = (
    *("name", "contact", "created", "policy", "dialect", "template", "id_format", "body", "extra", "bare_through"),
    *("event_types", "allowed_types", "filter", "audiences", API_KEY, "link_generation"),
    *("headers", "header_names", "user_agent", "oauth", "oauth_secret", "authorities", "certificate"),
)
NEVER_INHERITED = (
    *("allowed_types", "filter", "audiences", API_KEY, "link_generation"),
    *("oauth", "oauth_secret", "authorities", "certificate"),
)
"""Those of staff's settings that an endpoint lacks when its partner adds it."""
PARTNERS_SETTINGS = (
    *("url", "password", "partners_url", "chosen_types", "secret", "old_secret", "old_secret_until"),
    *("older_secret", "older_secret_until", "endpoints", DELETING),
)
"""The attributes of an integration's settings that a partner's change may write."""
MIGRATIONS = 4
"""The number of migrations. An integration's entry in the directory says, under `migrated`, how many it has had."""


class Partition(StrEnum):
    """Each kind of item, by its partition key or, if that ends in `#`, the beginning of it."""

    INTEGRATION = "INTEGRATION#"
    DIRECTORY = "DIRECTORY"
    AUDIENCE = "AUDIENCE#"
    AUDIENCES = "AUDIENCES"
    POSITION = "POSITION#"
    JOINED = "JOINED#"
    API_KEY = "APIKEY#"
    LINK = "LINK#"
    CHANGES = "CHANGES#"
    CATALOG = "CATALOG"
    LOG = "LOG#"
    RETRY = "RETRY#"
    LINE = "LINE#"
    DEAD = "DEAD#"
    SUBJECT = "SUBJECT#"
    IDEMPOTENCY_KEY = "KEY#"
    STATE = "STATE#"
    DEFERRED = "DEFERRED"
    JOBS = "JOBS"
    SIGNAL = "SIGNAL#"
    ERASED = "ERASED#"
    TRACE = "TRACE#"
    REPLAY = "REPLAY#"
    FINDINGS = "FINDINGS"
    TOTALS = "TOTALS#"
    NOTE = "NOTE#"

    @property
    def pattern(self) -> str:
        """Returns the pattern by which an IAM policy names these partitions."""
        return self.value + "*" * self.endswith("#")


def signal_of(stream_record: Any) -> str | None:
    signal: str | None = stream_record["dynamodb"].get("NewImage", {}).get(SIGNAL, {}).get("S")
    # Earlier formats named a wake-up by a bare number. It keeps that name, which no `v` and a version can equal.
    return signal and re.sub(r'"generation":(\d+)', r'"name":"\1"', signal)
