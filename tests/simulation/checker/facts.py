"""What a run's history means: what each answer called for, and what staff had done by then."""

import json
from collections import defaultdict
from datetime import date
from math import inf

from tests.simulation.fittings import admits, takes
from tests.simulation.history import Seen

CLAIM_MS = 2000
"""The longest that a claim may precede its request."""
ENDS_WAITS = ("resume", "retry_now", "skip", "erase")


def sequence_of(seen):
    """Of the event whose attempt it is."""
    return seen.members[0]


def order_of(policy):
    return policy["order_by"] if policy["ordered"] else "none"


def attempt_of(seen):
    return int(seen.headers["X-Hookline-Delivery-Attempt"])


def accepted(seen):
    return seen.status is not None and 200 <= seen.status < 300


def days_of(body):
    window = body["window"]
    if window == "all":
        return range(1, 100)
    return range(date.fromisoformat(window["from"]).day, date.fromisoformat(window["to"]).day + 1)


class Facts:
    def __init__(self, feed, history, tally):
        self.feed, self.history, self.tally = feed, history, tally
        self.policy = feed.settings[0].policy
        """Staff change nothing of what an answer means."""
        self.main = feed.main or feed
        self.published = {each.data: each for each in history.published if {feed.id, self.main.id} & {*each.targets}}
        self.stored = [each for each in history.stored if each.feed is feed]
        self.actions = [
            a for a in feed.actions if a.end_ms >= self._aim(a).created_ms and a.start_ms <= feed.removed_ms
        ]
        self.deleted = feed.deleted_ms < inf
        self.bodies = {sequence: json.loads(event["body"]) for sequence, event in feed.events.items()}
        self.sent = [seen for seen in feed.seen if sequence_of(seen)]
        self.issued = {fetch.token: fetch for fetch in history.fetches}
        self.attempts = sorted([*self.sent, *self._without_a_token(history.fetches)], key=lambda seen: seen.start_ms)
        self.carrying, self.tries, self.lines = defaultdict(list), defaultdict(list), defaultdict(list)
        for seen in self.attempts:
            self.lines[self._line_of(seen)].append(seen)
            for sequence in seen.members:
                self.carrying[sequence] += [seen] * seen.arrived
                self.tries[sequence] += [seen] * (accepted(seen) or sequence == sequence_of(seen))
        self.original = {event["key"]: sequence for sequence, event in feed.events.items() if event["key"]}
        self.first = {body["data"]: sequence for sequence, body in sorted(self.bodies.items(), reverse=True)}
        """By data: the sequence under which it was first recorded."""

    def _without_a_token(self, fetches):
        """The attempts that a failed fetch stood for. Only the table can say whose they were."""
        clients = {each.client for each in self.feed.settings}
        failed = {(f.start_ms, f.end_ms): f.sender for f in fetches if f.client in clients and not f.token}
        for event in self.feed.events.values():
            for number, attempt in enumerate(event["attempts"], 1):
                times = attempt.start_ms, attempt.start_ms + attempt.duration_ms
                if times in failed and str(attempt.answer).startswith("token endpoint"):
                    headers = {"X-Hookline-Event-Type": "", "X-Hookline-Delivery-Attempt": number}
                    url = self.feed.settings_at(attempt.start_ms).url
                    yield Seen(*times, url, headers, event["body"], None, None, failed[times], arrived=False)

    # What staff did

    def _actions(self, *names):
        return [action for action in self.actions if action.name in names]

    def _confirmed(self, *names):
        """Those that surely took effect on this feed, and not on a namesake."""
        timely = (a for a in self._actions(*names) if self._aim(a).created_ms < a.start_ms < self.feed.deleted_ms)
        return [action for action in timely if action.confirmed]

    def _touches(self, from_ms, to_ms):
        return [each for each in self.feed.touches if each.landed_ms >= from_ms and each.from_ms <= to_ms]

    def _is_inherited(self, action):
        return action.integration != self.feed.id

    def _aim(self, action):
        """What was done to a main integration bears on an endpoint that is added later."""
        return self.main if self._is_inherited(action) else self.feed

    @property
    def _most_parallel(self):
        return max(each.policy["parallel"] for each in self.feed.settings)

    def _settings(self, from_ms, to_ms):
        """Those that could be read at some time between the two."""
        return self.feed.settings_between(from_ms, to_ms)

    def _settings_for(self, seen):
        """Those under which it may have been claimed."""
        return self._settings(seen.start_ms - CLAIM_MS, seen.start_ms)

    def _resource_of(self, seen):
        return seen.events[0].get("resource")

    def _line_of(self, seen):
        """Requests in one line keep their order, and their waits."""
        order = order_of(self.feed.settings_at(seen.start_ms).policy)
        return {"feed": "all", "resource": (self._resource_of(seen),), "none": sequence_of(seen)}[order]

    def _precedes(self, seen, action):
        return self.feed.events[sequence_of(seen)]["recorded_ms"] < action.start_ms

    def _urls(self, from_ms, to_ms):
        return {each.url for each in self._settings(from_ms, to_ms)}

    def _subscribed(self, published, from_ms, to_ms):
        """Whether the feed took such an event and its main one admitted it, by each reading between the two times."""
        yield [takes(settings, published) for settings in self._settings(from_ms, to_ms)]
        yield [admits(settings, published) for settings in self.main.settings_between(from_ms, to_ms)]

    def _gets(self, published, from_ms, to_ms):
        return all(map(all, self._subscribed(published, from_ms, to_ms)))

    def _may_get(self, published, from_ms, to_ms):
        return all(map(any, self._subscribed(published, from_ms, to_ms)))

    def _was_wanted(self, event, published, read_ms):
        """An endpoint's append does not depend on its main integration, which was read at `read_ms` or later."""
        mains = self.main.settings_between(read_ms, event["recorded_ms"]) if self.feed.main else [event["settings"]]
        return takes(event["settings"], published) and any(admits(settings, published) for settings in mains)

    def _may_be_erased(self, published):
        return any(action.erases(published) and action.end_ms >= published.at_ms for action in self.feed.actions)

    def _was_erased(self, sequence):
        return self._may_be_erased(self.published[self.bodies[sequence]["data"]])

    def _was_cut_off(self, sequence):
        recorded_ms = self.feed.events[sequence]["recorded_ms"]
        return any(each.status == "disconnected" and each.from_ms >= recorded_ms for each in self.feed.statuses)

    def _is_within(self, sequence, stretch):
        event, body = self.feed.events[sequence], self.bodies[sequence]
        in_time = stretch.since_ms <= event["created_ms"] < (stretch.until_ms or inf)
        return (
            event["key"]
            and in_time
            and stretch.type in (None, body["type"])
            and stretch.resource in (None, body.get("resource"))
        )

    def _is_taken_by(self, run, sequence):
        """Whether a replay may copy it. It takes an event that is published meanwhile, whatever it was asked for."""
        live = sequence > self.feed.last_sequence_at(run.action.start_ms) and self.feed.events[sequence]["key"]
        return live or self._is_within(sequence, run.action.argument)

    # What an answer means

    def _outcome_may_be_lost(self, seen):
        """A sender records an outcome before it goes on, though an unordered one may first fill its lanes."""
        parallel = self.feed.settings_at(seen.start_ms).policy["parallel"]
        went_on = sum(other.sender is seen.sender and other.start_ms >= seen.end_ms for other in self.feed.seen)
        return seen.sender.helpless and went_on <= (0 if parallel == 1 else 2 * parallel)

    def _was_heard(self, seen):
        """Whether its sender surely acted on the answer."""
        until_ms = max(seen.end_ms, seen.sender.ended_ms)
        moved = self._urls(seen.start_ms - CLAIM_MS, until_ms) != {seen.url}
        return not (seen.in_doubt or moved or self._outcome_may_be_lost(seen) or self.feed.deleted_ms < until_ms)

    def _earned_a_repeat(self, seen):
        """A 401 or 403 that was not stored. The check of tokens asks whether it should have been."""
        stored = self.feed.events[sequence_of(seen)]["attempts"]
        return seen.refused_token and all(attempt.start_ms != seen.start_ms for attempt in stored)

    def _is_no_attempt(self, seen):
        return seen.in_doubt or self._earned_a_repeat(seen)

    def _retried(self, seen):
        listed, status = self.policy["retry_statuses"], seen.status
        is_listed = listed == "all" or status in listed
        return status is None or not 400 <= status < 500 or is_listed or (status == 401 and seen.refused_token)

    def _refused(self, seen):
        return not self._retried(seen) and seen.status != 410

    def _fatal(self, seen):
        if accepted(seen) or self._is_no_attempt(seen) or len(seen.members) > 1:
            return False
        return self._refused(seen) or attempt_of(seen) >= self.policy["max_attempts"]

    def _wait_ms(self, seen):
        if accepted(seen) or self._is_no_attempt(seen) or self._fatal(seen) or not self._retried(seen):
            return 0
        if seen.status == 429 and seen.retry_after and self.policy["retry_after_seconds"] != "off":
            return 1000 * sorted([*self.policy["retry_after_seconds"], int(seen.retry_after)])[1]
        ladder = self.policy["retry_waits_seconds"]
        return 1000 * ladder[min(attempt_of(seen), len(ladder)) - 1]

    def _wait_was_ended(self, before, until_ms, of_line=True):
        """By resource, a skip or an erasure ends only the wait of its own line, and never the brake."""
        meanwhile, resource = (before.start_ms - CLAIM_MS, until_ms), self._resource_of(before)
        actions = [each.action for each in self._touches(*meanwhile) if each.action.name in ENDS_WAITS]
        if order_of(self.feed.settings_at(before.start_ms).policy) == "resource":
            about = {
                "erase": lambda action: {each.resource for each in self.published.values() if action.erases(each)},
                "skip": lambda action: {self.bodies.get(action.argument, {}).get("resource")},
            }
            actions = [a for a in actions if a.name not in about or (of_line and resource in about[a.name](a))]
        moved = len({(each.url, order_of(each.policy)) for each in self._settings(*meanwhile)}) > 1
        return bool(actions) or moved or "active" in self.feed.statuses_between(*meanwhile)[1:]

    def _deserved_death(self, sequence):
        """A fatal answer from the URL that was still the feed's when it came, or staff's word."""
        for count, seen in enumerate(self.tries[sequence], 1):
            if self._fatal(seen) and attempt_of(seen) <= count and seen.url in self._urls(seen.end_ms, inf):
                return True
        return any(each.action.name == "skip" and each.action.argument == sequence for each in self.feed.touches)

    def _rank(self, sequence):
        body = self.bodies[sequence]
        return body["occurred_at"], self._origin(sequence), sequence

    def _is_adopted(self, sequence):
        """Whether a sync took it from an audience or from the main feed."""
        action = self.feed.events[sequence]["action"]
        return action and action.name == "sync" and "redelivery_of" not in self.bodies[sequence]

    def _origin(self, sequence):
        """Returns the event that it copies, or itself. A sync and a producer may each bring the same state anew."""
        body = self.bodies[sequence]
        alike = [n for n, each in self.bodies.items() if n <= sequence and each["data"] == body["data"]]
        alike = [n for n in alike if self.bodies[n]["occurred_at"] == body["occurred_at"]]
        return max((n for n in alike if self.feed.events[n]["key"] or self._is_adopted(n)), default=min(alike))

    def _is_covered(self, sequence):
        old = self.bodies[sequence]
        return (
            "window" in old
            and self.feed.settings_at(self.feed.events[sequence]["recorded_ms"]).policy["supersede"]
            and any(
                "window" in new
                and new["resource"] == old["resource"]
                and self._rank(new["sequence"]) > self._rank(sequence)
                and set(days_of(old)) <= set(days_of(new))
                for new in self.bodies.values()
            )
        )
