"""A wrong secret or a mistyped path pauses a feed, and does not burn its backlog."""

import json
from collections import Counter

import pytest

from hookline.client import ApiError
from hookline.delivery.lease import LeasedFeed
from hookline.verify import VerificationError, verify
from tests.support import emulated
from tests.support.oauth import Authority

MODES = {
    "one at a time": {},
    "batches": {"batch_size": 8},
    "rate limit": {"rate_per_second": 5},
    "by resource": {"extends": "per-resource", "parallel": 4},
    "unordered, with fatal answers": {"extends": "unordered", "parallel": 4, "retry_statuses": [429]},
}


def checking_signatures(installed):
    """`installed` has the secret that the receiver holds for each path."""

    def answer(request):
        try:
            verify(request.body, request.headers, installed.get(request.path, "none is installed"))
        except VerificationError:
            return 401
        return 200

    return answer


def publish(world, count):
    world.admin.publish({"type": "t", "integration": "acme", "resource": f"r{n}", "data": n} for n in range(count))
    world.run_for(60)


def kinds(world):
    return "".join("p" if request.events[0]["type"] == "ping" else "e" for request in world.received)


def status(world, integration="acme"):
    return world.admin.show(integration)["status"]


@pytest.mark.parametrize("policy", MODES.values(), ids=MODES)
def test_a_wrong_secret_costs_three_events_and_those_in_flight(world, policy):
    secret, installed = world.create(policy=policy)["secret"], {}
    world.answer = checking_signatures(installed)
    publish(world, 40)
    dead = world.statuses().count("dead")
    assert 3 <= dead <= 2 + policy.get("parallel", 1)
    assert (status(world), len(world.pings), world.alerts[-1]) == ("paused", 1, "acme paused")
    installed["/acme"] = secret
    world.run_for(1900)
    assert Counter(world.statuses()) == {"dead": dead, "delivered": 40 - dead}


@pytest.mark.parametrize("answer", [200, 500, 429, 410, 302])
def test_any_answer_that_would_not_give_an_event_up_lets_the_feed_go_on(world, answer):
    world.create()
    world.answer = lambda request: answer if request.event["type"] == "ping" else 422
    publish(world, 7)
    assert (kinds(world), world.statuses()) == ("eeepeeepe", ["dead"] * 7)


def test_a_check_waits_for_an_event_and_a_2xx_ends_the_count(world):
    world.create()
    answers = iter([400, 400, 200, 400, 400, 400])
    world.answer = lambda request: next(answers)
    publish(world, 6)
    assert (kinds(world), status(world)) == ("eeeeee", "active")


CHANGES = {
    "url": lambda world: world.admin.update("acme", url=f"{world.url}/hoks"),
    "url, by the partner": lambda world: world.manager()("/endpoints/main", "PATCH", {"url": f"{world.url}/hoks"}),
    "password": lambda world: world.admin.update("acme", url=f"{world.url}/acme".replace("//", "//user:typo@")),
    "headers": lambda world: world.admin.update("acme", headers={"Authorization": "Bearer typo"}),
    "dialect": lambda world: world.admin.update("acme", dialect="standard"),
    "oauth": lambda world: world.admin.update("acme", oauth=Authority().settings(world.url)),
    "secret": lambda world: world.admin.rotate_secret("acme", overlap_seconds=0),
    "secret, by the partner": lambda world: world.manager()(
        "/endpoints/main/rotate-secret", "POST", {"overlap_seconds": 0}
    ),
    "an overlap cut short": lambda world: [
        world.admin.rotate_secret("acme", secret="the next secret", overlap_seconds=each) for each in (3600, 0)
    ],
}


@pytest.mark.parametrize("waiting", ["active", "paused", "held"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_that_the_endpoint_refuses_costs_no_event(world, change, waiting):
    world.create(held=waiting == "held")
    world.answer = lambda request: 410 if waiting == "paused" else 503
    world.publish(5)
    world.settle()
    authority = Authority()
    world.answer = lambda request: authority.issue(request) if request.path == "/token" else 404
    change(world)
    if waiting == "held":
        world.admin.resume("acme")
    world.run_for(120)
    assert (status(world), world.statuses()) == ("paused", ["pending"] * 5)
    assert "404" in world.admin.show("acme")["last_error"]


@pytest.mark.parametrize(
    "change",
    [
        lambda world: world.admin.update("acme", name="Acme", event_types=["t"], contact="ops"),
        lambda world: world.admin.rotate_secret("acme"),
        lambda world: world.admin.rotate_key("acme"),
    ],
    ids=["other settings", "a secret with an overlap", "the API key"],
)
def test_other_changes_are_not_checked(world, change):
    world.create()
    change(world)
    publish(world, 2)
    assert kinds(world) == "ee"


def test_a_new_host_loses_its_header_and_no_event_and_the_header_resumes_it_at_once(world):
    world.create(headers={"Authorization": "Bearer theirs"})
    world.answer = lambda request: 200 if "Authorization" in request.headers else 401
    world.dns["new.acme.test"] = ["127.0.0.1"]
    world.admin.update("acme", url=world.url.replace("127.0.0.1", "new.acme.test"))
    publish(world, 5)
    assert (status(world), kinds(world)) == ("paused", "p")
    world.admin.update("acme", headers={"Authorization": "Bearer theirs"})
    world.settle()
    assert (kinds(world), world.statuses()) == ("ppeeeee", ["delivered"] * 5)


def test_a_partners_new_endpoint_waits_until_they_have_installed_its_secret(world):
    installed = {"/acme": world.create()["secret"]}
    world.answer = checking_signatures(installed)
    added = world.manager()("/endpoints", "POST", {"name": "b", "url": f"{world.url}/b"}).json()["data"]
    world.settle()
    assert world.received == []
    publish(world, 5)
    assert (status(world), status(world, "acme.b")) == ("active", "paused")
    installed["/b"] = added["secret"]
    world.run_for(1800)
    assert world.statuses("acme.b") == ["delivered"] * 5


def test_staff_resume_a_receiver_that_refuses_only_pings(world):
    world.create()
    world.answer = lambda request: 400 if request.event["type"] == "ping" else 200
    world.admin.update("acme", url=f"{world.url}/new")
    publish(world, 4)
    world.admin.resume("acme")
    world.settle()
    assert (kinds(world), status(world)) == ("peeee", "active")


@pytest.mark.parametrize(("answer", "expected"), [(200, "pe"), (404, "pp")])
def test_a_test_ping_stands_for_the_check_only_if_it_succeeds(world, answer, expected):
    world.create()
    world.admin.update("acme", url=f"{world.url}/new")
    world.answer = lambda request: answer
    assert world.admin.ping("acme")["status"] == "active"
    publish(world, 1)
    assert kinds(world) == expected


def test_a_ping_that_was_in_flight_does_not_count_for_a_later_change(world):
    def answer(request):
        if request.path == "/first":
            world.admin.update("acme", url=f"{world.url}/second")
        return 200 if request.path == "/first" else 404

    world.create()
    world.answer = answer
    world.admin.update("acme", url=f"{world.url}/first")
    publish(world, 2)
    assert (kinds(world), world.statuses()) == ("pp", ["pending"] * 2)


def test_a_check_that_is_refused_during_a_hold_is_made_again_after_it(world):
    def answer(request):
        if len(world.received) == 1:
            world.admin.pause("acme")
        return 404

    world.create()
    world.answer = answer
    world.admin.update("acme", url=f"{world.url}/new")
    publish(world, 2)
    world.admin.resume("acme")
    world.settle()
    assert (kinds(world), status(world)) == ("pp", "paused")


def test_a_refusal_during_a_hold_pauses_nothing_and_so_still_calls_for_its_check(world):
    def answer(request):
        if len(world.received) == 1:
            world.admin.pause("acme")
        return 404

    world.create(policy={"pause_after_refusals": 1, "check_after_refusals": 1})
    world.answer = answer
    publish(world, 2)
    world.admin.resume("acme")
    world.settle()
    assert (kinds(world), world.statuses()) == ("ep", ["dead", "pending"])


def test_refusals_that_were_in_flight_at_a_pause_call_for_a_check(world):
    world.create(policy={"extends": "per-resource", "parallel": 3, "pause_after_refusals": 1})
    world.answer = lambda request: 404
    publish(world, 6)
    assert (kinds(world), status(world)) == ("eee", "paused")
    world.admin.resume("acme")
    world.settle()
    assert (kinds(world), world.statuses().count("dead")) == ("eeep", 3)


@pytest.mark.parametrize("policy", [{"check_after_refusals": "off"}, "unordered"])
def test_a_policy_can_turn_every_check_off(world, policy):
    world.create(policy=policy)
    world.admin.update("acme", url=f"{world.url}/new")
    world.answer = lambda request: 404
    world.publish(5)
    world.settle()
    assert (kinds(world), world.admin.show("acme")["policy"]["check_after_refusals"]) == ("eeeee", "off")


def signers(world, *secrets):
    """Returns those of the secrets that sign now, in the order of their signatures."""
    world.publish()
    world.settle()
    request, found = world.events[-1], []
    stamp, *signatures = request.headers["X-Hookline-Signature"].split(",")
    for signature in signatures:
        for secret in secrets:
            try:
                verify(request.body, {"X-Hookline-Signature": f"{stamp},{signature}"}, secret)
            except VerificationError:
                continue
            found.append(secret)
    return found


def test_each_secret_signs_until_its_own_overlap_ends(world):
    secrets = a, b, c = "the first secret", "the second secret", "the third secret"
    world.create(secret=a)
    world.admin.rotate_secret("acme", secret=b, overlap_seconds=7200)
    world.admin.rotate_secret("acme", secret=c, overlap_seconds=3600)
    assert signers(world, *secrets) == [c, b, a]
    assert world.admin.show("acme")["old_secret_until"] == "2027-01-01T02:00:00.000Z"
    world.run_for(3600)
    assert signers(world, *secrets) == [c, a]
    world.run_for(3600)
    assert signers(world, *secrets) == [c]


def test_a_fourth_secret_needs_an_overlap_of_zero_which_ends_all_the_others(world):
    first, partner = world.create()["secret"], world.manager()
    rolls = [partner("/endpoints/main/rotate-secret", "POST") for _ in range(3)]
    assert [roll.status_code for roll in rolls] == [200, 200, 409]
    with pytest.raises(ApiError, match=r"wait until 2027-01-02T00:00:00\.000Z, or end them all now"):
        world.admin.rotate_secret("acme")
    secrets = [rolls[1].json()["data"]["secret"], rolls[0].json()["data"]["secret"], first]
    assert signers(world, *secrets) == secrets
    last = world.admin.rotate_secret("acme", overlap_seconds=0)["secret"]
    assert signers(world, last, *secrets) == [last]


def test_a_claim_that_stalls_past_an_overlap_does_not_sign_with_the_ended_secret(world):
    old, new = world.create()["secret"], world.admin.rotate_secret("acme", overlap_seconds=1)["secret"]
    world.when(["UpdateItem", "SET #version", "#lease"], lambda: world.clock.sleep_ms(1500))
    assert signers(world, old, new) == [new]


def test_a_refusal_still_counts_when_its_write_went_through_but_seemed_refused(world):
    def commit_beforehand(operation, body):
        if operation == "TransactWriteItems" and '"dead"' in body:
            world.on_call = None
            emulated.dynamo_transport(
                operation, json.dumps(json.loads(body) | {"ClientRequestToken": "earlier"}).encode()
            )

    world.create()
    world.answer = lambda request: 200 if request.event["sequence"] == 1 else 401
    world.on_call = commit_beforehand
    publish(world, 8)
    assert (kinds(world), world.statuses().count("dead"), world.on_call) == ("eeeep", 3, None)


@pytest.mark.parametrize(("since_refusal_ms", "refusals"), [(-1, 1), (1, 0)])
def test_a_2xx_that_a_dead_sender_left_ends_only_the_refusals_before_it(world, since_refusal_ms, refusals):
    world.create(policy="per-resource")
    world.answer = lambda request: 401
    publish(world, 1)
    leased = LeasedFeed(world.rt, world.rt.existing("acme"), deadline_ms=0)
    leased.schedule.last_ok_ms = world.rt.log.get("acme", 1).attempts[0].ended_ms + since_refusal_ms
    assert leased.progressed().streak.refusals == refusals
