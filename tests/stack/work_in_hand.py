"""Leaves a released stack with unfinished work in every mode that it has, by way of the release's own client."""

import json
import time
from dataclasses import dataclass, field
from threading import Event
from uuid import uuid4

import requests

from hookline.model.outputs import Output
from tests.stack.releases import USER_AGENT
from tests.support import tls
from tests.support.doubles import bus_event
from tests.support.oauth import Authority
from tests.support.waiting import eventually

PATIENT = {"retry_waits_seconds": [12], "max_attempts": 100, "pause_after_failures": "off"}
CATALOG = ["t", "u", "calendar"]
DIALECT = {"signed": "{body}", "headers": {"X-Their-Signature": "{signature}", "X-Their-Id": "{id}"}}


@dataclass
class Partners:
    """Each feed has its own path. They fail what the release sends, so each timer is the release's."""

    failed: list = field(default_factory=list)
    taken: list = field(default_factory=list)
    authority: Authority = field(default_factory=Authority)
    upgraded: Event = field(default_factory=Event)

    def respond(self, request):
        if request.path == "/token":
            return self.authority.issue(request)
        if request.path == "/oauth" and not self.authority.admits(request):
            return 401
        released = request.headers["User-Agent"].startswith(USER_AGENT)
        status = self._answer_the_release(request) if released else 200
        (self.taken if status == 200 else self.failed).append(request)
        return status

    def events(self, feed):
        """The requests that the feed's partner took, less the pings."""
        return [each for each in self.taken if each.path == f"/{feed}" and each.event.get("type") != "ping"]

    def _answer_the_release(self, request):
        if request.path == "/hanging":
            self.upgraded.wait()
        if request.path == "/lines" and request.event["resource"] != "blocked":
            return 200
        return {"/paused": 410, "/refusing": 401}.get(request.path, 503)


class Work:
    """What the release was given, and what it handed out."""

    def __init__(self, stack, admin, url):
        self._stack, self._admin, self._url = stack, admin, url
        self.credentials, self.bodies = {}, {}

    def in_the_first_modes(self):
        admin = self._admin
        self._feed("ordered", 30, policy=PATIENT)
        self.rotated_secret = admin.rotate_secret("ordered")["secret"]
        self._feed("unordered", 5, policy=PATIENT | {"extends": "unordered"})
        self._feed("hourly", 1, policy={"retry_waits_seconds": [3600]})
        self._feed("paused", 3, policy={"ping_every_seconds": 12}, dialect="standard", headers={"X-Tenant": "north"})
        self._feed("hanging", 2, policy=PATIENT | {"timeout_seconds": 1})
        self._feed("refusing", 3)
        for member in ("member-1", "member-2"):
            self._feed(member, 0, audiences=["everyone"])
        self._feed("queued", 0)
        self._feed("calendar", 0, held=True)
        admin.publish([state(1, 1, 5), state(2, 1, 9), state(3, 10, 15), state(4, 20, 25)])
        self._put_on_bus({"integration": "latecomer", "data": "rejected"})

        eventually(lambda: admin.rejected())
        eventually(lambda: admin.show("paused")["status"] == "paused")
        eventually(lambda: len(admin.events("refusing", status="dead")) == 3)
        eventually(lambda: all(event["attempts"] for event in admin.events("unordered")))
        self._await_timers("ordered", "unordered", "hourly", "paused", "hanging")

    def in_the_later_modes(self, tls_receiver, clients, authority):
        admin = self._admin
        self._feed("batches", 10, policy=PATIENT | {"batch_size": 4, "keep_response_bytes": 100})
        self._feed("limited", 4, policy=PATIENT | {"rate_per_second": 2})
        self._feed("oauth", 2, url=self._url + "/oauth", policy=PATIENT, oauth=authority.settings(self._url))
        self._feed("fitted", 2, policy=PATIENT, dialect=DIALECT, body="data", id_format="uuid")
        cert, key = tls.client_pair(clients)
        mutual = {"ca": tls_receiver.ca, "client_cert": cert, "client_key": key}
        self._feed("mutual", 2, url=tls_receiver.url + "/mutual", policy=PATIENT, extra={"hotel": 7}, **mutual)

        self._feed("lines", 0, policy=PATIENT | {"extends": "per-resource"})
        resources = ["blocked", "free", "blocked", "free", "blocked"]
        admin.publish([numbered("lines", n) | {"resource": each} for n, each in enumerate(resources, 1)])

        self._feed("choosy", 0, policy=PATIENT, allowed_types=["t", "u"], filter={"data": {"n": [1, 2, 4]}})
        self.link = admin.portal_link("choosy", manage=True)["token"]
        endpoint = {"name": "own", "url": f"{self._url}/choosy.own", "event_types": ["t"]}
        headers = {"Authorization": f"Bearer {self.link}"}
        added = requests.post(f"{self._stack.outputs[Output.API_URL]}/endpoints", headers=headers, json=endpoint)
        self.credentials["choosy.own"] = added.json()["data"]
        admin.publish([numbered("choosy", 1), numbered("choosy", 2) | {"type": "u"}])
        admin.set_catalog([{"type": each, "description": "", "schema": {}, "example": 1} for each in CATALOG])

        self._feed("private", 0, policy="cautious", held=True)
        admin.publish([numbered("private", n) | {"subjects": [f"guest-{n}"]} for n in (1, 2)])

        eventually(lambda: len(admin.events("lines", status="delivered")) == 2)
        self._await_timers("batches", "limited", "oauth", "fitted", "mutual", "lines", "choosy", "choosy.own")

    def in_the_queues(self):
        """For a stack whose functions take no messages."""
        admin, sqs = self._admin, self._stack.session.client("sqs")
        admin.publish([{"type": "t", "audience": "everyone", "data": "fanned out"}])
        admin.publish([{"type": "t", "integration": "queued", "data": "recorded"}])
        self._put_on_bus({"integration": "queued", "data": "on the bus"})
        letter = bus_event(str(uuid4()), "t", {"integration": "queued", "data": "dead letter"}, int(time.time() * 1000))
        sqs.send_message(QueueUrl=self._stack.outputs[Output.DEAD_LETTER_QUEUES].split(",")[0], MessageBody=letter)
        assert (admin.events("member-1"), len(admin.events("queued"))) == ([], 1)

    def note_bodies(self):
        for feed in self.credentials:
            self.bodies[feed] = [self._admin.event(feed, each["sequence"])["body"] for each in self._admin.events(feed)]

    def _feed(self, feed, backlog, **settings):
        url = f"{self._url}/{feed}".replace("//", "//partner:s3cret@")
        self.credentials[feed] = self._admin.create(feed, **{"url": url} | settings)
        if backlog:
            self._admin.publish([numbered(feed, n) for n in range(1, backlog + 1)])

    def _put_on_bus(self, detail):
        entry = {"Source": "shop", "DetailType": "t", "Detail": json.dumps(detail)}
        bus = self._stack.outputs[Output.BUS]
        self._stack.session.client("events").put_events(Entries=[entry | {"EventBusName": bus}])

    def _await_timers(self, *feeds):
        eventually(lambda: timers(self._stack, "RUNNING") >= set(feeds))


def numbered(integration, n):
    return {"type": "t", "integration": integration, "key": f"key-{n}", "data_json": f'{{"n":{n},"price":1.10}}'}


def state(version, first_day, last_day):
    window = {"from": f"2027-01-{first_day:02}", "to": f"2027-01-{last_day:02}"}
    about = {"resource": "room", "window": window, "occurred_at": f"2026-01-01T00:00:{version:02}Z"}
    return {"type": "calendar", "integration": "calendar", "data": version, **about}


def timers(stack, status):
    """The feeds that have a timer in that status."""
    client = stack.session.client("stepfunctions")
    (machine,) = client.list_state_machines()["stateMachines"]
    pages = client.get_paginator("list_executions").paginate(
        stateMachineArn=machine["stateMachineArn"], statusFilter=status
    )
    executions = (execution["executionArn"] for page in pages for execution in page["executions"])
    return {
        json.loads(client.describe_execution(executionArn=arn)["input"])["wakeup"]["integration"] for arn in executions
    }
