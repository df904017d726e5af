"""Many partners with a month of totals, on the modelled clock."""

import json
import random
from datetime import UTC, datetime

from hookline.aws.clock import Budget
from hookline.events import endings
from hookline.model.event import Attempt, Outcome
from hookline.model.times import DAY_MS
from hookline.operations import counting
from hookline.store.table import Update
from tests.support.posting import Posting


def month_of(partners, days, events):
    """Each partner has had so many events delivered on each day. Returns the model, and a work that reports on them."""
    model, rng, names = Posting(), random.Random(0), [f"partner-{number}" for number in range(partners)]
    rt, since = model.rt, datetime.fromtimestamp(model.clock.now_ms() / 1000, UTC)
    model.hold_feeds(names)
    for day in range(days):
        for name in names:
            model.record([json.dumps({"type": "t", "integration": name, "data": 1})] * events)
            last = (day + 1) * events
            for event in rt.log.get_many(name, range(last - events + 1, last + 1)).values():
                attempt = Attempt(event.created_ms, int(rng.lognormvariate(5, 1)), "host", Outcome(200))
                endings.deliver_each(rt, [(event, attempt)])
            rt.table.write(Update((f"INTEGRATION#{name}", "FEED"), {"cursor": last}, {"sk": "FEED"}))
        model.cloud.forget_the_stream()
        model.rest(DAY_MS)
    for name in names:
        counting.add_up(rt, rt.existing(name), Budget(model.clock, DAY_MS))

    def report():
        rows = model.admin().report(since=since)
        assert [(row["delivered"], row["warnings"]) for row in rows] == [(days * events, [])] * partners

    return model, report
