"""What a release stored must open in every later one. Never edit a fixture: a new format gets a new file."""

import hmac
import json
from datetime import timedelta
from pathlib import Path

import pytest
import trustme

from hookline.background.worker import work
from hookline.client import ApiError
from hookline.console.receiver import Reply
from hookline.delivery import pings
from hookline.egress.contexts import Contexts
from hookline.handlers import sweeper
from hookline.integrations import lifecycle
from hookline.model.event import Label
from hookline.model.feed import alerts
from hookline.model.jobs import Expire, Migrate, Purge
from hookline.model.partner.credentials import make_link_token
from hookline.model.signals import load_signals
from hookline.store.table import Update
from hookline.verify import verify
from tests.support.earlier import restore, without_encryption
from tests.support.oauth import Authority
from tests.support.tls import client_pair, pem_of
from tests.support.world import START

FIXTURES = [Path(__file__).parents[2] / f"fixtures/format-{version}.json" for version in ("1", "1.1", "1.2", "2", "3")]
ADDED_IN_1_2 = {
    "batched": ["delivered"] * 4,
    "lined": ["delivered"] * 3,
    "one-line": ["delivered"] * 4,
    "skimmed": ["superseded"] * 29 + ["delivered"],
}
OLD_SECRET, NEW_SECRET, API_KEY = "the old secret", "the new secret", "an-imported-api-key"


def store_one_of_everything(world):
    """Leaves a deployment in the middle of every kind of work, and returns all that it holds."""
    without_encryption(world)
    world.create(secret=OLD_SECRET, api_key=API_KEY, headers={"X-Key": "k"}, audiences=["all"], next_sequence=7)
    world.admin.rotate_secret("acme", secret=NEW_SECRET)
    world.create("loose", policy="unordered", event_types=["booking.created"])
    for integration in ("gone", "cut", "deleted", "crashed"):
        world.create(integration)
    answers = {7: 200, 8: 400, 9: 200}
    world.answer = lambda r: 410 if r.path == "/gone" else answers.get(r.event["sequence"], 503)
    world.publish(2, data="é", envelope={"property_id": 7})
    world.settle()
    world.admin.redeliver("acme", 8, same_data=True)
    world.publish_state("old", (5, 10), at=1)
    for integration in ("loose", "gone", "cut", "deleted"):
        world.publish(1, integration)
    world.put_on_bus({"integration": "nobody", "data": 1})
    world.settle()
    world.admin.ping("gone")
    store_what_1_1_added(world)
    store_what_1_2_added(world)
    store_what_2_added(world)
    store_a_fleets_and_a_partners_own(world)
    store_what_3_added(world)
    store_a_senders_notes(world)

    world.publish(1, "crashed")
    world.run_relay()
    world.crash_when("LOG#crashed", "#attempts")
    world.run_sender()
    world.publish_state("new", (5, 10), at=3)
    world.publish_state("late", (1, 6), at=2)
    world.admin.publish([{"type": "t", "audience": "all", "data": "to all", "resource": "r"}])
    world.admin.disconnect("cut")
    world.admin.delete("deleted", wait_seconds=0)
    pings.ask(world.rt, "loose", limited=False)
    pings.ask(world.rt, "noted", limited=False, example="t")
    world.rt.table.write(world.rt.jobs.signal_again("token", "[]", world.clock.now_ms()))
    world.run_relay()
    world.clock.sleep_ms(270_000)

    def queued(url):
        got = world.aws.sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, MessageSystemAttributeNames=["All"])
        return [
            {"MessageBody": m["Body"], "MessageGroupId": m["Attributes"]["MessageGroupId"]} for m in got["Messages"]
        ]

    bucket = world.infrastructure.rejected_bucket
    keys = [each["Key"] for each in world.aws.s3.list_objects_v2(Bucket=bucket)["Contents"]]
    stored = {
        "items": sorted(world.table.items(), key=lambda item: (item["pk"]["S"], item["sk"]["S"])),
        "wakeups": queued(world.infrastructure.wakeups_url),
        "jobs": queued(world.infrastructure.jobs_url),
        "timers": [timer.input for timer in world.aws.stepfunctions.running()],
        "alert signal": '[{"kind":"alert","integration":"a","headline":"h","detail":"d","command":"doctor"}]',
        "rejected": {key: world.aws.s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode() for key in keys},
        "bodies sent": [request.body.decode() for request in world.events if request.path in ("/acme", "/loose")],
    }
    return json.loads(json.dumps(stored).replace(world.url, "RECEIVER").replace(world.url.partition("//")[2], "HOST"))


def store_what_1_1_added(world):
    world.create("audited", url=world.url.replace("//", "//user:password@"), policy="unordered")
    world.publish(3, "audited", resource="guest-7")
    world.rt.table.write(Update(("INTEGRATION#audited", "FEED"), {"cursor": 1}, {"sk": "FEED"}))
    world.invoke(sweeper, {})
    world.crash_when("INTEGRATION#audited", "REMOVE #lease")
    world.settle()
    world.admin.skip("audited", 2)
    world.admin.erase("guest-8")
    world.admin.erase("guest-9", integration="audited")


def store_what_1_2_added(world):
    def until_idle():
        while world.run_relay() | world.run_sender():
            pass

    world.answer = lambda r: 413 if len(r.events) > 2 else 200 if r.path in ("/batched", "/skimmed") else 503
    world.create("batched", policy={"batch_size": 4})
    world.create("lined", policy={"extends": "per-resource", "parallel": 2, "rate_per_second": 5})
    world.create("one-line", policy="per-resource")
    world.create("skimmed")
    for integration, resources in (("lined", "aab"), ("one-line", "aa")):
        world.admin.publish([{"type": "t", "integration": integration, "data": 1, "resource": r} for r in resources])
    world.publish(30, "skimmed", resource="room-1", window="all")
    until_idle()
    days = ({"from": f"2027-01-0{day}", "to": f"2027-01-0{day}"} for day in (1, 2))
    world.admin.publish(
        [{"type": "t", "integration": "one-line", "data": 1, "resource": "a", "window": w} for w in days]
    )
    world.publish(4, "batched")
    world.crash_when("BatchExecuteStatement", "LOG#batched")
    until_idle()
    world.rt.table.write(world.rt.audits.save_rest("gone", world.clock.now_ms()))


def store_what_2_added(world):
    clients = trustme.CA()
    cert, key = client_pair(clients, not_after=START + timedelta(days=10))
    fitted = {"id_format": "uuid", "extra": '{"rate":1.10}', "filter": {"type": ["t"]}, "event_types": ["t*"]}
    fitted |= {"dialect": {"headers": {"X-Signature": "{signature}"}}, "headers": {"User-Agent": "Old/1"}}
    tls = {"ca": pem_of(clients), "client_cert": cert, "client_key": key}
    world.create("mutual", url="https://127.0.0.1:9", held=True, **tls)
    world.create("bare", body="data", held=True)
    world.publish(1, "bare")
    world.admin.update("bare", body="envelope")
    world.admin.update("mutual", body="data")
    mutual = world.rt.existing("mutual")
    warned = alerts.of_certificate(mutual.feed, mutual.integration.certificate.expires_ms, world.clock.now_ms())
    world.rt.table.write(world.rt.integrations.save_feed(mutual.feed, warned))

    authority, answer = Authority(), world.answer
    world.answer = lambda r: authority.issue(r) if r.path == "/token" else 401 if r.path == "/fitted" else answer(r)
    world.create("fitted", oauth=authority.settings(world.url), secret=OLD_SECRET, **fitted)
    world.publish(1, "fitted", "t")
    world.crash_when("INTEGRATION#fitted", "REMOVE #repeating")
    while world.run_relay() | world.run_sender():
        pass
    world.received[:] = [request for request in world.received if request.path not in ("/token", "/fitted")]


def store_a_fleets_and_a_partners_own(world):
    answer, policy = world.answer, {"keep_response_bytes": 10, "pause_after_refusals": 5}
    world.answer = lambda r: Reply(400, {}, b"no") if r.path.startswith("/self") else answer(r)
    audiences = [f"hotel-{n}" for n in range(41)]
    world.create("self", contact="ops", policy=policy, allowed_types=["t", "u"], audiences=audiences)
    world.admin.set_catalog([{"type": "t", "description": "d"}])
    world.admin.revoke_links("self")
    world.clock.random, random = lambda count: bytes(count), world.clock.random
    partner = world.manager("self")
    world.clock.random = random
    partner("/endpoints", "POST", {"name": "own", "url": f"{world.url}/self-own"})
    partner("/endpoints/main", "PATCH", {"event_types": ["t"]})
    world.publish(1, "self", "t", resource="r", window="all", subjects=["guest-1"])
    while world.run_relay() | world.run_sender():
        pass
    world.admin.pause("self")
    world.admin.replay("self", since=START)
    world.received[:] = [request for request in world.received if not request.path.startswith("/self")]


def store_what_3_added(world):
    def until_idle():
        while world.run_relay() | world.run_sender():
            pass

    answer = world.answer
    world.answer = lambda r: 400 if r.path == "/safe" else answer(r)
    world.create("safe", secret=OLD_SECRET)
    world.admin.disconnect("safe")
    world.admin.resume("safe")
    for what in ("created", "cancelled"):
        world.publish(1, "safe", "t", resource="B-1", data=what, subjects=[f"who-{what}"])
    until_idle()
    world.admin.pause("safe")
    world.publish(1, "safe", "t", resource="room-1", window="all", subjects=["who-cancelled"])
    world.admin.erase(subject="who-cancelled", integration="safe")
    for secret in (NEW_SECRET, "the third secret"):
        world.admin.rotate_secret("safe", secret=secret)
    world.admin.update("safe", url=f"{world.url}/safe-new")
    safe = world.rt.existing("safe").feed
    world.rt.table.write(world.rt.integrations.save_feed(safe, alerts.of_backlog(safe, 1, 1)))
    world.rt.table.write(world.rt.jobs.start(Expire("safe", "0"), world.clock.now_ms()))
    world.rt.migrations.schedule(Migrate("safe", "3/0"))
    kept = {"type": "t", "audience": "kept", "resource": "room-9", "window": "all", "subjects": ["who"], "data": "kept"}
    world.admin.publish([kept])
    (fan_out,) = world.rt.jobs.next_fan_outs("kept", 1)
    world.rt.table.write(world.rt.jobs.note_failure(fan_out, world.clock.now_ms()))
    world.create("early", event_types=["t"], held=True)
    world.put_on_bus({"integration": "early", "key": "ignored", "data": 0}, "another.type")
    world.put_on_bus({"integration": "early", "after": "first", "resource": "B-2", "subjects": ["who"], "data": 2}, "t")
    world.run_ingest()
    world.create("retired", next_sequence=5)
    work(world.rt, Purge("retired", lifecycle.delete(world.rt, "retired").integration.created_ms).id)
    world.received[:] = [request for request in world.received if not request.path.startswith("/safe")]


def store_a_senders_notes(world):
    def until_idle():
        while world.run_relay() | world.run_sender():
            pass

    answer, token = world.answer, Reply(200, {}, b'{"access_token": "stored", "expires_in": 86400}')
    noted = {"/token": token, "/noted": Reply(429, {"Retry-After": "300"}, b"later")}
    world.answer = lambda r: noted.get(r.path) or answer(r)
    oauth = Authority().settings(world.url, form={"a": "b"})
    dialect, policy = (
        {"headers": {"X-Proof": "{signature}"}, "key": "base64"},
        {"batch_size": 2, "keep_response_bytes": 9},
    )
    world.create("noted", oauth=oauth, dialect=dialect, policy=policy, secret="whsec_c2VjcmV0")
    world.admin.set_catalog([{"type": "t", "description": "d", "example": 1}])
    world.publish(2, "noted", traceparent=f"00-{'1' * 32}-{'2' * 16}-01")
    until_idle()
    pings.ask(world.rt, "noted", limited=False, example="t")
    until_idle()
    world.received[:] = [request for request in world.received if request.path not in ("/noted", "/token")]


def shapes(stored):
    def kind(item):
        pk, sk = item["pk"]["S"].partition("#")[0], item["sk"]["S"]
        return pk, sk.partition("/")[0] if pk in ("INTEGRATION", "JOBS") else sk.count("#")

    return {(*kind(item), name, *value) for item in stored["items"] for name, value in item.items()}


def test_this_release_stores_nothing_that_the_newest_fixture_lacks(world):
    assert shapes(store_one_of_everything(world)) == shapes(json.loads(FIXTURES[-1].read_text()))


def opened(world, fixture):
    stored = restore(world, fixture)
    authority = Authority()
    world.answer = lambda r: authority.answer(r) if r.path in ("/token", "/fitted") else 200
    world.sweep()
    world.run_for(1800)
    world.sweep()
    return stored


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_each_format_opens_whole_and_its_work_is_finished(world, fixture):
    stored = opened(world, fixture)
    feeds = {each["id"]: (each["status"], world.statuses(each["id"])) for each in world.admin.integrations()}
    assert {each["integration"] for each in world.admin._api.pages("GET", "/findings")} <= {"audited"}
    for added in ("audited", *ADDED_IN_1_2, "mutual", "bare", "fitted", "self", "self.own", "safe", "early", "noted"):
        feeds.pop(added, None)
    assert feeds == {
        "acme": ("active", ["delivered", "dead", "delivered", "superseded", "superseded", *["delivered"] * 3]),
        "crashed": ("active", ["delivered"]),
        "cut": ("disconnected", ["cancelled"]),
        "gone": ("active", ["delivered"]),
        "loose": ("active", ["delivered"]),
    }
    to_acme = [request for request in world.events if request.path == "/acme"]
    assert sorted(request.event["data"] for request in to_acme) == ["late", "new", "to all"]
    for secret in (OLD_SECRET, NEW_SECRET):
        verify(to_acme[0].body, to_acme[0].headers, secret, now=to_acme[0].at)
    assert to_acme[0].headers["X-Key"] == "k"
    for body in stored["bodies sent"]:
        sent = json.loads(body)
        assert world.admin.event(sent["integration"], sent["sequence"])["body"] == body
    first = world.admin.event("acme", 7)
    assert world.publish(key=first["key"], data="é")[0]["sequence"] == 7
    assert world.admin.event("acme", 8)["redelivered_as"] == 9
    assert world.partner(API_KEY)("/me").json()["data"]["slug"] == "acme"
    assert [each["reason"] for each in world.admin.rejected()] == ["there is no integration 'nobody'"]
    assert load_signals(stored["alert signal"])[0].command == "doctor"
    assert not [item for item in world.items() if item["pk"] == "JOBS"]


def test_what_format_1_1_added_opens_too(world):
    opened(world, FIXTURES[1])
    (finding,) = world.admin._api.pages("GET", "/findings")
    assert (finding["fault"], world.statuses("audited")) == ("stranded", ["dead", "dead", "delivered"])
    sent = [request for request in world.events if request.event["integration"] == "audited"]
    assert [request.headers["Authorization"] for request in sent] == ["Basic dXNlcjpwYXNzd29yZA=="]
    erased = world.rt.erasures.erased_at(map(Label, ["guest-7", "guest-8", "guest-9"]), "audited")
    assert [label.text for label in erased] == ["guest-8", "guest-9"]


def test_what_format_1_2_added_opens_too(world):
    opened(world, FIXTURES[2])
    assert {integration: world.statuses(integration) for integration in ADDED_IN_1_2} == ADDED_IN_1_2

    def sent(integration):
        return [[event["sequence"] for event in each.events] for each in world.events if each.path == f"/{integration}"]

    assert (sent("batched"), sent("one-line"), sent("skimmed")) == ([[3, 4]], [[1], [2], [3], [4]], [])
    assert not [item for item in world.items() if item["pk"].startswith("LINE#") or item.get("status") == "pending"]


def test_what_format_2_added_opens_too(world):
    opened(world, FIXTURES[3])
    world.admin.resume("bare")
    world.settle()
    (fitted,), (bare,) = ([each for each in world.received if each.path == path] for path in ("/fitted", "/bare"))
    assert fitted.headers["X-Signature"] == hmac.digest(OLD_SECRET.encode(), fitted.body, "sha256").hex()
    assert (fitted.headers["User-Agent"], b'"rate":1.10,' in fitted.body, bare.body) == ("Old/1", True, b'{"n":1}')
    assert (world.statuses("fitted"), world.publish(1, "fitted", "t2")[0]["result"]) == (["delivered"], "unsubscribed")
    mutual = world.rt.existing("mutual").integration
    assert Contexts(None).of(mutual.trust(world.rt.vault.open, mutual.url)).cert_store_stats()["x509_ca"] == 1
    assert sum("certificate" in alert for alert in world.alerts) == 1  # The stored signal, and no second one.


def test_what_format_2_added_for_a_fleet_and_its_partners_opens_too(world):
    opened(world, FIXTURES[3])
    partner = world.partner(make_link_token(bytes(32)))
    listed = [
        (each["name"], each["status"], each["event_types"], each["dead"])
        for each in partner("/endpoints").json()["data"]
    ]
    assert listed == [("main", "held", ["t"], 0), ("own", "held", ["t", "u"], 1)]
    assert partner("/deliveries/1").json()["data"]["attempt_log"][0]["response"] == "no"
    assert partner("/event-types").json()["data"][0]["description"] == "d"
    assert (len(world.admin.show("self")["audiences"]), world.admin.show("self.own")["url_set_by"]) == (41, "partner")
    assert len(list(world.admin.events(subject="guest-1"))) == 3
    world.admin.resume("self")
    assert world.admin.show("self.own")["status"] == "active"


def test_a_senders_notes_open_too(world):
    restore(world, FIXTURES[4])
    assert [world.rt.vault.open("noted", part) for part in world.rt.notes.token("noted").parts] == ["stored"]
    world.answer = lambda r: Authority().issue(r) if r.path == "/token" else 200
    world.run_for(1800)
    world.sweep()
    example, batch = (request for request in world.received if request.path == "/noted")
    assert example.events[0]["example"] is True
    assert batch.headers["X-Proof"] == hmac.digest(b"secret", batch.body, "sha256").hex()
    assert [each["status"] for each in world.admin.event("noted", 2)["requests"]] == [429, 200]


def test_what_format_3_added_opens_too(world):
    opened(world, FIXTURES[4])
    with pytest.raises(ApiError, match="would overtake"):
        world.admin.redeliver("safe", 1, same_data=True)
    world.admin.resume("safe")
    world.publish(1, "safe")
    world.settle()
    ping, event = (request for request in world.received if request.path == "/safe-new")
    for secret in (OLD_SECRET, NEW_SECRET, "the third secret"):
        verify(event.body, event.headers, secret, now=event.at)
    assert (ping.event["type"], world.alerts.count("safe has a dead event")) == ("ping", 1)
    world.create("retired")
    assert world.publish(1, "retired")[0]["sequence"] == 5


def test_the_deferred_events_and_the_audiences_states_of_format_3_open_too(world):
    restore(world, FIXTURES[4])
    world.put_on_bus({"integration": "early", "key": "first", "after": "ignored", "data": 1}, "t")
    world.run_ingest()
    world.admin.update("early", audiences=["kept"])
    assert world.admin.sync("early") == {"synced": 1}
    assert [json.loads(world.admin.event("early", n)["body"])["data"] for n in (1, 2, 3)] == [1, 2, "kept"]


@pytest.mark.parametrize("fixture", FIXTURES[:4], ids=lambda path: path.stem)
def test_a_stored_integration_is_checked_and_its_past_states_expire(world, fixture):
    opened(world, fixture)
    assert [world.admin.show(each)["policy_name"] for each in ("acme", "loose")] == ["ordered", "unordered"]
    world.run_for(100 * 86_400)
    world.sweep()
    assert not [item for item in world.items() if item["pk"] == "STATE#acme"]
    world.answer = lambda request: 401
    world.publish(5)
    world.settle()
    assert (world.statuses(), world.admin.show("acme")["status"]) == (["dead"] * 3 + ["pending"] * 2, "paused")
