"""Many feeds on the deployed local stack, with failing and hanging partners and senders killed on the way."""

import random
import time
from collections import defaultdict
from contextlib import suppress
from threading import Lock

import psutil
import pytest

from hookline.client import Admin, Publisher
from hookline.console.receiver import Receiver
from hookline.local.stack import local_stack
from hookline.model.outputs import Output
from tests.support.waiting import eventually

POLICY = {"retry_waits_seconds": [1], "timeout_seconds": 2, "max_attempts": 100, "pause_after_failures": "off"}


def shorten_recovery(stack):
    """A killed sender's feed waits out the visibility timeout and the lease, over a minute by default."""
    functions, sqs = stack.session.client("lambda"), stack.session.client("sqs")
    (sender,) = (name for name in stack.outputs[Output.CONSUMERS].split(",") if "Sender" in name)
    configuration = functions.update_function_configuration(FunctionName=sender, Timeout=8)
    for queue in ("HOOKLINE_WAKEUPS_URL", "HOOKLINE_SLOW_WAKEUPS_URL"):
        sqs.set_queue_attributes(
            QueueUrl=configuration["Environment"]["Variables"][queue], Attributes={"VisibilityTimeout": "9"}
        )


def sender_behind(stack, request):
    """The process, started by our emulator, at the other end of a request's connection."""
    for process in psutil.Process(stack.emulator.pid).children():
        with suppress(psutil.Error):
            if any(connection.laddr.port == request.from_port for connection in process.net_connections("tcp")):
                return process
    return None


@pytest.mark.slow
def test_none_is_lost_and_none_overtakes_another(size):
    feeds, total, kills = size((20, 600, 3), (50, 5000, 5))
    rng, lock, killed = random.Random(5), Lock(), []
    seen, accepted = defaultdict(list), set()

    def respond(request):
        event = request.event
        with lock:
            seen[event["integration"]].append(event["sequence"])
            failing = rng.random() < 0.1
            if len(accepted) > (len(killed) + 1) * total // (kills + 1) and (victim := sender_behind(stack, request)):
                victim.kill()
                killed.append(victim.pid)
        if event["integration"] == "p0" and len(accepted) < total * 0.8:
            time.sleep(3)
            return 500
        if not failing:
            accepted.add(event["data"])
        return 500 if failing else 200

    with local_stack() as stack, Receiver(respond) as receiver:
        shorten_recovery(stack)
        admin = Admin(session=stack.session)
        lines = [{"id": f"p{n}", "url": receiver.url, "policy": POLICY} for n in range(feeds)]
        assert {each["result"] for each in admin.import_integrations(lines)} == {"created"}
        events = ({"type": "t", "integration": f"p{n // 10 % feeds}", "data": n} for n in range(total))
        Publisher(stack.outputs[Output.BUS], session=stack.session).publish_many(events)
        eventually(lambda: len(accepted) == total, seconds=600)
        eventually(lambda: all(each["backlog"] == 0 for each in admin.integrations()))
        assert {event["status"] for n in range(feeds) for event in admin.events(f"p{n}")} == {"delivered"}

    assert len(killed) == kills
    for sequences in seen.values():
        assert sequences == sorted(sequences)
        assert set(sequences) == set(range(1, total // feeds + 1))
