"""The real handlers and adapters on a virtual clock, with a partner on a real socket.

DynamoDB, SQS, KMS and S3 are ministack's, in this process. Nothing runs until a test calls `settle` or `run_for`.
"""

import json
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from threading import RLock
from uuid import uuid4

import requests
import time_machine

from hookline.aws.clients import Aws
from hookline.aws.clock import Clock
from hookline.client import Admin
from hookline.console.receiver import Receiver
from hookline.egress.guard import Guard
from hookline.handlers import ingest, partner_api, partner_changes, relay, sender, staff_api, sweeper, worker
from hookline.model.infrastructure import (
    LANE_MAX_RECEIVES,
    LANE_VISIBILITY_SECONDS,
    WAKEUP_MAX_RECEIVES,
    WAKEUP_VISIBILITY_SECONDS,
    Infrastructure,
)
from hookline.model.intake.routes import Routes
from hookline.model.outputs import Output
from hookline.model.settings import Settings
from hookline.model.times import format_us
from hookline.runtime import Runtime
from hookline.store.table import decode_item
from tests.support import emulated, tracing
from tests.support.bus import lanes_for
from tests.support.doubles import CallsInTurn, Crash, RecordedTelemetry, Sns, StepFunctions, bus_event, lambda_context
from tests.support.gateway import STAFF_ARN, Gateway

START = datetime(2027, 1, 1, tzinfo=UTC)
START_MS = int(START.timestamp() * 1000)
API = "http://api.test"
MAX_LAMBDA_RESPONSE_BYTES = 6 * 1024 * 1024
CALLS_THROUGH_BOTO3 = 3
"""Of each shape of DynamoDB call, in each process. botocore would take half the tests' time to check the rest again."""
_calls_by_shape = Counter()


@cache
def _shared():
    aws = Aws(emulated.session())
    return aws, aws.kms.create_key()["KeyMetadata"]["Arn"]


class VirtualClock(Clock):
    def __init__(self, traveller):
        self._traveller = traveller
        self.on_sleep = None

    def move_to_real_time(self):
        self._traveller.move_to(time_machine.escape_hatch.time.time())

    def sleep_ms(self, duration_ms):
        self._traveller.shift(timedelta(milliseconds=max(duration_ms, 0)))
        if self.on_sleep:
            self.on_sleep()


class World:
    def __init__(self, telemetry=None, routes=(), **settings):
        self.routes = Routes(routes)
        self.settings = Settings(**dict.fromkeys(("allow_networks", "partner_networks"), ("127.0.0.0/8",)) | settings)
        self.telemetry = telemetry or RecordedTelemetry()
        self.answer = lambda request: 200
        self.received = []
        self.dns = {}
        self._table_lock = RLock()
        self.calls = Counter()
        self.on_call = None
        """Called with (operation, request) before each DynamoDB call."""
        self.keep_signal = lambda record: True
        self.timer_early_ms = 0

    def __enter__(self):
        self._exits = ExitStack()
        self.clock = VirtualClock(self._exits.enter_context(time_machine.travel(START, tick=False)))
        self.url = self._exits.enter_context(Receiver(self._respond)).url
        self.table = emulated.EmulatedTable()
        self._exits.callback(self.table.drop)
        shared, key_arn = _shared()
        self.aws = Aws(shared.session)
        self.aws.kms, self.aws.sqs, self.aws.s3 = shared.kms, shared.sqs, shared.s3
        self.aws.sns, self.aws.stepfunctions = Sns(), StepFunctions()
        self.infrastructure = self._make_infrastructure(key_arn)
        self.rt = self.runtime(self.infrastructure)
        self._exits.callback(self.rt.courier.close)
        self.admin = Admin("Hookline", session=shared.session)
        self.admin._deployment.outputs = {Output.API_URL: API, Output.PORTAL_URL: f"{API}/portal"}
        self.admin._api.http.mount(API, Gateway(partial(self.api, staff_api), STAFF_ARN))
        return self

    def __exit__(self, *_):
        self._exits.close()

    def runtime(self, infrastructure):
        for_partners = self.settings.networks_for_partners()
        guard = Guard(self.settings.networks(), lambda host: self.dns.get(host, []), for_partners=for_partners)
        to_aws = tracing.traced(infrastructure, self.aws, self._boto3_at_first())
        adapters = {"guard": guard, "clock": self.clock, "threads": CallsInTurn(), "telemetry": self.telemetry}
        return Runtime(self.settings, infrastructure, routes=self.routes, **adapters, **to_aws)

    # What producers, staff and partners do

    def create(self, integration="acme", **settings):
        return self.admin.create(integration, **{"url": f"{self.url}/{integration}"} | settings)

    def publish(self, count=1, integration="acme", type="booking.created", **fields):
        events = [{"type": type, "integration": integration, "data": {"n": n}, **fields} for n in range(1, count + 1)]
        return self.admin.publish(events)

    def publish_state(self, data, window="all", *, at, resource="room-1", integration="acme"):
        """`at` ranks it, in seconds of the day before the start. `window` may be a pair of days in January."""
        if window != "all":
            window = {"from": f"2027-01-{window[0]:02}", "to": f"2027-01-{window[1]:02}"}
        occurred_at = format_us((START_MS - 86_400_000) * 1000 + round(at * 1_000_000))
        fields = {"data": data, "resource": resource, "window": window, "occurred_at": occurred_at}
        return self.publish(1, integration, "calendar.updated", **fields)[0]

    def put_on_bus(self, detail, type="booking.created", event_id=None, source="test"):
        text = bus_event(event_id or str(uuid4()), type, detail, self.clock.now_ms(), source)
        for lane in lanes_for(text, self.rt.routes):
            self.aws.sqs.send_message(QueueUrl=self.infrastructure.lanes_url, MessageBody=text, MessageGroupId=lane)
        return text

    def partner(self, api_key):
        http = requests.Session()
        http.headers["Authorization"] = f"Bearer {api_key}"
        http.mount(API, Gateway(self.route))
        return lambda path, method="GET", json=None, **query: http.request(method, API + path, params=query, json=json)

    def manager(self, integration="acme"):
        return self.partner(self.admin.portal_link(integration, manage=True, expires_seconds=7 * 86_400)["token"])

    def route(self, event):
        """To the function that API Gateway would choose for a partner's request."""
        changes = event["rawPath"].startswith("/endpoints") and event["requestContext"]["http"]["method"] != "GET"
        return self.api(partner_changes if changes else partner_api, event)

    def api(self, handler, event):
        # While a route waits, as for a ping, the rest of the system goes on.
        outer = self.clock.on_sleep
        self.clock.on_sleep = self._settle_meanwhile if event["rawPath"].endswith(("/ping", "/examples")) else None
        try:
            answer = handler.handle(self.rt, event, lambda_context())
        finally:
            self.clock.on_sleep = outer
        assert len(json.dumps(answer)) < MAX_LAMBDA_RESPONSE_BYTES
        return answer

    # What AWS does

    def invoke(self, handler, event):
        return handler.handle(self.rt, event, lambda_context())

    def settle(self):
        """Runs everything that can run without time passing."""
        while self.run_ingest() | self.run_relay() | self.run_worker() | self.run_sender():
            pass

    def run_for(self, seconds):
        until_ms = self.clock.now_ms() + seconds * 1000
        self.settle()
        timers = self.aws.stepfunctions
        while due := [timer for timer in timers.running() if timer.at_ms - self.timer_early_ms <= until_ms]:
            timer = min(due, key=lambda each: each.at_ms)
            self.clock.sleep_ms(timer.at_ms - self.timer_early_ms - self.clock.now_ms())
            timers.fire(timer, self.aws.sqs, self.infrastructure.wakeups_url)
            self.settle()
        self.clock.sleep_ms(until_ms - self.clock.now_ms())
        self.settle()

    def run_ingest(self):
        return self._poll(ingest, self.infrastructure.lanes_url, 10) or self._poll(
            ingest, self.infrastructure.intake_url, 10
        )

    def run_sender(self):
        return self.run_usual_sender() or self.run_bulk_sender() or self.run_slow_sender()

    def run_usual_sender(self):
        return self._poll(sender, self.infrastructure.wakeups_url, 1)

    def run_bulk_sender(self):
        return self._poll(sender, self.infrastructure.bulk_wakeups_url, 1)

    def run_slow_sender(self):
        return self._poll(sender, self.infrastructure.slow_wakeups_url, 1)

    def run_worker(self):
        return self._poll(worker, self.infrastructure.jobs_url, 1)

    def run_relay(self):
        records = [record for record in self.table.new_signalling_records() if self.keep_signal(record)]
        if records:
            self.invoke(relay, {"Records": records})
        return bool(records)

    def sweep(self):
        self.invoke(sweeper, {})
        self.settle()

    def wake(self, integration="acme", remaining_ms=45_000):
        """A wake-up from outside the queue's order. True if the sender acknowledged it."""
        record = {"messageId": "extra", "receiptHandle": "none", "body": json.dumps({"integration": integration})}
        record["attributes"] = {"ApproximateReceiveCount": "1"}
        return not sender.handle(self.rt, {"Records": [record]}, lambda_context(remaining_ms))["batchItemFailures"]

    def when(self, matches, action, skip=0):
        """Runs `action` once, just before the first DynamoDB call after `skip` whose operation and text match."""
        left = skip

        def on_call(operation, request):
            nonlocal left
            if all(part in f"{operation} {request}" for part in matches):
                left -= 1
                if left < 0:
                    self.on_call = None
                    action()

        self.on_call = on_call

    def crash_when(self, *matches, skip=0):
        def crash():
            raise Crash

        self.when(matches, crash, skip)

    # What can be seen

    @property
    def errors(self):
        return self.telemetry.errors

    @property
    def events(self):
        """The requests that were not pings."""
        return [request for request in self.received if request.events[0].get("type") != "ping"]

    @property
    def pings(self):
        return [request for request in self.received if request.events[0].get("type") == "ping"]

    @property
    def sequences(self):
        return [event["sequence"] for request in self.events for event in request.events]

    @property
    def batches(self):
        return [[event["sequence"] for event in request.events] for request in self.events]

    @property
    def alerts(self):
        return [message["Subject"].removeprefix("Hookline: ") for message in self.aws.sns.published]

    @property
    def timers(self):
        return list(self.aws.stepfunctions.timers.values())

    def seconds(self, requests):
        return [round(request.at - START_MS / 1000, 3) for request in requests]

    def statuses(self, integration="acme"):
        return [event["status"] for event in self.admin.events(integration)]

    def items(self):
        return [decode_item(item) for item in self.table.items()]

    def queued(self, url):
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        return sum(
            map(int, self.aws.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"].values())
        )

    def _respond(self, request):
        self.received.append(request)
        return self.answer(request)

    def _boto3_at_first(self):
        real, cheap = cache(partial(emulated.through_boto3, self._transport)), emulated.past_boto3(self._transport)

        def transport(operation, request):
            _calls_by_shape[shape := (operation, tracing.without_values(request))] += 1
            return (real() if _calls_by_shape[shape] <= CALLS_THROUGH_BOTO3 else cheap)(operation, request)

        return transport

    def _transport(self, operation, body):
        self.calls[operation] += 1
        if self.on_call:
            self.on_call(operation, body.decode())
        with self._table_lock:  # A partner's answer may call the API while its sender is at work.
            return emulated.dynamo_transport(operation, body)

    def _settle_meanwhile(self):
        self.clock.on_sleep = None
        self.settle()
        self.clock.on_sleep = self._settle_meanwhile

    def _poll(self, handler, url, batch_size):
        sqs = partial(emulated.queues, QueueUrl=url)
        got = sqs("ReceiveMessage", MaxNumberOfMessages=batch_size, MessageSystemAttributeNames=["All"])
        records = [
            {
                "messageId": m["MessageId"],
                "receiptHandle": m["ReceiptHandle"],
                "eventSourceARN": f"arn:aws:sqs:::{url.rpartition('/')[2]}",
                "body": m["Body"],
                "attributes": m["Attributes"],
            }
            for m in got.get("Messages", [])
        ]
        if not records:
            return False
        try:
            failures = self.invoke(handler, {"Records": records})["batchItemFailures"]
        except Crash:
            return True
        for record in records:
            if {"itemIdentifier": record["messageId"]} not in failures:
                sqs("DeleteMessage", ReceiptHandle=record["receiptHandle"])
        return True

    def _make_infrastructure(self, key_arn):
        name, sqs = uuid4().hex, emulated.queues
        self.aws.s3.create_bucket(Bucket=name)
        urls = {}
        live = ("lanes", "intake", "wakeups", "bulk_wakeups", "slow_wakeups", "jobs")
        for queue in (*(f"{each}_dead" for each in ("lanes", "intake", "wakeups", "jobs", "relay")), *live):
            fifo = not queue.startswith(("intake", "relay"))
            hidden, receives = (WAKEUP_VISIBILITY_SECONDS, WAKEUP_MAX_RECEIVES) if "wakeups" in queue else (270, 12)
            if queue in ("lanes", "intake"):
                hidden, receives = LANE_VISIBILITY_SECONDS, LANE_MAX_RECEIVES
            attributes = {"VisibilityTimeout": str(hidden), "MessageRetentionPeriod": "1209600"}
            if fifo:
                attributes |= {"FifoQueue": "true", "DeduplicationScope": "messageGroup"}
            if queue == "lanes":
                attributes["ContentBasedDeduplication"] = "true"
            if dead := urls.get(f"{queue.rpartition('_')[2]}_dead_url"):
                arn = sqs("GetQueueAttributes", QueueUrl=dead, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
                attributes["RedrivePolicy"] = json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": receives})
            made = sqs("CreateQueue", QueueName=f"{name}-{queue}{'.fifo' * fifo}", Attributes=attributes)
            urls[f"{queue}_url"] = made["QueueUrl"]
        return Infrastructure(self.table.name, key_arn, name, "timer", "alerts", **urls)
