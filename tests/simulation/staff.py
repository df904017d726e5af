"""Staff, who give any command at the worst moment, and then give it again."""

from contextlib import suppress
from itertools import count

from botocore.exceptions import ClientError

from hookline.integrations import lifecycle
from hookline.model.errors import HooklineError
from hookline.store.dynamo import DynamoError
from tests.simulation.commands import API_TIMEOUT_MS, Commands
from tests.simulation.fittings import (
    MAIN_OPTIONS,
    OPTIONS,
    OTHER_TYPES,
    OVERLAPS_SECONDS,
    STATE_TYPE,
    SUBJECTS,
    TYPES,
    oauth_client,
)
from tests.simulation.history import Action, Erasing, Refit, Resending, Rotation, Row, Stretch
from tests.simulation.portal import EQUIVALENTS, Portal
from tests.support.doubles import Crash

_MOST_PLANNED = 24
"""Commands stall, and each stall draws more of them. A few runs would take most of the time."""
_MOST_REPEATS = 12
"""Replays that compete refuse each other, and so would draw repeats without end."""
RATES = (0.1, 0.5, 2, 50)
_ENDPOINTS = ("a", "b")
_REACH_ENDPOINTS = ("hold", "resume", "disconnect", "delete", "erase")


def _order(policy):
    return policy["ordered"], policy.get("order_by", "feed")


def _endpoints(partner):
    return [f"{partner}.{name}" for name in _ENDPOINTS]


class Staff:
    def __init__(self, run):
        self._rng, self._clock, self._rt = run.rng, run.clock, run.rt
        self._history, self._faults, self._span_ms = run.history, run.faults, run.span_ms
        self._theme, self._mode, self._publish = run.theme, run.mode, run.producers.publish
        self._numbers, self._planned, self._repeats = count(), count(), count()
        self._policies, self._portal = {}, Portal(run)
        self._commands = Commands(run, self._portal)

    def add_partner(self, partner):
        policies, endpoints = self._draw_policies(), _endpoints(partner)
        for integration in (partner, *endpoints):
            self._history.actions[integration], self._policies[integration] = [], policies
        self._commands.create(partner, self._draw_row(partner))
        if self._rng.random() < self._theme.endpoint_share:
            self._commands.create(endpoints[0], self._draw_row(endpoints[0]))

    def plan(self, at_ms, integration=None):
        if next(self._planned) >= _MOST_PLANNED:
            return
        rng, name = self._rng, self._rng.choice(self._theme.commands)
        integration = self._draw_target(integration or rng.choice(self._history.feeds).id, name)
        self._clock.at(at_ms, lambda: self.act(integration, name))
        if name in ("hold", "disconnect") and rng.random() < 0.6:
            self._clock.at(at_ms + rng.randint(0, self._span_ms // 5), lambda: self.act(integration, "resume"))
        if name in ("rotate_secret", "roll_secret") and rng.random() < 0.5:
            self._clock.at(at_ms + rng.randint(0, 6000), lambda: self.act(integration, name))
        if name == "revoke_links":
            self._clock.at(at_ms + rng.randint(0, 6000), lambda: self.act(integration, "make_link"))
        for after_ms in (6000, 12_000, 30_000) if name == "delete" else ():
            again_ms = at_ms + rng.randint(0, after_ms)
            self._clock.at(again_ms, lambda: self.act(integration, "create"))
            self._clock.at(again_ms + rng.randint(0, 1000), self._publish)

    def act(self, integration, name, argument=None):
        argument = self._draw_argument(integration, name) if argument is None else argument
        link = self._portal.draw_link(integration.partition(".")[0]) if name in EQUIVALENTS else None
        known_as = "create" if name == "add_endpoint" else EQUIVALENTS.get(name, name)
        action = Action(integration, known_as, argument, self._clock.now_ms(), link)
        for each in self._reached_by(action):
            self._history.actions[each].append(action)
        self._faults.counts["change by a partner" if link else "staff action, of any timing"] += 1

        def work():
            with suppress(Crash, HooklineError, ClientError, DynamoError):
                if link:
                    self._portal.change(name, action)
                elif hasattr(self._commands, known_as):
                    getattr(self._commands, known_as)(integration, argument)
                else:
                    getattr(lifecycle, name)(self._rt, integration)
                action.confirmed = True
            action.returned_ms = self._clock.now_ms()
            if name == "replay" and not action.confirmed and self._goes_again("replay that is taken up again"):
                self.act(integration, name, argument)

        action.task = self._clock.spawn(work, deadline_ms=self._clock.now_ms() + API_TIMEOUT_MS)
        action.task.role, action.task.action = "command", action
        if self._goes_again("repeated command"):
            later_ms = self._rng.choice([0, 200, 5000])
            self._clock.at(self._clock.now_ms() + later_ms, lambda: self.act(integration, name, argument))

    def _goes_again(self, fault):
        return self._faults.happens(fault) and next(self._repeats) < _MOST_REPEATS

    def _reached_by(self, action):
        if action.name == "erase" and not action.argument.integration:
            return list(self._policies)
        reaches = action.name in _REACH_ENDPOINTS and "." not in action.integration
        return [action.integration, *_endpoints(action.integration) * reaches]

    def _draw_target(self, near, name):
        partner = near.partition(".")[0]
        if name in ("add_endpoint", "add", "remove"):
            return self._rng.choice(_endpoints(partner))
        return partner if name == "revoke_links" or (name in _REACH_ENDPOINTS and self._rng.random() < 0.4) else near

    def _draw_policies(self):
        """Two that differ in their order, and are alike in what an answer means."""
        rng, step = self._rng, max(self._span_ms // 20_000, 1)
        ordered_first = rng.random() < self._theme.ordered_share + (self._mode != "one at a time") * 0.3
        shared = {
            "extends": "ordered" if ordered_first else "unordered",
            "retry_waits_seconds": [step * wait for wait in rng.choice([(1, 3), (4, 8, 20)])],
            "rate_per_second": rng.choice(RATES) if rng.random() < 0.25 else "off",
            "max_attempts": rng.randint(2, 5),
            "ping_every_seconds": 4 * step,
            "pause_after_refusals": rng.choice(["off", "off", "off", 1, 2]),
            "keep_response_bytes": rng.choice([0, 200]),
        }
        if ordered_first and rng.random() < 0.6:
            shared["check_after_refusals"] = rng.choice([1, 2, 2, "off"])
        if ordered_first or rng.random() < 0.2:
            shared |= {"pause_after_failures": rng.randint(2, 4), "pause_after_seconds": rng.choice([0, 3 * step])}
        ordered = shared | {"ordered": True, "parallel": 1, "supersede": rng.random() < 0.85}
        unordered = shared | {"ordered": False, "parallel": rng.choice([1, 3, 8]), "supersede": rng.random() < 0.25}
        if self._mode == "batches":
            ordered |= {"batch_size": rng.choice([2, 4, 50]), "batch_bytes": rng.choice([100, 700, 9999, 9999, 9999])}
        elif self._mode == "by resource":
            other, ordered = ordered, ordered | {"order_by": "resource", "parallel": rng.choice([1, 2, 2, 3, 8])}
            unordered = rng.choice([unordered, other])
        return [ordered, unordered] if ordered_first else [unordered, ordered]

    def _draw_fittings(self, integration, share):
        options = OPTIONS if "." in integration else MAIN_OPTIONS
        return {name: self._rng.choice(values) for name, values in options.items() if self._rng.random() < share}

    def _draw_client(self):
        return oauth_client(next(self._numbers)) if self._rng.random() < self._theme.oauth_share else None

    def _draw_row(self, integration):
        options = {"policy": self._policies[integration][0], "dialect": "full", "oauth": self._draw_client()}
        options |= self._draw_fittings(integration, share=0.2)
        options["audiences"] = ["all"] * ("." not in integration) + ["some"] * (self._rng.random() < 0.3)
        if "event_types" in options:  # So that none is refused.
            main = self._history.latest(integration.partition(".")[0]) if "." in integration else None
            allowed = main.settings[-1].allowed_types if main else options.get("allowed_types")
            options["event_types"] = options["event_types"] if list(allowed or "*") == ["*"] else list(allowed)
        return Row(next(self._numbers), options, force=False)

    def _draw_stretch(self, feed):
        rng, times_ms = self._rng, [0, *(event["created_ms"] for event in feed.events.values())]
        since_ms = rng.choice([0, rng.choice(times_ms)])
        until_ms = rng.choice([each + 1 for each in times_ms if each >= since_ms]) if rng.random() < 0.25 else None
        narrowed = (
            until_ms,
            rng.choice([STATE_TYPE, *OTHER_TYPES]) if rng.random() < 0.25 else None,
            rng.choice([None, None, "a"]),
        )
        how = rng.choice([(False, False), (False, False), (True, False), (False, True)])
        return Stretch(str(next(self._numbers)), since_ms, *narrowed, *how)

    def _draw_argument(self, integration, name):
        if name in ("add_endpoint", "create"):
            return self._draw_row(integration)
        if name in ("add", "change_url", "edit_url"):
            return next(self._numbers)
        if name == "remove":  # Perhaps of one that was never added.
            return None
        rng, feed = self._rng, self._history.latest(integration)
        present = feed.settings[-1].policy
        match name:
            case "skip":
                return rng.choice([sequence for seen in feed.seen[-1:] for sequence in seen.members[:2]] or [1])
            case "redeliver" | "redeliver_dead":
                sequence = rng.choice([sequence for seen in feed.seen[-6:] for sequence in seen.members[:2]] or [1])
                return Resending(sequence if name == "redeliver" else None, rng.random() < 0.7, rng.random() < 0.25)
            case "rotate_secret" | "roll_secret":
                return Rotation(next(self._numbers), rng.choice(OVERLAPS_SECONDS))
            case "import_row":
                row = self._draw_row(integration)
                options = row.options | {"event_types": rng.choice(TYPES)}
                return Row(rng.choice([feed.number, row.number]), options, force=rng.random() < 0.25)
            case "erase":
                label = (rng.choice(SUBJECTS), True) if rng.random() < 0.35 else (rng.choice("aab"), False)
                return Erasing(*label, rng.choice([None, integration]))
            case "replay":
                return self._draw_stretch(feed)
            case "change_policy":
                return next(policy for policy in self._policies[integration] if _order(policy) != _order(present))
            case "tune_policy":
                policy = next(policy for policy in self._policies[integration] if _order(policy) == _order(present))
                sizes = [1, 3, 50] if _order(policy) == (True, "feed") else [1]
                return policy | {"batch_size": rng.choice(sizes), "rate_per_second": rng.choice(["off", *RATES])}
            case "refit":
                access = rng.choice([{}, {"oauth": self._draw_client()}])
                access |= {"headers": rng.choice([{}, {"X-Pass": "word"}])} if rng.random() < 0.15 else {}
                return Refit(self._draw_fittings(integration, share=0.3) | access, force=rng.random() < 0.8)
            case "edit_types":
                return rng.choice(TYPES)
            case "move":
                return rng.choice([(["all"], ["some"]), (["some"], ["all"]), ([], ["all"]), (["all", "some"], [])])
        return None
