"""Stand-ins that the virtual-clock world and the simulation share."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from types import SimpleNamespace

from botocore.exceptions import ClientError

from hookline.aws.telemetry import Telemetry
from hookline.aws.threads import Threads
from hookline.model.times import format_us

FUNCTION_TIMEOUT_MS = 45_000


class Crash(BaseException):
    """The process dies. Being no `Exception`, it gives no handler a chance to clean up."""


def lambda_context(remaining_ms=FUNCTION_TIMEOUT_MS):
    return SimpleNamespace(get_remaining_time_in_millis=lambda: remaining_ms)


def bus_event(event_id, event_type, detail, now_ms, source="test"):
    """`detail` may be text, to keep its spelling."""
    head = {"version": "0", "id": event_id, "detail-type": event_type, "source": source}
    head["time"] = format_us(now_ms * 1000)[:19] + "Z"
    return f'{json.dumps(head)[:-1]}, "detail": {detail if isinstance(detail, str) else json.dumps(detail)}}}'


class RecordedTelemetry(Telemetry):
    def __init__(self):
        self.lines, self.errors, self.counts, self.measures = [], [], Counter(), defaultdict(list)

    def log(self, line, **fields):
        self.lines.append({"message": line.value, **fields})

    def error(self, error, **fields):
        self.errors.append(error)

    def count(self, metric, amount=1):
        self.counts[metric] += amount

    def measure(self, metric, value):
        self.measures[metric].append(value)


class CallsInTurn(Threads):
    """Requests run on threads as usual. Calls to AWS go one after another, so that a test can step in between them."""

    def together(self, *works):
        return [work() for work in works]


@dataclass
class Timer:
    name: str
    input: str
    at_ms: int
    integration: str
    running: bool = True


class StepFunctions:
    """Executions of the timer. A name may be repeated only while its execution runs, with the same input."""

    def __init__(self):
        self.timers = {}

    def start_execution(self, stateMachineArn, name, input):
        assert len(name) <= 80
        if old := self.timers.get(name):
            if not (old.running and old.input == input):
                raise ClientError({"Error": {"Code": "ExecutionAlreadyExists"}}, "StartExecution")
            return None
        timer = json.loads(input)
        at_ms = int(datetime.fromisoformat(timer["at"]).timestamp()) * 1000
        self.timers[name] = Timer(name, input, at_ms, timer["wakeup"]["integration"])
        return self.timers[name]

    def running(self):
        return [timer for timer in self.timers.values() if timer.running]

    def fire(self, timer, sqs, queue_url):
        timer.running = False
        given = json.loads(timer.input)
        sqs.send_message(
            QueueUrl=queue_url,
            MessageBody=json.dumps(given["wakeup"]),
            MessageGroupId=timer.integration.partition(".")[0],
            MessageDeduplicationId=given["id"],
        )


class Sns:
    def __init__(self):
        self.published = []

    def publish(self, **message):
        assert len(message["Subject"]) < 100
        self.published.append(message)
