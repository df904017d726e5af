"""`POST /admin/events` at its largest, and with many publishers to one feed."""

import io
import json
import random
import string
import tempfile
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import boto3

from hookline.api.resolver import refusal
from hookline.api.staff import events as staff_events
from hookline.cli import main
from hookline.client import Admin, ApiError
from hookline.handlers import staff_api
from hookline.local.stack import local_stack
from hookline.model.errors import HooklineError
from hookline.model.outputs import Output
from tests.support.doubles import lambda_context
from tests.support.gateway import STAFF_ARN, Gateway
from tests.support.modelled import Modelled
from tests.support.payloads import booking

PUBLISHERS = 20
_API = "http://api.test"


class Posting(Modelled):
    """The model with a staff API, and `Admin`s whose waits are on its clock."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.answers = []
        """The status of each `POST /admin/events`, and how many milliseconds it took."""

    def admin(self):
        admin = Admin("Hookline", session=boto3.Session("dummy", "dummy", region_name="us-east-1"))
        admin._deployment.outputs = {Output.API_URL: _API}
        admin._api.http.auth, admin._api.http.trust_env = None, False
        admin._api.http.mount(_API, Gateway(self._serve, STAFF_ARN))
        return admin

    def hold_feeds(self, names, **settings):
        for name in names:
            self.create(name, held=True, **settings)

    def run(self, *works, **options):
        with patch("hookline.client.api.time") as clients_time, patch("hookline.client.api.random", random.Random(0)):
            clients_time.sleep = lambda seconds: self.clock.sleep_ms(round(seconds * 1000))
            return super().run(*works, **options)

    def _serve(self, event):
        if event["rawPath"] != "/admin/events":
            return staff_api.handle(self.rt, event, lambda_context())
        # The resolver holds one request at a time, as a Lambda does. Here they overlap in one process.
        began_ms, body = self.clock.now_ms(), b64decode(event["body"]).decode()
        try:
            status, answer = staff_events.record_list(self.rt, body, event["headers"]["idempotency-key"])
            response = {"statusCode": status, "headers": {}, "body": answer.model_dump_json()}
        except HooklineError as error:
            response = refusal(error)
        self.answers.append((response["statusCode"], self.clock.now_ms() - began_ms))
        return response


def state(number, **target):
    return {"type": "calendar.updated", "resource": "room-1", "window": "all", "data": {"n": number}} | target


def one_request(feeds, events):
    """Through `Admin`. Returns the seconds in all, and those of each request that it made."""
    model, results = Posting(), []
    model.hold_feeds(feeds)
    (took_ms,) = model.run(lambda: results.extend(model.admin().publish(events)))
    assert {each["result"] for each in results} <= {"recorded", "queued"}
    assert len(results) == len(events)
    return took_ms / 1000, [duration_ms / 1000 for _, duration_ms in model.answers]


def crowd(new_admin, run_all, now_seconds, size, requests):
    """Each publisher makes its requests one after another. Returns events a second, failures, and requests' seconds."""
    sequences, failed, waits = [], [], []

    def publish(admin):
        for _ in range(requests):
            began = now_seconds()
            try:
                results = admin.publish({"type": "t", "integration": "acme", "data": booking(n)} for n in range(size))
                sequences.extend(each["sequence"] for each in results)
            except ApiError as error:
                failed.append(error)
            waits.append(now_seconds() - began)

    seconds = run_all([partial(publish, new_admin()) for _ in range(PUBLISHERS)])
    assert failed or sorted(sequences) == list(range(min(sequences), min(sequences) + PUBLISHERS * requests * size))
    return len(sequences) / seconds, len(failed), waits


def modelled_crowd(size, requests, seed=0):
    model = Posting(seed)
    model.hold_feeds(["acme"])
    # A request that runs out of DynamoDB's retries is a fault in the log, which `Admin` then makes good.
    model.rt.telemetry.error = lambda error, **fields: None
    return crowd(
        model.admin, lambda works: max(model.run(*works)) / 1000, lambda: model.clock.now_ms() / 1000, size, requests
    )


def local_crowd(stack, size, requests):
    def new_admin():
        admin = Admin(session=stack.session)
        admin.show("acme", quick=True)
        return admin

    def run_all(works):
        began = time.monotonic()
        with ThreadPoolExecutor(len(works)) as pool:
            list(pool.map(lambda work: work(), works))
        return time.monotonic() - began

    return crowd(new_admin, run_all, time.monotonic, size, requests)


def file_calls(integrations, lines=1):
    """DynamoDB's calls for `hookline publish --file`, with a line for each of the first feeds."""
    model, codes = Posting(), []
    model.hold_feeds(f"p{n}" for n in range(integrations))
    model.run()
    with tempfile.TemporaryDirectory() as folder, patch("hookline.cli.session.Admin", lambda stack: model.admin()):
        file = Path(folder, "events.jsonl")
        file.write_text("".join(json.dumps({"integration": f"p{n}", "data": n}) + "\n" for n in range(lines)))
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            model.run(lambda: codes.append(main.run(["publish", "t", "--file", str(file)])))
    assert codes == [0]
    return len(model.calls)


def _crowd_row(where, size, measured):
    per_second, failed, waits = measured
    return (
        f"{PUBLISHERS} publishers to one feed through `Admin`, {size} to a request ({where})",
        f"{per_second:.0f} events a second; {failed} of {len(waits)} requests fail",
        f"a request's median {median(waits):.2f} s, longest {max(waits):.1f} s",
    )


def modelled_rows():
    feeds = [f"p{n}" for n in range(500)]
    large = "".join(random.Random(0).choices(string.ascii_letters, k=250_000))
    for measure, names, events in (
        ("500 state events to 500 feeds", feeds, [state(0, integration=name) for name in feeds]),
        ("500 state events about one resource to one feed", ["p0"], [state(n, integration="p0") for n in range(500)]),
        ("500 events to an audience", [], [{"type": "t", "audience": "all", "data": n} for n in range(500)]),
        ("500 state events about one resource to an audience", [], [state(n, audience="all") for n in range(500)]),
        ("5 state events of 250 KB to one feed", ["p0"], [state(0, integration="p0", data=large)] * 5),
    ):
        seconds, requests = one_request(names, events)
        reference = f"{len(requests)} requests, the longest {max(requests):.1f} s" if requests[1:] else "1 request"
        yield f"`Admin.publish` of {measure} (modelled)", f"{seconds:.1f} s", reference
    for size, requests in ((1, 25), (10, 10), (100, 2)):
        yield _crowd_row("modelled", size, modelled_crowd(size, requests))
    yield "A one-line `publish --file` with 500 integrations", f"{file_calls(500)} calls", f"with 5: {file_calls(5)}"


def local_rows():
    with local_stack() as stack:
        Admin(session=stack.session).create("acme", url="http://127.0.0.1:9/", held=True)
        local_crowd(stack, 1, 1)  # Each publisher gets a warm function.
        yield _crowd_row("local stack", 10, local_crowd(stack, 10, 5))


def rows():
    yield from modelled_rows()
    yield from local_rows()
