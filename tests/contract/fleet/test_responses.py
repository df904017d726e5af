"""The start of a failed attempt's answer is kept for staff, and goes nowhere else."""

import pytest

from hookline.console.receiver import Reply
from tests.support import command_line
from tests.support.oauth import Authority
from tests.support.stored import stored_text

hookline, save = command_line.hookline, command_line.save

KEEPING = {"keep_response_bytes": 64, "retry_waits_seconds": [60]}


def kept(world, sequence=1):
    return [attempt["response"] for attempt in world.admin.event("acme", sequence)["attempt_log"]]


def fail_with(world, body, status=500, **fields):
    world.answer = lambda request: Reply(status, {}, body(request) if callable(body) else body)
    world.publish(**fields)
    world.settle()


def test_nothing_is_kept_by_default(world):
    world.create()
    fail_with(world, b"Telltale")
    assert (kept(world), "Telltale" in stored_text(world)) == ([None], False)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (b"", ""),
        (b"x" * 100_000, "x" * 64),
        (b"x" * 63 + "\u00e9".encode(), "x" * 63),
        (b"\xff\x00<b>", "\ufffd\x00<b>"),
    ],
    ids=["empty", "long", "cut in a character", "not text"],
)
def test_the_answer_is_kept_as_text_up_to_the_limit(world, body, text):
    world.create(policy=KEEPING)
    fail_with(world, body, 400)
    assert (kept(world), world.statuses()) == ([text], ["dead"])


def test_only_the_last_five_attempts_keep_theirs_and_a_success_keeps_none(world):
    world.create(policy=KEEPING)
    world.answer = lambda request: Reply(500 if len(world.events) < 8 else 200, {}, b"no. %d" % len(world.events))
    world.publish()
    world.run_for(3600)
    assert kept(world) == [None, None, None, "no. 4", "no. 5", "no. 6", "no. 7", None]
    assert "no. 2" not in stored_text(world)


def test_it_reaches_no_log_or_alert_and_stays_text_in_a_terminal(world, hookline):
    world.create(policy=KEEPING)
    fail_with(world, b"Telltale \x1b[2J[bold]", 400)
    assert "Telltale" not in repr([world.telemetry.lines, world.aws.sns.published, world.admin.show("acme")])
    assert "Telltale \\x1b[2J[bold]" in hookline("event", "acme", 1).out


def test_an_erased_event_says_that_it_was(world, hookline):
    world.create()
    world.publish(resource="room-1")
    assert "erased" not in hookline("event", "acme", 1).out
    world.admin.erase("room-1")
    assert "Its body has been erased." in hookline("event", "acme", 1).out


@pytest.mark.parametrize("padding", [0, 55])
def test_credentials_that_the_answer_echoes_are_masked(world, padding):
    world.create(policy=KEEPING, headers={"Authorization": "Bearer SECRETSECRETSECRET"})
    fail_with(world, lambda request: b"." * padding + request.headers["Authorization"].split()[1].encode())
    assert kept(world) == [("." * padding + "*" * 18)[:64]]


def test_a_token_endpoints_answer_is_never_kept(world):
    world.create(policy=KEEPING, oauth=Authority().settings(world.url))
    fail_with(world, b"Telltale")
    assert (kept(world), "Telltale" in stored_text(world)) == ([None], False)


def test_it_is_erased_with_the_payload_even_if_it_comes_during_the_erasure(world):
    def erase_and_echo(request):
        world.admin.erase("guest-7")
        return Reply(500, {}, b"Sensitive")

    world.create(policy=KEEPING)
    fail_with(world, b"Sensitive", resource="guest-7")
    assert kept(world) == ["Sensitive"]
    world.answer = erase_and_echo
    world.run_for(60)
    assert (kept(world), "Sensitive" in stored_text(world)) == ([None, None], False)
