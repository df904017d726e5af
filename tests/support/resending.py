"""Staff's long commands on the modelled clock: what they read at a given size, and a replay beside live events."""

from functools import partial

from hookline.model.feed.replays import Scope
from hookline.model.times import DAY_MS
from hookline.operations import history, redelivery, replay
from tests.support.doubles import bus_event
from tests.support.long_feeds import History, event, state


def _about_one_resource(count, states):
    feed = History()
    feed.record([state(day, at=day) if states else event(resource="r") for day in range(count)])
    return feed


def _replay(feed, scope):
    while not (run := replay.replay(feed.rt, "acme", scope, "name", "caller")).done:
        pass
    return run


def redelivering_dead(count, *, states=False):
    feed, results = _about_one_resource(count, states), []
    feed.kill(*range(1, count + 1))
    feed.wait(DAY_MS)

    def command():
        page, after = partial(redelivery.redeliver_dead, feed.rt, "acme", since_ms=None, same_data=True), 0
        while after is not None:
            some, after = page(after=after)
            results.extend(some)

    spent = feed.spent(command)
    assert [each.redelivered_as for each in results] == list(range(count + 1, 2 * count + 1))
    return spent


def replaying_a_type(count, *, states=False):
    feed = _about_one_resource(count, states)
    feed.wait(DAY_MS)
    spent = feed.spent(partial(_replay, feed, Scope(0, type="t")))
    assert feed.rt.existing("acme").counter.last_sequence == 2 * count
    return spent


def searching_every_feed(count, *, by="subject"):
    feed, found = History(), []
    label = {"subjects": ["s"]} if by == "subject" else {"resource": "s"}
    for number in range(count // 5):
        feed.create(f"p{number}", held=True)
        feed.record([event(integration=f"p{number}", **label)] * 5)

    def command():
        after = "", 0
        while after:
            some, after = history.search_everywhere(feed.rt, history.Search(**{by: "s"}), after, 100)
            found.extend((snapshot.feed.id, each.sequence) for snapshot, each in some)

    spent = feed.spent(command)
    assert found == sorted((f"p{number}", n) for number in range(count // 5) for n in range(1, 6))
    return spent


def replay_beside_live_events(
    count, live_resource, *, per_second=100, resource=lambda number: f"old-{number}", **scope
):
    """Returns how long the replay took, the feed's log, and the longest that a live event waited to be recorded."""
    feed, put_ms, is_over = History(), {}, []
    feed.record([event(resource=resource(number)) for number in range(count)])
    feed.wait(DAY_MS)

    def publish():
        while not is_over:
            key = f"live-{len(put_ms)}"
            detail = {"integration": "acme", "key": key, "resource": live_resource(len(put_ms)), "data": 1}
            put_ms[key] = feed.clock.now_ms()
            feed.cloud.from_bus(bus_event(key, "t", detail, put_ms[key]))
            feed.clock.sleep_ms(1000 // per_second)

    def command():
        feed.clock.sleep_ms(1000)
        is_over.append(_replay(feed, Scope(0, until_ms=put_ms["live-0"], **scope) if scope else Scope(0)))

    _, took_ms = feed.run(publish, command, for_ms=400_000)
    last = feed.rt.existing("acme").counter.last_sequence
    log = list(feed.rt.log.get_many("acme", range(1, last + 1), payloads=False).values())
    return took_ms - 1000, log, max(each.created_ms - put_ms[each.key] for each in log if each.key in put_ms)


def needless_copies(log):
    """Returns the copies of live events that no earlier copy had overtaken, once the replay had begun."""
    began = next(each.sequence for each in log if each.redelivery_of)
    last_copy, needless = {}, []
    for each in (each for each in log if each.redelivery_of):
        if each.redelivery_of > began and last_copy.get(each.content.resource, 0) < each.redelivery_of:
            needless.append(each)
        last_copy[each.content.resource] = each.sequence
    return needless
