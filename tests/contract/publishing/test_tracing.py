"""A producer's `traceparent` reaches the log and the partner, and any delivery can be found by its event's id."""

import pytest

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACEPARENT = f"00-{TRACE_ID}-00f067aa0ba902b7-01"


def lines(world, *kinds):
    return [line for line in world.telemetry.lines if line["message"] in kinds]


@pytest.fixture(params=["bus", "API"])
def publish(request, world):
    def by_either(**fields):
        if request.param == "bus":
            world.put_on_bus({"data": 1} | fields)
        else:
            world.admin.publish([{"type": "booking.created", "data": 1} | fields])
        world.run_for(61)

    return by_either


@pytest.mark.parametrize("target", [{"integration": "acme"}, {"audience": "all"}], ids=str)
def test_it_is_in_each_line_and_each_request(world, publish, target):
    world.create(audiences=["all"])
    world.answer = lambda request: 500 if len(world.received) == 1 else 200
    publish(traceparent=TRACEPARENT, **target)
    assert [request.headers["traceparent"] for request in world.events] == [TRACEPARENT] * 2
    found = [(line["trace_id"], line["type"], line.get("latency_ms")) for line in lines(world, "recorded", "attempt")]
    assert found == [(TRACE_ID, "booking.created", latency_ms) for latency_ms in (None, None, 60_000)]


@pytest.mark.parametrize(
    "bad",
    [
        "",
        7,
        {},
        "x" * 5000,
        TRACEPARENT.upper(),
        f"ff{TRACEPARENT[2:]}",
        f"00-{'0' * 32}-{'1' * 16}-01",
        f"{TRACEPARENT}\r\nX: 1",
    ],
    ids=lambda bad: str(bad)[:9],
)
def test_a_bad_one_is_dropped_with_a_line_and_the_event_goes(world, publish, bad):
    world.create()
    publish(integration="acme", traceparent=bad)
    assert ["traceparent" in request.headers for request in world.events] == [False]
    assert lines(world, "bad_traceparent") == [
        {"message": "bad_traceparent", "type": "booking.created", "integration": "acme"}
    ]


def test_a_batch_has_no_such_header_and_each_of_its_events_has_a_line(world):
    world.create(policy={"batch_size": 10})
    ids = [each["id"] for each in world.publish(3, traceparent=TRACEPARENT)]
    world.settle()
    assert ["traceparent" in request.headers for request in world.events] == [False]
    found = [
        (line["event_id"], line["status"], line["trace_id"], line["latency_ms"])
        for line in lines(world, "attempt", "batched")
    ]
    assert found == [(each, "delivered", TRACE_ID, 0) for each in ids]


def test_a_second_try_in_another_trace_is_still_a_repeat(world):
    world.create()
    results = [world.publish(key="k", traceparent=each)[0]["result"] for each in (TRACEPARENT, None)]
    assert results == ["recorded", "duplicate"]
