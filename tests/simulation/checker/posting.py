"""What a `POST /admin/events` promises beyond what is asked of every event."""

import json
from itertools import combinations


def broken_requests(history, tally):
    for request in history.requests:
        for problem in (
            *_out_of_order(request, history, tally),
            *_falling_times(request, history),
            *_misreported(request, history),
        ):
            yield f"{request.key}, accounting: {problem}"


def _out_of_order(request, history, tally):
    for feed in history.feeds:
        recorded = [(event, copy) for event in request.events if event.target for copy in _copies(event, feed)]
        for (early, first), (late, second) in combinations(recorded, 2):
            if early.audiences != late.audiences:
                continue
            is_repeated = len(request.tries) > 1 or early.audiences
            passed_over = is_repeated and may_have_been_passed_over(early, first, feed)
            passed_over = passed_over or history.kept_of(early)
            if tally.stands(first["sequence"] > second["sequence"], passed_over=passed_over):
                yield f"key-{late.data} was recorded before key-{early.data}"


def _falling_times(request, history):
    for feed in history.feeds:
        untimed = [(event, copy) for event in request.events if not event.occurred_us for copy in _copies(event, feed)]
        for (early, first), (late, second) in combinations(untimed, 2):
            same_topic = early.days and late.days and early.resource == late.resource
            if same_topic and first["occurred_at"] >= second["occurred_at"]:
                yield f"key-{late.data} got no later time than key-{early.data}"


def _misreported(request, history):
    for position, event in enumerate(request.events):
        copies = [copy for feed in history.feeds for copy in _copies(event, feed)]
        said = [(each.start_ms, each.results and each.results[position]) for each in request.tries]
        receipts = [each for _, result in said if result for each in (result, *result.endpoints.values())]
        for result in (each for each in receipts if each.result in ("recorded", "duplicate")):
            if (result.sequence, result.id) not in [(copy["sequence"], copy["id"]) for copy in copies]:
                yield f"key-{event.data} was not recorded as {result.sequence}"
        reaching_ms = [start_ms for start_ms, result in said if not result or result.result != "not_reached"]
        if any(all(copy["recorded_ms"] < start_ms for start_ms in reaching_ms) for copy in copies):
            yield f"key-{event.data} was recorded by a try that had not reached it"


def _copies(event, feed):
    return [
        json.loads(each["body"]) | each for each in feed.events.values() if each["key"] and each["data"] == event.data
    ]


def may_have_been_passed_over(event, copy, feed):
    """Whether one try may have ignored the event, so that a later one recorded it."""
    meanwhile, feeds = (event.at_ms, copy["recorded_ms"]), (feed, feed.main or feed)
    return (
        feed.settings[0].landed_ms >= event.at_ms
        or any("disconnected" in each.statuses_between(*meanwhile) for each in feeds)
        or any(len({s.subscription for s in each.settings_between(*meanwhile)}) > 1 for each in feeds)
        or any(len({s.audiences for s in each.settings_between(*meanwhile)}) > 1 for each in feeds if event.audiences)
        or any(a.erases(event) and a.start_ms <= meanwhile[1] and a.end_ms >= event.at_ms for a in feed.actions)
    )
