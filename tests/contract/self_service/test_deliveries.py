"""A partner searches their deliveries, and is told why each ended as it did."""

import pytest

from hookline.console.receiver import Reply
from hookline.model.times import format_ms
from hookline.operations import history


@pytest.fixture
def partner(world):
    return world.partner(world.create(policy={"keep_response_bytes": 20, "max_attempts": 2})["api_key"])


def found(partner, **query):
    """Through every page."""
    sequences, before = [], 2**53
    while before is not None:
        page = partner("/deliveries", before_sequence=before, **query).json()
        sequences += [each["sequence"] for each in page["data"]]
        before = page["next_before_sequence"]
    return sequences


@pytest.mark.parametrize("limit", [1, 50])
def test_each_filter_finds_its_events_newest_first(world, partner, limit, monkeypatch):
    monkeypatch.setattr(history, "_MAX_PASSED_OVER_BYTES", 3000)
    world.answer = lambda request: (
        400 if request.event["sequence"] in (2, 9) else 200 if request.event["sequence"] < 11 else 503
    )
    for n in range(1, 13):
        world.clock.sleep_ms(100_000)
        world.publish(type="even" if n % 2 == 0 else "odd", resource=f"B-{n % 3}")
        world.settle()
    shown = {event["sequence"]: event for event in world.admin.events("acme")}
    for query, sequences in [
        ({}, list(range(12, 0, -1))),
        ({"status": "dead"}, [9, 2]),
        ({"status": "pending"}, [12, 11]),
        ({"type": "even", "status": "delivered"}, [10, 8, 6, 4]),
        ({"resource": "B-0"}, [12, 9, 6, 3]),
        ({"resource": "B-0", "status": "dead"}, [9]),
        ({"since": shown[10]["created_at"]}, [12, 11, 10]),
        ({"id": shown[4]["id"]}, [4]),
        ({"id": shown[4]["id"], "type": "odd"}, []),
        ({"id": "no id of ours"}, []),
        ({"type": "none"}, []),
    ]:
        assert found(partner, limit=limit, **query) == sequences, query


@pytest.mark.parametrize("id_format", ["ulid", "uuid"])
def test_an_id_is_found_among_many_of_the_same_moment(world, partner, id_format):
    world.admin.update("acme", id_format=id_format)
    assert [found(partner, id=each["id"]) for each in world.publish(60)[::29]] == [[1], [30], [59]]


def test_one_call_passes_over_only_so_much(world, partner):
    world.publish(type="rare")
    world.publish(20, data="x" * 255_000)
    world.publish(10, data="x" * 255_000)
    page = partner("/deliveries", type="rare").json()
    assert (page["data"], page["next_before_sequence"], found(partner, type="rare")) == ([], 17, [1])


def test_events_since_a_time_miss_nothing_that_had_expired_before_it(world, partner):
    world.publish(2)
    world.run_for(31 * 86_400)
    since = format_ms(world.clock.now_ms())
    world.publish(2)
    page = partner("/events", since=since).json()
    assert ([each["event"]["sequence"] for each in page["data"]], page["cursor"]["missed_expired"]) == ([3, 4], False)
    assert partner("/events", since="2027-01-01T00:00:00Z").json()["cursor"]["missed_expired"]
    assert partner("/events", since="yesterday").status_code == 400


def test_each_ending_is_explained(world, partner):
    world.answer = lambda r: Reply({1: 200, 2: 422}.get(r.event["sequence"], 503), {}, b"<b>No</b>")
    world.publish(4)
    world.run_for(61)
    world.admin.pause("acme")
    world.admin.skip("acme", 4)
    world.publish_state("old", at=1)
    world.publish_state("new", at=2)
    world.publish(resource="B-1")
    world.admin.redeliver("acme", 2, same_data=True)
    world.admin.erase("B-1")
    world.settle()
    assert partner("/deliveries/5").json()["data"]["superseded_by"] == 6
    assert partner("/deliveries/8").json()["data"]["ended"] is None
    world.admin.disconnect("acme")
    ended = {each["sequence"]: each["ended"] for each in partner("/deliveries", bodies=False).json()["data"]}
    assert [ended[sequence] for sequence in (1, 2, 3, 4, 7, 8)] == [
        "Delivered.",
        "Given up, because your endpoint refused it with HTTP 422. It was sent again as event 8.",
        "Given up after 2 attempts. The last failed with HTTP 503.",
        "The staff of Hookline skipped it, so that later events could go.",
        "Cancelled when Hookline erased its data.",
        "Cancelled when Hookline disconnected this endpoint.",
    ]
    detail = partner("/deliveries/2").json()["data"]
    assert (detail["body"].encode(), detail["attempt_log"][0]["response"]) == (world.events[1].body, "<b>No</b>")
    assert "key" not in detail
    assert partner("/deliveries/9").status_code == 404
