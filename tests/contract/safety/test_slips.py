"""A change of settings that would stop events without a word is refused, with what was probably meant."""

import json
import re
import shlex

import pytest

from hookline.client import ApiError
from hookline.store.table import Update
from tests.support import command_line
from tests.support.command_line import jsonl

hookline, save = command_line.hookline, command_line.save


def run_what_was_meant(hookline, refused):
    assert refused.code == 1
    command = re.search(r"run: hookline (.*); --force", refused.err)[1]
    assert hookline(*shlex.split(command)).code == 0


@pytest.fixture
def catalog(world):
    world.create(allowed_types=["booking.*", "legacy.type"], event_types=["legacy.type"])
    types = ("booking.created", "booking.cancelled", "payroll.crated")
    world.admin.set_catalog([{"type": each, "description": ""} for each in types])


@pytest.mark.parametrize("typo", ["booking.craeted", "booking.Created", "booking.creatde*"])
def test_a_type_that_the_catalog_lacks_is_refused_from_everyone(world, catalog, typo):
    partner, nearest = world.manager(), "matches nothing in the catalog; the nearest is 'booking.created'"
    for change in (
        lambda: world.admin.update("acme", event_types=[typo]),
        lambda: world.admin.update("acme", allowed_types=[typo]),
        lambda: world.create("other", event_types=[typo]),
        lambda: world.create("other", allowed_types=[typo]),
        lambda: world.create("acme.b", event_types=[typo]),
    ):
        with pytest.raises(ApiError, match=nearest):
            change()
    assert nearest in partner("/endpoints/main", "PATCH", {"event_types": [typo]}).text
    assert nearest in partner("/endpoints", "POST", {"name": "b", "url": world.url, "event_types": [typo]}).text


def test_types_that_it_had_may_stay_and_a_partner_learns_of_no_type_that_is_not_theirs(world, catalog):
    types = ["booking.c*", "legacy.type"]
    assert world.admin.update("acme", event_types=types)["event_types"] == types
    world.create("other", event_types=["*"])
    refusal = world.manager()("/endpoints/main", "PATCH", {"event_types": ["booking.payroll.crated"]}).text
    assert "the nearest is 'booking." in refusal


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ({"detail": {"n": [1]}}, "write data and type"),
        ({"detail.n": [1]}, "write data and type"),
        ({"$or": [{"type": ["a"]}, {"detail-type": ["b"]}]}, "write data and type"),
        ({"type": [{"anything-but": {"prefix": ""}}]}, "would drop every string"),
        ({"data": {"a": ["x", {"anything-but": {"suffix": ["y", ""]}}]}}, "would drop every string"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused_but_a_stored_one_still_opens(world, pattern, message):
    with pytest.raises(ApiError, match=message):
        world.create(filter=pattern)
    world.create()
    stored = json.dumps(pattern, separators=(",", ":"))
    world.rt.table.write(Update(("INTEGRATION#acme", "SETTINGS"), {"filter": stored}, {"sk": "SETTINGS"}))
    assert world.publish()[0]["result"] == "unsubscribed"
    assert [each["result"] for each in world.admin.import_integrations(list(world.admin.export_integrations()))] == [
        "unchanged"
    ]


def test_a_new_filter_must_match_one_of_the_last_hundred_events(world, hookline):
    def update(channel, *options):
        return hookline("integration", "update", "acme", "--filter", json.dumps({"data": channel}), *options)

    world.create(held=True)
    assert update({"channel": [{"exists": True}]}).code == 0
    for count, channel in ((1, "fax"), (1, "app"), (99, "web")):
        world.publish(count, data={"channel": channel})
    assert "does not match any of the last 100 events" in update({"channel": ["fax"]}).err
    assert [update({"channel": ["app"]}).code, update({"chanel": ["web"]}).code] == [0, 1]
    assert update({"chanel": ["web"]}, "--force").code == 0


@pytest.mark.parametrize("count", [3, 45])
def test_one_audience_does_not_replace_the_others(world, hookline, count):
    hotels = [f"hotel-{n:02}" for n in range(count)]
    world.create(audiences=hotels)
    run_what_was_meant(hookline, hookline("integration", "update", "acme", "--audience", "hotel-99"))
    assert world.admin.show("acme")["audiences"] == [*hotels, "hotel-99"]
    assert hookline("integration", "update", "acme", "--audience", "hotel-99", "--force").code == 0
    assert hookline("integration", "update", "acme", "--audience", "hotel-99", "--audience", "more").code == 0
    assert hookline("integration", "update", "acme", "--no-audiences", "--json").json["audiences"] == []


def test_narrowing_the_main_endpoint_does_not_starve_another(world, hookline):
    world.create()
    world.create("acme.billing", event_types=["invoice.*"])
    assert hookline("integration", "update", "acme", "--event-types", "booking.*,invoice.*").code == 0
    run_what_was_meant(hookline, hookline("integration", "update", "acme", "--event-types", "booking.*"))
    world.publish(type="invoice.paid")
    world.settle()
    assert [request.path for request in world.events] == ["/acme.billing"]


def test_narrowing_can_be_forced(world):
    world.create()
    world.create("acme.billing", event_types=["invoice.*"])
    line = {"id": "acme", "url": f"{world.url}/acme", "event_types": ["booking.*"]}
    assert "would stop getting 'invoice.*'" in next(world.admin.import_integrations([line]))["error"]
    assert world.admin.update("acme", event_types=["booking.*"], force=True)["allowed_types"] == ["booking.*"]


@pytest.mark.parametrize("as_sheet", [True, False])
def test_importing_again_keeps_what_the_partner_set_and_says_so(world, hookline, save, as_sheet):
    def run(name, *options):
        line = {"id": "acme", "url": f"{world.url}/old", "name": name, "event_types": ["a.*"]}
        text = f"id,url,name,event_types\nacme,{line['url']},{name},a.*\n" if as_sheet else jsonl([line])
        return hookline("integration", "import", save(text), *options)

    def shown():
        return [world.admin.show("acme")[field] for field in ("name", "url", "url_set_by", "event_types")]

    run("Acme")
    world.manager()("/endpoints/main", "PATCH", {"url": f"{world.url}/new", "event_types": ["a.b"]})
    again = run("Acme Ltd")
    assert (again.code, "keeps the url and event_types that its partner set" in again.err) == (0, True)
    assert shown() == ["Acme Ltd", f"{world.url}/new", "partner", ["a.b"]]
    (result,) = run("Acme Ltd", "--json").json
    assert (result["result"], result["kept"]) == ("unchanged", ["url", "event_types"])
    assert (run("Acme Ltd", "--force").err, shown()) == ("", ["Acme Ltd", f"{world.url}/old", "staff", ["a.*"]])


def test_a_line_that_repeats_the_partners_types_leaves_them_the_partners(world):
    def imported(event_types):
        (result,) = world.admin.import_integrations(
            [{"id": "acme", "url": f"{world.url}/acme", "event_types": event_types}]
        )
        return result["result"], result.get("kept")

    world.create()
    world.manager()("/endpoints/main", "PATCH", {"event_types": ["a.*"]})
    assert [imported(["a.*"]), imported(["b"])] == [("unchanged", None), ("unchanged", ["event_types"])]
    assert [world.admin.show("acme")[field] for field in ("event_types", "allowed_types")] == [["a.*"], ["*"]]


def test_an_import_sends_no_credentials_to_a_url_that_it_left_to_the_partner(world):
    world.create()
    world.manager()("/endpoints/main", "PATCH", {"url": f"{world.url}/theirs"})
    line = {"id": "acme", "url": f"{world.url}/acme", "headers": {"Authorization": "Bearer ours"}}
    assert "credentials must not go there" in next(world.admin.import_integrations([line]))["error"]
    assert world.admin.show("acme")["header_names"] == []


def test_a_dry_run_lists_each_field_that_would_change_and_no_secret(world, hookline, save):
    world.create(audiences=["a"], name="Same")
    line = {"id": "acme", "url": world.url.replace("//", "//user:hush-password@"), "name": "Same", "audiences": ["b"]}
    line |= {"headers": {"X-Key": "hush-header"}, "policy": "cautious", "next_sequence": 9, "id_format": "uuid"}
    ran = hookline("integration", "import", save(jsonl([line])), "--dry-run")
    assert "audiences, headers, id_format, next_sequence, policy, url" in ran.out
    assert ("hush" in ran.out + ran.err, world.admin.show("acme")["audiences"]) == (False, ["a"])


def test_a_password_is_limited_in_bytes_before_kms_sees_it(world):
    def url(length):
        return world.url.replace("//", f"//u:{'€' * length}@")

    world.create(url=url(1365))
    with pytest.raises(ApiError, match="password is longer than 4,096 bytes"):
        world.admin.update("acme", url=url(1366))
    assert world.manager()("/endpoints/main", "PATCH", {"url": url(1400)}).status_code == 400
