"""A command that is given again, as after a lost answer, does no harm."""

import json
from dataclasses import replace

import pytest

from hookline.handlers import staff_api
from hookline.integrations import rotation
from hookline.model.errors import Conflict, Unavailable
from hookline.model.feed.feed import CONFIRMED_MS, Lease
from hookline.verify import VerificationError, verify
from tests.support.gateway import STAFF_ARN, gateway_event

NEW_SECRET = "the next secret"


def post(world, path, body, key):
    headers = {"Content-Type": "application/json", "Idempotency-Key": key}
    answer = world.api(staff_api, gateway_event("POST", f"/admin{path}", headers, json.dumps(body), STAFF_ARN))
    return answer["statusCode"], json.loads(answer["body"])


def signs_with(world, secret):
    world.publish()
    world.settle()
    request = world.received[-1]
    try:
        verify(request.body, request.headers, secret, now=request.at)
    except VerificationError:
        return False
    return True


def test_giving_the_current_secret_again_keeps_the_old_one_and_its_deadline(world):
    old = world.create()["secret"]
    world.admin.rotate_secret("acme", secret=NEW_SECRET)
    until = world.admin.show("acme")["old_secret_until"]
    world.run_for(60)
    world.admin.rotate_secret("acme", secret=NEW_SECRET)
    assert (signs_with(world, old), world.admin.show("acme")["old_secret_until"]) == (True, until)


def test_giving_the_current_secret_with_no_overlap_ends_the_overlap(world):
    old = world.create()["secret"]
    world.admin.rotate_secret("acme", secret=NEW_SECRET)
    world.admin.rotate_secret("acme", secret=NEW_SECRET, overlap_seconds=0)
    assert (signs_with(world, old), signs_with(world, NEW_SECRET)) == (False, True)


@pytest.mark.parametrize(
    "command",
    [
        lambda admin: admin.pause("acme"),
        lambda admin: admin.resume("acme"),
        lambda admin: admin.retry_now("acme"),
        lambda admin: admin.update("acme", url="http://127.0.0.1:9/new", headers={"X-Key": "k"}, audiences=["a"]),
        lambda admin: admin.disconnect("acme"),
        lambda admin: admin.revoke_key("acme"),
        lambda admin: admin.erase("r"),
        lambda admin: admin.redeliver_dead("acme", same_data=True),
        lambda admin: list(admin.import_integrations(list(admin.export_integrations()))),
        lambda admin: admin.retry_rejected(),
        lambda admin: admin.redrive(),
    ],
)
def test_the_second_of_two_commands_changes_nothing(world, command):
    def state():
        shown = world.admin.show("acme")
        return {key: value for key, value in shown.items() if key not in ("next_attempt_at", "blocking_event")}

    world.put_on_bus({"integration": "acme", "data": 0})
    world.settle()
    world.create()
    world.answer = lambda request: 400 if request.event["sequence"] == 1 else 500
    world.publish(3, resource="r")
    world.settle()
    command(world.admin)
    first = state(), world.statuses()
    command(world.admin)
    assert (state(), world.statuses()) == first


def test_a_publish_that_stopped_midway_says_so_and_its_repeat_doubles_nothing(world):
    def fail():
        raise Unavailable("throttled")

    world.create(held=True)
    events = [{"type": "t", "integration": "acme", "data": "the same"}] * 100
    world.when(["TransactWriteItems"], fail, skip=1)
    status, answer = post(world, "/events", events, "request-1")
    assert (status, [each["result"] for each in answer["data"]]) == (503, ["recorded"] * 97 + ["in_doubt"] * 3)
    assert "97 of 100 events" in answer["error"]["message"]
    assert 0 < len(world.statuses()) < 100
    world.errors.clear()
    assert [each["sequence"] for each in post(world, "/events", events, "request-1")[1]["data"]] == list(range(1, 101))
    assert post(world, "/events", events[:1], "request-2")[1]["data"][0]["sequence"] == 101
    assert post(world, "/events", [events[0] | {"data": "other"}], "request-2")[1]["data"][0]["sequence"] == 102


def test_a_redelivery_with_the_same_key_makes_one_copy(world):
    world.create()
    world.publish(2)
    world.settle()
    asked = [(1, "a"), (1, "a"), (1, "b"), (2, "a")]
    answers = [post(world, f"/integrations/acme/events/{n}/redeliver", {"same_data": True}, key) for n, key in asked]
    assert [answer["data"]["redelivered_as"] for _, answer in answers] == [3, 3, 4, 5]


def test_a_key_that_another_integration_has_cannot_be_rotated_to(world):
    taken = world.create("other")["api_key"]
    world.create()
    with pytest.raises(Conflict, match="belongs to other"):
        rotation.rotate_key(world.rt, "acme", taken)


@pytest.mark.parametrize("sending", ["acme", "acme.billing"])
@pytest.mark.parametrize("command", ["pause", "disconnect", "delete"])
def test_a_repeated_stop_also_outlasts_the_senders_confirmation(world, command, sending):
    world.create()
    world.create("acme.billing")
    feed = world.rt.existing(sending).feed
    leased = replace(feed, lease=Lease("a sender", world.clock.now_ms() + 60_000))
    world.rt.table.write(world.rt.integrations.save_feed(feed, leased))
    for _ in range(2):
        began_ms = world.clock.now_ms()
        getattr(world.admin, command)("acme", **({"wait_seconds": 0} if command == "delete" else {}))
        assert world.clock.now_ms() - began_ms >= CONFIRMED_MS
