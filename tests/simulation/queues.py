"""SQS at its worst: a queue that repeats and shuffles its messages, and the dead-letter queue behind it."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, islice

from hookline.model.times import MINUTE_MS
from tests.support.doubles import FUNCTION_TIMEOUT_MS

VISIBILITY_MS = 6 * FUNCTION_TIMEOUT_MS
_DEAD_VISIBILITY_MS = 30_000


@dataclass(eq=False)
class Message:
    id: str
    body: str
    group: str | None
    sent_ms: int
    attributes: dict = field(default_factory=dict)
    visible_ms: int = 0
    receives: int = 0

    @cached_property
    def feed(self):
        """The feed that a wake-up is for."""
        return json.loads(self.body)["integration"] if self.body.startswith('{"integration"') else None


class DeadLetters:
    def __init__(self, clock):
        self._clock = clock
        self.messages = []
        self.bodies = set()
        """Of all that it has ever held."""

    def take(self, message):
        self.messages.append(replace(message, visible_ms=0))
        self.bodies.add(message.body)

    def receive(self, most):
        now_ms = self._clock.now_ms()
        ready = [message for message in self.messages if message.visible_ms <= now_ms][:most]
        for message in ready:
            message.visible_ms = now_ms + _DEAD_VISIBILITY_MS
        return [
            {
                "MessageId": m.id,
                "ReceiptHandle": m.id,
                "Body": m.body,
                "Attributes": {"SentTimestamp": str(m.sent_ms)} | ({"MessageGroupId": m.group} if m.group else {}),
                "MessageAttributes": m.attributes,
            }
            for m in ready
        ]

    def delete(self, message_id):
        self.messages = [message for message in self.messages if message.id != message_id]


class Queue:
    """An SQS queue and its event source mapping."""

    def __init__(self, cloud, handler, batch_size, concurrency, visibility_ms=VISIBILITY_MS, dead=None):
        self._cloud, self._clock, self._visibility_ms = cloud, cloud.clock, visibility_ms
        self._handler, self._batch_size, self.free = handler, batch_size, concurrency
        self._dead, self._seen = dead, {}
        self.messages = []
        self.most_queued = Counter()
        self.handled = defaultdict(list)
        """By body: the start and the end of each invocation that reported success for it."""
        self.bodies = {}
        """By message id."""
        self.batches = []
        """The bodies that each invocation was given."""
        self.lost_failures = set()
        """The feeds of the wake-ups with which an invocation failed after a twin had deleted them."""

    def send(self, body, group=None, deduplication_id=None, attributes=None):
        now_ms = self._clock.now_ms()
        if group:
            if now_ms < self._seen.get((group, deduplication_id), 0):
                return
            self._seen[group, deduplication_id] = now_ms + 5 * MINUTE_MS
        self.messages.append(Message(self._cloud.new_id(), body, group, now_ms, attributes or {}))
        self.bodies[self.messages[-1].id] = body
        if feed := self.messages[-1].feed:
            self.most_queued[feed] = max(self.most_queued[feed], sum(m.feed == feed for m in self.messages))
        self._clock.at(now_ms + self._cloud.lag_ms(150), self._poll)

    def offer_again(self, message_id, after_ms):
        for message in self.messages:
            if message.id == message_id:
                message.visible_ms = self._clock.now_ms() + after_ms
                self._clock.at(message.visible_ms, self._poll)

    def _poll(self):
        while self.free and (batch := self._receive()):
            if self._dead and self._cloud.faults.happens(
                "message that is dead-lettered" + " from a FIFO queue" * (self._batch_size == 1)
            ):
                self.messages.remove(batch[0])
                self._dead.take(batch[0])
                continue
            self.free -= 1
            self.batches.append({message.body for message in batch})
            for message in batch:
                message.receives += 1
                self.offer_again(message.id, self._visibility_ms)
            self._invoke(batch, slots=1)
            if self._cloud.faults.happens("message delivered twice at once"):
                # If the second invocation acknowledges the messages, they are gone for both.
                again = partial(self._invoke, batch, slots=0)
                self._clock.at(self._clock.now_ms() + self._cloud.rng.randint(0, 3000), again)

    def _invoke(self, batch, slots):
        self._cloud.invoke(self._handler, self._event(batch), partial(self._finish, batch, slots, self._clock.now_ms()))

    def _receive(self):
        """Takes as many of one group as it can, and then of others. A group with a message in flight gives none."""
        now_ms, ready = self._clock.now_ms(), defaultdict(list)
        busy = {message.group for message in self.messages if message.visible_ms > now_ms} - {None}
        for message in self.messages:
            if message.visible_ms <= now_ms and message.group not in busy:
                ready[message.group].append(message)
        self._cloud.rng.shuffle(ready[None])
        short = self._batch_size > 1 and self._cloud.faults.happens("batch cut short")
        return list(islice(chain(*ready.values()), self._cloud.rng.randint(1, 3) if short else self._batch_size))

    def _event(self, batch):
        (name,) = (name for name, queue in self._cloud.queues.items() if queue is self)
        return {
            "Records": [
                {
                    "messageId": m.id,
                    "receiptHandle": m.id,
                    "eventSourceARN": f"arn:aws:sqs:::{name}",
                    "body": m.body,
                    "messageAttributes": {name: {"stringValue": v["StringValue"]} for name, v in m.attributes.items()},
                    "attributes": {"ApproximateReceiveCount": m.receives, "SentTimestamp": str(m.sent_ms)}
                    | ({"MessageGroupId": m.group, "SequenceNumber": m.id} if m.group else {}),
                }
                for m in batch
            ]
        }

    def _finish(self, batch, slots, start_ms, answer):
        self.free += slots
        failed = {failure["itemIdentifier"] for failure in answer["batchItemFailures"]} if answer else None
        done = [message for message in batch if answer and message.id not in failed]
        self.lost_failures |= {each.feed for each in batch if each not in done and each not in self.messages}
        for message in done:
            self.handled[message.body].append((start_ms, self._clock.now_ms()))
        if answer and not self._cloud.faults.happens("lost acknowledgement"):
            self._cloud.faults.counts["partial batch failure"] += 0 < len(done) < len(batch)
            self.messages = [message for message in self.messages if message not in done]
        self._poll()
