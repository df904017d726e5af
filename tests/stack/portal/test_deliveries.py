"""Finding a delivery, and reading what became of it."""

import pytest
from playwright.sync_api import expect

from hookline.console.receiver import Reply
from tests.support.browser import PHONE

pytestmark = pytest.mark.xdist_group("portal")


def test_each_event_says_why_it_ended_as_it_did(portal, world):
    world.answer = lambda request: {1: 422, 2: 503}.get(request.event["sequence"], 200)
    world.create()
    world.publish(2)
    world.publish_state(1, at=1)
    world.publish_state(2, at=2)
    world.settle()
    world.admin.skip("acme", 2)
    world.settle()
    world.admin.pause("acme")
    world.publish()
    world.admin.disconnect("acme")
    portal.enter("endpoints/main")
    reasons = ["disconnected this endpoint", "Delivered", "a later event", "skipped it", "with HTTP 422"]
    expect(portal.rows).to_contain_text(reasons)
    expect(portal.rows.nth(3)).not_to_contain_text("503")
    expect(portal.button("Send test ping")).to_have_count(0)

    portal.rows.nth(2).click()
    portal.shows("Not sent, because a later event carries the truth")
    portal.link("Event 4").click()
    expect(portal.heading).to_have_text("Event 4")
    world.admin.erase("room-1")
    portal.press("Refresh")
    portal.shows("The body has been erased")


def test_a_delivery_has_its_exact_body_and_each_attempt_with_its_answer(portal, world):
    answers = [Reply(503, {}, b"deploying"), Reply(500, {}, b"KeyError: 'price'"), 200]
    world.answer = lambda request: answers.pop(0)
    world.create(policy={"keep_response_bytes": 100})
    data = r'{"price": 1.10,"id":1152921506151679042,"note":"a,  \"b\": {🙂}","none":[]}'
    world.admin.publish([f'{{"type":"t","integration":"acme","data":{data}}}'])
    portal.enter("endpoints/main/deliveries/1")
    portal.shows("The last attempt failed with HTTP 503. It will be tried again.")
    expect(portal.main.locator("dt:text('Next attempt') + dd")).to_have_text("Dec 31, 19:01:00 EST")
    portal.wait(400)
    portal.shows("Delivered at attempt 3")
    expect(portal.main.locator(".attempt")).to_contain_text(["HTTP 200", "KeyError: 'price'", "deploying"])

    sent, body = world.events[0].body.decode(), portal.field("Body")
    members = ['"price": 1.10,', '"id": 1152921506151679042,', r'"note": "a,  \"b\": {🙂}",', '"none": []']
    assert "\n    ".join(members) in body.text_content()
    portal.context.grant_permissions(["clipboard-read", "clipboard-write"])
    portal.press("Copy Body")
    portal.shows("Copied")
    assert portal.page.evaluate("navigator.clipboard.readText()") == sent
    portal.press("Exact")
    assert body.text_content() == sent


def test_filters_and_searches_have_addresses(portal, world):
    world.answer = lambda request: 422 if request.event["sequence"] == 2 else 200
    world.create()
    world.publish(2, resource="room 1&2")
    world.run_for(7200)
    portal.context.clock.fast_forward(7200_000)
    world.publish(2, type="guest.left", resource="guest-9")
    portal.enter("endpoints/main")
    third = world.events[2].event["id"]
    expect(portal.rows.nth(1)).to_contain_text(f"guest-9{third}")

    def search(text):
        portal.field("Resource, id or sequence").fill(text)
        portal.page.keyboard.press("Enter")

    search("room 1&2")
    portal.rows.first.click()
    portal.link("Deliveries to main").click()
    portal.lists([2, 1])
    portal.field("Status").select_option(label="Given up")
    portal.lists([2])
    portal.page.reload()
    portal.lists([2])
    portal.page.go_back()
    portal.lists([2, 1])
    expect(portal.field("Status")).to_have_value("")
    portal.field("Period").select_option(label="Last hour")
    portal.shows("No event matches")
    portal.link("Clear filters").click()
    portal.lists([4, 3, 2, 1])

    portal.field("Event type").fill("guest.left")
    portal.press("Search")
    portal.lists([4, 3])
    search(f" {third.lower()} ")
    portal.lists([3])
    search("1")
    portal.lists([1])

    for wrong, told in (
        ("endpoints/main/deliveries/99", "Not found"),
        ("endpoints/gone", "Not found"),
        ("endpoints/main?status=nonsense", "This could not be loaded"),
        ("nonsense", "There is nothing at this address"),
    ):
        portal.visit(f"#/{wrong}")
        portal.shows(told)


def test_paging_leaves_no_gap_and_keeps_the_readers_place(portal, world):
    world.create(held=True)
    world.publish(30)
    portal.enter("endpoints/main")
    portal.lists(range(30, 5, -1))
    older = portal.hold("/deliveries")
    portal.link("Older").press("Enter")
    older = older()
    world.publish(3)
    portal.button("Refresh").dispatch_event("click")
    portal.answer(older)
    portal.lists(range(5, 0, -1))

    portal.page.keyboard.press("Tab")
    expect(portal.rows.first.locator("a")).to_be_focused()
    portal.page.keyboard.press("Tab")
    portal.page.keyboard.press("Enter")
    portal.shows("It waits behind event 1")
    portal.press("Refresh")
    portal.rest()
    expect(portal.heading).to_have_text("Event 4")
    portal.page.go_back()
    portal.lists(range(5, 0, -1))
    expect(portal.rows.nth(1).locator("a")).to_be_focused()
    portal.link("Newer").click()
    portal.lists(range(33, 8, -1))


def test_on_a_phone_the_link_to_given_up_events_brings_as_many_into_view(portal, world):
    world.answer = lambda request: 422 if request.event["sequence"] < 3 else 200
    world.create()
    world.publish(3)
    world.settle()
    world.admin.redeliver("acme", 1, same_data=True)
    portal.page.set_viewport_size(PHONE)
    portal.enter("endpoints/main")
    portal.link("1 event").click()
    portal.lists([2])
    expect(portal.rows).to_be_in_viewport()


def test_a_number_finds_both_the_sequence_and_a_resource_of_that_name(portal, world):
    world.create()
    world.publish(2)
    world.publish(resource="2")
    portal.enter("endpoints/main?find=2")
    portal.lists([2, 3])
