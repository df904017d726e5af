"""Headers, signatures and secrets, as a partner's own libraries see them."""

import json
from base64 import b64decode

import pytest
import stripe
from standardwebhooks import Webhook, WebhookVerificationError

from hookline.client import ApiError
from hookline.verify import VerificationError, verify
from tests.support.world import World

COMMON = {"Host", "Accept-Encoding", "Content-Length", "Content-Type", "Accept", "User-Agent"}


def deliver(world):
    world.publish(data="café 🛏️")
    world.settle()
    return world.received[-1]


def verified(request, dialect, secret):
    """By the library that a partner would use for this dialect. Ours must agree with it."""
    try:
        if dialect == "standard":
            Webhook(secret).verify(request.body, request.headers)
        else:
            header = request.headers["X-Hookline-Signature" if dialect == "full" else "Hookline-Signature"]
            stripe.WebhookSignature.verify_header(request.body.decode(), header, secret, tolerance=300)
    except (WebhookVerificationError, stripe.SignatureVerificationError):
        with pytest.raises(VerificationError):
            verify(request.body, request.headers, secret)
        return False
    verify(request.body, request.headers, secret)
    return True


def test_the_headers_of_each_dialect_carry_the_brand():
    with World(brand="ChatBeds", api_version="2027-01") as world:
        world.create()
        full = deliver(world)
        world.admin.update("acme", dialect="compact")
        compact = deliver(world)
        world.admin.update("acme", dialect="standard")
        standard = deliver(world)
    assert {name: value for name, value in full.headers.items() if name[-9:] != "Signature" and name not in COMMON} == {
        "X-ChatBeds-Event-Id": full.event["id"],
        "X-ChatBeds-Event-Type": "booking.created",
        "X-ChatBeds-Sequence": "1",
        "X-ChatBeds-Delivery-Attempt": "1",
        "X-ChatBeds-Integration": "acme",
    }
    assert compact.headers.keys() - COMMON == {"ChatBeds-Signature", "ChatBeds-Delivery", "ChatBeds-Event"}
    assert standard.headers.keys() - COMMON == {"webhook-id", "webhook-timestamp", "webhook-signature"}
    assert full.headers["User-Agent"] == "ChatBeds-Webhooks/2027-01"
    assert full.headers["Content-Type"] == full.headers["Accept"] == "application/json"


@pytest.mark.parametrize("dialect", ["full", "compact", "standard"])
def test_both_secrets_verify_for_24_hours_after_a_rotation(world, dialect):
    old = world.create(dialect=dialect)["secret"]
    assert len(b64decode(old.removeprefix("whsec_"))) == 32
    assert verified(deliver(world), dialect, old)
    new = world.admin.rotate_secret("acme")["secret"]
    world.run_for(86399)
    during = deliver(world)
    assert (verified(during, dialect, old), verified(during, dialect, new)) == (True, True)
    world.run_for(1)
    after = deliver(world)
    assert (verified(after, dialect, old), verified(after, dialect, new)) == (False, True)


def test_an_overlap_of_zero_drops_the_old_secret_at_once(world):
    old = world.create(secret="an imported secret")["secret"]
    world.admin.rotate_secret("acme", secret="another imported one", overlap_seconds=0)
    request = deliver(world)
    assert (verified(request, "full", old), verified(request, "full", "another imported one")) == (False, True)


def test_a_secret_that_cannot_sign_in_the_standard_dialect_is_refused(world):
    world.create(secret="not base64!")
    with pytest.raises(ApiError, match="whsec_<base64>"):
        world.admin.update("acme", dialect="standard")


def test_staff_headers_follow_a_new_path_but_not_a_new_host(world):
    world.dns["elsewhere.test"] = ["127.0.0.1"]
    world.create(headers={"Authorization": "Bearer t0ken"})
    world.admin.update("acme", url=f"{world.url}/moved")
    assert deliver(world).headers["Authorization"] == "Bearer t0ken"
    world.admin.update("acme", url=world.url.replace("127.0.0.1", "elsewhere.test"))
    assert "Authorization" not in deliver(world).headers


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Length": "1"},
        {"x-hookline-signature": "t=1"},
        {"A": "x\r\nB: y"},
        {"A b": "x"},
        {"A": "é"},
        {"A": "x" * 5000},
    ],
)
def test_headers_that_would_break_or_forge_a_request_are_refused(world, headers):
    with pytest.raises(ApiError, match="header"):
        world.create(headers=headers)


def test_a_name_that_turns_private_is_not_dialled_and_the_failure_says_why(world):
    world.dns["partner.test"] = ["93.184.215.14"]
    world.create(url="https://partner.test/hooks")
    world.dns["partner.test"] = ["10.0.0.5"]
    world.publish()
    world.settle()
    (event,) = world.admin.events("acme")
    assert (event["status"], event["last_error"]) == (
        "pending",
        "blocked address: partner.test resolves to 10.0.0.5, which is not public",
    )
    with pytest.raises(ApiError, match="not public"):
        world.create("other", url="https://partner.test/hooks")


def test_secrets_are_encrypted_and_reach_no_log_alert_or_attempt_record(world):
    url = "http://user:SECRET1@127.0.0.1:9/SECRET2?token=SECRET3"
    created = world.create(url=url, headers={"X-Key": "SECRET4"}, policy={"max_attempts": 1})
    world.publish(data="SECRET5")
    world.settle()
    event = world.admin.event("acme", 1)
    assert event["last_error"] == "connection error: connection refused"
    told = json.dumps([world.telemetry.lines, world.aws.sns.published, event["attempt_log"]])
    stored = repr([{name: value for name, value in item.items() if name != "url"} for item in world.items()])
    assert world.alerts == ["acme has a dead event"]
    assert not any(secret in told for secret in ("SECRET", created["secret"], created["api_key"]))
    assert not any(secret in stored for secret in ("SECRET4", created["secret"], created["api_key"]))


def test_a_warm_sender_decrypts_a_secret_once(world):
    world.create()
    for _ in range(3):
        deliver(world)
    assert world.rt.vault.open.cache_info().misses == 1
