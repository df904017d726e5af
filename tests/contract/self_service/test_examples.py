"""An example goes as a real event would, and leaves no trace."""

import hmac
import json

import pytest

from hookline.client import ApiError
from hookline.console.receiver import Reply
from tests.support import command_line

hookline = command_line.hookline

CATALOG = """[
  {"type": "rate.set", "description": "", "example": {"price": 1.10}, "resource": "room-1", "window": "all"},
  {"type": "bare", "description": ""},
  {"type": "secret.plan", "description": "", "example": 1}
]"""
SHAPES = {
    "usual": {},
    "batches": {"policy": {"batch_size": 10}},
    "data alone": {"body": "data", "dialect": "standard", "id_format": "uuid"},
    "fitted": {"extra": '{"hotel": 7}', "headers": {"X-Key": "staff-secret"}, "policy": "unordered"},
}


@pytest.fixture(autouse=True)
def catalog(world):
    world.admin.set_catalog(CATALOG)


def send(world, event_type="rate.set", **query):
    world.run_for(10)
    return world.manager()("/examples", "POST", {"type": event_type}, **query)


def test_it_is_signed_and_marked_and_never_recorded(world):
    world.create()
    secret = world.create("acme.crm")["secret"]
    answer = send(world, endpoint="crm").json()["data"]
    (request,) = world.received
    assert (answer["ok"], answer["attempt"]["status"], request.path) == (True, 200, "/acme.crm")
    assert request.body.endswith(b'"resource":"room-1","window":"all","example":true,"data":{"price":1.10}}')
    assert (request.event["sequence"], request.event["type"], request.headers["Hookline-Example"]) == (
        0,
        "rate.set",
        "true",
    )
    signature = hmac.digest(secret.encode(), b"%d.%b" % (request.at, request.body), "sha256").hex()
    assert signature in request.headers["X-Hookline-Signature"]
    assert (list(world.admin.events("acme.crm")), world.admin.show("acme.crm")["last_ping"]) == ([], None)
    send(world, endpoint="crm")
    assert world.received[1].event["id"] != request.event["id"]


@pytest.mark.parametrize("settings", SHAPES.values(), ids=SHAPES)
def test_the_preview_is_the_request_but_for_its_credentials(world, settings):
    partner = world.partner(world.create(**settings)["api_key"])
    send(world)
    shown, (sent,) = partner("/examples", type="rate.set"), world.received
    preview = shown.json()["data"]
    assert set(sent.headers) - set(preview["headers"]) <= {"Host", "Content-Length", "Accept-Encoding", "Connection"}
    assert (len(preview["body"]), json.loads(preview["body"]).keys()) == (len(sent.body), sent.event.keys())
    assert (preview["headers"]["Hookline-Example"], "staff-secret" in shown.text) == ("true", False)


@pytest.mark.parametrize("status", [200, 400, 410, 429])
@pytest.mark.parametrize("state", ["active", "paused", "owed a check"])
def test_no_answer_to_it_changes_anything(world, state, status):
    world.create(policy={"keep_response_bytes": 100})
    if state == "paused":
        world.answer = lambda request: 410
        world.publish()
    if state == "owed a check":
        world.admin.update("acme", url=f"{world.url}/new")
    world.run_for(10)
    world.answer = lambda request: Reply(status, {"Retry-After": "100"}, b"why")
    before = world.rt.existing("acme").feed
    answer = world.manager()("/examples", "POST", {"type": "rate.set"}).json()["data"]
    after = world.rt.existing("acme").feed
    assert (answer["attempt"]["status"], answer["attempt"]["response"]) == (status, None if status == 200 else "why")
    for name in ("status", "streak", "due_ms", "quiet_ms", "epoch"):
        assert getattr(after, name) == getattr(before, name)
    assert (after.pings.check, after.pings.last) == (before.pings.check, before.pings.last)


def test_it_is_refused_with_the_cause(world):
    key = world.create(event_types=["rate.*", "bare"])["api_key"]
    assert world.partner(key)("/examples", "POST", {"type": "rate.set"}).status_code == 403
    for event_type in ("bare", "secret.plan", "unknown"):
        assert f"has no example of '{event_type}'" in send(world, event_type).json()["error"]["message"]
    assert send(world).ok
    assert [world.manager()(path, "POST", {"type": "rate.set"}).status_code for path in ("/examples", "/ping")] == [
        429
    ] * 2
    world.admin.pause("acme")
    assert (send(world).status_code, len(world.received)) == (409, 1)


def test_an_example_that_leaves_the_catalog_meanwhile_holds_nothing_up(world, monkeypatch):
    world.create()
    with monkeypatch.context() as no_sender:
        no_sender.setattr(world, "run_sender", lambda: False)
        assert send(world).json()["data"]["ok"] is None
    world.admin.set_catalog([])
    world.publish()
    world.settle()
    assert (world.statuses(), len(world.received)) == (["delivered"], 1)


def test_staff_send_one_with_ping(world, hookline):
    world.create()
    assert "HTTP 200" in hookline("integration", "ping", "acme", "--example", "secret.plan").out
    assert world.received[0].event["example"] is True
    assert "no example of 'bare'" in hookline("integration", "ping", "acme", "--example", "bare").err


def test_a_window_that_no_event_could_have_is_refused(world):
    with pytest.raises(ApiError, match="entry 1: window ends before it begins"):
        world.admin.set_catalog(
            [{"type": "t", "description": "", "window": {"from": "2027-02-01", "to": "2027-01-01"}}]
        )
