"""What a managing link can change, and what the portal asks first."""

import hmac

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE

pytestmark = pytest.mark.xdist_group("portal")


def test_a_key_or_a_plain_link_is_offered_no_change(portal, world):
    world.create()
    world.create("acme.crm")
    portal.enter(manage=False)
    portal.shows("ask Hookline for a managing link")
    expect(portal.link("Add endpoint")).to_have_count(0)
    portal.visit("#/endpoints/crm/settings")
    expect(portal.main.get_by_role("button")).to_have_text(["Refresh", "Send test ping"])
    portal.visit("#/new-endpoint")
    portal.shows("To add an endpoint, ask Hookline")
    expect(portal.main.locator("form")).to_have_count(0)


def test_a_managing_link_is_not_offered_what_would_be_refused(portal, world):
    world.create(headers={"Authorization": "Bearer staff"})
    world.create("acme.crm")
    portal.enter("endpoints/main/settings")
    portal.shows("Hookline has set credentials for this URL")
    expect(portal.main.locator(".settings button")).to_have_text(["Choose types", "Roll secret"])
    world.admin.pause("acme")
    portal.visit("#/endpoints/crm/settings")
    portal.shows("cannot be removed while it is on hold")
    portal.visit("#/")
    portal.shows("No endpoint can be added while main is on hold")
    expect(portal.link("Add endpoint")).to_have_count(0)
    portal.visit("#/new-endpoint")
    portal.shows("No endpoint can be added while main is on hold")
    expect(portal.main.locator("form")).to_have_count(0)


@pytest.mark.usefixtures("catalog")
def test_a_refused_endpoint_is_explained_in_view_on_a_phone_and_the_form_is_kept(portal, world):
    world.create(event_types=["booking.*", "calendar.updated"])
    portal.page.set_viewport_size(PHONE)
    portal.enter("new-endpoint")
    portal.field("Name").fill("crm")
    portal.field("URL").fill("https://unknown.test/hooks")
    portal.choose("Only those that I choose")
    offered = ["booking.created", "booking.cancelled", "calendar.updated"]
    expect(portal.main.locator(".choices code")).to_have_text(offered)

    def refused(why):
        portal.field("Name").press("Enter")
        portal.shows(why, alert := portal.main.locator("form [role=alert]"))
        expect(alert).to_be_in_viewport(ratio=0.9)

    refused("Choose at least one event type")
    portal.choose("booking.cancelled")
    refused("unknown.test")
    portal.field("URL").fill(f"{world.url}/crm")
    portal.field("Other types").fill("payment.*")
    refused("payment.*")
    portal.field("Other types").fill("")
    portal.press("Add endpoint")
    portal.shows("It is shown only this once", portal.dialog)
    portal.page.keyboard.press("Escape")
    secret = portal.take_secret()
    expect(portal.heading).to_have_text("crm")
    portal.shows("succeeded: HTTP 200")
    assert world.admin.show("acme.crm")["event_types"] == ["booking.cancelled"]
    assert secret not in portal.page.content()


@pytest.mark.usefixtures("catalog")
def test_what_costs_events_asks_first_with_a_fresh_count(portal, world):
    world.answer = lambda request: 503
    world.create()
    world.create("acme.crm")
    world.publish(2)
    portal.enter("endpoints/crm/settings")
    portal.press("Choose types")
    portal.choose("Only those that I choose")
    portal.choose("booking.created")
    portal.press("Save")
    portal.shows("The 2 pending events will still be sent", portal.dialog)
    assert world.admin.show("acme.crm")["event_types"] == ["*"]
    portal.press("Send only these")
    expect(portal.main.locator(".settings .chips")).to_have_text("booking.created")

    portal.rest()
    world.publish(3)
    portal.press("Remove endpoint")
    portal.shows("5 pending events will be discarded", portal.dialog)
    expect(portal.button("Cancel")).to_be_focused()
    portal.page.keyboard.press("Escape")
    expect(portal.button("Remove endpoint")).to_be_focused()
    assert world.admin.show("acme")["endpoints"] == ["crm"]


def test_a_secret_is_rolled_with_an_overlap_or_ended_at_once(portal, world):
    first = world.create()["secret"]

    def signing(*secrets):
        world.publish()
        world.settle()
        request = world.events[-1]
        header, prefix = request.headers["X-Hookline-Signature"], f"{int(request.at)}.".encode()
        return [hmac.digest(each.encode(), prefix + request.body, "sha256").hex() in header for each in secrets]

    portal.enter("endpoints/main/settings")
    portal.press("Roll secret")
    portal.press("Roll secret")
    second = portal.take_secret()
    portal.shows("Both secrets sign until Jan 1, 2027, 19:00:00 EST")
    assert signing(first, second) == [True, True]

    portal.press("Roll secret")
    portal.shows("The secret from before your last roll also signs until its own time is up", portal.dialog)
    portal.choose("For a secret that has leaked")
    portal.shows("Answer 503 meanwhile", portal.dialog)
    portal.press("Roll secret")
    third = portal.take_secret()
    expect(portal.main).not_to_contain_text("Both secrets")
    assert signing(first, second, third) == [False, False, True]


@pytest.mark.parametrize(
    ("pending", "label", "advice"),
    [(0, "Ping failed", "Events will wait until it accepts a ping"), (2, "Paused", "Then send a test ping")],
)
def test_a_new_url_is_checked_at_once_with_what_waits_and_how_to_go_on(portal, world, pending, label, advice):
    world.answer = lambda request: {"/acme": 503, "/wrong": 404}.get(request.path, 200)
    world.create()
    world.publish(pending)
    portal.enter("endpoints/main/settings")

    def change_to(path):
        portal.press("Change URL")
        portal.field("URL").fill(world.url + path)
        portal.press("Save")

    change_to("/wrong")
    portal.shows("failed: HTTP 404")
    portal.shows("2 events are waiting" if pending else "No event is waiting")
    expect(portal.badge).to_have_text(label)
    portal.shows(f"Check that the URL is right, and that it takes POST requests. {advice}", portal.health)

    change_to("/right")  # It comes too soon for another ping, so the check waits.
    portal.shows("Checking the URL")
    portal.rest()
    portal.wait(11)
    portal.shows("succeeded: HTTP 200")
    assert world.statuses() == ["delivered"] * pending


def test_a_secret_stays_through_back_a_reload_and_the_links_end(portal, world):
    world.create()
    portal.enter("endpoints/main/settings")
    portal.press("Roll secret")
    portal.press("Roll secret")
    secret = portal.field("Signing secret").inner_text()
    for upset in (portal.page.go_back, portal.page.reload, lambda: portal.wait(86_400)):
        upset()
        portal.rest()
        expect(portal.field("Signing secret")).to_have_text(secret)
    portal.take_secret()
    portal.shows("This link has expired")
    assert secret not in portal.page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_types_can_be_searched_and_an_error_keeps_the_choices(portal, world):
    world.create(event_types=["t.*"])
    world.admin.set_catalog([{"type": f"t.{name}", "description": ""} for name in "abcdefgh"])
    portal.enter("endpoints/main/settings")
    portal.press("Choose types")
    portal.choose("Only those that I choose")
    portal.choose("t.a")
    portal.field("Find a type").fill("T.H")
    expect(portal.dialog.get_by_role("checkbox")).to_have_count(1)
    portal.choose("t.h")
    portal.field("Other types").fill("forbidden")
    portal.page.set_viewport_size(PHONE | {"height": 500})
    portal.press("Save")
    expect(portal.button("Send only these")).to_be_in_viewport()
    portal.press("Send only these")
    portal.shows("forbidden", portal.dialog.get_by_role("alert"))
    portal.field("Other types").fill("")
    portal.press("Save")
    portal.press("Send only these")
    expect(portal.main.locator(".settings .chips code")).to_have_text(["t.a", "t.h"])


def test_an_endpoint_that_is_removed_elsewhere_loses_its_badge_and_button(portal, world):
    world.create()
    world.create("acme.crm")
    portal.enter("endpoints/crm")
    world.manager()("/endpoints/crm", "DELETE")
    portal.wait(25)
    portal.shows("Not found")
    expect(portal.badge.or_(portal.button("Send test ping"))).to_have_count(0)
