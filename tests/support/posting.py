"""Runs `POST /admin/events` on the modelled clock, with one publisher or many."""

import io
import json
import random
import tempfile
from base64 import b64decode
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import patch

import boto3

from hookline.api.resolver import refusal
from hookline.api.staff import events as staff_events
from hookline.cli import main
from hookline.client import Admin, ApiError
from hookline.handlers import staff_api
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
