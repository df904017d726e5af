"""What is promised of the rejected events: each has a reason, and stays until it is retried or staff remove it."""

from itertools import permutations
from math import inf


def broken_rejections(history, tally):
    for published in (each for each in (*history.published, *history.twins) if not each.provided):
        kept, name = history.kept_of(published), f"key-{published.data}"
        stays = any(each.until_ms == inf for each in kept)
        if kept and not _has_a_reason(published, history):
            yield f"accounting: {name} was rejected: {kept[0].reason}"
        dead_letter = published.text in history.dead_letters and not published.offers
        if not (kept or published.offers or published.left_out or dead_letter):
            yield f"accounting: {name} was never dealt with"
        if _was_surely_erased(published, history):
            if any(each.until_ms == inf and each.from_ms < _next_alike_ms(published, history) for each in kept):
                yield f"erasure: {name} is still among the rejected events"
            continue
        must_stay = not published.valid or (dead_letter and not kept)
        if must_stay and tally.stands(not stays, removed_by_staff=_may_be_removed(published, history)):
            yield f"accounting: {name} could not be recorded, and was not kept"
    yield from _retries_out_of_order(history)


def _has_a_reason(published, history):
    reused = any(each.key == published.key and each is not published for each in (*history.published, *history.twins))
    feeds = [feed for feed in history.feeds if feed.id in published.targets and not published.audiences]
    unknown = any(feed.removed_ms < inf or feed.settings[0].landed_ms >= published.at_ms for feed in feeds)
    return (
        not published.valid
        or published.poisoned
        or (published.key and reused)
        or unknown
        or published.text in history.dead_letters
    )


def _erasures(published, history):
    return [action for target in published.targets for action in history.actions[target] if action.erases(published)]


def _was_surely_erased(published, history):
    """An erasure for one integration does not reach what is kept for an audience."""
    reaching = (a for a in _erasures(published, history) if not (a.argument.integration and published.audiences))
    return any(erasure.confirmed and published.last_ms < erasure.start_ms for erasure in reaching)


def _next_alike_ms(published, history):
    """Returns when the same content was published again and may be kept. The bucket does not tell the two apart."""
    alike = (each for each in history.twins if each.content == published.content)
    return min((each.at_ms for each in alike if not _was_surely_erased(each, history)), default=inf)


def _may_be_removed(published, history):
    removals = (f.removed_ms for f in history.feeds if f.id in published.targets and not published.audiences)
    erasures = (erasure.end_ms for erasure in _erasures(published, history))
    return any(published.at_ms <= at_ms < inf for at_ms in (*removals, *erasures))


def _retries_out_of_order(history):
    by_data = {each.data: each for each in history.published}
    for feed in history.feeds:
        retried = [each for each in feed.events.values() if each["action"] and each["action"].name == "retry_rejected"]
        for one, other in permutations(retried, 2):
            first, second = by_data[one["data"]], by_data[other["data"]]
            together = one["action"] is other["action"] and first.targets == second.targets
            if together and first.last_ms < second.at_ms and one["recorded_ms"] > other["recorded_ms"]:
                yield f"accounting: a retry recorded key-{second.data} before key-{first.data}"
