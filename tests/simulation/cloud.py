"""AWS at its worst: models of the stream and the timers, and of the way to each service."""

import io
from base64 import b64encode
from collections import Counter
from itertools import count

from botocore.exceptions import ClientError

from hookline.model.errors import Unavailable
from hookline.model.infrastructure import LANE_VISIBILITY_SECONDS, WAKEUP_VISIBILITY_SECONDS
from hookline.model.times import MINUTE_MS
from tests.simulation.bucket import Bucket
from tests.simulation.queues import DeadLetters, Queue
from tests.simulation.store import READS, Store, error_body
from tests.support.bus import lanes_for
from tests.support.doubles import FUNCTION_TIMEOUT_MS, Crash, Sns, StepFunctions, lambda_context

WAKEUP_VISIBILITY_MS = WAKEUP_VISIBILITY_SECONDS * 1000
SOCKET_TIMEOUT_MS = 4000


class Faults:
    """Decides what goes wrong, and counts it."""

    def __init__(self, rng, clock, rates):
        self._rng = rng
        self._clock = clock
        self.rates = rates
        self.counts = Counter()
        self.on_stall = None
        self._overtaken = []

    def happens(self, fault):
        if not (rate := self.rates.get(fault)) or self._rng.random() >= rate:
            return False
        self.counts[fault] += 1
        return True

    def call(self, perform, refusal, lost_answer):
        """One AWS call. Other tasks run before it takes effect, and again before its answer is back."""
        if self._clock.task is None:
            return perform()
        self._travel("crash before a call")
        if self.happens("throttled call"):
            return refusal()
        answer = perform()
        self._travel("crash after a call")
        if self.happens("call that succeeds but reports failure"):
            raise lost_answer
        return answer

    def overtake(self, task):
        """`task` has committed. Those who waited for that go on from their stale reads, before it goes on itself."""
        if self._overtaken and self._rng.random() < 0.7:
            task.held_back_ms = 500
            for waiting in self._overtaken:
                self._clock.resume_at(waiting, self._clock.now_ms())

    def _travel(self, crash):
        task = self._clock.task
        task.slowest_ms = task.slowest_ms or (300 if self.happens("slow invocation") else 12)
        duration_ms = 1 + int(self._rng.random() * task.slowest_ms)
        if self.happens("stall of up to 45 s"):
            duration_ms = self._rng.randint(100, self._rng.choice([8000, FUNCTION_TIMEOUT_MS]))
            self.on_stall()
        elif task.role and self.happens(f"{task.role} overtaken by a transaction"):
            self._overtaken.append(task)
            task.role, duration_ms = None, 12_000  # Once, or a long command would never finish.
        self._clock.sleep_ms(duration_ms + task.held_back_ms)
        task.held_back_ms = 0
        if task in self._overtaken:
            self._overtaken.remove(task)
        if self.happens(crash):
            raise Crash


class Cloud:
    """Stands where `Aws` does, and answers the adapters' calls."""

    def __init__(self, rng, clock, faults, handlers, decided):
        self.rng, self.clock, self.faults = rng, clock, faults
        self.rt = None
        self._acting = None
        """The command whose call the table is answering, which may have returned long ago."""
        self.store = Store(rng, clock, faults, lambda *change: decided(*change, self._acting), self._stream)
        self.sqs = self.stepfunctions = self.sns = self.kms = self.s3 = self
        self.functions = None
        """Stands for Lambda, in a run that has a state provider."""
        self.dead = {f"{name}_dead": DeadLetters(clock) for name in ("lanes", "intake", "wakeups", "jobs", "relay")}
        self.queues = {
            "lanes": Queue(self, handlers.ingest, 10, 3, LANE_VISIBILITY_SECONDS * 1000, dead=self.dead["lanes_dead"]),
            "intake": Queue(
                self, handlers.ingest, 10, 2, LANE_VISIBILITY_SECONDS * 1000, dead=self.dead["intake_dead"]
            ),
            "wakeups": Queue(
                self,
                handlers.sender,
                batch_size=1,
                concurrency=3,
                visibility_ms=WAKEUP_VISIBILITY_MS,
                dead=self.dead["wakeups_dead"],
            ),
            "bulk_wakeups": Queue(
                self, handlers.sender, batch_size=1, concurrency=2, visibility_ms=WAKEUP_VISIBILITY_MS
            ),
            "slow_wakeups": Queue(
                self, handlers.sender, batch_size=1, concurrency=1, visibility_ms=WAKEUP_VISIBILITY_MS
            ),
            "jobs": Queue(self, handlers.worker, batch_size=1, concurrency=2, dead=self.dead["jobs_dead"]),
        }
        self.wakeup_queues = [self.queues[name] for name in ("wakeups", "bulk_wakeups", "slow_wakeups")]
        self.timers, self.alerts = StepFunctions(), Sns()
        self.most_timers = Counter()
        self.bucket = Bucket(clock)
        self._relay, self._worker = handlers.relay, handlers.worker
        self._ids = count()
        self.poisoned, self.cured = set(), False
        """The keys of the events that the table refuses to add to any log, until it is cured."""

    def new_id(self):
        return str(next(self._ids))

    def from_bus(self, text):
        """Hands an event to its lanes. SQS would drop a repeat for 5 minutes, but a producer's own has a new id."""
        for lane in lanes_for(text, self.rt.routes):
            self.queues["lanes"].send(text, lane, self.new_id())

    def lag_ms(self, most_ms):
        """How long it takes a queue or the stream to hand something on."""
        return self.rng.randint(1, most_ms)

    def invoke(self, handler, event, finished):
        def work():
            answer = None
            try:
                answer = handler.handle(self.rt, event, lambda_context()) or {"batchItemFailures": []}
            except Crash:
                task.crashed = True
            except ClientError:
                pass
            except Exception as error:
                self.rt.telemetry.error(error)
            task.ended_ms = self.clock.now_ms()
            self.clock.at(self.clock.now_ms(), lambda: finished(answer))

        task = self.clock.spawn(work, deadline_ms=self.clock.now_ms() + FUNCTION_TIMEOUT_MS)
        task.handler, task.role = handler, "job" if handler is self._worker else None
        return task

    # DynamoDB and its stream

    def with_outages(self, call):
        """Wraps `Dynamo.call`, so that now and then every try of one call fails."""

        def doomed_at_times(operation, request):
            if (task := self.clock.task) is None:
                return call(operation, request)
            task.doomed = self.faults.happens("call that fails through all its retries")
            try:
                return call(operation, request)
            except Unavailable:
                task.invocation.calls_given_up += 1
                raise

        return doomed_at_times

    def transport(self, operation, request):
        if operation == "TransactWriteItems" and self.clock.task and self.faults.happens("stall before a transaction"):
            self.faults.on_stall()
            self.clock.sleep_ms(self.rng.randint(500, 6000))
        status, answer = self.faults.call(
            lambda: self._reach_table(operation, request if operation in READS else in_base64(request)),
            lambda: (400, error_body("ThrottlingException")),
            ConnectionError("lost"),
        )
        return self.returned(operation, status, answer)

    def returned(self, operation, status, answer):
        if status != 200:
            raise ClientError(answer, operation)
        return answer

    def _reach_table(self, operation, request):
        task = self.clock.task
        actions = request.get("TransactItems", ()) if self.poisoned and not self.cured else ()
        if any(_logged_key(each) in self.poisoned for each in actions):
            return 400, error_body("ValidationException")
        if task and operation not in READS:
            if self.faults.happens("write that commits after reporting failure"):
                late_ms = self.clock.now_ms() + self.rng.randint(1, 10_000)
                self.clock.at(late_ms, lambda: self._apply(task, operation, request))
                raise ConnectionError("timed out")
            if self.faults.happens("transaction conflict"):
                return _conflict(operation)
        if task and task.doomed:
            raise ConnectionError("unreachable")
        status, answer, ready_ms = self._apply(task, operation, request)
        if (wait_ms := ready_ms - self.clock.now_ms()) > 0:
            self.clock.sleep_ms(min(wait_ms, SOCKET_TIMEOUT_MS))
            if wait_ms > SOCKET_TIMEOUT_MS:
                raise ConnectionError("timed out")
        return status, answer

    def _apply(self, task, operation, request):
        self._acting = task and task.invocation.action
        status, answer, ready_ms = self.store.answer(operation, request)
        if task and status == 200 and operation not in READS:
            task.invocation.writing_until_ms = max(task.invocation.writing_until_ms, ready_ms, self.clock.now_ms())
            if operation == "TransactWriteItems":
                self.faults.overtake(task)
        return status, answer, ready_ms

    def _stream(self, item):
        """Each record takes its own time, so they overtake each other more freely than on AWS."""
        for _ in range(1 + self.faults.happens("repeated stream record")) if "signal" in item else ():
            late = self.faults.happens("late stream record")
            delay_ms = self.rng.randint(1000, 10 * MINUTE_MS) if late else self.lag_ms(250)
            self._relay_after(delay_ms, {"dynamodb": {"NewImage": item}})

    def _relay_after(self, delay_ms, record):
        def finished(answer):
            if answer is None:
                self._relay_after(1000, record)

        self.clock.at(self.clock.now_ms() + delay_ms, lambda: self.invoke(self._relay, {"Records": [record]}, finished))

    # The other services

    def send_message(self, QueueUrl, MessageBody, MessageGroupId=None, MessageDeduplicationId=None, **more):
        message = MessageBody, MessageGroupId, MessageDeduplicationId, more.get("MessageAttributes")
        self._call(lambda: self.queues[QueueUrl].send(*message))

    def receive_message(self, QueueUrl, MaxNumberOfMessages, **_):
        return self._call(lambda: {"Messages": self.dead[QueueUrl].receive(MaxNumberOfMessages)})

    def delete_message(self, QueueUrl, ReceiptHandle):
        self._call(lambda: self.dead[QueueUrl].delete(ReceiptHandle))

    def get_queue_attributes(self, QueueUrl, AttributeNames):
        return self._call(lambda: {"Attributes": {AttributeNames[0]: str(len(self.dead[QueueUrl].messages))}})

    def change_message_visibility(self, QueueUrl, ReceiptHandle, VisibilityTimeout):
        self._call(lambda: self.queues[QueueUrl].offer_again(ReceiptHandle, VisibilityTimeout * 1000))

    def start_execution(self, **execution):
        def perform():
            if timer := self.timers.start_execution(**execution):
                running = sum(other.integration == timer.integration for other in self.timers.running())
                self.most_timers[timer.integration] = max(self.most_timers[timer.integration], running)
                early_ms = self.rng.randint(1, 1900) if self.faults.happens("early timer") else 0
                self.clock.at(timer.at_ms - early_ms, lambda: self.timers.fire(timer, self, "wakeups"))

        self._call(perform)

    def publish(self, **message):
        self._call(lambda: self.alerts.publish(**message))

    def put_object(self, Bucket, Key, Body):
        self._call(lambda: self.bucket.put(Key, Body))

    def get_object(self, Bucket, Key):
        if (body := self._call(lambda: self.bucket.bodies.get(Key))) is None:
            raise ClientError({"Error": {"Code": "NoSuchKey"}}, "GetObject")
        return {"Body": io.BytesIO(body)}

    def delete_object(self, Bucket, Key):
        self._call(lambda: self.bucket.delete(Key))

    def list_objects_v2(self, Bucket, Prefix, MaxKeys):
        return self._call(lambda: {"KeyCount": min(len(self.bucket.bodies), MaxKeys)})

    def get_paginator(self, operation):
        return self

    def paginate(self, Bucket, Prefix, StartAfter):
        yield self._call(lambda: {"Contents": [{"Key": key} for key in sorted(self.bucket.bodies) if key > StartAfter]})

    def encrypt(self, Plaintext, **_):
        return self._call(lambda: {"CiphertextBlob": Plaintext[::-1]})

    def decrypt(self, CiphertextBlob, **_):
        return self._call(lambda: {"Plaintext": CiphertextBlob[::-1]})

    def _call(self, perform):
        failure = ClientError({"Error": {"Code": "ServiceUnavailable"}}, "call")

        def refuse():
            raise failure

        return self.faults.call(perform, refuse, failure)


def in_base64(request):
    """A write as boto3 sends it."""
    if type(request) is list:
        return list(map(in_base64, request))
    if "B" in request:
        return {"B": b64encode(request["B"]).decode()}
    return {
        name: in_base64(value) if type(value) in (dict, list) and "S" not in value and "N" not in value else value
        for name, value in request.items()
    }


def _logged_key(action):
    item = action.get("Put", {}).get("Item", {})
    return item["key"]["S"] if "key" in item and item["pk"]["S"].startswith("LOG#") else None


def _conflict(operation):
    if operation != "TransactWriteItems":
        return 400, error_body("TransactionConflictException")
    return 400, error_body("TransactionCanceledException", "TransactionConflict", "None")
