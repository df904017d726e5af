"""Notes each change to the table as it is decided, since erasure, deletion and expiry leave nothing to see later."""

import json
import zlib
from collections import defaultdict
from dataclasses import replace
from math import inf

from hookline.model.names import audience_id
from hookline.store.log import read_event
from hookline.store.table import decode_item
from tests.simulation.history import Attempt, Change, FeedHistory, Replay, Settings, Stored

_AUDIENCES = {audience_id(label): label for label in ("all", "some")}
_OPTIONS = {
    "order_by": "feed",
    "batch_size": 1,
    "batch_bytes": 262_144,
    "rate_per_second": "off",
    "pause_after_refusals": "off",
}


class Journal:
    def __init__(self, history, clock, on_deletion, on_deferral):
        self._history, self._clock, self._on_deletion, self._on_deferral = history, clock, on_deletion, on_deferral
        self._events = {}
        self._payloads = {}
        self._replays = {}
        self._copies = defaultdict(list)
        """By command: what it has recorded since it last stored a replay's progress."""

    def note(self, key, old, new, delays, action):
        kind, _, integration = key[0].partition("#")
        if old == new:
            return
        landed_ms = self._clock.now_ms() + delays.whole_ms
        if key[1] == "SETTINGS":
            self._note_settings(integration, old, new and decode_item(new), landed_ms, action)
        elif key[1] == "FEED" and new:
            self._note_feed(self._history.latest(integration), old or {}, new, landed_ms, action)
        elif key[1] == "COUNTER" and new:
            counted = self._clock.now_ms() + delays.own_ms, int(new["last"]["N"])
            self._history.latest(integration).last_sequences.append(counted)
        elif kind == "AUDIENCE":
            self._note_membership(self._history.latest(key[1]), integration, bool(new), landed_ms, action)
        elif kind == "CHANGES" and new:
            self._history.changes.append((self._clock.now_ms(), action))
        elif kind == "REPLAY" and new:
            self._note_replay(key, decode_item(new), action)
        elif kind == "LOG":
            self._note_event(integration, old, new and decode_item(new), landed_ms, action)
        elif kind == "DEFERRED":
            self._history.deferrals[key[1]] = inf if new else self._clock.now_ms()
            self._on_deferral()
        if (old or {}).get("payload") != (new or {}).get("payload"):
            self._note_payload(key, decode_item(new or {}), landed_ms)

    def _note_settings(self, integration, old, new, landed_ms, action):
        history, now_ms = self._history, self._clock.now_ms()
        if old is None:
            number = int(new["url"].split("/")[3])
            main = history.latest(integration.partition(".")[0]) if "." in integration else None
            created = FeedHistory(integration, number, history.actions[integration], main)
            if namesakes := [each for each in history.feeds if each.id == integration]:
                created.first_sequence = namesakes[-1].first_sequence + len(namesakes[-1].events)
                created.cursor = namesakes[-1].cursor
            history.feeds.append(created)
        feed = history.latest(integration)
        if new is None:
            feed.removed_ms = now_ms
            return
        shape = new.get("id_format", "ulid"), new.get("extra")
        given = new.get("event_types", ("*",))
        subscription = new.get("chosen_types", given), new.get("allowed_types", given), new.get("filter")
        policy, client = _OPTIONS | json.loads(new["policy"]), json.loads(new.get("oauth", "{}")).get("client_id")
        values = policy, new["url"], *shape, *subscription, client, feed.settings[-1].audiences if feed.settings else ()
        feed.settings.append(
            Settings(now_ms, landed_ms, action, *values, new["secret"][::-1].decode(), new.get("headers"))
        )
        if new["deleting"] and feed.deleted_ms > now_ms:
            feed.deleted_ms = now_ms
            self._on_deletion()

    def _note_membership(self, feed, audience, joined, landed_ms, action):
        """The items of one transaction make one change of settings."""
        last, now_ms = feed.settings[-1], self._clock.now_ms()
        if (last.from_ms, last.landed_ms, last.action) == (now_ms, landed_ms, action):
            feed.settings.pop()
        audiences = tuple(sorted({*last.audiences, audience} if joined else {*last.audiences} - {audience}))
        feed.settings.append(replace(last, from_ms=now_ms, landed_ms=landed_ms, action=action, audiences=audiences))

    def _note_feed(self, feed, old, new, landed_ms, action):
        change = Change(self._clock.now_ms(), landed_ms, new["status"]["S"], action)
        feed.statuses += [change] * (new["status"] != old.get("status"))
        feed.touches += [change] * bool(action)
        signals = json.loads(new["signal"]["S"]) if "signal" in new else ()
        feed.alerts += [each["detail"] for each in signals if each.get("about") == "dead"]
        if "receipt" in new:
            _, firsts, lasts = decode_item(new)["receipt"]
            feed.receipted.update(*(range(first, last + 1) for first, last in zip(firsts, lasts, strict=True)))
        feed.leased_until_ms = int(new["lease"]["L"][1]["N"]) if "lease" in new else 0

    def _note_event(self, integration, old, new, landed_ms, action):
        if old and (new is None or new["id"] != old["id"]["S"]):
            self._events[old["id"]["S"]]["gone"] = True
        if new is None:
            return
        if new["id"] not in self._events:
            event, feed = read_event(new), self._history.latest(integration)
            noted = {"body": event.body(), "key": event.key, "recorded_ms": self._clock.now_ms(), "gone": False}
            noted |= {"settings": feed.settings[-1], "created_ms": event.created_ms, "action": action}
            noted["received_ms"] = event.content.received_ms
            noted["data"] = json.loads(noted["body"])["data"]
            self._events[event.id] = feed.events[event.sequence] = noted
            self._copies[action].append(event.sequence)
        if self._events[new["id"]].get("status") != new["status"]:
            self._events[new["id"]]["ended_ms"] = landed_ms
            if new["status"] == "dead" and not action and not new.get("stranded"):
                self._events[new["id"]]["given_up_ms"] = self._clock.now_ms()
        self._events[new["id"]] |= {
            "status": new["status"],
            "erased": "payload" not in new,
            "keeps_answers": "responses" in new,
            "redelivered": "redelivered_as" in new,
            "ttl": new.get("ttl"),
            "attempts": [Attempt(*row) for row in json.loads(new.get("attempts", "[]"))],
        }

    def _note_replay(self, key, progress, action):
        if key not in self._replays or self._replays[key].done_ms or self._replays[key].refused:
            self._replays[key] = Replay(action)
            self._history.latest(action.integration).replays.append(self._replays[key])
        self._replays[key].copies += self._copies.pop(action, [])
        self._replays[key].refused = progress["done"] and not progress.get("caller")
        self._replays[key].done_ms = self._clock.now_ms() if progress["done"] and progress.get("caller") else None

    def _note_payload(self, key, item, landed_ms):
        now_ms, (kind, _, owner) = self._clock.now_ms(), key[0].partition("#")
        if held := self._payloads.pop(key, None):
            held.until_ms = now_ms
        if payload := item.get("payload"):
            feed = self._history.latest(owner) if owner and owner not in _AUDIENCES else None
            data = json.loads(zlib.decompress(payload))["data"]
            audience = _AUDIENCES.get(owner) or item.get("audience")
            self._payloads[key] = Stored(data, feed, kind, now_ms, landed_ms, audience=audience)
            self._history.stored.append(self._payloads[key])
