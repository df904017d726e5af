"""A feed that is resumed after a long outage, on the modelled clock."""

from tests.support.resuming import RESOURCES, resume_after


def rows():
    resumed = resume_after(50_000)
    assert len(resumed.world.arrivals) == RESOURCES
    yield (
        "Resume after 50,000 state events, of which 100 still matter (modelled)",
        f"first request after {resumed.first_ms / 1000:.1f} s, all 100 after {resumed.last_ms / 1000:.1f} s",
        "50 ms receiver",
    )
