"""Producers, who publish in any order, repeat themselves, reuse keys, leave out times, and now and then send nonsense.

The bus shuffles, delays and repeats their events, and some name a predecessor, rightly or not.
Some use `POST /admin/events`, and repeat each request under its `Idempotency-Key` until it has been answered in full.
"""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import count

from botocore.exceptions import ClientError

from hookline.api.staff import events as staff_events
from hookline.model.errors import NotFound, Unavailable
from hookline.model.intake.routes import Routes
from hookline.model.times import MINUTE_MS, format_us
from tests.simulation.commands import API_TIMEOUT_MS
from tests.simulation.fittings import OTHER_TYPES, STATE_TYPE, SUBJECTS
from tests.simulation.history import START_MS, Published, Request, Try
from tests.support.doubles import Crash, bus_event

_AUDIENCES = (["all"], ["all"], ["all", "some"], ["some", "all"], ["some"])
_AHEAD_MS = 330_000
"""An event this far ahead is refused, and its time has come by many a retry."""
_MOST_EVENTS = 36
"""Requests draw more events, and those make more requests."""
_ROUTED_FIELDS = {"integration", "key", "resource", "occurred_at", "data"}
ROUTES = Routes(
    [
        {name: f"{{detail.{name}}}" for name in (*_ROUTED_FIELDS, "after")}
        | {"source": "shop", "detail_type": each, "data": "detail.data"}
        for each in OTHER_TYPES
    ]
)
"""A routed source has a lane of its own, so its events race with their target's other events."""


class Producers:
    def __init__(self, run):
        self.rng, self.clock, self.faults, self.rt = run.rng, run.clock, run.faults, run.rt
        self.cloud, self.history, self.theme = run.cloud, run.history, run.theme
        self._arrivals = count(1)
        self._untimed_share = run.rng.choice(run.theme.untimed_shares)

    def publish(self, sweeping=False):
        """A `sweeping` state event covers every date, and is as new as any."""
        if len(self.history.published) >= _MOST_EVENTS:
            return
        if self.rng.random() < self.theme.posted_share:
            self._post(sweeping)
        elif self.rng.random() < self.theme.run_share:
            self._publish_run(sweeping)
        elif not (self.faults.happens("key reused with the same data") and self._publish_twin()):
            self._publish_on_bus(*self._draw(sweeping))

    def _publish_run(self, sweeping):
        """A few events, mostly for one target. Most name the one before them, as `Publisher` would."""
        rng, like = self.rng, None
        for _ in range(rng.randint(2, 5)):
            detail, event = self._draw(sweeping, like)
            earlier = [each.key for each in self.history.published if each.key and each.target == event.target]
            if event.target and self.faults.happens("predecessor that makes no sense"):
                event.after = rng.choice([event.key, "never", f"key-{event.data + 1}", f"key-{event.data + 2}"])
            elif event.target and earlier and rng.random() < 0.75:
                event.after = earlier[-1] if rng.random() < 0.8 else rng.choice(earlier)
            self._publish_on_bus(detail | {"after": event.after}, like := event)

    def _draw(self, sweeping, like=None):
        """The next event's fields, and what the checker is to know of it. It may have the target of `like`."""
        number = len(self.history.published)
        rng, feeds, now_ms = self.rng, self.history.partners, self.clock.now_ms()
        integration = rng.choice(feeds) if rng.random() < 0.85 else rng.choice(self.history.feeds).id
        audiences = rng.choice(_AUDIENCES) if rng.random() < self.theme.audience_share else []
        key, keyed = f"key-{number}", [e for e in self.history.published if e.key and e.key not in self.cloud.poisoned]
        if keyed and self.faults.happens("key reused with other data"):
            like = rng.choice(keyed[-4:])
            key = like.key
        if like and rng.random() < 0.8:
            integration, audiences = like.targets[0], like.audiences
        target = (
            {"audience": audiences if audiences[1:] else audiences[0]} if audiences else {"integration": integration}
        )
        occurred_us = (START_MS - 1000) * 1000 + (12 if sweeping else rng.randint(0, 12))
        detail = {**target, "key": key, "data": number, "occurred_at": format_us(occurred_us)}
        if rng.random() < self._untimed_share:
            occurred_us = None
            del detail["occurred_at"]
        days = None
        if self.theme.states_only or rng.random() < 0.75:
            detail["resource"] = "a" if self.theme.states_only else rng.choice("aab")
        if self.theme.states_only or ("resource" in detail and rng.random() < self.theme.state_share):
            first = rng.randint(1, 7)
            days = (
                range(1, 100)
                if sweeping or rng.random() < 0.12
                else range(first, rng.randint(first, min(first + 4, 9)) + 1)
            )
            dates = {"from": str(date(2027, 1, days[0])), "to": str(date(2027, 1, min(days[-1], 31)))}
            detail["window"] = "all" if len(days) > 31 else dates
        if subjects := [subject for subject in SUBJECTS if rng.random() < self.theme.subject_share]:
            detail["subjects"] = subjects
        targets = feeds if audiences else [integration]
        content = STATE_TYPE if days else rng.choice(OTHER_TYPES), occurred_us, detail.get("resource"), days
        published = Published(detail["key"], targets, now_ms, number, *content, subjects, audiences, True, "", now_ms)
        return detail, published

    def _publish_on_bus(self, detail, published):
        if self.faults.happens("bus event that is minutes late"):
            published.at_ms += self.rng.randint(1, 8 * MINUTE_MS)
        elif self.faults.happens("bus event that is shuffled"):
            published.at_ms += self.rng.randint(0, 1000)
        published.last_ms = published.at_ms
        is_own = published.key == f"key-{published.data}"
        if is_own and self.faults.happens("event that fails every time"):
            self.cloud.poisoned.add(published.key)
        if published.days and published.occurred_us is None and not self.faults.happens("invalid event"):
            published.occurred_us = published.at_ms * 1000
            detail["occurred_at"] = format_us(published.occurred_us)
        elif published.days and published.occurred_us is None:
            published.valid = False
        elif self.faults.happens("invalid event"):
            published.valid = False
            detail |= self.rng.choice([{"window": 7}, {"occurred_at": format_us((published.at_ms + _AHEAD_MS) * 1000)}])
        self._put_on_bus(detail, published)
        self.history.published.append(published)

    def _publish_twin(self):
        """Only of an event that its one feed has recorded, since the checker tells recorded events by their data."""
        feed, now_ms = self.rng.choice(self.history.feeds), self.clock.now_ms()
        firsts = [self.history.published[each["data"]] for each in feed.events.values() if each["key"]]
        if firsts := [each for each in firsts if each.key and not each.days]:
            first = self.rng.choice(firsts)
            other = self.rng.choice([{"resource": "c"}, {"type": next(t for t in OTHER_TYPES if t != first.type)}])
            twin = replace(first, targets=[feed.id], audiences=[], at_ms=now_ms, last_ms=now_ms, offers=[], **other)
            twin.after, twin.arrival = None, 0
            detail = {"integration": feed.id, "key": twin.key, "data": twin.data, "subjects": twin.subjects}
            self._put_on_bus(detail | {"resource": twin.resource}, twin)
            self.history.twins.append(twin)
        return bool(firsts)

    def _put_on_bus(self, detail, published):
        routable = detail.keys() >= _ROUTED_FIELDS and detail.keys() <= {*_ROUTED_FIELDS, "after"}
        published.source = "shop" if routable and detail["resource"] and self.rng.random() < 0.3 else "test"
        detail = {"after": None} | detail
        published.text = bus_event(self.cloud.new_id(), published.type, detail, published.at_ms, published.source)
        self.hand_over(published, published.at_ms)
        if self.faults.happens("repeated bus event"):
            published.last_ms += self.rng.choice([0, 50, 5000, 20_000])
            self.hand_over(published, published.last_ms)

    def hand_over(self, published, at_ms):
        def arrive():
            published.arrival = published.arrival or next(self._arrivals)
            self.cloud.from_bus(published.text)

        self.clock.at(at_ms, arrive)

    def _post(self, sweeping):
        rng, request = self.rng, Request(f"request-{len(self.history.published)}")
        self.history.requests.append(request)
        for _ in range(rng.randint(1, 5)):
            detail, event = self._draw(sweeping, like=request.events[-1] if request.events else None)
            if rng.random() < 0.6 and event.key == f"key-{event.data}":
                del detail["key"]
                event.key = None
            event.text = json.dumps({"type": event.type, **detail})
            request.events.append(event)
            request.texts.append(event.text)
            self.history.published.append(event)
        self._send(request)
        if rng.random() < 0.5:
            self.faults.counts["request that has a twin"] += 1
            self.clock.at(self.clock.now_ms() + rng.choice([0, 50, 300, 5000]), lambda: self._send(request))

    def _send(self, request):
        def work():
            request.tries.append(this := Try(self.clock.now_ms()))
            for event in request.events:
                event.last_ms = this.start_ms
            try:
                with suppress(Crash, Unavailable, ClientError):
                    status, answer = staff_events.record_list(self.rt, f"[{','.join(request.texts)}]", request.key)
                    this.results = answer.data
                    request.answered |= status < 300
                    for event, result in zip(request.events, this.results or (), strict=False):
                        if not result.result.is_open and result.audience != "nobody":
                            event.offers.append((this.start_ms, self.clock.now_ms()))
            except NotFound as error:
                self._leave_out(request, str(error))
            if not request.answered:
                self.faults.counts["request that is repeated after a failure"] += 1
                self.clock.at(self.clock.now_ms() + self.rng.choice([0, 200, 4000]), lambda: self._send(request))

        self.clock.spawn(work, deadline_ms=self.clock.now_ms() + API_TIMEOUT_MS)

    def _leave_out(self, request, refusal):
        """The events for an unknown integration. The others keep their positions, on which their keys depend."""
        for position, event in enumerate(request.events):
            if not event.audiences and repr(event.targets[0]) in refusal:
                event.left_out = True
                request.texts[position] = json.dumps({"type": event.type, "audience": "nobody", "data": event.data})
