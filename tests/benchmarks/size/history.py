"""What late state events and searches read, on long histories. Bytes are of whole items, as DynamoDB bills them."""

from hookline.model.event import EventStatus
from hookline.model.times import DAY_MS
from tests.support.long_feeds import History, calendar, keyed_log, late_days, state


def rows():
    yield from _late_rows()
    yield from _search_rows()


def _late_rows():
    for windows in (365, 3650):
        days = range(0, windows, windows // 100)[:100]
        for policy, fate in (("ordered", "superseded"), ("unordered", "repaired")):
            feed = calendar(windows, policy)
            whole = feed.spent(lambda feed=feed: list(feed.rt.table.all("STATE#acme")))
            spent = late_days(feed, days)
            measure = f"100 late one-day events on {windows:,} windows, each {fate}"
            yield measure, f"{_size(spent)} read", f"the topic is {_size(whole)}"
        spent = feed.spent(lambda feed=feed: feed.record([state(None, at=-1)]))
        measure = f"One late event for all dates, and its {windows:,} copies"
        yield measure, f"{_size(spent)} read, {spent.ms / 1000:.1f} s modelled, {spent.cpu_s:.1f} s of CPU", ""
    feed = History()
    feed.record([state(0, at=0)])
    spent = feed.spent(lambda: feed.record([state(day, at=day) for day in range(1, 501)]))
    transactions = feed.call_counts["TransactWriteItems"]
    yield (
        "500 state events of one resource, in order",
        f"{spent.ms / 1000:.1f} s modelled",
        f"{transactions} transactions",
    )


def _search_rows():
    feed = keyed_log(50_000, batch=50, every_ms=60_000)
    feed.kill(*range(250, 50_000, 500))
    whole = f"the log is {_size(feed.spent(lambda: feed.search(type='none')))}"

    def row(measure, answer, **wanted):
        found = []
        spent = feed.spent(lambda: found.extend(feed.search(**wanted)))
        assert len(found) == answer
        return f"{measure}, {answer} of 50,000", f"{_size(spent)} in {spent.calls} calls", whole

    yield row("`events --key`", 1, key="key-25000")
    yield row("`events --since`", 100, since_ms=feed.rt.log.get("acme", 49_901).created_ms)
    yield row("`events --status dead`", 100, status=EventStatus.DEAD)
    feed.wait(8 * DAY_MS)
    yield row("`events --key` when all are over 7 days old", 1, key="key-25000")


def _size(spent):
    return f"{spent.bytes / 1e6:.1f} MB" if spent.bytes >= 1e6 else f"{spent.bytes / 1e3:.0f} KB"
