"""One seeded run: producers, partners and staff act at random while AWS misbehaves; then the faults stop."""

import random
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import product
from math import inf
from types import SimpleNamespace
from unittest.mock import patch

from botocore.exceptions import ClientError

from hookline.api.results import Results
from hookline.aws.clock import Budget
from hookline.background import auditor
from hookline.background import sweeper as sweeping
from hookline.delivery import skimming
from hookline.handlers import ingest, relay, sender, sweeper, worker
from hookline.model.errors import HooklineError, Unavailable
from hookline.model.infrastructure import Infrastructure
from hookline.model.schedules import by_resource, in_sequence, unordered
from hookline.model.settings import Settings
from hookline.model.times import DAY_MS, MINUTE_MS
from hookline.operations import counting, overtaking, redelivery, replay, sync
from hookline.publishing import admission, fan_out, rejecting
from hookline.runtime import Runtime
from hookline.store.dynamo import DynamoError, Refused
from tests.simulation.cloud import Cloud, Faults
from tests.simulation.history import START_MS, History, Resending
from tests.simulation.journal import Journal
from tests.simulation.partners import Partners
from tests.simulation.producers import ROUTES, Producers
from tests.simulation.provider import Provider
from tests.simulation.scheduler import Scheduler, Threads
from tests.simulation.staff import Staff
from tests.simulation.store import key_of
from tests.simulation.themes import FAULT_RATES, mode_of, theme_of
from tests.support.doubles import Crash, RecordedTelemetry

HANDLERS = SimpleNamespace(ingest=ingest, relay=relay, sender=sender, worker=worker)
LANDING_AFTER_DELETION_MS = 4900
"""The one bound that Hookline assumes of a transaction: see docs/guarantees.md."""
_CLOSING_COMMANDS = (("resume", None), ("redeliver_dead", Resending(None, same_data=True, force=True)))


def simulate(seed, variation=0):
    """Returns a run's history. A seed's variations share its partners, its plan and its mix of faults, and no more."""
    return Run(seed, variation).play()


def _offers_to_audiences(published, fan_outs):
    """Returns the time of its fan-outs. If an audience never got one, the event also waited as long as its message."""
    from_ms, until_ms = fan_outs[0].from_ms, max(each.until_ms for each in fan_outs)
    if {each.audience for each in fan_outs} >= {*published.audiences}:
        return [(from_ms, until_ms)]
    return [(from_ms, max(until_ms, handled_ms)) for _, handled_ms in published.offers[:1]]


class Run:
    def __init__(self, seed, variation=0, without=()):
        self.rng = rng = random.Random(seed)
        self._variation = variation
        self.theme, self.mode = theme_of(seed), mode_of(seed)
        self.history = History(seed)
        self.clock = Scheduler(rng, START_MS)
        # Each run has its own mix of faults and its own pace, since any one mix hides some bugs.
        rates = {fault: rate * rng.choice([0, 1, 1, 2]) for fault, rate in FAULT_RATES.items()} | self.theme.rates
        self.faults = Faults(rng, self.clock, {})
        self.span_ms = rng.choice([20_000, 20_000, 300_000, 3_600_000, 3 * DAY_MS])
        journal = Journal(self.history, self.clock, self._land_soon, self._remind_soon)
        self._is_reminding = False
        handlers = SimpleNamespace(**vars(HANDLERS) | {"sender": SimpleNamespace(handle=self._send)})
        self.cloud = Cloud(rng, self.clock, self.faults, handlers, journal.note)
        self.cloud.functions = Provider(self) if rng.random() < self.theme.provider_share else None
        self.rt = self.cloud.rt = self._runtime()
        self.producers = Producers(self)
        self.staff = Staff(self)
        self.partners = self.rt.courier = Partners(self)
        self._senders = [self._warm_sender() for _ in range(2)]
        self._rates = {fault: rate for fault, rate in rates.items() if fault not in without}
        self.faults.on_stall = self._meddle

    def play(self):
        """Pages are a few events long, since a run has too few to fill real ones."""
        page = self.rng.choice([2, 3, 25])
        with (
            patch.multiple(by_resource, PAGE=page, WINDOW=self.rng.choice([2, 4, 500])),
            patch.multiple(in_sequence, PAGE=page, _BATCH_PAGE=page),
            patch.multiple(unordered, PAGE=page),
            patch.multiple(replay, _PAGE=page),
            patch.multiple(redelivery, _PAGE=page),
            patch.multiple(overtaking, _BUSY_FROM=1),
            patch.multiple(counting, _PAGE=page, _OPEN_PER_AUDIT=page),
            patch.multiple(sync, _PAGE=page, _GLANCE=page),
            patch.multiple(fan_out, _BULK_FROM=page),
            patch.multiple(admission, _PER_ROUND=page),
            patch.multiple(skimming, STRETCH=2 * page, SIGN=1, WORTH_A_JOB=self.rng.choice([1, 2])),
        ):
            return self._play()

    def _play(self):
        self._begin()
        if self._variation:
            self.rng.seed(f"{self.history.seed}/{self._variation}")
        self.clock.run(START_MS + self.span_ms + 60_000)

        self.faults.rates = {}
        self.cloud.cured = True
        self.partners.recover()
        self._empty_dead_letter_queues()
        self._come_to_rest()
        for feed in self._living():
            feed.stalled = self._stalled(feed)
            feed.lost_a_wakeup = any(feed.id in queue.lost_failures for queue in self.cloud.wakeup_queues)
        if any(feed.lost_a_wakeup for feed in self.history.feeds):
            self.clock.at(self.clock.now_ms() + 2 * MINUTE_MS, lambda: self.cloud.invoke(sweeper, {}, lambda _: None))
            self._come_to_rest()
            for feed in self._living():
                feed.lost_a_wakeup &= not self._stalled(feed)
        self._count_the_dead()
        self._report()
        for (command, argument), further in product(_CLOSING_COMMANDS, (False, True)):
            for feed in (feed for feed in self._living() if bool(feed.main) == further):
                self.staff.act(feed.id, command, argument)
            self._come_to_rest()
        for feed in self._living():
            self.partners.catch_up(feed.id, limit=1000)
        for _, job in map(key_of, self.cloud.store.items()):
            if job.startswith("recheck/"):  # The one job that is the sweeper's to start.
                self.rt.dispatcher.run_job(job, "recheck", "sweep")
        for minutes in (6, 16):  # By the second, every dead event is due to have been counted in an alert.
            self.clock.at(self.clock.now_ms() + minutes * MINUTE_MS, self._audit)
        self._come_to_rest()
        self._count_the_dead()
        self._report()
        return self._conclude()

    def _runtime(self):
        queues = {f"{name}_url": name for name in (*self.cloud.queues, *self.cloud.dead)}
        provider = "provider" if self.cloud.functions else ""
        rt = Runtime(
            Settings(retention_days=1),
            replace(Infrastructure.from_environment({}), table="table", state_provider_arn=provider, **queues),
            aws=self.cloud,
            transport=self.cloud.transport,
            clock=self.clock,
            threads=Threads(self.clock),
            guard=SimpleNamespace(addresses=lambda endpoint, timeout: []),
            telemetry=RecordedTelemetry(),
            routes=ROUTES,
        )
        rt.table._dynamo.call = self.cloud.with_outages(rt.table._dynamo.call)
        return rt

    def _warm_sender(self):
        """Each keeps its own tokens."""
        rt = copy(self.rt)
        rt.tokens = {}
        return rt

    def _send(self, _, event, context):
        return sender.handle(self.rng.choice(self._senders), event, context)

    def _begin(self):
        for number in range(self.rng.randint(1, self.theme.most_partners)):
            self.staff.add_partner(f"p{number}")
        for integration in self.history.actions:
            start_ms = self._some_time()
            self.partners.outages[integration] = range(start_ms, start_ms + self.rng.randint(0, self.span_ms // 2))
        self._plan()
        self.faults.rates = self._rates

    def _plan(self):
        rng, bursts = self.rng, [self._some_time() for _ in range(self.rng.choice(self.theme.bursts))]

        def near_a_burst(within_ms):
            return rng.choice(bursts) + rng.randint(0, within_ms)

        for _ in range(rng.randint(4, 16 if self.mode == "one at a time" else 24)):
            self.clock.at(near_a_burst(rng.choice([0, 3000, 20_000])), self.producers.publish)
        for _ in range(rng.choice(self.theme.command_counts)):
            self.staff.plan(near_a_burst(4000) if rng.random() < 0.6 else self._some_time())
        for _ in range(3):
            integration = rng.choice(self.history.feeds).id
            self.clock.at(near_a_burst(3000), partial(self.partners.catch_up, integration, limit=5))
            self.clock.at(self._some_time(), self._delete_some_expired)
        for _ in range(2):
            self.clock.at(near_a_burst(8000), self._audit)
        for within_ms in (2000, 8000, 8000, 60_000):
            self.clock.at(near_a_burst(within_ms), self._add_up)
        self.clock.at(self._some_time(), self._add_up)
        self.clock.at(near_a_burst(30_000), self._keep_dead_letters)

    def _some_time(self):
        return START_MS + self.rng.randint(0, self.span_ms)

    def _meddle(self):
        if self.faults.happens("staff action during a stall"):
            self.staff.plan(self.clock.now_ms())

    # Hookline's own checks, and the end

    def _audit(self):
        """The sweeper's audit and alerts without its wake-ups, which would hide a stall."""

        def work():
            with suppress(Crash, HooklineError):
                known = ((self.rt.integrations.snapshot(each.id), each.audited) for each in self.rt.audits.listings())
                feeds = [(snapshot, at) for snapshot, at in known if snapshot]
                for snapshot, _ in feeds:
                    sweeping._alert_staff(self.rt, snapshot, age_ms=0)
                auditor.audit_feeds(self.rt, feeds)

        self.clock.spawn(work)

    def _land_soon(self):
        self.cloud.store.land_within(LANDING_AFTER_DELETION_MS)

    def _remind_soon(self):
        """The sweeper's reminders, each minute for as long as any event is deferred."""

        def work():
            with suppress(Crash, HooklineError):
                sweeping.remind_lanes(self.rt)

        def remind():
            self._is_reminding = False
            if inf in self.history.deferrals.values():
                self.clock.spawn(work)
                self._remind_soon()

        if not self._is_reminding:
            self._is_reminding = True
            self.clock.at(self.clock.now_ms() + MINUTE_MS, remind)

    def _keep_dead_letters(self):
        def work():
            with suppress(Crash, HooklineError, ClientError):
                rejecting.keep_dead_letters(self.rt)

        self.clock.spawn(work)

    def _empty_dead_letter_queues(self):
        """The sweeper takes the intake's, and staff redrive the others. A deletion may be waiting for one of those."""
        for _ in range(3):
            if any(queue.messages for queue in self.cloud.dead.values()):
                at_ms = self.clock.now_ms() + MINUTE_MS
                self.clock.at(at_ms, self._keep_dead_letters)
                self.clock.at(at_ms + MINUTE_MS, partial(self.staff.act, "p0", "redrive"))
                self._come_to_rest()

    def _stalled(self, feed):
        pending = [sequence for sequence, event in feed.events.items() if event["status"] == "pending"]
        return [] if feed.statuses[-1].status == "held" else pending

    def _count_the_dead(self):
        for feed in self._living():
            count = self.rt.log.count_dead(self.rt.existing(feed.id), self.clock.now_ms())
            feed.dead_counts.append((self.clock.now_ms(), count, list(map(dict, feed.events.values()))))

    def _add_up(self):
        """The audit's counting alone, at any moment, and with time for only a page or two."""

        def work():
            with suppress(Crash, HooklineError, Refused):
                for snapshot in filter(None, map(self.rt.integrations.snapshot, list(self.rt.integrations.ids()))):
                    counting.add_up(self.rt, snapshot, Budget(self.clock, self.rng.choice([0, 50, MINUTE_MS])))

        self.clock.spawn(work)

    def _report(self):
        days = range(START_MS // DAY_MS, self.clock.now_ms() // DAY_MS + 1)
        for feed in self._living():
            (counted,) = counting.up_to_now(self.rt, [self.rt.existing(feed.id)], days)
            rows = {day: Results.of([totals]).model_dump() for day, totals in counted.days.items()}
            feed.reports.append((rows, list(map(dict, feed.events.values()))))

    def _delete_some_expired(self):
        """DynamoDB deletes late, and in any order. The audit has had a day in which to count the events."""
        try:
            for snapshot in filter(None, (self.rt.integrations.snapshot(feed.id) for feed in self._living())):
                with patch.object(counting, "_OPEN_PER_AUDIT", 2000):
                    counting.add_up(self.rt, snapshot, Budget(self.clock, MINUTE_MS))
        except (Unavailable, Refused):  # An item is landing.
            return
        for item in self.cloud.store.items():
            if "ttl" in item and int(item["ttl"]["N"]) * 1000 <= self.clock.now_ms() and self.rng.random() < 0.5:
                self.cloud.store.expire(key_of(item))
                self.faults.counts["late TTL deletion"] += 1

    def _living(self):
        return [feed for feed in self.history.feeds if feed.deleted_ms > self.clock.now_ms()]

    def _come_to_rest(self):
        self.history.came_to_rest &= self.clock.run(self.clock.now_ms() + 30 * DAY_MS, max_steps=40_000)

    def _conclude(self):
        cloud, past, now_ms = self.cloud, self.history, self.clock.now_ms()
        for feed in past.feeds:
            feed.most_wakeups = sum(queue.most_queued[feed.id] for queue in cloud.wakeup_queues)
            feed.most_timers = cloud.most_timers[feed.id]
            for event in feed.events.values():
                event["expired"] = event["ttl"] is not None and event["ttl"] * 1000 <= now_ms
        for published in (*past.published, *past.twins):
            self._note_offers(published)
        past.kept, past.faults, past.batches = cloud.bucket.kept, self.faults.counts, cloud.queues["lanes"].batches
        past.dead_letters = cloud.dead["lanes_dead"].bodies
        gone = set(past.actions) - {feed.id for feed in self._living()}
        lasting = (key_of(item) for item in cloud.store.items() if "ttl" not in item and key_of(item)[1] != "RETIRED")
        past.litter = [key for key in lasting if gone.intersection("#".join(key).split("#"))]
        past.alerts = [each["Message"] for each in cloud.alerts.published]
        past.findings = [key_of(item)[1] for item in cloud.store.items() if key_of(item)[0] == "FINDINGS"]
        explained = ClientError | Unavailable | (DynamoError if cloud.poisoned else Unavailable)
        past.surprises = [error for error in self.rt.telemetry.errors if not isinstance(error, explained)]
        return past

    def _note_offers(self, published):
        past, lanes = self.history, self.cloud.queues["lanes"]
        published.poisoned = published.key in self.cloud.poisoned
        published.offers += lanes.handled[published.text]
        published.taken_ms = min((to_ms for _, to_ms in published.offers), default=inf)
        deferrals = ((lanes.bodies[key.rpartition("#")[2]], at_ms) for key, at_ms in past.deferrals.items())
        if ends_ms := [at_ms for text, at_ms in deferrals if text == published.text]:
            published.deferred = True
            published.offers = [(published.at_ms, max(*ends_ms, *(to_ms for _, to_ms in published.offers), 0))]
        fan_outs = [each for each in past.stored if each.kind == "JOBS" and each.data == published.data]
        if published.audiences and fan_outs:
            published.offers = _offers_to_audiences(published, fan_outs)
