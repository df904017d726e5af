"""Measures, on the modelled clock, what hanging partners and a killed sender cost a feed."""

import json

from hookline.delivery import pings
from hookline.model.event import Outcome, Timeout
from hookline.model.feed.transitions import PING_REQUEST_EVERY_MS
from tests.support.doubles import Crash
from tests.support.modelled import Modelled

HANGING = 24
RELENTLESS = {"retry_waits_seconds": [1], "max_attempts": 100, "pause_after_failures": "off"}
TIMED_OUT = Outcome(error="timeout", timeout=Timeout.ENDPOINT)


ENDPOINTS = ["greedy", *(f"greedy.e{number}" for number in range(10))]


def modelled_latencies_ms(model, hanging):
    """From recording to the request, for a healthy feed, once each of the others has timed out."""
    model.answer = lambda request: (Outcome(200), 50) if _is_healthy(request) else (TIMED_OUT, 10_000)
    model.create("healthy")
    for number in range(hanging):
        model.create(f"p{number}", policy=RELENTLESS)
        model.record([_event(f"p{number}")] * 20)
    model.run(for_ms=60_000)
    return healthy_latencies_ms(model)


def beside_a_greedy_partner_ms(model, *, hanging):
    """The same, while one partner's 11 endpoints hang and are pinged as often as allowed, or answer in 9 seconds."""
    greedy = (TIMED_OUT, 10_000) if hanging else (Outcome(200), 9000)
    model.answer = lambda request: (Outcome(200), 50) if _is_healthy(request) else greedy
    model.create("healthy")
    for feed in ENDPOINTS:
        model.create(feed, policy=RELENTLESS)
    model.record([_event("greedy")] * 20)

    def ping():
        for _ in range(20):
            for feed in ENDPOINTS:
                pings.ask(model.rt, feed, limited=True)
            model.clock.sleep_ms(PING_REQUEST_EVERY_MS)

    model.run(*[ping] * hanging, for_ms=30_000)
    return healthy_latencies_ms(model)


def healthy_latencies_ms(model):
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
