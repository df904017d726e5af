"""A write commits and its answer is lost. The client repeats it with no second effect, or says how to finish."""

import json
import time
from base64 import b64decode
from types import SimpleNamespace

import pytest
import requests
from botocore.exceptions import NoCredentialsError

from hookline.client import ApiError, api
from hookline.integrations.importing import import_integration
from hookline.integrations.specs import NewIntegration
from hookline.model.errors import Invalid, Unavailable
from hookline.verify import verify
from tests.support import command_line
from tests.support.command_line import jsonl
from tests.support.world import API

hookline, save = command_line.hookline, command_line.save

ALWAYS = 10**6


def answering(status, code=None):
    body = {"error": {"code": code, "message": code}} if code else {"message": "from the gateway"}
    return {"statusCode": status, "headers": {}, "body": json.dumps(body)}


LOSSES = {
    "timeout": requests.ReadTimeout(),
    "cut connection": requests.ConnectionError(),
    "cut body": {"statusCode": 200, "headers": {}, "body": '{"data": {"id'},
    "gateway 500": answering(500),
    "gateway 502": answering(502),
    "gateway 504": answering(504),
    "unavailable": answering(503, "unavailable"),
}


class Network:
    def __init__(self, world):
        self._world = world
        self._gateway = world.admin._api.http.adapters[API]
        self.keys = []
        """The idempotency key of each request that `lose` matched."""

    def lose(self, path_end, times=1, *, after=0, commit=True, loss=LOSSES["timeout"]):
        """Loses the answers to writes on this path, after letting some through. Without `commit`, the requests too."""

        def relay(event, invoke):
            read = event["requestContext"]["http"]["method"] == "GET" or is_dry_run(event)
            if read or not event["rawPath"].endswith(path_end):
                return invoke(event)
            self.keys.append(event["headers"]["idempotency-key"])
            if not after < len(self.keys) <= after + times:
                return invoke(event)
            if commit:
                invoke(event)
            if isinstance(loss, BaseException):
                raise loss
            return loss

        self.keys, self._gateway.relay = [], relay

    def mend(self):
        self.lose("", times=0)


def is_dry_run(event):
    return b'"dry_run": true' in b64decode(event["body"] or "")


@pytest.fixture
def network(world, monkeypatch):
    def sleep(seconds):
        world.clock.sleep_ms(seconds * 1000)
        world.run_relay()
        world.run_worker()

    # Only the clients' own sleeps: a thread that another test has left would spin the clock.
    for module in ("api", "admin"):
        monkeypatch.setattr(f"hookline.client.{module}.time", SimpleNamespace(**vars(time) | {"sleep": sleep}))
    return Network(world)


def assert_in_force(world, credentials):
    assert world.partner(credentials["api_key"])("/me").json()["data"]["slug"] == credentials["id"]
    world.admin.ping(credentials["id"])
    verify(world.pings[-1].body, world.pings[-1].headers, credentials["secret"])


def assert_kept_out_of(text, credentials):
    assert not [each for each in credentials for field in ("secret", "api_key") if each[field] and each[field] in text]


def kill_events(world, count):
    world.create()
    world.answer = lambda request: 400
    world.publish(count)
    world.settle()


# What is repeated


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_a_creation_whose_answer_is_lost_still_gives_its_credentials(world, network, loss):
    network.lose("/integrations", loss=loss)
    assert_in_force(world, world.create())
    with pytest.raises(ApiError, match="exists already") as second:
        world.create()
    assert (second.value.status, second.value.uncertain) == (409, False)
    assert network.keys[0] == network.keys[1] != network.keys[2]


def test_the_client_goes_on_trying_for_more_than_five_seconds(world, network):
    world.create()
    network.lose("/pause", ALWAYS, commit=False, loss=answering(503))
    started_ms = world.clock.now_ms()
    with pytest.raises(ApiError, match="may have been made, and it is safe to ask for it again"):
        world.admin.pause("acme")
    assert world.clock.now_ms() - started_ms > 5000


@pytest.mark.parametrize(
    ("loss", "tries", "uncertain"),
    [(answering(500, "internal"), 1, True), (answering(502, "provider_failed"), 1, False), (answering(429), 6, False)],
    ids=["internal", "provider_failed", "throttled"],
)
def test_what_would_recur_is_not_repeated_and_what_did_not_run_is_not_in_doubt(world, network, loss, tries, uncertain):
    network.lose("/redeliver", ALWAYS, commit=False, loss=loss)
    with pytest.raises(ApiError) as failed:
        world.admin.redeliver("acme", 1)
    assert (len(network.keys), failed.value.uncertain, "may have" in str(failed.value)) == (tries, uncertain, uncertain)


def test_anothers_integration_is_not_taken_for_our_creation(world, network):
    world.create()
    network.lose("/integrations", commit=False)
    with pytest.raises(ApiError, match=r"exists already$") as failed:
        world.create()
    assert (failed.value.status, failed.value.credentials) == (409, [])


def test_a_rotation_whose_answer_is_lost_keeps_the_partners_secret(world, network):
    old = world.create()
    network.lose("/rotate-secret", 2)
    secret = world.admin.rotate_secret("acme")["secret"]
    network.lose("/rotate-key", 2)
    api_key = world.admin.rotate_key("acme")["api_key"]
    for signing in (old["secret"], secret):
        assert_in_force(world, {"id": "acme", "secret": signing, "api_key": api_key})


def test_the_route_still_makes_the_key_when_it_is_given_no_body(world):
    created = world.create()
    rotated = world.admin._api.call("POST", "/integrations/acme/rotate-key").body["data"]
    assert rotated["api_key"] != created["api_key"]
    assert_in_force(world, created | rotated)


@pytest.mark.parametrize(
    ("command", "path_end", "output"),
    [
        ("integration update acme --name New", "/acme", "acme is updated, and is active."),
        ("integration update acme --no-url --yes", "/acme", "acme is updated, and is disconnected."),
        ("integration pause acme", "/pause", "acme is held."),
        ("integration resume acme", "/resume", "acme is active."),
        ("integration retry-now acme", "/retry-now", "acme is being tried now, and is active."),
        ("integration ping acme", "/ping", "HTTP 200 in 0 ms; acme is active."),
        ("integration disconnect acme --yes", "/disconnect", "acme is disconnected."),
        ("integration revoke-key acme --yes", "/revoke-key", "acme is disconnected."),
        ("integration delete acme --yes", "/acme", "acme is deleted."),
        ("skip acme 1 --yes", "/skip", "Event 1 is dead."),
        ("erase --resource r --yes", "/erase", "Erased 2 events."),
        ("rejected --retry", "/retry", "There are no rejected events."),
        ("redrive", "/redrive", "relay expired  0"),
    ],
)
def test_a_command_whose_answers_are_lost_ends_as_usual(world, network, hookline, command, path_end, output):
    world.create()
    world.publish(2, resource="r")
    network.lose(path_end, 2)
    ran = hookline(*command.split())
    assert (ran.code, ran.out.splitlines()[-1]) == (0, output)
    assert len(network.keys) > 2


def test_a_repeated_skip_of_an_event_that_is_not_dead_is_still_refused(world, network):
    world.create()
    world.publish(2)
    network.lose("/skip")
    with pytest.raises(ApiError, match="not first in line"):
        world.admin.skip("acme", 2)


def test_a_redelivery_whose_answer_is_lost_is_made_once(world, network):
    kill_events(world, 3)
    network.lose("/redeliver")
    assert world.admin.redeliver("acme", 1, same_data=True)["redelivered_as"] == 4
    network.lose("/redeliver-dead")
    results = world.admin.redeliver_dead("acme", same_data=True)
    assert [(each["sequence"], each["redelivered_as"]) for each in results] == [(2, 5), (3, 6)]
    assert world.admin.show("acme")["last_sequence"] == 6


def test_a_request_that_was_half_recorded_is_finished_without_doubling(world, network):
    def fail():
        raise Unavailable("the table is busy")

    world.create()
    world.when(["TransactWriteItems"], fail, skip=1)
    assert [each["sequence"] for each in world.publish(100)] == list(range(1, 101))
    assert isinstance(world.errors.pop(), Unavailable)
    assert world.admin.show("acme")["last_sequence"] == 100


def test_an_import_whose_answer_is_lost_still_prints_its_credentials(world, network, hookline, save):
    world.create("old")
    lines = [{"id": "a", "url": world.url}, {"id": "old", "url": f"{world.url}/old"}]
    network.lose("/import")
    created, old = hookline("integration", "import", save(jsonl(lines)), "--json").json
    assert (created["result"], old["result"], old["secret"]) == ("created", "unchanged", None)
    assert_in_force(world, created)


def test_an_import_that_collides_with_its_own_first_try_keeps_the_credentials(world, network):
    def land(event):
        request = json.loads(b64decode(event["body"]))
        return import_integration(world.rt, NewIntegration(**request["integrations"][0]))

    def relay(event, invoke):
        if is_dry_run(event):
            return invoke(event)
        network.mend()
        world.when(["TransactWriteItems"], lambda: first_try.append(land(event)))
        raise requests.ConnectionError

    first_try = []
    world.admin._api.http.adapters[API].relay = relay
    (created,) = world.admin.import_integrations([{"id": "a", "url": world.url}])
    assert (len(first_try), created["result"]) == (1, "created")
    assert_in_force(world, created | {"id": "a"})


# When the client gives up


def test_a_creation_that_is_never_answered_prints_the_credentials_and_what_to_run(world, network, hookline):
    network.lose("/integrations", ALWAYS)
    ran = hookline("integration", "create", "acme", "--url", world.url, "--json")
    assert (ran.code, len(ran.err.splitlines()), "`hookline integration show acme`" in ran.err) == (1, 1, True)
    assert_kept_out_of(ran.err, json.loads(ran.out))
    assert_in_force(world, *json.loads(ran.out))


def test_credentials_survive_an_aws_session_that_ends_between_tries(world, network, monkeypatch):
    def expire(request):
        raise NoCredentialsError

    network.lose("/integrations")
    with monkeypatch.context() as patch:
        patch.setattr(api.time, "sleep", lambda seconds: patch.setattr(world.admin._api.http, "auth", expire))
        with pytest.raises(ApiError, match="may have been created") as failed:
            world.create()
    assert_in_force(world, *failed.value.credentials)


def test_rotations_that_are_never_answered_print_what_they_made(world, network, hookline, save):
    old = world.create()
    network.lose(("/rotate-secret", "/rotate-key"), ALWAYS)
    secret, key = (hookline("integration", command, "acme", "--json") for command in ("rotate-secret", "rotate-key"))
    new = json.loads(key.out)[0] | {"secret": json.loads(secret.out)[0]["secret"]}
    assert_kept_out_of(secret.err + key.err, [new])
    assert (secret.code, key.code, "--secret-file" in secret.err) == (1, 1, True)
    network.mend()
    assert hookline("integration", "rotate-secret", "acme", "--secret-file", save(new["secret"])).code == 0
    assert_in_force(world, new)
    assert_in_force(world, new | {"secret": old["secret"]})


@pytest.mark.parametrize("loss", [LOSSES["timeout"], KeyboardInterrupt()], ids=["timeouts", "ctrl-c"])
def test_an_import_that_stops_prints_the_credentials_of_all_that_it_sent(world, network, hookline, save, loss):
    file = save(jsonl({"id": f"p{n}", "url": world.url} for n in range(55)))
    network.lose("/import", ALWAYS, after=1, loss=loss)
    ran = hookline("integration", "import", file, "--json")
    printed = json.loads(ran.out)
    assert (bool(ran.code), [each["id"] for each in printed]) == (True, [f"p{n}" for n in range(50)])
    assert_kept_out_of(ran.err, printed)
    network.mend()
    assert hookline("integration", "import", file).out.endswith("5 created, 0 updated, 50 unchanged.\n")
    assert_in_force(world, printed[0])
    assert_in_force(world, printed[-1])


@pytest.mark.parametrize(
    ("loss", "commit", "account"),
    [
        (LOSSES["timeout"], True, "lines 102 to 201 may have been recorded, lines 202 to 211 not recorded"),
        (KeyboardInterrupt(), True, "lines 102 to 201 may have been recorded, lines 202 to 211 not recorded"),
        (answering(429), False, "lines 102 to 211 not recorded"),
    ],
    ids=["timeouts", "ctrl-c", "throttled"],
)
def test_a_file_that_stops_is_accounted_for_and_resumed_without_doubling(
    world, network, hookline, save, loss, commit, account
):
    world.create(held=True)
    command = ("publish", "t", "--integration", "acme", "--file", save("\n" + '{"data": "the same"}\n' * 210))
    network.lose("/events", ALWAYS, after=1, commit=commit, loss=loss)
    (error,) = hookline(*command).err.splitlines()
    assert f"; lines 2 to 101 recorded, {account}; " in error
    network.mend()
    assert hookline(*command, *error.split()[-2:]).code == 0
    assert world.admin.show("acme")["last_sequence"] == 210


def test_admin_resumes_the_same_events_and_no_others(world, network):
    world.create(held=True)
    events = [{"type": "t", "integration": "acme", "data": n} for n in range(502)]
    network.lose("/events", ALWAYS, after=1)
    with pytest.raises(ApiError, match="events 1 to 500 recorded, events 501 to 502 may have been recorded") as failed:
        world.admin.publish(events)
    network.lose("/events", ALWAYS, commit=False, loss=answering(429))
    with pytest.raises(ApiError, match="events 501 to 502 may have been recorded"):
        world.admin.publish(events, resume=failed.value.resume)
    network.mend()
    with pytest.raises(Invalid, match="not for these events"):
        world.admin.publish(events[1:], resume=failed.value.resume)
    rest = world.admin.publish(events, resume=failed.value.resume)
    assert [(each["result"], each["sequence"]) for each in rest] == [("duplicate", 501), ("duplicate", 502)]
    assert world.admin.publish(events[:1])[0]["sequence"] == 503
