"""What one partner's trouble costs the others, and what a killed sender costs its feed."""

import json
from statistics import median

from hookline.client import Admin, Publisher
from hookline.local.stack import local_stack
from hookline.model.event import Outcome
from hookline.model.outputs import Output
from hookline.model.partner.policy import MAX_TIMEOUT_SECONDS
from tests.benchmarks.drains import bookings
from tests.benchmarks.sink import Sink
from tests.benchmarks.timings import create_feeds, latencies_ms
from tests.support.doubles import Crash
from tests.support.modelled import Modelled
from tests.support.waiting import eventually

HANGING = 24
RELENTLESS = {"retry_waits_seconds": [1], "max_attempts": 100, "pause_after_failures": "off"}
TIMED_OUT = Outcome(error="timeout")


def rows():
    with local_stack() as stack:
        busy, quiet = _local_latencies_ms(stack)
    yield (
        f"A healthy partner's median latency while {HANGING} others hang, 8 senders",
        f"{busy:.0f} ms, {busy / quiet:.2f} times",
        f"without them: {quiet:.0f} ms; target 3 times",
    )
    waits = [wait_after_kill_ms(seconds, slow=slow) for seconds in (1, MAX_TIMEOUT_SECONDS) for slow in (False, True)]
    yield "A feed whose sender was killed (modelled)", f"waits {max(waits) / 1000:.0f} s", "target 90 s"


def _local_latencies_ms(stack):
    admin, sink = Admin(session=stack.session), Sink()
    publisher = Publisher(stack.outputs[Output.BUS], session=stack.session)
    healthy = create_feeds(admin, sink, 1)
    hanging = create_feeds(admin, sink, HANGING, "hang", policy=RELENTLESS)
    for count in (1, 10):  # Events would queue up behind the functions' cold starts.
        latencies_ms(publisher, sink, healthy, count, 0.3)
    quiet = median(latencies_ms(publisher, sink, healthy, 30, 0.3))
    admin.publish([event for name in hanging for event in bookings(name, 20)])
    for name in hanging:
        sink.wait(name, 1)
    for name in hanging:
        eventually(lambda name=name: admin.show(name)["last_error"])
    # For longer than a timeout, so that the hanging feeds change turns meanwhile.
    return median(latencies_ms(publisher, sink, healthy, 40, 0.3)), quiet


def modelled_latencies_ms(model, hanging):
    """From recording to the request, for a healthy feed, once each of the others has timed out."""
    model.answer = lambda request: (Outcome(200), 50) if _is_healthy(request) else (TIMED_OUT, 10_000)
    model.create("healthy")
    for number in range(hanging):
        model.create(f"p{number}", policy=RELENTLESS)
        model.record([_event(f"p{number}")] * 20)
    model.run(for_ms=60_000)
    recorded_ms = []

    def publish():
        for _ in range(20):
            model.record([_event("healthy")])
            recorded_ms.append(model.clock.now_ms())
            model.clock.sleep_ms(1300)

    model.run(publish, for_ms=90_000)
    arrivals = (each for each in model.arrivals if _is_healthy(each.request))
    return [got.start_ms - put for put, got in zip(recorded_ms, arrivals, strict=True)]


def wait_after_kill_ms(timeout_seconds, *, slow):
    """From a request during which its sender dies, to the repeat."""
    model, asked_ms = Modelled(), []
    script = [TIMED_OUT] * slow + [Crash, Outcome(200)]

    def answer(request):
        asked_ms.append(model.clock.now_ms())
        if (step := script.pop(0)) is Crash:
            raise Crash
        return step, 50

    model.answer = answer
    model.create(policy={"timeout_seconds": timeout_seconds})
    model.record([_event("acme")])
    model.run()
    assert not script
    return asked_ms[-1] - asked_ms[-2]


def _event(integration):
    return json.dumps({"type": "booking.created", "integration": integration, "data": {}})


def _is_healthy(request):
    return request.endpoint.host == "healthy.test"
