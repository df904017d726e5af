"""Writes an integration as an import line. That has no secrets, keys or header values, which are never read back."""

from collections.abc import Sequence

from hookline.client.api import Json
from hookline.model import rawjson
from hookline.model.partner.subscription import in_both

USUAL = {"id_format": "ulid", "body": "envelope", "url_set_by": "staff"}
SPELLED = ("extra", "filter")
"""The fields that hold an object whose numbers keep their digits if it is given as text."""
_ALWAYS = ("id", "name", "url", "dialect", "event_types", "audiences")


def has_certificates(listed: Json) -> bool:
    """Returns whether the integration has certificates. A listing leaves their text out, so only `show` has it."""
    return bool(listed["ca_subjects"] or listed["client_cert_expires_at"])


def as_import_line(shown: Json, allowed: Sequence[str]) -> Json:
    """Returns the import line for an integration, without the optional fields that are unset or have their default.

    `allowed` are its partner's allowed types. An import would refuse a type outside them, which has no effect anyway.
    """
    from hookline.integrations.specs import NewIntegration  # Only an export should wait for pydantic to load.

    line = {field: shown[field] for field in _ALWAYS} | {
        "policy": shown["policy"] if shown["policy_name"] == "custom" else shown["policy_name"],
        "next_sequence": shown["last_sequence"] + 1,
        "held": shown["status"] == "held",
    }
    others = [
        name for name, field in NewIntegration.model_fields.items() if field.repr and name not in (*line, *SPELLED)
    ]
    line |= {field: shown[field] for field in others if shown.get(field) not in (None, USUAL.get(field))}
    if not shown["allowed_types_set"] and shown["allowed_types"] == shown["event_types"]:
        del line["allowed_types"]  # The allowed types follow the event types, and must go on doing so.
    line["event_types"] = list(in_both(shown["event_types"], allowed))
    if custom := shown["custom_dialect"]:
        line["dialect"] = custom
    for field in SPELLED:
        if text := shown[f"{field}_json"]:
            line[field] = shown[field] if rawjson.dump(shown[field]) == text else text
    return line
