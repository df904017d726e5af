"""What AWS's services need of the company's `encryption_key`. Only the key's own policy can grant a service that."""

from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Any

USING = ("kms:Decrypt", "kms:GenerateDataKey")


def needs(region: str) -> dict[str, tuple[str, ...]]:
    """Returns the actions that each service needs, by its principal."""
    return {
        "events.amazonaws.com": USING,
        "cloudwatch.amazonaws.com": USING,
        f"logs.{region}.amazonaws.com": (
            *USING,
            "kms:Encrypt",
            "kms:ReEncryptFrom",
            "kms:ReEncryptTo",
            "kms:DescribeKey",
        ),
    }


def services_without_use(policy: Mapping[str, Any], region: str) -> list[str]:
    """Returns the services to which no statement of a key's policy allows `USING`. Conditions are not judged."""
    allowed = [
        (service, action.lower())
        for each in _listed(policy["Statement"])
        if each["Effect"] == "Allow" and isinstance(each.get("Principal"), Mapping)
        for service in _listed(each["Principal"].get("Service", []))
        for action in _listed(each.get("Action", []))
    ]
    return [
        service
        for service in needs(region)
        if not all(any(name == service and fnmatch(use.lower(), pattern) for name, pattern in allowed) for use in USING)
    ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
