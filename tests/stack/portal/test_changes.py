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
