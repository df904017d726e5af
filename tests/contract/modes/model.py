"""One feed on the modelled clock, with the staff API, a partner who answers by sequence, and crashes."""

import json
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from hookline.client import Admin
from hookline.delivery import pings
from hookline.handlers import staff_api, sweeper
from hookline.model.event import Outcome, Timeout
from hookline.model.outputs import Output
from hookline.model.times import MINUTE_MS
from tests.simulation.store import READS
from tests.support import emulated
from tests.support.doubles import Crash, lambda_context
from tests.support.gateway import STAFF_ARN, Gateway
from tests.support.modelled import Modelled
from tests.support.world import API

HOUR = 3600
TIMEOUT = Outcome(error="timeout: no answer within 10 s", timeout=Timeout.ENDPOINT)
IN_DOUBT = Outcome(error="connection error: closed without an answer", in_doubt=True)
_session = cache(emulated.session)


class Sent(NamedTuple):
    start_ms: int
    end_ms: int
    events: list
    outcome: Outcome
    request: object

    @property
    def sequences(self):
        return [event["sequence"] for event in self.events]


class Model(Modelled):
    def __init__(self):
        super().__init__()
        self.sent = []
        self.status = lambda sequences: 200
        """A status or an `Outcome`. The request is not yet among `sent`."""
        self.takes_ms = 50
        self.answer = self._answer
        self.admin = Admin("Hookline", session=_session())
        self.admin._deployment.outputs = {Output.API_URL: API}
        gateway = Gateway(lambda event: staff_api.handle(self.rt, event, lambda_context()), STAFF_ARN)
        self.admin._api.http.mount(API, gateway)
        self._stored = self.cloud.store.answer

    def publish(self, resources, **fields):
        """An event about each resource, or a number of events about none."""
        named = [{}] * resources if isinstance(resources, int) else [{"resource": r} if r else {} for r in resources]
        texts = [json.dumps({"type": "t", "integration": "acme", "data": 1} | each | fields) for each in named]
        for start in range(0, len(texts), 500):
            self.record(texts[start : start + 500])

    def publish_state(self, resource, data, *, at, days=None):
        window = {"from": f"2027-01-{days[0]:02}", "to": f"2027-01-{days[1]:02}"} if days else "all"
        self.publish([resource], data=data, window=window, occurred_at=f"2020-01-01T00:00:{at:02}Z")

    def fail(self, *poisoned, status=500):
        self.status = lambda sequences: status if set(sequences) & set(poisoned) else 200

    def script(self, *statuses):
        """The next answers, and 200 after them."""
        left = iter(statuses)
        self.status = lambda sequences: next(left, 200)

    def ask_for_ping(self):
        pings.ask(self.rt, "acme", limited=False)

    def run_for(self, seconds):
        self.clock.at(self.clock.now_ms() + round(seconds * 1000), lambda: None)
        self.run(for_ms=round(seconds * 1000))

    def crash_at_write(self, skip=0, *, landed=False, matching=""):
        """Kills the function that makes that write. Returns a list that then holds the operation."""
        left, crashed = skip, []

        def answer(operation, request):
            nonlocal left
            if self.clock.task and operation not in READS and matching in f"{operation} {request}":
                left -= 1
                if left == -1:
                    crashed.append(operation)
                    if landed:
                        self._stored(operation, request)
                    raise Crash
            return self._stored(operation, request)

        self.cloud.store.answer = answer
        return crashed

    def sweep(self):
        sweeper.handle(self.rt, {}, lambda_context())

    def audit(self):
        for _ in range(2):
            self.run_for(300)
            self.sweep()
        return [(each["fault"], each["sequence"]) for each in self.admin._api.pages("GET", "/findings")]

    @property
    def batches(self):
        return [each.sequences for each in self.sent]

    @property
    def sequences(self):
        return [sequence for each in self.sent for sequence in each.sequences]

    @property
    def minutes(self):
        return [round((each.start_ms - self.sent[0].start_ms) / MINUTE_MS) for each in self.sent]

    @property
    def gaps_ms(self):
        return [later.start_ms - earlier.start_ms for earlier, later in pairwise(self.sent)]

    @property
    def most_in_flight(self):
        return max(sum(other.start_ms <= each.start_ms < other.end_ms for other in self.sent) for each in self.sent)

    @property
    def alerts(self):
        return [message["Subject"].removeprefix("Hookline: ") for message in self.cloud.alerts.published]

    def about(self, resource):
        return [each for each in self.sent if each.events[0].get("resource") == resource]

    def sequences_of(self, resource):
        return [each.sequences[0] for each in self.about(resource)]

    def column(self, name):
        return [event[name] for event in self.admin.events("acme")]

    def statuses(self):
        return self.column("status")

    def show(self, *names):
        shown = self.admin.show("acme")
        return tuple(shown[name] for name in names) if len(names) > 1 else shown[names[0]]

    def stored(self, partition):
        return [item for page in self.rt.table.pages(f"{partition}#acme") for item in page]

    def _answer(self, request):
        body, now_ms = json.loads(request.body), self.clock.now_ms()
        events = body["data"] if len(body) == 1 else [body]
        status = self.status([event["sequence"] for event in events])
        outcome = status if isinstance(status, Outcome) else Outcome(status)
        self.sent.append(Sent(now_ms, now_ms + self.takes_ms, events, outcome, request))
        return outcome, self.takes_ms


def feed_with(**policy):
    model = Model()
    model.create(policy=policy)
    return model


def by_resource(**policy):
    return feed_with(extends="per-resource", **policy)


def span(first, last):
    return list(range(first, last + 1))
