"""DynamoDB's write limits on a new on-demand table, as buckets that each hold one second's units."""

from collections import Counter

TABLE_UNITS = 4000
KEY_UNITS = 1000
"""For one partition key, in the table or in its index. DynamoDB may split a hot one, but promises no time for that."""


class WriteLimits:
    def __init__(self, clock):
        self._clock = clock
        self._full_ms = {}
        """By bucket: when it will be full again."""
        self.table_units = TABLE_UNITS
        self.throttled = 0

    def admit(self, writes):
        """Takes the units of all the writes or of none. Each is a partition key, its units, and any index key."""
        wanted, now_ms = Counter(), self._clock.now_ms()
        for pk, units, indexed in writes:
            wanted.update({"table": units, ("key", pk): units})
            wanted.update({"index": 1, ("indexed", indexed): 1} if indexed else {})
        full_ms = {
            bucket: max(self._full_ms.get(bucket, 0), now_ms)
            + 1000 * units / (self.table_units if bucket in ("table", "index") else KEY_UNITS)
            for bucket, units in wanted.items()
        }
        # A write that is larger than a bucket goes once that is full, as DynamoDB's burst capacity lets it.
        if any(at_ms > now_ms + 1000 and self._full_ms.get(bucket, 0) > now_ms for bucket, at_ms in full_ms.items()):
            self.throttled += 1
            return False
        self._full_ms |= full_ms
        return True
