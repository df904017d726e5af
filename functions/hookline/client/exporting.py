"""An integration as an import line. Secrets, keys and header values are never read back, so it has none."""

from collections.abc import Sequence

from hookline.client.api import Json
from hookline.model import rawjson
from hookline.model.partner.subscription import in_both

USUAL = {"id_format": "ulid", "body": "envelope", "url_set_by": "staff"}
SPELLED = ("extra", "filter")
"""Objects whose numbers keep their digits if they are given as text."""
_ALWAYS = ("id", "name", "url", "dialect", "event_types", "audiences")


def has_certificates(listed: Json) -> bool:
    """They are too large for a listing, so only `show` has them."""
    return bool(listed["ca_subjects"] or listed["client_cert_expires_at"])


def as_import_line(shown: Json, allowed: Sequence[str]) -> Json:
    """A field of an import line that is shown under its own name is exported, unless it is unset or as usual.

    `allowed` are its partner's allowed types. An import would refuse a type outside them, which has no effect anyway.
    """
    from hookline.integrations.specs import NewIntegration  # Only an export waits for pydantic to load.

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
        del line["allowed_types"]  # They follow the event types, and must go on doing so.
    line["event_types"] = list(in_both(shown["event_types"], allowed))
    if custom := shown["custom_dialect"]:
        line["dialect"] = custom
    for field in SPELLED:
        if text := shown[f"{field}_json"]:
            line[field] = shown[field] if rawjson.dump(shown[field]) == text else text
    return line
