"""Background jobs. An item exists for as long as its job is unfinished."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from hookline.model.jobs import (
    Cancel,
    Expire,
    FanOut,
    Job,
    Purge,
    Recheck,
    Repair,
    Stamp,
    StoredJob,
    fan_out_group,
    job_group,
)
from hookline.model.signals import Work, dump_signals
from hookline.model.times import DAY_MS
from hookline.store.codec import content_values, read_content, received_of, ttl
from hookline.store.dynamo import Refused
from hookline.store.schema import Partition
from hookline.store.table import Delete, Expect, Item, Put, Table, Update, Write

_MAX_PAGES = 4
"""Megabytes of fan-outs that are looked through, where a part of them will do."""


class JobStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, job_id: str) -> Job | None:
        item = self._table.get((Partition.JOBS, job_id))
        return _read_job(item) if item else None

    def unfinished(self, group: str | None = None) -> Iterator[StoredJob]:
        between = None if group is None else _under(group)
        for item in self._table.all(Partition.JOBS, between=between, only=("touched", "queued", "audience")):
            yield StoredJob(item["sk"], item["touched"], _queued_ms(item), item.get("audience"))

    def fan_outs(self) -> Iterator[FanOut]:
        return map(_read_fan_out, self._table.all(Partition.JOBS, between=_under("fan-out")))

    def earliest_fan_outs(self, audience: str) -> Iterator[FanOut]:
        return map(_read_fan_out, sorted(self._some_fan_outs(audience), key=_order_us))

    def fan_outs_to_come(self, audience: str, member: str) -> list[tuple[str, str, int]]:
        """The key and type of each event that has yet to reach a member, and when it was queued."""
        items = self._some_fan_outs(audience, only=("key", "type", "after", "touched", "queued"))
        return [(item["key"], item["type"], _queued_ms(item)) for item in items if item.get("after", "") < member]

    def waiting_audiences(self) -> set[str]:
        pages = self._table.pages(Partition.JOBS, between=_under("fan-out"), only=("audience",))
        return {item["audience"] for page in islice(pages, _MAX_PAGES) for item in page}

    def cancelling(self, integration: str) -> bool:
        return self._any_in(f"cancel/{integration}")

    def stamping(self, integration: str) -> bool:
        return self._any_in(f"stamp/{integration}")

    def start(self, job: Job, now_ms: int, expect: Expect | None = None) -> Write:
        return Put((Partition.JOBS, job.id), _progress(job, now_ms, signal=True) | _values(job, now_ms), expect or {})

    def leave_to_sweeper(self, job: Recheck, now_ms: int) -> Write:
        """With no signal it starts two minutes later, when every function that is running now has ended."""
        return Put((Partition.JOBS, job.id), _progress(job, now_ms, signal=False) | _values(job, now_ms))

    def save_progress(self, job: Job, now_ms: int, *, signal: bool) -> Write:
        return Update((Partition.JOBS, job.id), _progress(job, now_ms, signal=signal), _still(job))

    def signal(self, job: StoredJob, now_ms: int) -> Write:
        values = {"touched": now_ms, "signal": _signal(job.id)}
        return Update((Partition.JOBS, job.id), values, {"touched": job.touched_ms})

    def finish(self, job: Repair) -> Write:
        return Delete((Partition.JOBS, job.id))

    def drop(self, job: Job) -> bool:
        """False if it was gone already."""
        try:
            self._table.write(Delete((Partition.JOBS, job.id), _still(job)))
        except Refused:
            return False
        return True

    def signal_again(self, token: str, signals: str, now_ms: int) -> Write:
        """Puts signals that the relay gave up on back into the stream."""
        return Put((f"{Partition.SIGNAL}{token}", "-"), {"signal": signals, "ttl": ttl(now_ms + DAY_MS)})

    def _some_fan_outs(self, audience: str, only: Sequence[str] = ()) -> Iterator[Item]:
        pages = self._table.pages(Partition.JOBS, between=_under(fan_out_group(audience)), only=only)
        return chain.from_iterable(islice(pages, _MAX_PAGES))

    def _any_in(self, group: str) -> bool:
        return any(self._table.pages(Partition.JOBS, between=_under(group), size=1, only=("v",)))


def _under(prefix: str) -> tuple[str, str]:
    return f"{prefix}/", f"{prefix}0"


def _still(job: Job) -> Expect:
    """That the stored job is this one, and no later one under the same id."""
    match job:
        case FanOut():  # After an erasure, a later event may have the same key.
            return {"pk": Partition.JOBS, "received": received_of(job.content)}
        case Stamp():
            return {"pk": Partition.JOBS, "queued": job.queued_ms}
    return {"pk": Partition.JOBS}


def _progress(job: Job, now_ms: int, *, signal: bool) -> Item:
    after = None if isinstance(job, Repair) else job.after
    return {"touched": now_ms, "signal": _signal(job.id) if signal else None, "after": after}


def _signal(job_id: str) -> str:
    return dump_signals([Work(job_id, job_group(job_id))])


def _queued_ms(item: Item) -> int:
    """Only some kinds of job note it, and none that an earlier release stored."""
    return int(item.get("queued") or item["touched"])


def _values(job: Job, now_ms: int) -> Item:
    match job:
        case FanOut():
            values = {"audience": job.audience, "key": job.key, "queued": now_ms, "order": job.order_us}
            return values | content_values(job.content)
        case Repair():
            return {"integration": job.integration, "topic": job.topic}
        case Cancel():
            return {"integration": job.integration, "created": job.created_ms, "through": job.through}
        case Stamp():
            reach = {"began_after": job.after, "through": job.through}
            return {"integration": job.integration, "created": job.created_ms, "queued": now_ms} | reach
        case Purge():
            return {"integration": job.integration, "created": job.created_ms}
        case Recheck():
            return {"minute": job.minute}
        case Expire():
            return {"integration": job.integration}


def _read_fan_out(item: Item) -> FanOut:
    return FanOut(item["audience"], item["key"], read_content(item), item.get("after"), _order_us(item))


def _order_us(item: Item) -> int:
    return int(item["order" if "order" in item else "occurred"])


def _read_job(item: Item) -> Job:
    match item["sk"].partition("/")[0]:
        case "fan-out":
            return _read_fan_out(item)
        case "repair":
            return Repair(item["integration"], item["topic"])
        case "cancel":
            return Cancel(item["integration"], item["after"], item["through"], item.get("created"))
        case "stamp":
            reach = item["after"], item["through"], item["began_after"]
            return Stamp(item["integration"], item["created"], *reach, item["queued"])
        case "purge":
            return Purge(item["integration"], item["created"], item.get("after"))
        case "recheck":
            return Recheck(item["minute"], item.get("after"))
        case "expire":
            return Expire(item["integration"], item.get("after"))
    raise KeyError(item["sk"])
