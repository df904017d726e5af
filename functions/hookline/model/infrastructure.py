"""Where the functions find the rest of the stack. The construct sets one variable for each field."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

SETTINGS_VARIABLE = "HOOKLINE_SETTINGS"

WHOLE_CORE_MB = 1769
MEMORY_MB = {
    "sender": 512,
    **dict.fromkeys(("relay", "partner_api", "partner_changes"), 1024),
    **dict.fromkeys(("ingest", "worker", "sweeper", "staff_api"), WHOLE_CORE_MB),
}
"""Each function's memory. Lambda gives CPU in proportion to it, and bills it also while the function waits.

So the sender, which mostly waits for partners, has little. The others have events queueing or people waiting for them.
"""

WAKEUP_VISIBILITY_SECONDS = 80
"""How long a feed waits after its sender is killed: just over the longest lease, of 45 + 30 seconds.

AWS advises six times the function's timeout, so that a message whose invocation was throttled, and so began late, is
not offered again while it is being served. Here a second sender would find the lease, and put the wake-up off.
"""
WAKEUP_MAX_RECEIVES = 30
"""Wake-ups return sooner than other messages, and throttled tries count, so it takes this many to last 30 minutes."""
LANE_VISIBILITY_SECONDS = 60
"""How long a lane waits after its ingest is killed. Two ingests may serve one batch, since keys drop the repeats."""
LANE_MAX_RECEIVES = 40
"""A lane is tried about once a minute, so an outage must last over half an hour before any event leaves its place."""


@dataclass(frozen=True, slots=True)
class Infrastructure:
    table: str
    key_arn: str
    rejected_bucket: str
    timer_arn: str
    alerts_arn: str
    lanes_url: str
    intake_url: str
    """A queue with no order, for the bus events that were queued before there were lanes, or never reached one."""
    wakeups_url: str
    bulk_wakeups_url: str
    """The queue for wake-ups that may come by the thousand: those of a large fan-out, and the sweeper's."""
    jobs_url: str
    lanes_dead_url: str
    intake_dead_url: str
    wakeups_dead_url: str
    jobs_dead_url: str
    relay_dead_url: str
    state_provider_arn: str = ""
    slow_wakeups_url: str = ""
    """The queue for slow feeds' wake-ups. It is empty if there are too few senders to set some aside."""

    def as_environment(self) -> dict[str, str]:
        return {_variable(name): value for name, value in asdict(self).items() if value}

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Infrastructure":
        return cls(**{field.name: environment.get(_variable(field.name), "") for field in fields(cls)})


def _variable(field: str) -> str:
    return f"HOOKLINE_{field.upper()}"
