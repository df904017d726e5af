"""`sync` gives a partner today's state, from their own feed and from their audiences."""

import pytest

from hookline.client import ApiError
from hookline.model.times import DAY_MS
from hookline.operations import sync
from hookline.store.audiences import SHARES
from tests.support import command_line
from tests.support.doubles import Crash
from tests.support.stored import stored_text

hookline = command_line.hookline


def state(data, days="all", *, at=0, resource="room-1", **target):
    window = days if days == "all" else {"from": f"2027-01-{days[0]:02}", "to": f"2027-01-{days[1]:02}"}
    fields = {"resource": resource, "window": window, "occurred_at": f"2026-12-31T00:00:{at:02}Z", "data": data}
    return {"type": "calendar.updated", **fields, **(target or {"audience": "hotel-7"})}


def publish(world, *events):
    world.admin.publish(events)
    world.run_for(1)


def calendar(world, path="/acme", resource="room-1"):
    """What a partner that keeps the highest sequence has for each of the first nine days."""
    days = dict.fromkeys(range(1, 10), "-")
    events = (each.event for each in world.events if each.path == path and each.event["resource"] == resource)
    for event in sorted(events, key=lambda each: each["sequence"]):
        window = event["window"]
        first, last = (1, 9) if window == "all" else (int(window[end][-2:]) for end in ("from", "to"))
        days |= dict.fromkeys(range(first, last + 1), event["data"])
    return "".join(days.values())


def test_a_new_partner_gets_the_latest_states_of_an_audience_that_had_no_members(world, hookline):
    publish(world, state("a", at=1), state("b", (3, 5), at=3), state("c", (3, 4), at=2), state("d", resource="room-2"))
    publish(world, {"type": "booking.created", "audience": "hotel-7", "data": "no state"}, state("e", audience="other"))
    world.run_for(400 * 86_400)
    world.create(audiences=["hotel-7"])
    assert (hookline("sync", "acme", "--dry-run").out, world.statuses()) == ("Would sync 3 states.\n", [])
    assert hookline("sync", "acme", "--json").json == {"synced": 3}
    world.settle()
    assert (calendar(world), calendar(world, resource="room-2"), len(world.events)) == ("aabbbaaaa", "d" * 9, 3)


def test_a_partner_who_lost_their_data_gets_each_state_once_however_old(world):
    world.create(audiences=["hotel-7"])
    publish(world, state("a", at=1), state("b", (3, 5), at=2, integration="acme"), state("c", (5, 6), at=3))
    world.run_for(100 * 86_400)
    world.received.clear()
    assert world.admin.sync("acme") == {"synced": 3}
    world.settle()
    assert (calendar(world), len(world.events)) == ("aabbccaaa", 3)


@pytest.mark.parametrize("policy", ["ordered", "unordered"])
@pytest.mark.parametrize("newer_at", [1, 2], ids=["received later", "occurred later"])
@pytest.mark.parametrize(("days", "expected"), [("all", "n" * 9), ((3, 5), "oonnnoooo")])
def test_a_synced_state_never_overwrites_a_newer_one(world, policy, newer_at, days, expected):
    publish(world, state("o", at=1))
    world.create(audiences=["hotel-7"], policy=policy)
    publish(world, state("n", days, at=newer_at, integration="acme"))
    for _ in range(2):
        assert world.admin.sync("acme") == {"synced": len(set(expected))}
        world.settle()
        assert calendar(world) == expected


def test_of_two_states_with_one_time_the_audiences_wins_if_it_was_received_later(world):
    world.create()
    publish(world, state("o", integration="acme"))
    publish(world, state("n", (3, 5)))
    world.admin.update("acme", audiences=["hotel-7"])
    world.admin.sync("acme")
    world.settle()
    assert calendar(world) == "oonnnoooo"


def test_a_new_endpoint_gets_the_states_of_its_main_feed_and_of_that_feeds_audiences(world):
    publish(world, state("a", at=1))
    world.create(audiences=["hotel-7"])
    publish(world, state("b", (1, 2), at=2, integration="acme"))
    world.create("acme.b")
    assert world.admin.sync("acme.b") == {"synced": 2}
    world.settle()
    assert (calendar(world, "/acme.b"), calendar(world)) == ("bbaaaaaaa", "bb-------")


def test_after_a_disconnection_only_the_audiences_states_are_todays(world, hookline):
    world.create(audiences=["hotel-7"])
    publish(world, state("a"), state("b", resource="room-2", integration="acme"))
    world.admin.disconnect("acme")
    assert "is disconnected; resume it first" in hookline("sync", "acme").err
    world.admin.resume("acme")
    world.received.clear()
    run = hookline("sync", "acme")
    world.settle()
    assert ([each.event["data"] for each in world.events], run.out) == (["a"], "Synced 1 state.\n")
    assert "from before a disconnection" in run.err


@pytest.mark.parametrize(("later", "expected"), [("a", ["a"]), ("b", [])])
def test_a_state_from_before_a_disconnection_does_not_hide_its_twin_in_an_audience(world, later, expected):
    world.create()
    publish(world, state("a"))
    publish(world, state(later, integration="acme"))
    world.admin.disconnect("acme")
    world.admin.resume("acme")
    world.admin.update("acme", audiences=["hotel-7"])
    for _ in range(2):
        world.received.clear()
        assert world.admin.sync("acme")["synced"] == len(expected)
        world.settle()
        assert [each.event["data"] for each in world.events] == expected


def test_a_state_from_before_a_disconnection_still_loses_a_tie_to_a_later_one(world):
    world.create(audiences=["hotel-7"])
    publish(world, state("a", (1, 5)))
    world.admin.disconnect("acme")
    world.admin.resume("acme")
    publish(world, state("b", (4, 9), integration="acme"))
    world.received.clear()
    for _ in range(2):
        assert world.admin.sync("acme")["synced"] == 2
        world.settle()
        assert calendar(world) == "aaabbbbbb"


def test_it_obeys_the_partners_types_and_filter_and_an_erasure_for_them(world):
    publish(world, *(state(n, resource=f"room-{n}") for n in range(3)), state(3) | {"type": "rate.changed"})
    world.create(audiences=["hotel-7"], event_types=["calendar.*"], filter={"data": [0, 1, 3]})
    world.admin.erase("room-1", integration="acme")
    result = world.admin.sync("acme")
    world.settle()
    assert ([each.event["data"] for each in world.events], result["synced"]) == ([0], 1)
    assert "leaves out 3 of the states" in result["warnings"][0]


@pytest.mark.parametrize("audiences", [1, 40])
def test_a_sync_of_many_stretches_shows_its_progress_and_can_be_run_again(world, monkeypatch, audiences):
    monkeypatch.setattr(sync, "_STRETCH_MS", 0)
    publish(world, *(state(n, resource=f"room-{n}", audience=f"hotel-{n % audiences}") for n in range(120)))
    world.create(audiences=[f"hotel-{n}" for n in range(audiences)], held=True, policy={"batch_size": 100})
    world.crash_when("TransactWriteItems", "LOG#acme", skip=2)
    with pytest.raises(Crash):
        world.admin.sync("acme")
    shares = []
    assert world.admin.sync("acme", progress=lambda done, total: shares.append(done / total)) == {"synced": 120}
    assert (sorted(shares), shares[-1], len(set(shares)) > 2) == (shares, 1, True)
    world.admin.resume("acme")
    world.settle()
    assert sorted(event["data"] for each in world.events for event in each.events) == list(range(120))


def test_a_place_that_no_call_gave_is_refused(world):
    world.create()
    with pytest.raises(ApiError, match="after must be the next_after"):
        world.admin._api.call("POST", "/integrations/acme/sync", {"after": "1/acme/#"})


@pytest.mark.parametrize("label", [{"resource": "room-1"}, {"subject": "guest-7"}])
@pytest.mark.parametrize("moment", ["afterwards", "as it is queued"])
def test_an_erasure_reaches_an_audiences_states(world, label, moment):
    if moment == "as it is queued":
        world.when(["TransactWriteItems", "STATE#@"], lambda: world.admin.erase(**label))
    for event in (state("Sensitive") | {"subjects": ["guest-7"]}, state("other", resource="room-2")):
        world.put_on_bus({name: value for name, value in event.items() if name != "type"})
    world.run_for(1)
    if moment == "afterwards":
        world.admin.erase(**label)
    assert not [word for word in ("Sensitive", "guest-7", "room-1") if word in stored_text(world)]
    assert sum(item["pk"].startswith("SUBJECT#") for item in world.items()) == 1
    world.create(audiences=["hotel-7"])
    assert world.admin.sync("acme") == {"synced": 1}


def test_an_audiences_past_states_expire(world):
    def sweep_its_share():
        share = next(number for number in range(SHARES) if world.rt.audiences.share(number))
        world.clock.sleep_ms((share - world.clock.now_ms() // 60_000) % SHARES * 60_000)
        world.sweep()

    publish(world, state("past", (1, 2)), state("lasting", resource="room-2"))
    world.clock.sleep_ms(25 * DAY_MS)
    publish(world, state("published late", (1, 2), resource="room-3"))
    world.clock.sleep_ms(10 * DAY_MS)
    sweep_its_share()
    assert [word in stored_text(world) for word in ("room-1", "lasting", "published late")] == [False, True, True]
