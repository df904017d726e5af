"""A partner's further endpoints get what is published to the partner, and are stopped and erased with it."""

import pytest

from hookline.client import ApiError
from hookline.integrations import lifecycle, registry
from hookline.integrations.specs import NewIntegration
from hookline.publishing import recording
from hookline.verify import verify
from tests.support import command_line
from tests.support.doubles import Crash
from tests.support.stored import stored_text

hookline, save = command_line.hookline, command_line.save

FAMILY = ("acme", "acme.a", "acme.b")


@pytest.fixture
def family(world):
    return {each: world.create(each, audiences=["all"] * (each == "acme")) for each in FAMILY}


def got(world, integration):
    return [request.event["data"] for request in world.events if request.path == f"/{integration}"]


def statuses(world):
    return [world.admin.show(each)["status"] for each in FAMILY]


def events(*types, **fields):
    return [{"type": each, "integration": "acme", "data": each, **fields} for each in types]


def test_each_way_in_reaches_each_endpoint_under_its_own_secret_and_sequence(world, family):
    world.publish(data="posted")
    world.put_on_bus({"integration": "acme", "data": "bus"})
    world.settle()
    world.admin.publish([{"type": "t", "audience": "all", "data": "audience"}])
    world.settle()
    assert [got(world, each) for each in FAMILY] == [["posted", "bus", "audience"]] * 3
    for request in world.events:
        verify(request.body, request.headers, family[request.event["integration"]]["secret"], now=request.at)
    assert len({each["secret"] for each in family.values()}) == 3
    assert [each["api_key"] is None for each in family.values()] == [False, True, True]


def test_an_event_must_pass_the_partners_filter_and_allowed_types_and_the_endpoints_types(world):
    world.create(event_types=["a.1"], allowed_types=["a.*", "b"], filter={"data": [{"anything-but": "a.3"}]})
    world.create("acme.all")
    world.create("acme.b", event_types=["b"])
    answers = world.admin.publish(events("a.1", "a.2", "a.3", "b", "c"))
    world.settle()
    assert [got(world, each) for each in ("acme", "acme.all", "acme.b")] == [["a.1"], ["a.1", "a.2", "b"], ["b"]]
    assert (answers[3]["result"], answers[3]["endpoints"]["all"]["sequence"]) == ("unsubscribed", 3)

    world.admin.update("acme", allowed_types=["a.2"])
    world.admin.publish([*events("a.1", "b"), *events("b", integration="acme.b")])
    assert [world.admin.show(each)["last_sequence"] for each in ("acme", "acme.all", "acme.b")] == [1, 3, 1]


def test_a_partner_without_further_endpoints_is_answered_as_ever(world):
    world.create()
    assert world.publish()[0].keys() == {"integration", "audience", "result", "sequence", "id"}


def test_until_staff_set_allowed_types_they_are_the_types_that_staff_last_gave(world):
    world.create(event_types=["a", "b"])
    for types in (["c"], ["*"], ["a*"]):
        with pytest.raises(ApiError, match="outside allowed_types"):
            world.create("acme.x", event_types=types)
    world.admin.update("acme", event_types=["a", "c"])
    world.create("acme.x", event_types=["c"])
    world.admin.update("acme", allowed_types=["a", "c"])
    for integration in ("acme", "acme.x"):
        with pytest.raises(ApiError, match="outside allowed_types"):
            world.admin.update(integration, event_types=["b"])
    with pytest.raises(ApiError, match="set them on acme"):
        world.admin.update("acme.x", allowed_types=["b"])


def test_a_requests_order_holds_on_each_endpoint_also_among_events_for_it_alone(world, family):
    targets = ["acme", "acme.a", "acme"] * 50
    world.admin.publish([{"type": "t", "integration": each, "data": n} for n, each in enumerate(targets)])
    world.settle()
    assert got(world, "acme.a") == list(range(150))
    assert got(world, "acme.b") == got(world, "acme") == [n for n in range(150) if n % 3 != 1]


def test_a_stuck_endpoint_holds_up_no_other(world, family):
    world.answer = lambda request: 503 if request.path == "/acme" else 200
    world.publish(3)
    world.settle()
    assert [world.statuses(each) for each in FAMILY] == [["pending"] * 3, ["delivered"] * 3, ["delivered"] * 3]


def test_a_repeated_key_is_not_new_to_an_endpoint_that_came_after_it(world):
    world.create()
    world.publish(key="old")
    world.create("acme.a")
    for key in ("old", "new", "new"):
        world.publish(key=key)
        world.put_on_bus({"integration": "acme", "key": key, "data": 1})
    world.settle()
    assert [event["key"] for event in world.admin.events("acme.a")] == ["new"]


def test_a_repeat_that_the_main_endpoint_never_took_is_new_to_a_later_endpoint(world):
    world.create(allowed_types=["*"], event_types=["booking.*"])
    event = {"type": "invoice.paid", "integration": "acme", "key": "k", "data": 1}
    world.admin.publish([event])
    world.create("acme.a")
    (repeat,) = world.admin.publish([event])
    assert (repeat["result"], repeat["endpoints"]["a"]["result"]) == ("unsubscribed", "recorded")


@pytest.mark.parametrize("way", ["posted", "bus"])
@pytest.mark.parametrize("call", ["Query", "TransactWriteItems"])
def test_an_event_on_its_way_to_an_endpoint_does_not_reach_a_namesake_added_meanwhile(world, family, way, call):
    def add_again():
        lifecycle.delete(world.rt, "acme.a")
        world.settle()
        registry.create(world.rt, NewIntegration(id="acme.a", url=url))

    url = world.admin.show("acme.a")["url"]
    world.when([call, "INTEGRATION#acme.a"], add_again)
    world.publish(data=1) if way == "posted" else world.put_on_bus({"integration": "acme", "data": 1})
    world.settle()
    assert world.on_call is None
    assert [got(world, each) for each in FAMILY] == [[1], [], [1]]


def test_ingest_that_dies_between_two_endpoints_finishes_when_the_message_comes_again(world, family):
    world.put_on_bus({"integration": "acme", "data": 1})
    world.crash_when("TransactWriteItems", "LOG#acme.b")
    world.settle()
    assert got(world, "acme.b") == []
    world.run_for(271)
    assert [got(world, each) for each in FAMILY] == [[1]] * 3


def test_a_request_that_runs_out_of_time_before_an_endpoint_says_so_and_is_finished_by_its_repeat(world, family):
    accounts, gateway = [], world.admin._api.http.get_adapter(world.admin._deployment.outputs["HooklineApiUrl"])
    gateway.relay = lambda event, invoke: accounts.append(invoke(event)) or accounts[-1]
    world.when(["TransactWriteItems", "LOG#acme.a"], lambda: world.clock.sleep_ms(recording.REQUEST_MS))
    world.publish(2)
    world.settle()
    assert [each["statusCode"] for each in accounts] == [503, 200]
    assert accounts[0]["body"].count('"result":"in_doubt"') == 2
    assert [len(got(world, each)) for each in FAMILY] == [2] * 3


@pytest.mark.parametrize(
    ("stop", "status"),
    [
        (lambda admin: admin.pause("acme"), "held"),
        (lambda admin: admin.disconnect("acme"), "disconnected"),
        (lambda admin: admin.revoke_key("acme"), "disconnected"),
        (lambda admin: admin.update("acme", url=None), "disconnected"),
    ],
)
def test_stopping_a_partner_stops_all_and_a_resume_brings_each_back_to_its_own_status(world, family, stop, status):
    world.admin.pause("acme.b")
    world.publish()
    stop(world.admin)
    world.settle()
    assert (statuses(world), world.events) == ([status] * 3, [])
    assert {each for feed in FAMILY for each in world.statuses(feed)} == {
        "pending" if status == "held" else "cancelled"
    }
    world.admin.rotate_key("acme")
    world.admin.update("acme", url=f"{world.url}/acme")
    world.admin.resume("acme")
    assert statuses(world) == ["active", "active", "held"]


def test_a_hold_that_was_cut_off_is_finished_by_the_same_command(world, family):
    world.crash_when("TransactWriteItems", "INTEGRATION#acme.b")
    with pytest.raises(Crash):
        lifecycle.hold(world.rt, "acme")
    world.admin.pause("acme")
    assert statuses(world) == ["held"] * 3


def test_a_hold_is_not_passed_on_after_the_resume_that_ended_it(world, family):
    world.when(["TransactWriteItems", "INTEGRATION#acme.a"], lambda: lifecycle.resume(world.rt, "acme"))
    lifecycle.hold(world.rt, "acme")
    assert statuses(world) == ["active"] * 3


def test_a_disconnect_that_a_resume_overtakes_still_cancels_each_backlog(world, family):
    world.publish(data="cancelled")
    world.when(["TransactWriteItems", "INTEGRATION#acme.a"], lambda: lifecycle.resume(world.rt, "acme"))
    lifecycle.disconnect(world.rt, "acme")
    world.publish(data="sent")
    world.settle()
    assert [got(world, each) for each in FAMILY] == [["sent"]] * 3


def test_an_endpoint_that_staff_add_to_a_held_partner_waits_with_it(world):
    world.create(held=True)
    world.create("acme.a")
    world.create("acme.b", held=True)
    assert statuses(world) == ["held"] * 3
    world.admin.resume("acme")
    assert statuses(world) == ["active"] * 3


def test_an_endpoint_of_a_disconnected_partner_cannot_be_resumed_alone(world, family):
    world.admin.disconnect("acme")
    with pytest.raises(ApiError, match="resume it first"):
        world.admin.resume("acme.a")


def test_pausing_all_leaves_endpoints_to_resume_with_their_partner(world, family, hookline):
    hookline("integration", "pause", "--all")
    world.admin.resume("acme")
    assert statuses(world) == ["active"] * 3


@pytest.mark.parametrize("label", [{"resource": "B-1"}, {"subject": "guest"}])
def test_erasing_from_a_partner_reaches_its_endpoints_and_what_is_queued_for_them(world, family, label):
    world.create("acme-2")
    about = {"resource": "B-1", "subjects": ["guest"]}
    world.publish(data="Sensitive", window="all", **about)
    world.publish(1, "acme-2", data="kept", **about)
    world.put_on_bus({"integration": "acme", "data": "Sensitive", **about})
    assert world.admin.erase(**label, integration="acme", dry_run=True) == 3
    assert world.admin.erase(**label, integration="acme") == 3
    world.settle()
    assert "Sensitive" not in stored_text(world)
    assert [request.event["data"] for request in world.events] == ["kept"]


def test_erasing_from_one_endpoint_leaves_the_others(world, family):
    world.publish(resource="B-1")
    world.admin.erase("B-1", integration="acme.a")
    assert [world.statuses(each) for each in FAMILY] == [["pending"], ["cancelled"], ["pending"]]


@pytest.mark.parametrize("cut_off", [False, True])
def test_deleting_a_partner_leaves_nothing_of_any_endpoint(world, family, cut_off):
    world.admin.join("acme.a", "its-own")
    world.publish(2)
    if cut_off:
        world.crash_when("TransactWriteItems", "INTEGRATION#acme.a")
        with pytest.raises(Crash):
            lifecycle.delete(world.rt, "acme")
    else:
        lifecycle.delete(world.rt, "acme")
    while world.run_relay() | world.run_worker():
        pass
    assert {item["pk"].partition("#")[0] for item in world.items() if item["sk"] != "RETIRED"} == {"KEY"}


def test_deleting_an_endpoint_frees_its_name_and_its_place(world):
    world.create()
    for number in range(10):
        world.create(f"acme.{number}")
    with pytest.raises(ApiError, match="10 endpoints beside main"):
        world.create("acme.10")
    world.admin.delete("acme.3", wait_seconds=0)
    with pytest.raises(ApiError, match="still being deleted"):
        world.create("acme.3")
    world.settle()
    world.create("acme.3")
    assert world.admin.show("acme")["endpoints"] == [*"012456789", "3"]


def test_the_longest_id_has_a_timer(world):
    longest = f"{'a' * 64}.{'b' * 32}"
    world.create("a" * 64)
    world.create(longest)
    world.answer = lambda request: 503 if len(world.events) == 1 else 200
    world.publish(1, longest)
    world.run_for(61)
    assert world.statuses(longest) == ["delivered"]
    assert [len(name) <= 80 for name in world.aws.stepfunctions.timers] == [True]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("acme", "main"), "is acme itself"),
        (("acme", "a.b"), "an endpoint's name is 1 to 32"),
        (("acme.a", "b"), "an integration id is"),
        (("nobody", "b"), "no integration 'nobody'"),
        (("acme", "a"), "exists already"),
    ],
)
def test_a_bad_endpoint_is_refused_with_its_cause(world, family, hookline, arguments, reason):
    ran = hookline("endpoint", "add", *arguments, "--url", world.url)
    assert (ran.code, reason in ran.err) == (1, True)


@pytest.mark.parametrize(
    "command", [("integration", "rotate-key"), ("integration", "revoke-key", "--yes"), ("portal-link",)]
)
def test_keys_and_links_are_the_partners_and_not_an_endpoints(family, hookline, command):
    assert "those of acme serve all of its endpoints" in hookline(*command, "acme.a").err


def test_staff_add_an_endpoint_like_the_main_one_unless_they_say_otherwise(world, hookline):
    world.create(policy="unordered", dialect="standard", id_format="uuid", headers={"X-Key": "k", "User-Agent": "Old"})
    assert hookline("endpoint", "add", "acme", "a", "--url", world.url, "--json").json["id"] == "acme.a"
    hookline("endpoint", "add", "acme", "b", "--url", world.url, "--policy", "cautious", "--dialect", "full")
    fields = ("policy_name", "dialect", "id_format", "header_names")
    assert [[world.admin.show(each)[field] for field in fields] for each in FAMILY[1:]] == [
        ["unordered", "standard", "uuid", ["User-Agent"]],
        ["cautious", "full", "uuid", ["User-Agent"]],
    ]


def test_publish_says_what_each_endpoint_did_with_an_event(world, family, hookline, save):
    world.admin.update("acme", allowed_types=["*"], event_types=["booking.*"])
    world.admin.update("acme.b", event_types=["booking.*"])
    publish = ("publish", "invoice.paid", "--integration", "acme")

    _, *rows = hookline(*publish, "--data", "1").out.splitlines()
    assert [row.split()[:3] for row in rows] == [
        ["acme", "unsubscribed"],
        ["acme.a", "recorded", "1"],
        ["acme.b", "unsubscribed"],
    ]
    ran = hookline(*publish, "--file", save('{"data": 2}\n{"data": 3, "type": "booking.created"}'))
    assert ran.out == "1 unsubscribed, 1 recorded.\nOn further endpoints: 3 recorded, 1 unsubscribed.\n"
    (result,) = hookline(*publish, "--data", "4", "--json").json
    assert result["endpoints"]["a"]["sequence"] == 4


def test_a_question_counts_the_events_of_every_endpoint(world, family, hookline):
    world.publish(2)
    ran = hookline("integration", "disconnect", "acme", typed="n\n")
    assert "acme with its 2 further endpoints, and cancels up to 6 pending events" in ran.err
