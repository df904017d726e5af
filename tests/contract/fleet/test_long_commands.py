"""Staff's commands do twice the work for twice the events, and end on a feed that is never quiet."""

from functools import partial

import pytest

from hookline.client import ApiError
from tests.support import resending


@pytest.mark.parametrize(
    "command",
    [
        resending.redelivering_dead,
        partial(resending.redelivering_dead, states=True),
        resending.replaying_a_type,
        partial(resending.replaying_a_type, states=True),
        resending.searching_every_feed,
        partial(resending.searching_every_feed, by="resource"),
    ],
    ids=["dead", "dead states", "replay", "replay of states", "subject", "resource"],
)
def test_twice_the_events_are_twice_the_work(command):
    small, large = command(250), command(500)
    assert large.bytes < 2.2 * small.bytes
    assert large.calls < 2.2 * small.calls


@pytest.mark.parametrize(
    "live_resource",
    [lambda n: f"new-{n}", lambda n: f"old-{n * 37 % 300}", lambda n: "old-299"],
    ids=["other resources", "the same resources", "one of them"],
)
@pytest.mark.parametrize("scope", [{}, {"type": "t", "skip_overtaking": True}], ids=["all", "narrowed"])
def test_a_replay_ends_on_a_busy_feed_and_copies_a_live_event_only_if_it_was_overtaken(live_resource, scope):
    took_ms, log, waited_ms = resending.replay_beside_live_events(300, live_resource, **scope)
    assert (took_ms < 5000, waited_ms < 2000, resending.needless_copies(log)) == (True, True, [])
    latest = {each.content.resource: each.sequence for each in log if each.is_original}
    assert {each.content.resource: each.first_sequence for each in log} == latest


def test_a_later_page_of_dead_events_still_sees_what_was_published_since_the_first(world, monkeypatch):
    monkeypatch.setattr("hookline.operations.redelivery._PAGE", 2)
    monkeypatch.setattr("hookline.operations.overtaking._BUSY_FROM", 1)
    world.create(policy={"check_after_refusals": "off"})
    world.answer = lambda request: 400 if request.event["sequence"] <= 4 else 200
    world.publish(4, resource="r")
    world.settle()

    def page(after):
        return world.admin._api.call(
            "POST", "/integrations/acme/redeliver-dead", {"same_data": True, "after": after}
        ).body

    first = page(0)
    world.publish(resource="r")
    assert [each["redelivered_as"] for each in first["data"]] == [5, 6]
    assert all(
        "would overtake" in each["error"] and "sequence 7" in each["error"]
        for each in page(first["next_after"])["data"]
    )
    with pytest.raises(ApiError, match="next_after of the call before"):
        page("2/nonsense")
