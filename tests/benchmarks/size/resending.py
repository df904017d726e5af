"""Staff's long commands: their work at two sizes, and a replay on a busy feed."""

import random

from hookline.operations import history
from tests.support import resending
from tests.support.long_feeds import History, event


def rows():
    for about, live_resource in (("other", lambda n: f"new-{n}"), ("the same", lambda n: f"old-{n * 37 % 1000}")):
        took_ms, log, waited_ms = resending.replay_beside_live_events(1000, live_resource)
        copies, needless = sum(bool(each.redelivery_of) for each in log), len(resending.needless_copies(log))
        yield (
            f"A replay of 1,000 events, beside 100 live events a second about {about} resources (modelled)",
            f"{took_ms / 1000:.1f} s, {copies:,} copies, {needless} of them needless",
            f"a live event waits at most {waited_ms / 1000:.1f} s",
        )
    for name, command in (
        ("`redeliver --dead` on one resource", resending.redelivering_dead),
        ("`replay --type` on one resource", resending.replaying_a_type),
        ("`events --subject` across feeds", resending.searching_every_feed),
    ):
        small, large = command(1000), command(2000)
        ratios = f"{large.bytes / small.bytes:.2f} times the bytes, {large.calls / small.calls:.2f} times the calls"
        yield f"{name}, 2,000 events against 1,000", ratios, f"1,000: {small.bytes / 1e6:.1f} MB, {small.calls} calls"
    yield _behind_superseded(5000)


def _behind_superseded(count):
    feed, rng, reached = History(), random.Random(0), []
    feed.record([event(data_json=f'"{rng.randbytes(9000).hex()}"', resource="r", window="all")] * (count + 1))
    snapshot = feed.rt.existing("acme")
    spent = feed.spent(lambda: reached.append(history.catch_up(feed.rt, snapshot, 0, 1, bool, None)[0]))
    measure = f"One `GET /events?limit=1` behind {count:,} superseded events of 18 KB"
    return measure, f"{spent.bytes / 1e6:.1f} MB read", f"the cursor moves to {reached[0]}"
