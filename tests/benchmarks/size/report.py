"""`report` on a month of many partners."""

from tests.support.reporting import month_of


def rows():
    model, report = month_of(partners=500, days=31, events=5)
    (took_ms,) = model.run(report)
    yield "`report` for 500 partners over 31 days (modelled)", f"{took_ms / 1000:.1f} s", "each with 5 events a day"
