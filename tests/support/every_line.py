"""A story in which the real handlers write every kind of log line, and report every metric."""

import logging

import pytest

from hookline.aws.telemetry import Telemetry
from hookline.store.table import Delete
from tests.support.oauth import Authority
from tests.support.world import World

MARKUP = "[bold]{type}[/]"
"""An event type that a terminal library or a format string would take for an instruction."""


@pytest.fixture
def fresh_logger(monkeypatch):
    """Powertools sets its logger up once in a process, on whatever standard output then was."""
    monkeypatch.delitem(logging.root.manager.loggerDict, "hookline", raising=False)


@pytest.fixture
def written(fresh_logger, capsys):
    """The text of each line."""
    with World(Telemetry("Hookline")) as world:
        _halve_a_batch(world)
        _renew_a_token(world)
        _meet_every_trouble(world)
        world.telemetry.flush()
    return capsys.readouterr().out.splitlines()


def _halve_a_batch(world):
    world.create("batched", policy={"batch_size": 4})
    world.answer = lambda request: 413 if len(request.events) > 2 else 200
    world.publish(4, "batched", subjects=["guest-7"], traceparent=f"00-{'a' * 32}-{'b' * 16}-01")
    world.publish(1, "batched", traceparent="nonsense")
    world.settle()
    world.manager("batched")("/endpoints/main/rotate-secret", "POST")


def _renew_a_token(world):
    authority = Authority()
    world.answer = authority.answer
    world.create("guarded", oauth=authority.settings(world.url))
    for _ in range(2):
        world.publish(1, "guarded")
        world.settle()
        authority.revoke_all()


def _meet_every_trouble(world):
    world.create(policy={"pause_after_failures": 3, "pause_after_seconds": 0})
    answers = iter([200, 400, 500, 500])
    world.answer = lambda request: next(answers, 503)
    world.put_on_bus({"integration": "nobody", "data": 1})
    world.put_on_bus({"audience": "nobody", "data": 1}, MARKUP)
    world.put_on_bus({"audience": "nobody", "data": 1, "after": "never"})
    world.publish_state("old", at=1)
    world.publish_state("new", at=2)
    world.publish(2, data="Confidential")
    world.when(["BatchGetItem"], lambda: 1 / 0)
    for seconds in (5, 4000):
        world.run_for(seconds)
    world.rt.table.write(Delete(("LOG#acme", f"{1:016d}")))  # For the audit to find.
    world.put_on_bus({"integration": "nobody", "data": 1, "resource": "erased"})
    world.clock.sleep_ms(1000)
    world.admin.erase("erased")  # The event is ignored in a line that has no type.
    world.create("refusing")
    world.answer = lambda request: 401 if request.path == "/refusing" and request.event["type"] != "ping" else 503
    world.publish(3, "refusing")
    world.settle()
    world.admin.publish([{"type": "t", "audience": "nobody", "data": 1}])
    world.put_on_bus({"integration": "refusing", "data": 1, "after": "never"})
    world.run_ingest()
    world.clock.sleep_ms(60_000)  # A fan-out and a bus event that wait.
    world.sweep()
