"""What the sweeper keeps in each feed's directory entry, and what the audit has found."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

from hookline.model.feed.findings import Fault, Finding, Position, Progress
from hookline.model.signals import dump_signals
from hookline.model.times import DAY_MS
from hookline.store.codec import ttl
from hookline.store.schema import MIGRATIONS, Partition
from hookline.store.table import Item, Key, Put, Store, Update, Write

FINDING_LIFETIME_MS = 7 * DAY_MS


@dataclass(frozen=True, slots=True)
class Listing:
    id: str
    audited: Progress | None
    rested_ms: int | None
    """When the sweeper first took the feed's marks off. From then on, the feed is at rest whenever it has no mark."""
    needs_migration: bool = False


class AuditStore(Store):
    def listings(self) -> Iterator[Listing]:
        for item in self._table.all(Partition.DIRECTORY):
            audited = _read_progress(*item["audit"]) if "audit" in item else None
            yield Listing(item["sk"], audited, item.get("rested"), item.get("migrated", 0) < MIGRATIONS)

    def save_rest(self, integration: str, rested_ms: int | None) -> Write:
        return Update((Partition.DIRECTORY, integration), {"rested": rested_ms}, {"pk": Partition.DIRECTORY})

    def save_progress(self, integration: str, progress: Progress) -> Write:
        return Update((Partition.DIRECTORY, integration), {"audit": astuple(progress)}, {"pk": Partition.DIRECTORY})

    def findings(self, after: str | None, now_ms: int) -> Iterator[tuple[str, Finding]]:
        """Yields each unexpired finding, with the value of `after` that continues the listing behind it."""
        items = (item for page in self._table.pages(Partition.FINDINGS, after=after) for item in page)
        return ((item["sk"], _read_finding(item)) for item in items if now_ms < item["ttl"] * 1000)

    def knows(self, finding: Finding) -> bool:
        return self._table.get(_key(finding), only=("v",)) is not None

    def add(self, finding: Finding, *, alert: bool) -> Write:
        values = {
            "fault": finding.fault.value,
            "through": finding.through,
            "found": finding.found_ms,
            "ttl": ttl(finding.found_ms + FINDING_LIFETIME_MS),
            "signal": dump_signals([finding.as_alert()]) if alert else None,
        }
        return Put(_key(finding), values)


def _key(finding: Finding) -> Key:
    return Partition.FINDINGS, f"{finding.integration}/{finding.created_ms}/{finding.sequence:016d}/{finding.fault}"


def _read_finding(item: Item) -> Finding:
    integration, created_ms, sequence, _ = item["sk"].split("/")
    fault = Fault(item["fault"])
    return Finding(integration, int(created_ms), fault, int(sequence), item["through"], item["found"])


def _read_progress(
    created_ms: int, at_ms: int, cancelled_through: int, seen: tuple[int, int], ended: tuple[int, int], counted: int = 0
) -> Progress:
    return Progress(created_ms, at_ms, cancelled_through, Position(*seen), Position(*ended), counted)
