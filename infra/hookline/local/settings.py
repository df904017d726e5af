"""Which of a deployment's settings a local stack takes. Their values are read at synthesis, as for `cdk deploy`."""

from collections.abc import Iterable

from hookline.model.errors import Invalid, quoted
from hookline.model.settings import Settings

TAKEN = (
    *("brand", "api_version", "sources", "routes", "allow_networks", "partner_networks", "max_senders"),
    *("fan_out_write_units", "retention_days", "backlog_alarm_minutes", "state_provider", "stack"),
    *("brand_name", "portal_origins"),
)
REFUSED = {
    **dict.fromkeys(("event_bus", "alert_topic", "table", "key"), "starts empty, with nothing in it to name"),
    **dict.fromkeys(("encryption_key", "log_retention_days"), "keeps nothing when it stops"),
    **dict.fromkeys(("domain", "certificate"), "answers only on loopback"),
    "tracing": "has no X-Ray",
    "vpc": "sends from this machine",
    "sender_memory_mb": "gives every function a whole core",
    "alert_email": "sends no email",
}


def read_settings(pairs: Iterable[str]) -> dict[str, str]:
    """Returns the settings in pairs of `name=value`. As with `cdk -c`, the last value of a name counts."""
    settings = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise Invalid(f"-c takes name=value, not {quoted(name)}")
        if name in REFUSED:
            raise Invalid(f"{name} has no meaning on a local stack, which {REFUSED[name]}")
        if name not in TAKEN:
            raise Invalid(f"there is no setting {quoted(name)}; a local stack takes {', '.join(TAKEN)}")
        settings[name] = value
    # These two can be refused without waiting for CDK.
    usual = Settings()
    Settings(brand=settings.get("brand", usual.brand), api_version=settings.get("api_version", usual.api_version))
    return settings
