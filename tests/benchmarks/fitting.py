"""What the options for fitting a partner cost the sender: its CPU for each delivery over HTTPS, and its extra calls.

One warm process runs the real handler, with boto3 and requests on real sockets, for two integrations in turn.
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from statistics import median
from unittest.mock import patch

import trustme

from hookline.aws.clock import Clock
from hookline.integrations import registry
from hookline.integrations.specs import NewIntegration
from hookline.local.environment import isolated
from hookline.model.infrastructure import SETTINGS_VARIABLE
from hookline.model.settings import Settings
from tests.benchmarks.drains import bookings
from tests.benchmarks.modes.served import served
from tests.support.modelled import Modelled
from tests.support.oauth import Authority
from tests.support.tls import TlsReceiver, client_pair

_DIALECT = {
    "signed": "{id}.{timestamp}.{body}",
    "encoding": "base64",
    "headers": {"X-Signature": "t={timestamp},s={signature}"}
    | {f"X-{field}": f"{{{field}}}" for field in ("id", "type", "sequence", "attempt", "integration")},
}
"""It has as many headers as the default dialect, so that it gains nothing by sending less."""
_SENDER = """
import certifi, json, sys, time, types
certifi.where = lambda: sys.argv[1]  # The plain integration has no `ca`, so the receiver's must pass for public.
from hookline.handlers.sender import handler
context = types.SimpleNamespace(get_remaining_time_in_millis=lambda: 45_000)
for line in sys.stdin:
    began = time.process_time()
    handler({"Records": [{"body": json.dumps({"integration": line.strip()})}]}, context)
    print("cpu", time.process_time() - began, flush=True)
"""


def rows(rounds=21, events=80):
    model, servers, clients, oauth = Modelled(), trustme.CA(), trustme.CA(), Authority()
    model.clock.now_ms = Clock().now_ms
    with (
        TlsReceiver(authority=servers) as plain,
        TlsReceiver(oauth.answer, servers, clients=clients) as fitted,
        patch.object(model.cloud, "decrypt", wraps=model.cloud.decrypt) as decrypt,
        patch.object(model.cloud, "encrypt", wraps=model.cloud.encrypt) as encrypt,
        _sender(model, servers) as cpu_seconds,
    ):
        registry.create(model.rt, NewIntegration(id="plain", url=plain.url))
        registry.create(model.rt, _with_every_option(fitted, oauth, clients))

        def kms_calls():
            return decrypt.call_count + encrypt.call_count

        def cpu_ms(name):
            model.record(json.dumps(event, separators=(",", ":")) for event in bookings(name, events))
            seconds = cpu_seconds(name)
            after = model.rt.existing(name)
            assert (after.feed.cursor, after.feed.streak.failures) == (after.counter.last_sequence, 0), (
                "some were not sent"
            )
            return seconds * 1000 / events

        cpu_ms("plain")
        for_plain = kms_calls()
        cpu_ms("fitted")
        cold_kms, cold_tokens = kms_calls(), len(oauth.asked)
        pairs = [(cpu_ms("plain"), cpu_ms("fitted")) for _ in range(rounds)]

    plain_ms, fitted_ms = map(median, zip(*pairs, strict=True))
    ratio = median(with_options / without for without, with_options in pairs)
    yield (
        "Sender CPU per delivery over HTTPS, with every fitting option",
        f"{fitted_ms:.2f} ms, {ratio:.2f} times",
        f"with none: {plain_ms:.2f} ms; target at most 1.10 times",
    )
    yield (
        f"KMS and token calls for those {rounds * events:,} deliveries, warm",
        f"{kms_calls() - cold_kms} and {len(oauth.asked) - cold_tokens}",
        f"once, when cold: {cold_kms - for_plain} and {cold_tokens}; with no option, {for_plain} and 0",
    )


def _with_every_option(receiver, oauth, clients):
    """But for `body`, which cannot go with `extra`. Types and filters are applied before the sender."""
    cert, key = client_pair(clients)
    return NewIntegration(
        id="fitted",
        url=receiver.url,
        id_format="uuid",
        extra={"property_id": 7},
        dialect=_DIALECT,
        headers={"User-Agent": "OldSender/2.1"},
        oauth=oauth.settings(receiver.url),
        ca=receiver.ca,
        client_cert=cert,
        client_key=key,
    )


@contextmanager
def _sender(model, authority):
    """Gives a function that has the sender take one turn at a feed, and returns the CPU seconds that it used."""

    def take_turn(name):
        print(name, file=process.stdin, flush=True)
        return next(float(line.split()[1]) for line in process.stdout if line.startswith("cpu "))

    with served(model.cloud) as endpoint, authority.cert_pem.tempfile() as public:
        settings = {SETTINGS_VARIABLE: Settings(allow_networks=("127.0.0.0/8",)).dump(), "HOOKLINE_KEY_ARN": "key"}
        environment = isolated(endpoint) | model.rt.infrastructure.as_environment() | settings
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", _SENDER, public], env=environment, **pipes) as process:
            yield take_turn
