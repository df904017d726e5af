"""The portal inside the company's own product, by the example in the manual."""

import pytest
from playwright.sync_api import expect

from tests.stack.portal.conftest import EXAMPLES

pytestmark = pytest.mark.xdist_group("portal")

# This is what a browser does to a frame when it blocks third-party storage.
_BLOCKED = """if (top !== window)
for (const name of ["sessionStorage", "localStorage", "BroadcastChannel", "indexedDB"]) {
  Object.defineProperty(window, name, { get() { throw new DOMException("Access is denied", "SecurityError"); } });
}"""


@pytest.fixture
def deployed_with():
    return {"brand_name": "Acme <Stays>", "portal_origins": ("https://app.test",)}


def framed_by(site, portal):
    page = portal.context.new_page()
    page.add_init_script(_BLOCKED)
    page.route(f"{site}/", lambda route: route.fulfill(path=EXAMPLES / "embedded_portal.html"))
    page.route(
        "**/webhooks-link", lambda route: route.fulfill(json={"url": portal.new_link(manage=True, expires_seconds=60)})
    )
    page.goto(f"{site}/")
    return page.frame_locator("iframe")


def test_an_allowed_site_frames_it_without_storage_and_renews_an_expired_link(portal, world):
    world.create()
    frame = framed_by("https://app.test", portal)
    expect(frame.locator(".brand")).to_contain_text("Acme <Stays>")
    expect(frame.get_by_role("button", name="Sign out")).to_have_count(0)
    for link in ("main", "Settings"):
        frame.get_by_role("link", name=link, exact=True).click()
    for where in (frame, frame.locator("dialog")):
        where.get_by_role("button", name="Roll secret").click()
    expect(secret := frame.get_by_label("Signing secret", exact=True)).to_contain_text("whsec_")
    # A request that was still under way would meet the expiry early, and the jump would then renew the link unseen.
    frame.locator("body").evaluate("rest()")

    world.run_for(61)
    portal.context.clock.fast_forward(61_000)
    expect(frame.locator("h1")).to_have_text("This link has expired.")
    portal.context.clock.fast_forward(5_000)
    expect(frame.locator("h1")).to_have_text("Endpoints")
    expect(secret).to_be_visible()


def test_any_other_site_is_refused(portal, world):
    world.create()
    with portal.context.expect_console_message(lambda message: "frame-ancestors" in message.text):
        frame = framed_by("https://other.test", portal)
    expect(frame.locator("#portal")).to_have_count(0)
