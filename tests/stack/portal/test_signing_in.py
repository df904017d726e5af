"""Keys, links, and what is left of a partner after they have gone."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("portal")


def test_a_mistyped_key_and_a_replaced_one_are_told_apart(portal, world):
    key = world.create()["api_key"]
    portal.visit("#/endpoints/main/settings")
    for typo in (key[:-1], "clé ☃"):
        portal.sign_in(typo)
        portal.shows("We do not know that key")
    portal.sign_in(f" {key} ")
    portal.shows("You can look but not change")
    portal.page.reload()
    portal.shows("You can look but not change")
    portal.rest()

    world.admin.rotate_key("acme")
    portal.wait(25)
    portal.shows("Your API key has been replaced or revoked")
    assert portal.page.evaluate("sessionStorage.length + localStorage.length") == 0
    assert not any(key in url for url in portal.requested)


def test_a_link_leaves_the_address_and_says_why_it_no_longer_works(portal, world):
    world.create(name="Acme Travel")
    brief, lasting = (world.admin.portal_link("acme", expires_seconds=seconds) for seconds in (60, 3600))
    portal.visit(f"#token={brief['token']}")
    portal.shows("View only until Dec 31, 19:01:00 EST", portal.page.get_by_role("banner"))
    assert re.fullmatch(rf"{portal.url}\?s=\w+#/", portal.page.url)
    portal.wait(61)
    portal.shows("This link has expired")

    portal.sign_in(lasting["url"])
    expect(portal.heading).to_have_text("Endpoints")
    portal.rest()
    world.admin.revoke_links("acme")
    portal.press("Refresh")
    portal.shows("This link has been revoked")
    portal.page.go_back()
    assert portal.page.url == "about:blank"


def test_a_new_tab_is_the_partner_of_the_tab_that_it_came_from_and_signing_out_ends_all(portal, world):
    world.create(name="First")
    world.create("other", name="Second")
    others = portal.context.new_page()
    others.goto(portal.new_link("other", manage=True))
    expect(others.locator(".who")).to_contain_text("Second")
    portal.enter(manage=False)
    new, typed = portal.context.new_page(), portal.context.new_page()
    new.goto(portal.link("main").evaluate("(link) => link.href"))
    expect(new.locator(".who")).to_contain_text("FirstView only")
    typed.goto(f"{portal.url}#/endpoints/main")
    expect(typed.locator("h1")).to_have_text("Sign in")

    portal.context.route("https://elsewhere.test/", lambda route: route.fulfill(body="away"))
    new.goto("https://elsewhere.test/")
    portal.press("Sign out")
    new.go_back()
    for tab in (new, others):
        expect(tab.locator("h1")).to_have_text("Sign in")


def test_a_link_that_was_cut_short_is_explained_in_a_partners_words(portal, world):
    world.create()
    token = world.admin.portal_link("acme")["token"]
    for part in (token[:-3], token[:2]):
        portal.visit(f"#token={part}")
        portal.shows("copied")
        assert "Bearer" not in portal.main.inner_text()


def test_answers_that_come_after_signing_out_are_not_drawn(portal, world):
    key = world.create()["api_key"]
    world.publish(1, type="only.for.acme")
    others_key = world.create("other")["api_key"]
    portal.enter("endpoints/main")
    ping, rows = portal.hold("/ping"), portal.hold("/deliveries")
    portal.press("Send test ping")
    portal.press("Refresh")
    ping, rows = ping(), rows()

    portal.press("Sign out")
    portal.sign_in(others_key)
    portal.shows("No events")
    portal.answer(rows)
    portal.answer(ping)
    portal.rest()
    assert len(world.pings) == 1
    assert "only.for.acme" not in portal.main.inner_text()
    assert "The ping at" not in portal.main.inner_text()

    refusal = portal.hold("/ping")
    portal.press("Send test ping")
    refusal = refusal()
    portal.press("Sign out")
    portal.sign_in(key)
    portal.shows("only.for.acme")
    refusal.fulfill(status=401, json={"error": {"message": "no such key"}})
    portal.rest()
    expect(portal.heading).to_have_text("main")
