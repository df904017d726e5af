"""What a run dwells on. A race needs several rare things at once, which an even mix would seldom bring together."""

from dataclasses import dataclass, field

STORE_FAULT_RATES = {
    "transaction whose items land one by one": 0.25,
    "transaction whose signal lands first": 0.15,
    "item that lands up to 90 s late": 0.04,
    "index that trails by up to a minute": 0.4,
    "page cut short": 0.15,
    "statement throttled in its batch": 0.1,
}
FAULT_RATES = {
    **STORE_FAULT_RATES,
    "crash before a call": 0.005,
    "crash after a call": 0.005,
    "call that succeeds but reports failure": 0.03,
    "write that commits after reporting failure": 0.03,
    "call that fails through all its retries": 0.01,
    "throttled call": 0.03,
    "transaction conflict": 0.1,
    "stall of up to 45 s": 0.008,
    "stall before a transaction": 0.02,
    "slow invocation": 0.1,
    "command overtaken by a transaction": 0.05,
    "job overtaken by a transaction": 0.02,
    "message delivered twice at once": 0.25,
    "lost acknowledgement": 0.03,
    "invalid event": 0.04,
    "key reused with other data": 0.02,
    "message that is dead-lettered": 0.03,
    "message that is dead-lettered from a FIFO queue": 0.003,
    "repeated bus event": 0.2,
    "bus event that is shuffled": 0.4,
    "bus event that is minutes late": 0.02,
    "predecessor that makes no sense": 0.04,
    "event that fails every time": 0.005,
    "batch cut short": 0.3,
    "repeated stream record": 0.2,
    "late stream record": 0.1,
    "early timer": 0.6,
    "kept connection in doubt": 0.1,
    "receiver that begins to refuse everything": 0.01,
    "URL that is wrong at first": 0.15,
    "new secret that the receiver lacks": 0.5,
    "failing state provider": 0.1,
    "failing token endpoint": 0.2,
    "slow token endpoint": 0.3,
    "revoked token": 0.1,
    "repeated command": 0.15,
    "replay that is taken up again": 0.4,
    "event published during a request": 0.05,
    "event superseded while its request fails": 0.01,
    "staff action during a stall": 0.2,
    "staff action during a request": 0.05,
    "staff action as a request fails": 0.2,
    "staff action during a 410 or a ping": 0.3,
}
COMMANDS = (
    *("hold", "hold", "resume", "resume", "retry_now", "skip", "redeliver", "disconnect", "ping", "example"),
    *("erase", "delete", "change_policy", "tune_policy", "change_url", "rotate_secret", "refit"),
    *("add_endpoint", "add", "replay", "retry_rejected", "redrive", "move", "import_row", "redeliver_dead", "sync"),
)
BAD_ANSWERS = (500, 500, 503, 302, 408, 429, 429, 400, 401, 404, 413, 410, "hang", "refuse")


MODES = ("one at a time", "batches", "by resource")
"""How a run's ordered feeds are sent. Each theme meets each."""


@dataclass(frozen=True)
class Theme:
    name: str
    commands: tuple = COMMANDS
    rates: dict = field(default_factory=dict)
    """These faults always have this rate. Each of the others is off, usual or doubled, by the seed."""
    bad_answers: tuple = BAD_ANSWERS
    failure_rates: tuple = (0.05, 0.3, 0.6)
    ordered_share: float = 0.55
    oauth_share: float = 0.15
    endpoint_share: float = 0.1
    """Of the partners, those that begin with a further endpoint."""
    provider_share: float = 0.2
    """Of the runs, those that have a state provider."""
    most_partners: int = 2
    subject_share: float = 0.1
    posted_share: float = 0.15
    """Of the times that a producer publishes, those that it makes a request and does not use the bus."""
    run_share: float = 0.1
    """Of the times that a producer uses the bus, those that it publishes several events which name each other."""
    audience_share: float = 0.25
    untimed_shares: tuple = (0, 0, 0.1, 0.7)
    """Of the events, those that state no `occurred_at`."""
    state_share: float = 0.65
    """Of the events that have a resource."""
    command_counts: tuple = (0, 2, 5, 8)
    bursts: tuple = (1, 2, 3, 5, 30)
    states_only: bool = False
    """Every event is a state of one resource: the hard case for repair."""


ANYTHING = Theme("anything")
STATES = Theme(
    "states",
    ("hold", "resume", "resume", "retry_now", "skip", "redeliver", "replay", "change_policy", *["change_url"] * 2),
    {"event published during a request": 0.3, "event superseded while its request fails": 0.3},
    failure_rates=(0.3, 0.6),
    ordered_share=0.7,
    states_only=True,
)
THEMES = (
    ANYTHING,
    STATES,
    Theme(
        "erasing",
        ("erase", "erase", "erase", "erase", "redeliver", "replay"),
        {
            "command overtaken by a transaction": 0.01,
            "invalid event": 0.2,
            "stall before a transaction": 0.15,
            "stall of up to 45 s": 0.02,
            "staff action during a stall": 0.6,
        },
        subject_share=0.4,
    ),
    Theme(
        "fitting",
        ("refit", "refit", "refit", "hold", "resume", "skip", "ping", "example", "change_url", "delete"),
        {"revoked token": 0.2, "event superseded while its request fails": 0.1},
        bad_answers=(401, 401, 401, 500, 400, "hang"),
        oauth_share=0.9,
    ),
    Theme(
        "switching",
        ("change_policy",),
        {"staff action as a request fails": 1, "command overtaken by a transaction": 0.2, "slow invocation": 0},
        bad_answers=(500, 429, "refuse"),
        failure_rates=(0.6,),
        ordered_share=0.1,
        bursts=(30,),
    ),
    Theme(
        "stopping",
        ("hold", "hold", "disconnect", "resume", "ping", "example"),
        {
            "command overtaken by a transaction": 0,
            "stall of up to 45 s": 0.02,
            "staff action during a stall": 0.8,
            "staff action during a request": 0.2,
            "staff action during a 410 or a ping": 0.7,
        },
        bad_answers=(410, 410, 500),
        failure_rates=(0.05, 0.3, 0.6),
        bursts=(1, 2, 5),
    ),
    Theme(
        "deleting",
        ("delete", "disconnect", "resume", "erase"),
        {"message delivered twice at once": 0.6, "job overtaken by a transaction": 0.1},
    ),
    Theme(
        "tearing",
        ("ping", "rotate_secret"),
        {
            "item that lands up to 90 s late": 0.3,
            "write that commits after reporting failure": 0.15,
            "call that fails through all its retries": 0.02,
            "crash after a call": 0.015,
        },
        bad_answers=(500,),
        failure_rates=(0.05, 0.4),
        ordered_share=1,
        bursts=(1,),
    ),
    Theme(
        "branching",
        ("add_endpoint", "hold", "hold", "resume", "resume", "disconnect", "delete", "erase", "erase", "refit"),
        {"repeated bus event": 0.5, "stall before a transaction": 0.1},
        endpoint_share=0.8,
        most_partners=1,
        command_counts=(5, 8),
        bursts=(1, 2, 3),
    ),
    Theme(
        "serving themselves",
        (
            *("add", "add", "add", "remove", "edit_url", "edit_types", "edit_types", "roll_secret", "roll_secret"),
            *("revoke_links", "revoke_links", "refit", "hold", "delete", "import_row", "import_row"),
        ),
        {"repeated bus event": 0.5, "stall before a transaction": 0.15, "command overtaken by a transaction": 0.1},
        endpoint_share=0.6,
        most_partners=1,
        command_counts=(5, 8, 12),
        bursts=(1, 2, 3),
    ),
    Theme(
        "replaying",
        ("replay", "replay", "erase", "skip"),
        {"repeated command": 0.4, "crash after a call": 0.01, "staff action during a stall": 0.05},
        bad_answers=(400, 404, 404, 500),
        most_partners=1,
        subject_share=0.2,
        state_share=0.3,
        command_counts=(2, 3, 5),
        bursts=(1, 2, 3),
    ),
    Theme(
        "slipping",
        ("retry_rejected", "retry_rejected", "redrive", "move", "move", "erase", "refit"),
        {
            "key reused with other data": 0.2,
            "key reused with the same data": 0.25,
            "message that is dead-lettered": 0.3,
            "invalid event": 0.1,
        },
        endpoint_share=0,
        posted_share=0.3,
        untimed_shares=(0.3, 1),
        command_counts=(5, 8),
        bursts=(2, 3, 5),
    ),
    Theme(
        "refusing",
        (
            "change_url",
            "edit_url",
            "rotate_secret",
            "roll_secret",
            "add",
            "refit",
            "resume",
            "hold",
            "ping",
            "example",
            "retry_now",
        ),
        {
            "receiver that begins to refuse everything": 0.15,
            "URL that is wrong at first": 0.6,
            "new secret that the receiver lacks": 0.9,
            "staff action as a request fails": 0.1,
            "staff action during a 410 or a ping": 0.15,
        },
        bad_answers=(400, 404, 500),
        failure_rates=(0, 0.05, 0.3),
        ordered_share=0.9,
        most_partners=1,
        state_share=0.2,
        command_counts=(0, 2, 5),
    ),
    Theme(
        "copying",
        (
            *("redeliver", "redeliver_dead", "replay") * 2,
            "refit",
            "refit",
            "edit_types",
            "erase",
            "disconnect",
            "resume",
        ),
        {"event published during a request": 0.15},
        bad_answers=(400, 404, 404, 500),
        failure_rates=(0.05, 0.3),
        endpoint_share=0.3,
        provider_share=0.4,
        most_partners=1,
        subject_share=0.2,
        state_share=0.4,
        command_counts=(5, 8, 12),
        bursts=(1, 2, 3),
    ),
    Theme(
        "ordering",
        ("erase", "retry_rejected", "redrive", "refit", "move", "add_endpoint", "hold", "resume"),
        {"bus event that is shuffled": 0.9, "crash after a call": 0.01, "event that fails every time": 0.02},
        endpoint_share=0.4,
        subject_share=0.2,
        run_share=0.8,
        audience_share=0.4,
        untimed_shares=(0, 0.7, 1),
        state_share=0.3,
        command_counts=(0, 0, 2, 5),
        bursts=(1, 2, 3),
    ),
    Theme(
        "syncing",
        ("sync", "sync", "sync", "move", "move", "erase", "disconnect", "resume", "add_endpoint", "refit"),
        endpoint_share=0.3,
        subject_share=0.2,
        audience_share=0.7,
        state_share=0.9,
        command_counts=(5, 8, 12),
        bursts=(2, 3, 5),
    ),
)
CI_SEEDS = range(192)


def theme_of(seed):
    return THEMES[seed % len(THEMES)]


def mode_of(seed):
    return MODES[seed // len(THEMES) % len(MODES)]
