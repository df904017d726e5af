"""The bucket of rejected events, which remembers all that it has held."""

import json
from math import inf

from tests.simulation.history import Kept


class Bucket:
    def __init__(self, clock):
        self._clock = clock
        self.bodies = {}
        self.kept = []
        self._held = {}

    def put(self, key, body):
        self.bodies[key] = body
        if key not in self._held:
            stored = json.loads(body)
            event = json.loads(stored["event"])
            detail = event["detail"]
            data = json.loads(detail["data_json"]) if "data_json" in detail else detail["data"]
            content = data, event["detail-type"], detail.get("resource")
            self._held[key] = Kept(content, detail.get("integration"), stored["reason"], self._clock.now_ms(), inf)
            self.kept.append(self._held[key])

    def delete(self, key):
        if self.bodies.pop(key, None):
            self._held.pop(key).until_ms = self._clock.now_ms()
