"""OAuth 2 client credentials, against a token endpoint built on oauthlib."""

import json
import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from hookline.client import ApiError
from hookline.console.receiver import Receiver, Reply
from hookline.model.event import Outcome, Timeout
from hookline.model.feed import slow_feeds
from hookline.model.feed.oauth import Token, read_token
from hookline.model.feed.renewal import Renewal
from hookline.model.infrastructure import WAKEUP_VISIBILITY_SECONDS
from hookline.store.dynamo import DynamoError
from hookline.store.table import Delete
from tests.support import emulated
from tests.support.oauth import CLIENT_ID, CLIENT_SECRET, Authority
from tests.support.stored import stored_text

MODES = {
    "ordered": "ordered",
    "unordered": "unordered",
    "by resource": "per-resource",
    "batches": {"batch_size": 10},
    "paced": {"extends": "unordered", "rate_per_second": 50},
}


@pytest.fixture
def authority(world):
    """Its token endpoint is on a port of its own, and asks `on_token` for each answer."""
    authority = Authority()
    authority.on_token = authority.issue
    world.answer = lambda request: 200 if authority.admits(request) else 401
    with Receiver(lambda request: authority.on_token(request)) as receiver:
        authority.url = receiver.url
        authority.create = lambda integration="acme", policy="ordered", **oauth: world.create(
            integration, policy=policy, oauth=authority.settings(receiver.url, **oauth)
        )
        yield authority


def deliver(world, count=1, integration="acme"):
    events = [{"type": "t", "integration": integration, "data": n, "resource": f"r{n}"} for n in range(count)]
    world.admin.publish(events)
    world.settle()


def attempts(world, sequence=1):
    return [each["error"] or each["status"] for each in world.admin.event("acme", sequence)["attempt_log"]]


def in_another_sender(world):
    world.rt.tokens.clear()


def with_no_token_anywhere(world):
    in_another_sender(world)
    world.rt.table.write(Delete(("NOTE#acme", "token")))


@pytest.mark.parametrize("client_auth", ["basic", "post"])
def test_a_warm_sender_asks_neither_kms_nor_the_token_endpoint_again(world, authority, client_auth):
    authority.create(scope="hooks:write b", audience="https://api.test/?a=b", client_auth=client_auth)
    deliver(world)
    decrypted = world.rt.vault.open.cache_info().misses
    for _ in range(3):
        deliver(world, 3)
    assert world.admin.ping("acme")["ok"]
    assert (world.statuses(), world.rt.vault.open.cache_info().misses) == (["delivered"] * 10, decrypted)
    assert authority.asked == [(CLIENT_ID, client_auth, "hooks:write b", "https://api.test/?a=b")]


def test_scopes_are_sent_with_one_plain_space_between_them(world, authority):
    authority.create(scope="a\u00a0b  c\nd")
    deliver(world)
    assert authority.asked == [(CLIENT_ID, "basic", "a b c d", None)]


def test_a_token_is_kept_until_a_minute_before_it_expires(world, authority):
    authority.create()
    for seconds, fetches in ((0, 1), (3539, 1), (1, 2)):
        world.run_for(seconds)
        deliver(world)
        assert len(authority.asked) == fetches
    assert len(world.received) == 3


@pytest.mark.parametrize("policy", MODES.values(), ids=MODES)
def test_a_401_gets_one_new_token_and_one_uncounted_repeat(world, authority, policy):
    authority.create(policy=policy)
    deliver(world)
    for renewals in (1, 2):
        authority.revoke_all()
        deliver(world, 8)
        assert len(authority.asked) == 1 + renewals
    assert [(each["status"], each["attempts"]) for each in world.admin.events("acme")] == [("delivered", 1)] * 17
    assert max(Counter(world.sequences).values()) == 2
    assert world.rt.existing("acme").feed.renewal.repeating == ()


@pytest.mark.parametrize("policy", MODES.values(), ids=MODES)
def test_a_second_401_is_a_retryable_failure_and_each_attempt_has_its_repeat(world, authority, policy):
    authority.create(policy=policy)
    world.answer = lambda request: 401
    deliver(world, 3)
    world.run_for(61)
    assert (attempts(world), world.sequences.count(1)) == (["HTTP 401, also with a new token"] * 2, 4)
    assert world.statuses() == ["pending"] * 3
    world.answer = lambda request: 200
    world.run_for(301)
    assert world.statuses() == ["delivered"] * 3


def test_the_repeat_is_the_only_one_though_it_falls_in_another_senders_turn(world, authority):
    def slowly_refuse(request):
        world.clock.sleep_ms(10_000)
        in_another_sender(world)
        return 401 if len(world.received) < 9 else 200

    authority.create()
    world.answer = slowly_refuse
    deliver(world)
    assert (attempts(world), len(world.received)) == (["HTTP 401, also with a new token"], 2)


@pytest.mark.parametrize("policy", ["ordered", "per-resource", {"batch_size": 10}], ids=str)
def test_a_repeat_is_over_though_its_sender_then_meets_an_error(world, authority, policy):
    def fail():
        raise DynamoError("refused")

    def answer(request):
        if len(world.received) == 2:
            world.when(["UpdateItem"], fail)
        return 401 if len(world.received) % 2 else 200

    authority.create(policy=policy)
    world.answer = answer
    deliver(world)
    assert isinstance(world.errors.pop(), DynamoError)
    deliver(world)
    world.run_for(WAKEUP_VISIBILITY_SECONDS)
    assert (world.sequences, attempts(world, 1), attempts(world, 2)) == ([1, 1, 2, 2], [200], [200])


@pytest.mark.parametrize("policy", ["ordered", "per-resource", {"batch_size": 2, "batch_bytes": 100}], ids=str)
def test_a_first_try_at_noting_a_401_that_commits_after_the_repeat_is_refused(world, authority, policy):
    def keep(operation, request):
        if "#repeating = " in request:
            first_tries.append(request.encode())

    def answer(request):
        if len(world.received) == 3:
            emulated.dynamo_transport("UpdateItem", first_tries[0])
        return 401 if len(world.received) in (1, 4) else 200

    first_tries = []
    authority.create(policy=policy)
    world.on_call, world.answer = keep, answer
    world.publish(2, resource="r")
    world.settle()
    world.publish(resource="r")
    world.settle()
    assert (world.sequences, attempts(world, 3)) == ([1, 1, 2, 3, 3], [200])


@pytest.mark.parametrize("policy", MODES.values(), ids=MODES)
def test_an_event_that_is_erased_while_its_token_is_refused_is_not_repeated(world, authority, policy):
    def answer(request):
        world.admin.erase("r0")
        return 401

    authority.create(policy=policy)
    world.answer = answer
    deliver(world)
    assert len(world.events) == 1


def test_no_sender_repeats_with_a_token_that_it_had_before_the_401(world, authority):
    authority.create()
    deliver(world)
    others = dict(world.rt.tokens)
    with_no_token_anywhere(world)
    deliver(world)
    authority.revoke_all()

    def answer(request):
        world.clock.sleep_ms(10_000)
        world.rt.tokens |= others
        return 200 if authority.admits(request) else 401

    world.answer = answer
    deliver(world)
    assert attempts(world, 3) == [200]


@pytest.mark.parametrize("policy", ["ordered", "per-resource"])
def test_superseding_does_not_keep_a_401_from_counting(world, authority, policy):
    def refuse_and_supersede(request):
        if len(world.received) < 9:
            world.publish_state("newer", at=len(world.received))
        return 401

    authority.create(policy=policy)
    world.answer = refuse_and_supersede
    world.publish_state("first", at=0)
    world.settle()
    assert world.sequences == [1, 2]


def test_an_event_that_is_superseded_or_held_during_a_fetch_is_not_sent(world, authority):
    def meanwhile(action):
        def issue(request):
            action()
            return authority.issue(request)

        with_no_token_anywhere(world)
        authority.on_token = issue

    authority.create()
    meanwhile(lambda: world.publish_state("new", at=2))
    world.publish_state("old", at=1)
    world.settle()
    meanwhile(lambda: world.admin.pause("acme"))
    deliver(world)
    assert (world.sequences, world.statuses()) == ([2], ["superseded", "delivered", "pending"])


def test_a_check_earns_its_own_repeat_though_an_earlier_ping_never_used_its_one(world, authority):
    authority.create(policy={"check_after_refusals": 1})
    feed = world.rt.existing("acme").feed
    world.rt.table.write(world.rt.integrations.save_feed(feed, replace(feed, renewal=Renewal(1, ("ping",)))))
    answers = iter([400, 401])
    world.answer = lambda request: next(answers, 400)
    world.publish(2)
    world.settle()
    assert (world.statuses(), world.admin.show("acme")["status"]) == (["dead", "pending"], "paused")


def test_a_repeat_is_remembered_while_other_requests_are_refused_ahead_of_it(world, authority):
    authority.create(policy={"extends": "unordered", "parallel": 1, "pause_after_refusals": "off"})
    feed = world.rt.existing("acme").feed
    world.rt.table.write(world.rt.integrations.save_feed(feed, replace(feed, renewal=Renewal(1, ("2", "ping")))))
    world.answer = lambda request: 401
    world.publish(2)
    world.settle()
    assert Counter(world.sequences) == {1: 2, 2: 1}


def test_a_ping_renews_its_token_too_and_resumes_the_feed(world, authority):
    authority.create()
    answer, world.answer = world.answer, lambda request: 410
    deliver(world)
    world.answer = lambda request: 401
    assert world.admin.ping("acme")["attempt"]["error"] == "HTTP 401, also with a new token"
    world.answer = answer
    authority.revoke_all()
    world.run_for(1800)
    assert (len(world.pings), world.statuses()) == (4, ["delivered"])


@pytest.mark.parametrize(
    ("oauth", "reply", "error"),
    [
        ({"client_secret": "SECRET but wrong"}, None, "HTTP 401 (invalid_client)"),
        ({"scope": "forbidden"}, None, "HTTP 400 (invalid_scope)"),
        ({}, Reply(502, {}, b"<html>SECRET gateway</html>"), "HTTP 502"),
        ({}, Reply(410, {}, b'{"error": "no client with SECRET"}'), "HTTP 410"),
        ({}, Reply(302, {"Location": "/SECRET"}), "HTTP 302 (redirects are not followed)"),
        ({}, Reply(200, {}, b"<html>Sign in</html>"), "HTTP 200, but the answer is not a whole JSON object"),
    ],
)
def test_a_failing_token_endpoint_is_a_retryable_failure_that_says_so(world, authority, oauth, reply, error):
    authority.create(policy={"max_attempts": 2}, **oauth)
    authority.on_token = (lambda request: reply) if reply else authority.issue
    deliver(world)
    world.run_for(59)
    assert (attempts(world), world.admin.show("acme")["status"]) == ([f"token endpoint: {error}"], "active")
    world.run_for(1)
    assert (world.received, world.alerts) == ([], ["acme has a dead event"])
    told = [
        world.telemetry.lines,
        world.aws.sns.published,
        world.admin.show("acme"),
        [*world.admin.export_integrations()],
    ]
    assert "SECRET" not in json.dumps(told) + repr(world.items())


@pytest.mark.parametrize("timeout_seconds", [1, 30])
def test_a_fetch_that_takes_all_its_time_fits_in_the_turn_and_counts(world, authority, monkeypatch, timeout_seconds):
    def hang(request):
        world.clock.sleep_ms(10_000)
        return Outcome(error="timeout: no answer within 10 s", timeout=Timeout.ENDPOINT)

    authority.create(policy={"timeout_seconds": timeout_seconds})
    monkeypatch.setattr(world.rt.courier, "send", hang)
    world.publish()
    started_ms = world.clock.now_ms()
    world.wake(remaining_ms=12_000)
    assert world.clock.now_ms() == started_ms
    world.settle()
    assert attempts(world) == ["token endpoint: timeout: no answer within 10 s"]
    assert slow_feeds.is_slow(world.rt.existing("acme").feed)


def test_real_token_endpoints_answers_are_understood():
    def read(**answer):
        token = read_token(Outcome(200, body=json.dumps({"access_token": "t"} | answer).encode()), 0)
        return token.good_until_ms // 1000 if isinstance(token, Token) else token.error

    assert [read(expires_in=each) for each in (3600, "3600", " 3600 ", 3600.5, 30, 0)] == [3540] * 4 + [15, 0]
    assert {read(expires_in=each) for each in (None, "", "soon", -1, True, [], 1e400, 10**400)} | {read()} == {240}
    assert {read(token_type=each) for each in ("bearer", "BEARER", "Bearer", "BearerToken", None)} == {240}
    assert read(token_type="DPoP").endswith("the token_type is not Bearer")
    for token in (None, "", 7, "a\r\nX-Forged: 1", "é", "x" * 20_000):
        assert read(access_token=token).endswith("no access_token that a header can hold")
    assert read(access_token=None, error="invalid_client") == "token endpoint: HTTP 200 (invalid_client)"
    assert read(access_token=None, error={"echo": "SECRET"}) == "token endpoint: HTTP 200"
    assert read_token(Outcome(200, body=b'\xef\xbb\xbf{"access_token":"t"}'), 0).text == "t"
    assert read_token(Outcome(200, body=b"[" * 60_000), 0).error.endswith("not a whole JSON object")


def test_no_two_integrations_share_a_token_not_even_namesakes(world, authority):
    for integration in ("acme", "other"):
        authority.create(integration)
        deliver(world, 1, integration)
    world.admin.delete("acme", wait_seconds=0)
    world.run_for(60)
    authority.create()
    deliver(world)
    assert len({request.headers["Authorization"] for request in world.received}) == len(world.received) == 3


def test_the_token_url_is_checked_when_it_is_given_and_before_each_fetch(world):
    oauth = Authority().settings("https://login.test")
    world.dns["login.test"] = ["10.0.0.5"]
    with pytest.raises(ApiError, match=r"oauth: token_url: blocked address: login\.test"):
        world.create(oauth=oauth)
    world.dns["login.test"] = ["93.184.215.14"]
    world.create(oauth=oauth)
    world.dns["login.test"] = ["10.0.0.5"]
    deliver(world)
    (attempt,) = world.admin.event("acme", 1)["attempt_log"]
    assert (attempt["host"], attempt["error"][:31]) == ("login.test", "token endpoint: blocked address")


def test_the_secret_stays_for_the_same_client_and_follows_no_url_to_a_new_host(world, authority):
    world.dns["elsewhere.test"] = ["127.0.0.1"]
    authority.create()
    shown = world.admin.show("acme")["oauth"]
    world.admin.update("acme", url=f"{world.url}/moved", oauth=shown | {"scope": "more"})
    deliver(world)
    assert (attempts(world), authority.asked[-1][2]) == ([200], "more")
    elsewhere = world.url.replace("127.0.0.1", "elsewhere.test")
    for changes in (
        {"oauth": shown | {"token_url": f"{elsewhere}/token"}},
        {"oauth": shown | {"client_id": "another"}},
        {"oauth": shown, "url": elsewhere},
    ):
        with pytest.raises(ApiError, match="client_secret is missing"):
            world.admin.update("acme", **changes)
    assert world.admin.update("acme", url=elsewhere)["oauth"] is None
    deliver(world)
    assert "Authorization" not in world.received[-1].headers


def test_bad_settings_are_refused_with_their_cause_and_without_the_secret(world):
    oauth = Authority().settings(world.url)
    for settings, cause in [
        ({"oauth": oauth | {"client_auth": "jwt"}}, "oauth.client_auth: Input should be 'basic' or 'post'"),
        ({"oauth": oauth | {"password": CLIENT_SECRET}}, "oauth.password: unknown field"),
        ({"oauth": oauth | {"client_secret": CLIENT_SECRET * 100}}, "oauth.client_secret: String should have at most"),
        ({"oauth": oauth | {"token_url": "login.test/token"}}, "token_url: the URL must begin with https://"),
        ({"oauth": oauth | {"token_url": "https://a:SECRET@login.test"}}, "holds a user or a password"),
        ({"oauth": oauth, "headers": {"authorization": "SECRET"}}, "oauth sets the Authorization header"),
        ({"oauth": oauth, "dialect": {"headers": {"Authorization": "{signature}"}}}, "oauth sets the Authorization"),
        ({"oauth": oauth, "url": world.url.replace("//", "//a:SECRET@")}, "oauth sets the Authorization header"),
    ]:
        with pytest.raises(ApiError, match=re.escape(cause)) as refusal:
            world.create(**settings)
        assert "SECRET" not in str(refusal.value)


def test_many_due_retries_each_get_one_repeat_after_a_401(world, authority):
    authority.create(policy={"extends": "unordered", "parallel": 1})
    world.answer = lambda request: 503
    deliver(world, 6)
    world.received.clear()
    world.answer = lambda request: 401 if len(world.received) < 50 else 200
    world.run_for(60)
    assert Counter(world.sequences) == dict.fromkeys(range(1, 7), 2)


def test_a_401_is_counted_though_many_probes_could_go(world, authority):
    authority.create(policy={"extends": "per-resource", "parallel": 1})
    world.answer = lambda request: 503 if request.event["sequence"] else 200
    deliver(world)
    world.received.clear()
    world.answer = lambda request: 401 if len(world.received) < 50 else 200
    deliver(world, 6)
    assert (world.sequences[:2], attempts(world, 3)) == ([3, 3], ["HTTP 401, also with a new token"])


@pytest.mark.parametrize("policy", MODES.values(), ids=MODES)
def test_a_403_gets_one_new_token_and_a_second_is_an_ordinary_one(world, authority, policy):
    authority.create(policy=policy)
    deliver(world)
    authority.revoke_all()
    world.answer = lambda request: 200 if authority.admits(request) else 403
    world.run_for(1)
    deliver(world)
    world.run_for(1)
    assert (attempts(world, 2), len(authority.asked)) == ([200], 2)

    world.answer = lambda request: 403
    deliver(world)
    world.run_for(1)
    assert (attempts(world, 3), len(authority.asked)) == ([403], 3)
    assert world.statuses()[2] == ("dead" if world.admin.show("acme")["policy"]["ordered"] else "pending")


def test_a_form_adds_fields_to_the_token_request(world, authority):
    forms = []
    authority.on_token = lambda request: forms.append(request.body.decode()) or authority.issue(request)
    authority.create(form={"resource": "https://api.test/a b"})
    deliver(world)
    assert forms == ["grant_type=client_credentials&resource=https%3A%2F%2Fapi.test%2Fa+b"]
    assert world.admin.show("acme")["oauth"]["form"] == {"resource": "https://api.test/a b"}
    (exported,) = world.admin.export_integrations()
    assert [each["result"] for each in world.admin.import_integrations([exported])] == ["unchanged"]
    for form, cause in (({"grant_type": "password"}, "cannot replace grant_type"), ({"n": 1}, "form.n")):
        with pytest.raises(ApiError, match=cause):
            authority.create("other", form=form)


@pytest.mark.parametrize("length", [30, 16_384])
def test_a_cold_sender_finds_the_token_stored_and_encrypted(world, authority, length):
    token, asked = ("secret-token-" * 2000)[:length], []
    authority.on_token = lambda request: asked.append(1) or Reply(200, {}, json.dumps({"access_token": token}).encode())
    world.answer = lambda request: 200
    authority.create()
    for _ in range(3):
        in_another_sender(world)
        deliver(world)
    assert (len(asked), {each.headers["Authorization"] for each in world.events}) == (1, {f"Bearer {token}"})
    assert "secret-token" not in stored_text(world)
    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    assert [item for item in world.items() if item["pk"].startswith("NOTE#")] == []


@pytest.mark.parametrize("policy", MODES.values(), ids=MODES)
def test_a_failing_token_endpoint_is_asked_once_for_the_whole_feed_in_each_wait(world, authority, policy):
    asked_ms = []
    authority.on_token = lambda request: asked_ms.append(world.clock.now_ms()) or 503
    authority.create(policy=policy)
    for _ in range(8):
        deliver(world, 10)
        world.run_for(20)
    assert 2 <= len(asked_ms) <= 3
    assert min(later - earlier for earlier, later in pairwise(asked_ms)) >= 60_000
    authority.on_token = authority.issue
    world.run_for(3600)
    assert set(world.statuses()) == {"delivered"}
