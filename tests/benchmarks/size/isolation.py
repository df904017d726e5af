"""What one partner's trouble costs the others, and what a killed sender costs its feed."""

from statistics import median

from hookline.client import Admin, Publisher
from hookline.local.stack import local_stack
from hookline.model.outputs import Output
from hookline.model.partner.policy import MAX_TIMEOUT_SECONDS
from tests.benchmarks.drains import bookings
from tests.benchmarks.sink import Sink
from tests.benchmarks.timings import create_feeds, latencies_ms
from tests.support.isolation import HANGING, RELENTLESS, wait_after_kill_ms
from tests.support.waiting import eventually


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
