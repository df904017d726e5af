"""The deployment's settings that the functions need. The construct checks them and passes them on as one variable."""

import json
import re
from dataclasses import asdict, dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

from hookline.model.errors import Invalid, quoted
from hookline.model.times import DAY_MS

_ORIGIN = re.compile(r"(https://(\*\.)?([a-z0-9-]+\.)+[a-z0-9-]+|https?://(localhost|127\.0\.0\.1))(:[0-9]{1,5})?")


@dataclass(frozen=True, slots=True)
class Settings:
    stack: str = "Hookline"
    brand: str = "Hookline"
    api_version: str = "2026-09"
    allow_networks: tuple[str, ...] = ()
    retention_days: int = 30
    partner_networks: tuple[str, ...] = ()
    backlog_alarm_minutes: int = 30
    fan_out_write_units: int = 2000
    brand_name: str | None = None
    portal_origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,39}", self.brand):
            raise Invalid(f"brand names headers, so it is up to 40 letters, digits and '-', not {quoted(self.brand)}")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,40}", self.api_version):
            raise Invalid(f"api_version is up to 40 letters, digits and '._-', not {quoted(self.api_version)}")
        if not (0 < len(self.company) <= 60 and self.company.isprintable() and self.company == self.company.strip()):
            raise Invalid(f"brand_name is up to 60 characters, with no space at an end, not {quoted(self.company)}")
        if wrong := [origin for origin in self.portal_origins if not _ORIGIN.fullmatch(origin)]:
            raise Invalid(f"portal_origins takes origins such as https://app.example.com, not {quoted(wrong[0])}")
        self.networks()
        self.networks_for_partners()

    @property
    def company(self) -> str:
        """The name that people read."""
        return self.brand if self.brand_name is None else self.brand_name

    def networks(self) -> list[IPv4Network | IPv6Network]:
        return _networks("allow_networks", self.allow_networks)

    def networks_for_partners(self) -> list[IPv4Network | IPv6Network]:
        return _networks("partner_networks", self.partner_networks)

    def expiry_ms(self, finished_ms: int) -> int:
        return finished_ms + self.retention_days * DAY_MS

    def dump(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def load(cls, text: str) -> "Settings":
        values = json.loads(text)
        return cls(**values | {name: tuple(value) for name, value in values.items() if isinstance(value, list)})


def _networks(setting: str, ranges: tuple[str, ...]) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(network) for network in ranges]
    except ValueError as error:
        raise Invalid(f"{setting} takes CIDR ranges such as 10.20.0.0/16: {error}") from None
