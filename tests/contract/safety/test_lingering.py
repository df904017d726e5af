"""Data stays no longer, and goes no further, than it should."""

import pytest

from tests.support.doubles import bus_event
from tests.support.stored import stored_text

DAY = 86_400


def states(world):
    return [item for item in world.items() if item["pk"].startswith("STATE#") or "#topic#" in item["sk"]]


def test_a_state_expires_once_its_window_and_its_event_have_been_over_for_the_retention(world, monkeypatch):
    def publish(integration, first, last):
        window = {"from": f"2027-01-{first:02}", "to": f"2027-01-{last:02}"}
        world.publish(1, integration, "t", resource="room-1", window=window, subjects=[f"guest-{last}"])

    def stored():
        return len([item for item in states(world) if "payload" in item])

    monkeypatch.setattr("hookline.store.states._TOPICS_PAGE", 1)
    world.create()
    world.create("held", held=True)
    publish("acme", 1, 2)
    publish("acme", 3, 20)
    publish("held", 1, 2)
    counts = []
    for days in (31, 2, 18, 50):
        world.run_for(days * DAY)
        world.sweep()
        counts.append(stored())
    assert (counts, world.statuses("held")) == ([3, 2, 1, 1], ["pending"])
    world.admin.resume("held")
    for days in (29, 2):
        world.run_for(days * DAY)
        world.sweep()
        counts.append(stored())
    assert (counts[-2:], states(world)) == ([1, 0], [])


def test_a_state_for_all_dates_stays(world):
    world.create()
    world.publish_state("today's", at=1)
    world.run_for(400 * DAY)
    world.sweep()
    assert ["payload" in item for item in states(world)] == [False, True]


def test_an_event_that_was_cancelled_unsent_has_no_body_for_its_partner(world):
    partner = world.partner(world.create()["api_key"])
    world.answer = lambda request: 503
    world.publish(data="tried")
    world.publish(data="never sent")
    world.settle()
    world.admin.disconnect("acme")
    for _ in ("before the job has stamped it", "and after"):
        answers = [partner(path).text for path in ("/events", "/deliveries", "/deliveries/1", "/deliveries/2")]
        assert [("tried" in text, "never sent" in text) for text in answers] == [(True, False)] * 3 + [(False, False)]
        world.settle()
    assert "never sent" in world.admin.event("acme", 2)["body"]


@pytest.mark.parametrize("attempts", [1, 12], ids=["dead", "pending"])
def test_no_route_shows_a_partner_the_private_address_behind_their_name(world, attempts):
    world.dns["hooks.acme.test"] = ["127.0.0.1"]
    world.create(url=world.url.replace("127.0.0.1", "hooks.acme.test"), policy={"max_attempts": attempts})
    world.dns["hooks.acme.test"] = ["10.9.8.7"]
    world.publish()
    world.settle()
    partner = world.manager()
    answers = [partner("/ping", "POST"), partner("/endpoints/main", "PATCH", {"event_types": ["t"]})]
    answers += map(partner, ("/me", "/endpoints", "/deliveries", "/deliveries/1"))
    assert [("blocked address" in each.text, "10.9.8.7" in each.text) for each in answers] == [(True, False)] * 6
    assert "10.9.8.7" in world.admin.show("acme")["last_error"]


def test_an_erasure_reaches_the_intake_dead_letter_queue(world):
    url, detail = world.infrastructure.intake_dead_url, {"integration": "a", "subjects": ["guest-7"], "data": "Private"}
    world.aws.sqs.send_message(QueueUrl=url, MessageBody=bus_event("id", "t", detail, world.clock.now_ms()))
    world.admin.erase(subject="guest-7")
    world.sweep()
    assert (world.queued(url), list(world.admin.rejected())) == (0, [])


@pytest.mark.parametrize("field", ["subject", "Subjects", "resources", "Resource"])
def test_an_erasure_reaches_an_event_that_was_rejected_for_misspelling_the_field(world, field):
    world.create()
    world.put_on_bus({"integration": "acme", field: "guest-7", "data": "Private"})
    world.settle()
    assert world.admin.erase(**{field.lower().removesuffix("s"): "guest-7"}) == 1
    assert "Private" not in stored_text(world)


@pytest.mark.parametrize("label", [{"subject": "guest-7"}, {"resource": "room-1"}], ids=str)
def test_an_erasure_leaves_no_pointer_from_a_subject_to_a_state(world, label):
    world.create()
    world.publish(type="t", resource="room-1", window="all", subjects=["guest-7"])
    if "subject" in label:
        world.publish(type="t", resource="room-1", window="all")
    world.run_for(600)
    world.admin.erase(**label)
    assert [item for item in world.items() if item["pk"].startswith("SUBJECT#")] == []
