"""Where the functions find the rest of the stack. The construct sets one variable for each field."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

SETTINGS_VARIABLE = "HOOKLINE_SETTINGS"


@dataclass(frozen=True, slots=True)
class Infrastructure:
    table: str
    key_arn: str
    rejected_bucket: str
    timer_arn: str
    alerts_arn: str
    intake_url: str
    wakeups_url: str
    jobs_url: str
    intake_dead_url: str
    wakeups_dead_url: str
    jobs_dead_url: str
    relay_dead_url: str
    state_provider_arn: str = ""

    def as_environment(self) -> dict[str, str]:
        return {_variable(name): value for name, value in asdict(self).items() if value}

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Infrastructure":
        return cls(**{field.name: environment.get(_variable(field.name), "") for field in fields(cls)})


def _variable(field: str) -> str:
    return f"HOOKLINE_{field.upper()}"
