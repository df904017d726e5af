"""What must hold in every view: axe-core's rules, the window's width, and text staying text."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from hookline.console.receiver import Reply
from tests.support.accessibility import faults_of
from tests.support.browser import TABLET

pytestmark = pytest.mark.xdist_group("portal")


MARKUP = "<script>window.hacked=1</script><img/src/onerror=window.hacked=1>" + "W" * 50


def test_every_view_passes_axe_fits_the_window_and_keeps_text_as_text(portal, world):
    world.answer = lambda request: Reply({1: 200, 2: 422}.get(request.event["sequence"], 503), {}, MARKUP.encode())
    world.create(name=MARKUP, url=f"{world.url}/{MARKUP}", policy={"keep_response_bytes": 200})
    world.create("acme.crm", event_types=[MARKUP], dialect={"headers": {"X-Proof": f"{MARKUP}{{signature}}"}})
    world.admin.set_catalog([{"type": MARKUP, "description": MARKUP, "example": {MARKUP: 1}, "schema": {}}])
    world.publish(3, type=MARKUP, resource=MARKUP, data={MARKUP: MARKUP})
    world.publish_state(1, at=1)
    world.publish_state(2, at=2)
    portal.enter()
    portal.page.evaluate(AXE_SCRIPT)

    def check(text):
        portal.rest()
        portal.shows(text)
        assert faults_of(portal) == [], text
        assert portal.page.locator("body script, img").count() == 0

    for view, text in (
        ("", f"/{MARKUP}"),
        ("endpoints/main", f"{MARKUP} about {MARKUP}"),
        ("endpoints/main/deliveries/2", f'"{MARKUP}": "{MARKUP}"'),
        ("endpoints/crm/verifying", f"{MARKUP}{{signature}}"),
        ("event-types", f'"{MARKUP}": 1'),
        ("new-endpoint", "Add an endpoint"),
        ("endpoints/missing", "Not found"),
        ("endpoints/crm/settings", MARKUP),
    ):
        portal.visit(f"#/{view}")
        check(text)
    for opener, text in (
        ("Change URL", "will go to the new URL"),
        ("Choose types", "Other types"),
        ("Remove endpoint", "will be discarded"),
    ):
        portal.press(opener)
        check(text)
        portal.page.keyboard.press("Escape")
    for button, text in (("Roll secret", "In 24 hours"), ("Roll secret", "Accept both secrets")):
        portal.press(button)
        check(text)
    portal.take_secret()
    portal.press("Sign out")
    portal.sign_in("wrong")
    check("We do not know that key")
    assert portal.page.evaluate("window.hacked") is None
    portal.link("Read the guide").click()
    portal.shows("Six rules")
    portal.page.evaluate(AXE_SCRIPT)
    check("Verifying")
    assert portal.page.evaluate("[...document.links].every((a) => document.querySelector(a.hash))")


def test_a_row_is_not_crushed_between_phone_and_desk(portal, world):
    world.create()
    world.publish(type="reservation.payment.captured", resource="booking-48213")
    portal.page.set_viewport_size(TABLET)
    portal.enter("endpoints/main")
    cells = portal.rows.locator("strong, span.quiet, code, time")
    lines = "(cell, range = new Range()) => (range.selectNodeContents(cell), range.getClientRects().length)"
    assert cells.evaluate_all(f"(cells) => cells.map((cell) => ({lines})(cell))") == [1] * 4


def test_the_keyboard_alone_reaches_a_delivery_and_a_change(portal, world):
    world.create()
    world.publish()
    world.settle()
    portal.visit()
    keyboard = portal.page.keyboard

    def reach(target):
        portal.rest()
        focused = target.and_(portal.page.locator(":focus-visible"))
        assert any(keyboard.press("Tab") or focused.count() for _ in range(24)), target
        keyboard.press("Enter")

    keyboard.insert_text(world.admin.portal_link("acme", manage=True)["url"])
    keyboard.press("Enter")
    expect(portal.heading.filter(has_text="Endpoints")).to_be_focused()
    reach(portal.link("main"))
    reach(portal.rows.locator("a"))
    expect(portal.heading.filter(has_text="Event 1")).to_be_focused()
    keyboard.press("Shift+Tab")
    keyboard.press("Enter")
    reach(portal.link("Settings"))
    reach(portal.button("Change URL"))
    expect(portal.field("URL")).to_be_focused()
    keyboard.press("ControlOrMeta+a")
    keyboard.insert_text(f"{world.url}/moved")
    keyboard.press("Enter")
    portal.shows(f"{world.url}/moved")
    expect(portal.button("Change URL")).to_be_focused()
