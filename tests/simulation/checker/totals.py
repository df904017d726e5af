"""What a report promises: each day's figures are those of the events that were recorded on it."""

from collections import Counter, defaultdict
from math import ceil

from tests.simulation.checker.facts import Facts

_DAY_MS = 86_400_000
_COUNTS = ("recorded", "delivered", "first_attempt", "dead", "superseded", "cancelled", "pending", "resent")


class TotalsJudge(Facts):
    def totals(self):
        """The counts are exact through crashes, late answers, erasure and expiry, and the latencies within a tenth."""
        for rows, events in self.feed.reports:
            counts, latencies_ms = defaultdict(Counter), defaultdict(list)
            for event in events:
                day = event["created_ms"] // _DAY_MS
                counts[day].update(["recorded", event["status"]] if event["key"] else ["resent"])
                for number, attempt in enumerate(event["attempts"] if event["key"] else ()):
                    if attempt.answer in (200, 204):
                        counts[day]["first_attempt"] += number == 0
                        latencies_ms[day].append(attempt.start_ms + attempt.duration_ms - event["received_ms"])
            for day in counts.keys() | rows.keys():
                yield from _differences(rows.get(day), counts[day], sorted(latencies_ms[day]))


def _differences(row, counts, latencies_ms):
    reported, true = ({name: each[name] for name in _COUNTS} for each in (row or Counter(), counts))
    if _merged(reported) != _merged(true) or reported["superseded"] < true["superseded"]:
        yield f"a day was reported as {reported}, and was {true}"
    for percent in (50, 95) if row and latencies_ms else ():
        true_ms, reported_ms = latencies_ms[ceil(len(latencies_ms) * percent / 100) - 1], row[f"latency_p{percent}_ms"]
        if abs((reported_ms or 0) - true_ms) > true_ms / 10:
            yield f"a day's p{percent} was reported as {reported_ms} ms, and was {true_ms} ms"


def _merged(counts):
    """In a held feed, an event may be superseded though no sender has come to stamp it. A report knows that."""
    return counts | {"pending": counts["pending"] + counts["superseded"], "superseded": 0}
