"""What the portal says of an endpoint's health, how it keeps that fresh, and test pings."""

from threading import Event

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("portal")


def hide(portal, hidden):
    """A headless tab is never hidden of itself."""
    portal.page.evaluate(
        """(value) => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


def test_only_an_endpoint_that_works_and_has_lost_nothing_is_green(portal, world):
    answers = {"lossy": [422, 200], "refusing": [401] * 3, "failing": [503], "paused": [410]}
    world.answer = lambda request: (answers.get(request.path.partition(".")[2]) or [200]).pop(0)
    world.create()
    for name in answers:
        world.create(f"acme.{name}")
    world.create("acme.untried", event_types=["other"])
    world.create("acme.held", held=True)
    world.publish(3, resource="booking-7")
    portal.enter()
    labels = ["Healthy", "Missed events", "Refusing events", "Failing", "Paused", "Nothing delivered yet", "On hold"]
    expect(portal.main.locator(".badge")).to_have_text(labels)
    expect(portal.main.locator(".badge.good")).to_have_count(1)

    portal.link("paused").click()
    portal.shows("Event 1, booking.created about booking-7", portal.health)
    portal.shows("the endpoint answered 410 Gone", portal.health)
    portal.shows("Then send a test ping", portal.health)

    portal.visit("#/endpoints/lossy")
    portal.shows("Working now, but 1 event never arrived", portal.health)
    portal.shows("GET /events?endpoint=lossy", portal.health)
    assert "dead" not in portal.health.inner_text()
    portal.link("1 event").click()
    portal.lists([1])

    portal.visit("#/endpoints/held")
    portal.shows("Ask Hookline to resume it", portal.health)
    expect(portal.button("Send test ping")).to_have_count(0)


def test_it_updates_by_itself_while_visible_and_asks_nothing_while_hidden(portal, world):
    world.create(held=True)
    world.publish(3)
    portal.enter("endpoints/main")
    expect(portal.rows.locator(".badge")).to_have_text(["Pending"] * 3)
    asked = portal.page.evaluate("asked")
    world.admin.resume("acme")
    portal.wait(25)
    assert portal.rows.locator(".badge").all_inner_texts() == ["Delivered"] * 3
    assert portal.badge.inner_text() == "Healthy"
    assert portal.page.evaluate("asked") == asked + 2

    hide(portal, True)
    world.publish()
    portal.wait(600)
    assert portal.page.evaluate("asked") == asked + 2
    hide(portal, False)
    portal.lists([4, 3, 2, 1])


def test_a_ping_says_what_it_did_and_does_not_outlive_a_refresh(portal, world):
    world.answer = lambda request: 410
    world.create()
    world.publish()
    portal.enter("endpoints/main")
    portal.press("Send test ping")
    portal.shows("failed: HTTP 410")
    portal.press("Refresh")
    expect(portal.main).not_to_contain_text("The ping at")

    world.answer = lambda request: 200 if request.event["type"] == "ping" else 503
    world.run_for(60)
    portal.press("Send test ping")
    portal.shows("succeeded: HTTP 200")
    expect(portal.badge).to_have_text("Failing")
    portal.shows("A test ping does not bring that forward", portal.health)

    world.answer = lambda request: 200
    portal.wait(400)
    expect(portal.badge).to_have_text("Healthy")
    expect(portal.main).not_to_contain_text("The ping at")


def test_a_failing_pings_own_error_is_shown_beside_the_events(portal, world):
    world.answer = lambda request: 410 if request.event["sequence"] else 502
    world.create()
    world.publish()
    world.run_for(1801)
    portal.enter("endpoints/main")
    expect(portal.health.locator("dt:text('Last ping') + dd")).to_contain_text("HTTP 502")


def test_every_blocked_resource_can_be_seen(portal, world):
    world.answer = lambda request: 500 if request.event["sequence"] % 2 else 200
    world.create(policy="per-resource")
    for number in range(32):
        world.publish(resource=f"room-{number}")
        world.settle()
    portal.enter("endpoints/main")
    expect(portal.badge).to_have_text("Partly failing")
    portal.shows("16 resources must be tried again", portal.health)
    portal.health.get_by_text("11 more resources").click()
    portal.shows("about room-30", portal.health)


def test_the_chart_has_a_bar_and_a_row_for_each_day_with_events(portal, world):
    world.answer = lambda request: 422 if request.event["sequence"] == 2 else 200
    world.create()
    for count in (3, 0, 5):
        world.run_for(86_400)
        world.publish(count)
    portal.enter("endpoints/main")
    portal.shows("Last 30 days: 8 events, 7 delivered", portal.health)
    expect(portal.health.get_by_role("img", name="Events by day, at most 5").locator("rect")).to_have_count(3)
    portal.health.get_by_text("Figures by day").click()
    rows = portal.health.get_by_role("row").all_inner_texts()[1:]
    assert [row.split("\t") for row in rows] == [["Jan 4", "5", "0", "0", "0"], ["Jan 2", "2", "0", "0", "1"]]


def test_a_ping_that_had_to_wait_gets_its_result(portal, world, monkeypatch):
    world.create()
    portal.enter("endpoints/main")
    with monkeypatch.context() as no_sender:
        no_sender.setattr(world, "run_sender", lambda: False)
        portal.press("Send test ping")
        portal.shows("The ping is waiting for its turn")
        portal.rest()
    portal.wait(7)
    portal.shows("succeeded: HTTP 200")


def test_times_have_a_zone_and_a_timeout_names_one_duration(portal, world):
    given_up = Event()
    world.answer = lambda request: given_up.wait() and 200
    world.create(policy={"timeout_seconds": 1})
    world.publish()
    world.settle()
    given_up.set()
    portal.enter("endpoints/main/deliveries/1")
    expect(portal.main.locator(".attempt strong")).to_have_text("timeout: no answer within 1 s")
    expect(portal.main.locator("time")).to_have_text(
        [*["Dec 31, 19:00:00 EST"] * 2, "Dec 31, 19:01:00 EST", "Dec 31, 19:00:00 EST"]
    )
