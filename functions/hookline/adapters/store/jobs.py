"""Background jobs. An item exists for as long as its job is unfinished."""

from collections.abc import Iterator

from hookline.adapters.store.codec import content_values, read_content, ttl
from hookline.adapters.table import Delete, Expect, Item, Put, Table, Write
from hookline.core.jobs import Cancel, FanOut, Job, Purge, Repair, job_group
from hookline.core.signals import Work, dump_signals
from hookline.core.times import DAY_MS

_JOBS = "JOBS"


class JobStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, job_id: str) -> Job | None:
        item = self._table.get((_JOBS, job_id))
        return _read_job(item) if item else None

    def last_touched(self) -> Iterator[tuple[str, int]]:
        return ((item["sk"], item["touched"]) for item in self._table.all(_JOBS, only=("touched",)))

    def about(self, resource: str) -> Iterator[str]:
        return (job_id for _, job_id in self._table.keys_about(resource, _JOBS))

    def start(self, job: Job, now_ms: int, expect: Expect | None = None) -> Write:
        return Put((_JOBS, job.id), _values(job, now_ms, signal=True), expect or {})

    def save_progress(self, job: Job, now_ms: int, *, signal: bool) -> Write:
        return Put((_JOBS, job.id), _values(job, now_ms, signal=signal), {"pk": _JOBS})

    def finish(self, job_id: str) -> Write:
        return Delete((_JOBS, job_id))

    def signal_again(self, token: str, signals: str, now_ms: int) -> Write:
        """Puts signals that the relay gave up on back into the stream."""
        return Put((f"SIGNAL#{token}", "-"), {"signal": signals, "ttl": ttl(now_ms + DAY_MS)})


def _values(job: Job, now_ms: int, *, signal: bool) -> Item:
    values = {"touched": now_ms, "signal": dump_signals([Work(job.id, job_group(job.id))]) if signal else None}
    match job:
        case FanOut():
            return values | {"audience": job.audience, "key": job.key, "after": job.after} | content_values(job.content)
        case Repair():
            return values | {"integration": job.integration, "topic": job.topic}
        case Cancel():
            progress = {"after": job.after, "through": job.through}
            return values | {"integration": job.integration, "created": job.created_ms} | progress
        case Purge():
            return values | {"integration": job.integration, "created": job.created_ms, "after": job.rejected_after}


def _read_job(item: Item) -> Job:
    match item["sk"].partition("/")[0]:
        case "fan-out":
            return FanOut(item["audience"], item["key"], read_content(item), item.get("after"))
        case "repair":
            return Repair(item["integration"], item["topic"])
        case "cancel":
            return Cancel(item["integration"], item["after"], item["through"], item.get("created"))
        case "purge":
            return Purge(item["integration"], item["created"], item.get("after"))
    raise ValueError(f"unknown kind of job: {item['sk']}")
