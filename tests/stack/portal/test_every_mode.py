"""In every mode, the portal shows what the API has decided, and axe-core finds nothing."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.support import situations
from tests.support.accessibility import AXE

pytestmark = pytest.mark.xdist_group("portal")


@pytest.mark.parametrize("mode", situations.MODES)
def test_a_failure_and_what_waits_behind_it(portal, world, mode):
    world.create(policy=situations.MODES[mode])
    world.admin.set_catalog([{"type": "booking.created", "description": "A booking", "example": {"id": 1}}])
    label, stories = situations.one_fails(world, mode)
    portal.enter()
    portal.page.evaluate(AXE_SCRIPT)
    expect(portal.main.locator(".badge")).to_have_text(label)
    portal.visit("#/endpoints/main")
    expect(portal.badge).to_have_text(label)
    portal.shows(stories[0], portal.rows.last)
    assert portal.page.evaluate(AXE, {}) == []

    portal.visit("#/endpoints/main/deliveries/2")
    expect(portal.main.locator(".notice")).to_have_text(stories[1])
    expect(portal.link("Event 1")).to_have_count(int("behind" in stories[1]))
    expect(portal.main).not_to_contain_text("Next attempt")
    expect(portal.main.get_by_text("Batch of 3, events 1 to 3")).to_have_count(int(mode == "batches"))
    assert portal.page.evaluate(AXE, {}) == []

    portal.visit("#/event-types")
    portal.press("Send this example")
    portal.shows("was accepted: HTTP 200")
    assert (world.received[-1].is_batch, world.received[-1].events[0]["example"]) == (mode == "batches", True)
    assert portal.field("Body").inner_text().startswith('{\n  "data": [') == (mode == "batches")
    assert portal.page.evaluate(AXE, {}) == []
