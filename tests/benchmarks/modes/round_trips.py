"""One event at a time, at AWS's modelled latencies."""

import json
from itertools import pairwise
from statistics import mean, median_low

from hookline.model.event import Outcome
from tests.benchmarks.drains import bookings
from tests.support.modelled import CALL_MS, Modelled, in_series

_EVENTS, _RECEIVER_MS = 500, 50


def rows():
    model = Modelled()
    model.answer = lambda request: (Outcome(200), _RECEIVER_MS)
    model.create()
    model.record(list(map(json.dumps, bookings("acme", _EVENTS))))
    model.run()
    arrivals = model.arrivals
    assert len(arrivals) == _EVENTS
    each_ms = (arrivals[-1].start_ms - arrivals[0].start_ms) / (_EVENTS - 1)
    yield (
        f"One at a time, {_RECEIVER_MS} ms receiver (modelled)",
        f"{1000 / each_ms:.1f}/s, {_RECEIVER_MS / each_ms:.3f} of bare",
        f"{CALL_MS} ms for a DynamoDB call, and the deployed memory",
    )
    trips = [in_series(model.calls, one.end_ms, following.start_ms) for one, following in pairwise(arrivals)]
    yield (
        "Store round trips in series between two requests",
        f"{median_low(trips)}; {mean(trips):.2f} on average, with changes of turn",
        "target 1",
    )
