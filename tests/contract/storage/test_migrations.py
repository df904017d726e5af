"""What earlier formats stored is brought up to date by itself, also beside traffic and through crashes."""

from itertools import count
from pathlib import Path

import pytest

from hookline.store.schema import MIGRATIONS
from hookline.store.table import Update
from tests.support.doubles import Crash
from tests.support.earlier import migrate, restore
from tests.support.world import World

RELEASED = ["1", "2"]
READS = ("GetItem", "BatchGetItem", "Query", "TransactGetItems")


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr("hookline.store.migrations._EVENTS_PER_PAGE", 2)
    monkeypatch.setattr("hookline.store.states._TOPICS_PAGE", 1)


def upgraded(world, version):
    """Format 1 also kept a password in the clear, which its fixture lacks."""
    restore(world, Path(__file__).parents[2] / f"fixtures/format-{version}.json")
    if version == "1":
        url = {"url": world.url.replace("//", "//user:hush-password@") + "/acme"}
        world.rt.table.write(Update(("INTEGRATION#acme", "SETTINGS"), url, {"sk": "SETTINGS"}))
    world.answer = lambda request: 503 if request.path == "/fitted" else 200
    world.settle()


def as_staff_see_it(world):
    shown = world.admin.show("acme")
    dead = [each["sequence"] for each in world.admin.events("acme", status="dead")]
    return shown["url"], shown["audiences"], shown["dead"], dead


def assert_up_to_date(world):
    items = world.items()
    assert {item.get("migrated") for item in items if item["pk"] == "DIRECTORY"} == {MIGRATIONS}
    assert not [item for item in items if item["sk"].startswith("migrate/") or item.get("audiences")]
    assert not [item for item in items if "hush-password" in item.get("url", "")]
    assert all(item["span"] < 366 for item in items if item["pk"] == "STATE#acme" and "token" in item)
    dead = {
        (item["pk"][4:], item["sk"]) for item in items if item["pk"].startswith("LOG#") and item["status"] == "dead"
    }
    assert dead
    assert dead <= {(item["pk"][5:], item["sk"]) for item in items if item["pk"].startswith("DEAD#")}


@pytest.mark.parametrize("version", RELEASED)
def test_it_needs_no_step_waits_for_the_old_functions_and_changes_nothing_that_staff_see(world, version):
    upgraded(world, version)
    before = as_staff_see_it(world)
    assert before[1:] == (["all"], 0, [8])
    for minutes in range(7):
        world.sweep()
        assert [
            item.get("migrated") for item in world.items() if item["sk"] == "acme" and item["pk"] == "DIRECTORY"
        ] == [MIGRATIONS if minutes > 5 else None]
        world.run_for(60)
    assert_up_to_date(world)
    assert as_staff_see_it(world) == before


@pytest.mark.parametrize("version", RELEASED)
def test_a_crash_before_any_call_is_taken_up_by_the_next_run(version):
    for calls in count():
        with World() as world:
            upgraded(world, version)
            before = as_staff_see_it(world)
            writes = iter(range(calls, -1, -1))

            def crash(operation, request, writes=writes):
                if operation not in READS and next(writes, None) == 0:
                    raise Crash

            world.on_call = crash
            try:
                migrate(world.rt)
            except Crash:
                crashed = True
            else:
                crashed = False
            world.on_call = None
            assert as_staff_see_it(world) == before
            for _ in range(2):
                world.sweep()
                world.run_for(400)
            assert_up_to_date(world)
            assert (as_staff_see_it(world), world.errors) == (before, [])
        if not crashed:
            break
    assert calls > MIGRATIONS


@pytest.mark.parametrize("version", RELEASED)
def test_traffic_between_its_reads_and_writes_is_all_delivered_in_order(world, version):
    def traffic(operation, request):
        if operation in READS or next(writes) % 2:
            return
        world.on_call = None
        published.append(number := len(published))
        world.admin.publish([{"type": "t", "audience": "all", "data": number}])
        world.publish_state(number, (1 + number, 31), at=100 - number)
        world.admin.join("acme", f"joined-{number:02}")
        world.settle()
        world.on_call = traffic

    published, writes = [], count()
    upgraded(world, version)
    world.run_for(1800)
    world.received.clear()
    world.on_call = traffic
    migrate(world.rt)
    world.on_call = None
    for _ in range(2):
        world.sweep()
        world.run_for(400)
    assert_up_to_date(world)
    sent = [request for request in world.events if request.path == "/acme"]
    assert [each.event["data"] for each in sent if each.event["type"] == "t"] == published
    assert [each.event["data"] for each in sent if each.event["type"] == "calendar.updated"] == [0]
    assert world.admin.show("acme")["audiences"] == ["all", *(f"joined-{number:02}" for number in published)]
    assert {"Authorization" in each.headers for each in sent} == {version == "1"}
    assert len(published) >= 3


def test_a_password_is_not_sealed_onto_a_url_that_staff_have_just_replaced(world):
    upgraded(world, "1")
    world.when(["TransactWriteItems", "#password"], lambda: world.admin.update("acme", url=f"{world.url}/new"))
    migrate(world.rt)
    world.publish()
    world.run_for(1800)
    assert {"Authorization" in request.headers for request in world.events if request.path == "/new"} == {False}


@pytest.mark.parametrize("version", RELEASED)
def test_an_audience_that_is_left_before_the_migration_stays_left(world, version):
    upgraded(world, version)
    world.admin.leave("acme", "all")
    migrate(world.rt)
    assert (world.admin.show("acme")["audiences"], list(world.admin.members("all"))) == ([], [])
