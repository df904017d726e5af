"""Charges the model's functions for their CPU, each at the share of a core that Lambda gives its memory.

Hookline's own code is timed as it runs. What the model replaces is timed once beforehand, on real sockets: boto3's
calls, a partner's request and a log line. None of that uses TLS. The share is applied evenly, though Lambda may let a
short burst run at full speed.
"""

import gc
import io
import json
import time
from contextlib import redirect_stdout
from functools import partial
from statistics import mean
from typing import NamedTuple

import boto3

from hookline.aws.clients import Aws
from hookline.aws.telemetry import Telemetry
from hookline.aws.threads import Threads
from hookline.egress.courier import Courier
from hookline.egress.guard import Guard
from hookline.local.environment import isolated, replaced_environment
from hookline.model.http.addresses import parse_url
from hookline.model.infrastructure import MEMORY_MB, WHOLE_CORE_MB
from hookline.model.observability import LogMessage
from hookline.model.partner.request import Request
from hookline.model.settings import Settings
from hookline.store.dynamo import ClientTransport
from tests.simulation.scheduler import Scheduler
from tests.support.answering import answering
from tests.support.payloads import booking_text

_ITEMS = 25


class Costs(NamedTuple):
    """In milliseconds of a whole core."""

    call: float
    value_sent: float
    value_read: float
    other_call: float
    request: float
    log_line: float

    def of_call(self, request, answer):
        return self.call + self.value_sent * _values(request) + self.value_read * _values(answer)


def _values(wire):
    if type(wire) is dict:
        return 1 if "S" in wire or "N" in wire or "B" in wire else sum(map(_values, wire.values()))
    return sum(map(_values, wire)) if type(wire) is list else 0


def measure_costs():
    item = {f"name-{n}": {"S": "x" * 40} for n in range(12)}
    key, many = {"pk": {"S": "a"}, "sk": {"S": "b"}}, {"Items": [item] * _ITEMS}
    puts = {"TransactItems": [{"Put": {"TableName": "table", "Item": item}}] * _ITEMS}
    with answering({"Query": json.dumps(many)}) as url, replaced_environment(isolated(url)):
        aws, threads, settings = Aws(boto3.Session()), Threads(), Settings(allow_networks=("127.0.0.0/8",))
        call, courier = ClientTransport(aws.dynamodb), Courier(Guard(settings.networks()))
        post = Request(parse_url(url), 10, {f"X-{n}": "x" * 40 for n in range(9)}, booking_text(0).encode())
        message = {"MessageBody": "{}", "MessageGroupId": "g", "MessageDeduplicationId": "d", "QueueUrl": url}
        plain = _cpu_ms(partial(call, "GetItem", {"TableName": "table", "Key": key}))
        with redirect_stdout(io.StringIO()):
            log = partial(Telemetry("cpu").log, LogMessage.ATTEMPT, **{f"name_{n}": n for n in range(7)})
            line = _cpu_ms(lambda: [log() for _ in range(10)]) / 10
        return Costs(
            plain,
            (_cpu_ms(partial(call, "TransactWriteItems", puts)) - plain) / _values(puts),
            max(_cpu_ms(partial(call, "Query", {"TableName": "table"})) - plain, 0) / _values(many),
            _cpu_ms(partial(aws.sqs.send_message, **message)),
            _cpu_ms(lambda: threads.wait_for_any([threads.start(partial(courier.send, post))], 1000)),
            line,
        )


def _cpu_ms(work):
    """The sleep leaves the caches as cold as a wait for AWS or a partner does."""

    def once():
        time.sleep(0.004)
        began = time.process_time()
        work()
        return (time.process_time() - began) * 1000

    return mean([once() for _ in range(110)][10:])


class ChargingScheduler(Scheduler):
    """An invocation runs up a debt of CPU time, and waits it off before its next call. Its threads share one core."""

    def __init__(self, rng, start_ms, costs):
        super().__init__(rng, start_ms)
        self.costs = costs
        self.memory_mb = dict(MEMORY_MB)
        self.cpu_ms = dict.fromkeys(MEMORY_MB, 0)
        self._resumed = time.thread_time()

    def run(self, *arguments, **options):
        gc.freeze()  # The collector would walk the model's table, at some function's expense.
        try:
            return super().run(*arguments, **options)
        finally:
            gc.unfreeze()

    def spawn(self, work, **options):
        def timed():
            self.start_timing()
            work()
            self.charge()

        return super().spawn(timed, **options)

    def start_timing(self):
        """Forgives the time since the last charge, which was the model's own."""
        self._resumed = time.thread_time()

    def charge(self, cpu_ms=0):
        if self.task:
            invocation, cpu_ms = self.task.invocation, cpu_ms + (time.thread_time() - self._resumed) * 1000
            name = invocation.handler.__name__.rpartition(".")[2] if invocation.handler else "staff_api"
            self.cpu_ms[name] += cpu_ms
            free_ms = max(invocation.cpu_free_ms, self.now_ms())
            invocation.cpu_free_ms = free_ms + cpu_ms / min(self.memory_mb[name] / WHOLE_CORE_MB, 1)
        self.start_timing()

    def pay(self, cpu_ms=0):
        self.charge(cpu_ms)
        if self.task and (wait_ms := int(self.task.invocation.cpu_free_ms - self.now_ms())) > 0:
            self.sleep_ms(wait_ms)

    def sleep_ms(self, duration_ms):
        self.charge()
        super().sleep_ms(duration_ms)
        self.start_timing()

    def suspend(self):
        self.charge()
        super().suspend()
        self.start_timing()
