"""One seeded run: producers, partners and staff act at random while AWS misbehaves; then the faults stop."""

import random
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from types import SimpleNamespace

from botocore.exceptions import ClientError

from hookline.adapters.table import decode_item
from hookline.core.errors import HooklineError, Unavailable
from hookline.core.event import Outcome
from hookline.core.policy import read_policy
from hookline.core.resources import Resources
from hookline.core.settings import Settings
from hookline.core.times import DAY_MS, format_us
from hookline.handlers import ingest, relay, sender, worker
from hookline.service import backlog, pings, redelivery, registry
from hookline.service.runtime import Runtime
from hookline.service.specs import NewIntegration
from tests.simulation.cloud import Cloud, Faults
from tests.simulation.history import Action, FeedHistory, History, Published, Seen
from tests.simulation.scheduler import Lanes, Scheduler
from tests.support import emulated
from tests.support.doubles import Crash, RecordedTelemetry, bus_event

START_MS = 1_798_761_600_000
HANDLERS = SimpleNamespace(ingest=ingest, relay=relay, sender=sender, worker=worker)
FAULT_RATES = {
    "crash before a call": 0.008,
    "crash after a call": 0.008,
    "call that succeeds but reports failure": 0.03,
    "throttled call": 0.03,
    "transaction conflict": 0.1,
    "stall of up to 45 s": 0.004,
    "message delivered twice at once": 0.25,
    "lost acknowledgement": 0.03,
    "repeated bus event": 0.2,
    "repeated stream record": 0.2,
    "late stream record": 0.1,
    "early timer": 0.6,
    "staff action during a request": 0.03,
    "staff action during a 410 or a ping": 0.3,
}
BAD_ANSWERS = [500, 500, 503, 302, 408, 429, 429, 400, 404, 410, "hang", "refuse"]
STAFF = ["hold", "hold", "resume", "resume", "retry_now", "skip", "redeliver", "disconnect", "ping"]


def simulate(seed, *, states_only=False):
    """With `states_only`, every event is about one resource and nobody disconnects: the hard case for repair."""
    run = Run(seed, states_only)
    try:
        return run.play()
    finally:
        run.cloud.table.drop()


class Run:
    def __init__(self, seed, states_only):
        self.rng = rng = random.Random(seed)
        self.states_only = states_only
        self.history = History(seed)
        self.clock = Scheduler(rng, START_MS)
        # Each run has its own mix of faults and its own pace, since any one mix hides some bugs.
        rates = {fault: rate * rng.choice([0, 1, 1, 2]) for fault, rate in FAULT_RATES.items()}
        self.faults = Faults(rng, self.clock, rates)
        self.span_ms = rng.choice([20_000, 20_000, 300_000, 3_600_000, 3 * DAY_MS])
        self.failure_rate = rng.choice([0.05, 0.3, 0.6])
        self.outages = {}
        self.cloud = Cloud(rng, self.clock, self.faults, HANDLERS)
        settings = Settings(retention_days=1)
        queues = {f"{name}_url": name for name in self.cloud.queues}
        resources = replace(Resources.from_environment({}), table=self.cloud.table.name, **queues)
        self.rt = self.cloud.rt = Runtime(
            settings,
            resources,
            aws=self.cloud,
            transport=self.cloud.transport,
            clock=self.clock,
            guard=SimpleNamespace(addresses=lambda endpoint, timeout: []),
            telemetry=RecordedTelemetry(),
        )
        self.rt.courier, self.rt.lanes = SimpleNamespace(send=self._receive), Lanes(self.clock)

    def play(self):
        rng, end_ms = self.rng, START_MS + self.span_ms
        for number in range(rng.randint(1, 2)):
            self._create(f"p{number}")
        bursts = [self._some_time() for _ in range(rng.randint(1, 5))]
        for number in range(rng.randint(6, 16)):
            self.clock.at(rng.choice(bursts) + rng.choice([0, rng.randint(0, 3000)]), partial(self._publish, number))
        for _ in range(rng.choice([0, 2, 5, 8])):
            self._plan_staff_action(
                rng.choice(bursts) + rng.randint(0, 4000) if rng.random() < 0.6 else self._some_time()
            )
        for _ in range(3):
            self.clock.at(self._some_time(), self._delete_some_expired)
        self.clock.run(end_ms + 5000)

        self.faults.rates, self.failure_rate, self.outages = {}, 0, {}
        self._come_to_rest()
        for feed in self.history.feeds.values():
            self._note_events(feed)
            if self.rt.existing(feed.id).feed.status != "held":
                feed.stalled = [sequence for sequence, event in feed.events.items() if event["status"] == "pending"]
            self._act(feed, "resume")
        self._come_to_rest()
        for feed in self.history.feeds.values():
            self._note_events(feed)
            self._act(feed, "redeliver_dead")
        self._come_to_rest()
        return self._conclude()

    def _some_time(self):
        return START_MS + self.rng.randint(0, self.span_ms)

    def _create(self, name):
        rng, step = self.rng, max(self.span_ms // 20_000, 1)
        ordered = rng.random() < 0.6
        policy = {
            "extends": "ordered" if ordered else "unordered",
            "parallel": 1 if ordered else rng.choice([1, 3, 8]),
            "retry_waits_seconds": [step * wait for wait in rng.choice([(1, 3), (4, 8, 20)])],
            "max_attempts": rng.randint(2, 5),
            "ping_every_seconds": 4 * step,
            "supersede": rng.random() < (0.85 if ordered else 0.25),
        }
        if ordered or rng.random() < 0.2:
            policy |= {"pause_after_failures": rng.randint(2, 4), "pause_after_seconds": rng.choice([0, 3 * step])}
        spec = NewIntegration(id=name, url=f"https://{name}.test/", policy=policy, dialect="full", audiences=["all"])
        secret = registry.create(self.rt, spec).secret
        self.history.feeds[name] = FeedHistory(name, read_policy(policy).as_document(), secret)
        start_ms = self._some_time()
        self.outages[name] = range(start_ms, start_ms + rng.randint(0, self.span_ms // 2))

    # Producers

    def _publish(self, number):
        rng, feeds, now_ms = self.rng, list(self.history.feeds), self.clock.now_ms()
        target = {"audience": "all"} if rng.random() < 0.2 else {"integration": rng.choice(feeds)}
        occurred_us = (START_MS - 1000) * 1000 + rng.randint(0, 12)
        detail = {**target, "key": f"key-{number}", "data": number, "occurred_at": format_us(occurred_us)}
        days = None
        if self.states_only or rng.random() < 0.5:
            first = rng.randint(1, 7)
            days = range(1, 100) if rng.random() < 0.12 else range(first, rng.randint(first, min(first + 4, 9)) + 1)
            dates = {"from": str(date(2027, 1, days[0])), "to": str(date(2027, 1, min(days[-1], 31)))}
            resource = "a" if self.states_only else rng.choice("aab")
            detail |= {"resource": resource, "window": "all" if len(days) > 31 else dates}
        valid = rng.random() > 0.04
        text = bus_event(f"id-{number}", "changed", detail if valid else detail | {"window": 7}, now_ms)
        targets = feeds if "audience" in target else [target["integration"]]
        published = Published(
            detail["key"], targets, now_ms, number, occurred_us, detail.get("resource"), days, valid, text
        )
        self.history.published.append(published)
        intake = self.cloud.queues["intake"]
        intake.send(text)
        if self.faults.happens("repeated bus event"):
            self.clock.at(now_ms + rng.choice([0, 50, 5000]), lambda: intake.send(text))

    # Partners

    def _receive(self, request):
        rng, now_ms, feed = self.rng, self.clock.now_ms(), self.history.feeds[request.endpoint.host.partition(".")[0]]
        failing = now_ms in self.outages.get(feed.id, ()) or rng.random() < self.failure_rate
        answer = rng.choice(BAD_ANSWERS if failing else [200, 200, 204])
        self.faults.counts["failed request"] += failing
        duration_ms = (
            10_000 if answer == "hang" else rng.choice([rng.randint(1, 80), rng.randint(1, 80), rng.randint(1, 9000)])
        )
        status = answer if isinstance(answer, int) else None
        retry_after = rng.choice([None, "1", "100", "9999"]) if status in (429, 503) else None
        sent_by = self.clock.task.invocation
        feed.seen.append(
            Seen(now_ms, now_ms + duration_ms, dict(request.headers), request.body, status, retry_after, sent_by)
        )
        if self.faults.happens("staff action during a request") or (
            (status == 410 or b'"ping"' in request.body) and self.faults.happens("staff action during a 410 or a ping")
        ):
            self._plan_staff_action(now_ms, feed)
        self.clock.sleep_ms(duration_ms)
        return Outcome(status, None if status else answer, retry_after)

    # Staff

    def _plan_staff_action(self, at_ms, feed=None):
        feed, name = feed or self.rng.choice(list(self.history.feeds.values())), self.rng.choice(STAFF)
        if not (self.states_only and name == "disconnect"):
            self.clock.at(at_ms, lambda: self._act(feed, name))
        if name in ("hold", "disconnect") and self.rng.random() < 0.6:
            self.clock.at(at_ms + self.rng.randint(0, self.span_ms // 5), lambda: self._act(feed, "resume"))

    def _act(self, feed, name):
        rt, sequence = self.rt, None
        if name in ("skip", "redeliver"):
            lately = [int(seen.headers["X-Hookline-Sequence"]) for seen in feed.seen[-1 if name == "skip" else -6 :]]
            sequence = self.rng.choice(lately or [1])
        perform = {
            "skip": lambda: redelivery.skip(rt, feed.id, sequence),
            "redeliver": lambda: redelivery.redeliver(rt, feed.id, sequence, same_data=True),
            "redeliver_dead": lambda: redelivery.redeliver_dead(rt, feed.id, since_ms=None, same_data=True, after=0),
            "ping": lambda: pings.ask(rt, feed.id, limited=False),
        }.get(name, lambda: getattr(registry, name)(rt, feed.id))
        action = Action(name, sequence, self.clock.now_ms())
        feed.actions.append(action)
        self.faults.counts["staff action, of any timing"] += 1

        def work():
            with suppress(Crash, HooklineError, ClientError):
                perform()
                action.confirmed = True
            action.end_ms = self.clock.now_ms()

        self.clock.spawn(work, deadline_ms=self.clock.now_ms() + 29_000)

    # The end

    def _delete_some_expired(self):
        """DynamoDB deletes late, and in any order."""
        now = self.clock.now_ms() // 1000
        for item in self.cloud.table.items() if self.span_ms > DAY_MS else []:
            if decode_item(item).get("ttl", now + 1) <= now and self.rng.random() < 0.5:
                self._note_events(self.history.feeds[item["pk"]["S"].split("#")[1]])
                emulated.dynamo("DeleteItem", TableName=self.cloud.table.name, Key={"pk": item["pk"], "sk": item["sk"]})
                self.faults.counts["late TTL deletion"] += 1

    def _come_to_rest(self):
        self.history.came_to_rest &= self.clock.run(self.clock.now_ms() + 30 * DAY_MS, max_steps=20_000)

    def _note_events(self, feed):
        snapshot, now_ms = self.rt.existing(feed.id), self.clock.now_ms()
        stored, _ = self.rt.log.page(feed.id, 1, snapshot.counter.last_sequence, 1000)
        true = {event.sequence: event.status for event in backlog.with_standing(self.rt, snapshot, stored)}
        for event in stored:
            status = true.get(event.sequence, event.status).value
            feed.events[event.sequence] = {"status": status, "body": event.body(), "key": event.key}
            feed.events[event.sequence]["expired"] = event.expired(now_ms)

    def _conclude(self):
        cloud, past = self.cloud, self.history
        for feed in past.feeds.values():
            self._note_events(feed)
            feed.most_wakeups, feed.most_timers = (
                cloud.queues["wakeups"].most_queued[feed.id],
                cloud.most_timers[feed.id],
            )
        jobs_done_ms = max(cloud.queues["jobs"].acknowledged_ms.values(), default=0)
        for published in past.published:
            fanned_out_ms = jobs_done_ms if '"audience"' in published.text else 0
            published.taken_ms = max(cloud.queues["intake"].acknowledged_ms.get(published.text, 0), fanned_out_ms)
        past.rejected, past.faults = set(cloud.rejected.values()), self.faults.counts
        past.surprises = [e for e in self.rt.telemetry.errors if not isinstance(e, ClientError | Unavailable)]
        return past
