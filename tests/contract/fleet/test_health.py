"""`integration list` tells who is unhealthy, and its dead counts are right whatever has become of the events."""

import pytest

from hookline.model.observability import Metric
from hookline.store.table import Delete, Update
from tests.support import command_line
from tests.support.earlier import migrate, unmigrated

hookline, save = command_line.hookline, command_line.save

DAY = 86_400
UNCHECKED = {"check_after_refusals": "off"}


def listed(world, field):
    return {each["id"]: each[field] for each in world.admin.integrations()}


def refuse(world, count, status=401, integration="acme", **fields):
    world.answer = lambda request: status
    world.publish(count, integration, **fields)
    world.settle()


@pytest.fixture
def fleet(world):
    answers = {"/refusing": 401, "/failing": 503, "/paused": 410}
    world.answer = lambda request: answers.get(request.path, 200)
    for integration in ("ok", "refusing", "failing", "paused", "held", "disconnected", "behind"):
        world.create(integration, held=integration == "held")
        world.keep_signal = lambda record, lost=integration == "behind": not lost
        world.publish(3, integration)
        world.settle()
    world.admin.disconnect("disconnected")
    world.clock.sleep_ms(90_000)


def test_each_health_is_told_apart(world, fleet):
    assert all(integration == health for integration, health in listed(world, "health").items())
    rows = {each["id"]: each for each in world.admin.integrations()}
    assert [rows[each]["oldest_pending_seconds"] for each in ("ok", "refusing", "failing")] == [None, None, 90]
    assert [each for each, row in rows.items() if row["last_success_at"]] == ["disconnected", "ok"]
    assert {each: world.admin.show(each)["health"] for each in rows} == listed(world, "health")


def test_the_list_picks_out_the_unhealthy(hookline, fleet):
    assert len(hookline("integration", "list", "--unhealthy", "--json").json) == 6
    (row,) = hookline("integration", "list", "--health", "refusing", "--json").json
    assert (row["id"], row["dead"], row["status"]) == ("refusing", 3, "active")
    assert hookline("integration", "list", "--health", "failing").out.splitlines()[1].split()[2:7] == [
        *("failing", "3", "90", "s", "0")
    ]


def test_a_feed_is_refusing_from_its_third_refusal_until_a_2xx(world):
    world.create()
    seen = []
    for status in (401, 422, 404, 200, 401):
        refuse(world, 1, status)
        seen.append(listed(world, "health")["acme"])
    assert seen == ["failing", "failing", "refusing", "ok", "failing"]


def test_show_says_that_events_are_dying(world):
    world.create(policy=UNCHECKED)
    refuse(world, 4)
    assert world.admin.show("acme")["why"] == (
        "The endpoint has refused the last 4 events, which were given up (HTTP 401). "
        "4 dead events have not been redelivered."
    )


def test_the_sweeper_reports_a_refusing_feed_however_long_it_is_quiet(world):
    world.create()
    refuse(world, 3)
    for _ in range(4):
        world.run_for(1800)
        world.sweep()
    assert world.telemetry.measures[Metric.REFUSING_FEEDS] == [1] * 4
    line = {"message": "refusing", "integration": "acme", "events": 3, "last_error": "HTTP 401"}
    assert world.telemetry.lines.count(line) == 4


def as_the_first_release_left_them(world):
    for item in world.items():
        key = item["pk"], item["sk"]
        if item["pk"].startswith("DEAD#"):
            world.rt.table.write(Delete(key))
        elif item["pk"].startswith("LOG#"):
            world.rt.table.write(Update(key, {"received": None}, {"pk": key[0]}))
    unmigrated(world.rt)


@pytest.mark.parametrize("migrated_after", [None, 0, 2], ids=["never migrated", "migrated at once", "migrated later"])
@pytest.mark.parametrize("old_after", [None, 0, 2], ids=["new events", "old events", "old, and dealt with then"])
def test_the_dead_count_follows_redelivery_erasure_and_expiry(world, old_after, migrated_after):
    world.create(policy=UNCHECKED)
    for number in range(5):
        refuse(world, 1, resource=f"guest-{number}")
    world.answer = lambda request: 200

    def later_death():
        world.run_for(10 * DAY)
        refuse(world, 1)

    steps = [
        (lambda: None, 5),
        (lambda: world.admin.redeliver("acme", 2, same_data=True), 4),
        (lambda: world.admin.erase("guest-3"), 3),
        (lambda: world.admin.erase("guest-1"), 3),
        (later_death, 4),
        (lambda: world.run_for(21 * DAY), 1),
        (lambda: world.run_for(10 * DAY), 0),
    ]
    for number, (step, dead) in enumerate(steps):
        step()
        world.settle()
        if number == old_after:
            as_the_first_release_left_them(world)
        if number == migrated_after:
            migrate(world.rt)
        assert (listed(world, "dead")["acme"], world.admin.show("acme")["dead"]) == (dead, dead), number


def test_a_failure_that_comes_after_a_skip_and_an_erasure_is_not_counted_as_dead(world):
    def answer(request):
        world.admin.skip("acme", 1)
        world.admin.erase("room-1")
        return 500

    world.answer = answer
    world.create()
    world.publish(resource="room-1")
    world.settle()
    assert world.admin.event("acme", 1)["attempts"] == 1
    assert world.admin.show("acme")["dead"] == 0


def test_the_migration_does_not_list_afresh_what_was_redelivered_while_it_looked(world):
    world.create()
    refuse(world, 1)
    as_the_first_release_left_them(world)
    world.answer = lambda request: 200
    world.when(["PutItem", "DEAD#acme"], lambda: world.admin.redeliver("acme", 1, same_data=True))
    migrate(world.rt)
    assert (world.on_call, listed(world, "dead")) == (None, {"acme": 0})


@pytest.mark.parametrize("events", [5, 150])
def test_listing_makes_as_many_calls_however_long_the_backlog(world, events):
    world.create(held=True)
    world.publish(events)
    world.calls.clear()
    assert listed(world, "backlog") == {"acme": events}
    assert world.calls.total() == 7


@pytest.mark.parametrize("mode", ["ordered", "per-resource", "unordered"])
def test_refusals_in_a_row_pause_a_feed_whose_policy_says_so(world, mode):
    world.create(policy={"extends": mode, "parallel": 1, "retry_statuses": [], "pause_after_refusals": 3})
    answers = [400, 400, 200, 400, 422, 400]
    world.answer = lambda request: answers.pop(0) if answers else 400
    world.publish(12)
    world.settle()
    assert world.statuses() == ["dead", "dead", "delivered", *["dead"] * 3, *["pending"] * 6]
    assert "3 events in a row were refused" in world.admin.show("acme")["why"]
    assert world.alerts == ["acme has a dead event", "acme paused"]

    world.admin.resume("acme")
    world.settle()
    assert (world.statuses().count("pending"), world.admin.show("acme")["status"]) == (3, "paused")
    world.answer = lambda request: 200
    world.run_for(1800)
    assert (world.statuses()[-3:], listed(world, "health")) == (["delivered"] * 3, {"acme": "ok"})


def test_the_cautious_preset_loses_no_event_to_a_wrong_secret(world):
    world.create(policy="cautious")
    refuse(world, 10)
    world.run_for(DAY)
    shown = world.admin.show("acme")
    assert (shown["policy_name"], shown["status"], shown["dead"], shown["backlog"]) == ("cautious", "paused", 0, 10)


def test_with_checks_off_a_feed_goes_on_through_any_number_of_refusals(world):
    world.create(policy=UNCHECKED)
    refuse(world, 20)
    assert (world.statuses(), world.admin.show("acme")["status"]) == (["dead"] * 20, "active")


def test_an_alert_carries_its_kind_and_the_contact(world, hookline):
    hookline("integration", "create", "acme", "--url", world.url, "--contact", " Ops <ops@acme.example> ")
    refuse(world, 1)
    hookline("integration", "update", "acme", "--no-contact")
    refuse(world, 1, 410)
    attributes = [message["MessageAttributes"] for message in world.aws.sns.published]
    assert [{name: value["StringValue"] for name, value in each.items()} for each in attributes] == [
        {"integration": "acme", "kind": "dead", "contact": "Ops <ops@acme.example>"},
        {"integration": "acme", "kind": "paused"},
    ]
    assert "control character" in hookline("integration", "update", "acme", "--contact", "a\x1b[2Jb").err


def test_several_integrations_are_changed_at_once(world, hookline):
    for integration in "abcd":
        world.create(integration)
    world.admin.disconnect("d")

    def statuses():
        return "".join(status[0] for status in listed(world, "status").values())

    assert (hookline("integration", "pause", "a").out, statuses()) == ("a is held.\n", "haad")
    assert "no integration 'x'" in hookline("integration", "pause", "b", "x").err
    assert [row["id"] for row in hookline("integration", "pause", "--all", "--json").json] == ["b", "c"]
    assert (hookline("integration", "resume", "a", "b").code, statuses()) == (0, "aahd")
    partly = hookline("integration", "retry-now", "c", "a")
    assert (partly.code, "1 integration not changed: nothing is sent while c is held" in partly.err) == (1, True)
    assert (hookline("integration", "resume", "--all").code, statuses()) == (0, "aaad")
    assert all("either" in hookline("integration", "pause", *both).err for both in ([], ["a", "--all"]))
