"""A search reads in step with its answer, and answers as a reading of the whole log would."""

import random

import pytest

from hookline.model.event import EventStatus
from hookline.model.times import DAY_MS, MINUTE_MS
from hookline.operations import history
from hookline.store.table import Delete, Update
from tests.support.earlier import migrate, unmigrated
from tests.support.long_feeds import History, event, keyed_log

DEAD = EventStatus.DEAD


def log_key(sequence):
    return "LOG#acme", f"{sequence:016d}"


def kill_unlisted(feed, sequence):
    feed.kill(sequence)
    feed.rt.table.write(Delete(("DEAD#acme", log_key(sequence)[1])))


def test_reads_do_not_grow_with_the_log():
    def spent(count):
        feed = keyed_log(count, batch=20, every_ms=2 * MINUTE_MS)
        feed.kill(7, 70)
        since_ms, found = feed.rt.log.get("acme", count).created_ms, []
        searches = {"key": "key-50"}, {"key": "unknown"}, {"status": DEAD}, {"since_ms": since_ms}
        used = [feed.spent(lambda wanted=wanted: found.append(feed.search(**wanted))) for wanted in searches]
        assert found == [[50], [], [7, 70], list(range(count - 19, count + 1))]
        return used

    (*few, few_since), (*many, many_since) = spent(100), spent(1600)
    assert [each.calls for each in few] == [each.calls for each in many]
    assert sum(each.bytes for each in many) < 1.05 * sum(each.bytes for each in few)
    assert many_since.calls <= few_since.calls + 5  # One more for each doubling.
    assert many_since.bytes < 1.3 * few_since.bytes


def test_a_key_is_found_after_it_has_lapsed_and_at_each_use():
    feed = History()
    for uses in ([1], [1, 3], [1, 3, 5]):
        feed.record([event(key="k"), event(key=f"other-{len(uses)}")])
        assert feed.search(key="k") == uses
        feed.wait(7 * DAY_MS + 1000)
        assert feed.search(key="k") == uses


def test_the_key_that_a_keyless_event_was_given_is_found(world):
    world.create(held=True)
    world.publish(3)
    assert [each["sequence"] for each in world.admin.events("acme", key=world.admin.event("acme", 2)["key"])] == [2]


def test_the_dead_of_an_earlier_release_are_found_at_once_and_cheaply_once_migrated():
    def spent(count):
        feed = keyed_log(count, batch=20, every_ms=6 * MINUTE_MS)
        unmigrated(feed.rt)
        kill_unlisted(feed, 5)
        kill_unlisted(feed, 25)  # By a sender that was still running during the upgrade.
        feed.kill(9, 70)
        assert feed.search(status=DEAD) == [5, 9, 25, 70]
        migrate(feed.rt)
        found = []
        used = feed.spent(lambda: found.extend(feed.search(status=DEAD)))
        assert found == [5, 9, 25, 70]
        return used.bytes

    assert spent(800) < 1.2 * spent(100)


@pytest.mark.parametrize("seed", range(6))
def test_any_search_answers_as_the_whole_log_does(seed):
    rng, feed = random.Random(seed), History()
    rt, store = feed.rt, feed.cloud.store
    for _ in range(40):
        feed.record([event(key=f"key-{rng.randrange(25)}", resource=rng.choice("ab")) for _ in range(4)])
        feed.wait(rng.choice([0, 1000, 20_000, 3 * MINUTE_MS, DAY_MS, 4 * DAY_MS]))
        if rng.random() < 0.5 and (
            stored := rt.log.get("acme", rng.randint(1, rt.existing("acme").counter.last_sequence))
        ):
            feed.kill(stored.sequence)
    last = rt.existing("acme").counter.last_sequence
    earlier = rng.choice([0, rng.randrange(last), last])
    for stored in rt.log.get_many("acme", range(1, last + 1)).values():
        skewed = {"created": stored.created_ms + rng.randint(-25_000, 25_000)}
        rt.table.write(Update(log_key(stored.sequence), skewed, {"id": stored.id}))
        if stored.sequence <= earlier:
            store.expire(("DEAD#acme", log_key(stored.sequence)[1]))
        if rng.random() < 0.2:
            store.expire(log_key(stored.sequence))
    if earlier:
        unmigrated(rt)
    if seed % 2:
        migrate(rt)
    snapshot = rt.existing("acme")
    everything = list(history.fetch(rt, snapshot, range(1, last + 1), payloads=True))
    for _ in range(100):
        some = rng.choice(everything)
        options = {"status": DEAD, "key": some.key, "since_ms": some.created_ms, "resource": some.content.resource}
        wanted = history.Search(**dict(rng.sample(sorted(options.items()), rng.choice([1, 1, 2, 3]))))
        found, after = [], 0
        while after is not None:
            page, after, _ = history.search(rt, snapshot, wanted, after, rng.choice([3, 1000]))
            found += [each.sequence for each in page]
        assert found == [each.sequence for each in everything if wanted.matches(each)], wanted
        if wanted.key is None:
            backwards = history.search(rt, snapshot, wanted, last + 1, 1000, reverse=True).events
            assert [each.sequence for each in backwards] == found[::-1], wanted


def listed(world):
    return {int(item["sk"]): item["ttl"] for item in world.items() if item["pk"] == "DEAD#acme"}


@pytest.mark.parametrize(("answer", "dead"), [(200, []), (500, [1])])
def test_the_list_follows_an_event_that_was_skipped_while_in_flight(world, answer, dead):
    def skip_meanwhile(request):
        world.admin.skip("acme", 1)
        world.clock.sleep_ms(3000)
        return answer

    world.create()
    world.answer = skip_meanwhile
    world.publish()
    world.settle()
    assert [each["sequence"] for each in world.admin.events("acme", status="dead")] == dead
    assert listed(world) == dict.fromkeys(dead, world.rt.log.get("acme", 1).expires_ms // 1000)


def test_deletion_removes_the_list(world):
    world.create()
    world.answer = lambda request: 400
    world.publish(2)
    world.settle()
    assert list(listed(world)) == [1, 2]
    world.admin.delete("acme", wait_seconds=0)
    world.settle()
    assert listed(world) == {}


@pytest.mark.parametrize("gone", ["superseded", "expired"])
def test_a_partners_page_reads_at_most_5_mb_and_its_cursor_moves_on(gone):
    feed, rng = History(), random.Random(0)
    for _ in range(4):
        feed.record([event(data_json=f'"{rng.randbytes(9000).hex()}"', resource="r", window="all")] * 250)
    if gone == "expired":
        feed.kill(*range(1, 1000))
        feed.wait(31 * DAY_MS)
    cursors, found = [0], []

    def page():
        take = lambda event: not found.append(event.sequence)  # noqa: E731
        cursors.append(history.catch_up(feed.rt, feed.rt.existing("acme"), cursors[-1], 1, take, None)[0])

    while cursors[-1] < 1000:
        assert feed.spent(page).bytes <= 5_000_000
        assert cursors[-1] > cursors[-2]
    assert (found, len(cursors) > 3) == ([1000], True)
