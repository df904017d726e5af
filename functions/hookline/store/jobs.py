"""Background jobs. An item exists for as long as its job is unfinished."""

from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import islice
from typing import TypeVar

from hookline.model.jobs import KINDS, FanOut, Job, Repair, Stamp, StoredJob, digest, job_group
from hookline.model.signals import Work, dump_signals
from hookline.model.times import DAY_MS
from hookline.store.codec import BLANK, content_values, read_content, ttl
from hookline.store.dynamo import Refused
from hookline.store.schema import Partition
from hookline.store.table import Delete, Expect, Item, Put, Store, Update, Write

_MAX_PAGES = 4
"""The most pages of fan-outs, of 1 MB each, that are read where the caller does not need them all."""
_CANCEL = "cancel/"
"""Formats 1 and 2 stored the stamping of cancelled events under this kind, format 1 without a creation time."""

Kind = TypeVar("Kind", bound=Job)


class JobStore(Store):
    def get(self, job_id: str) -> Job | None:
        item = self._table.get((Partition.JOBS, job_id))
        if item and job_id.startswith(_CANCEL) and "created" not in item:
            settings = self._table.get((Partition.INTEGRATION + item["integration"], "SETTINGS"), only=("created",))
            item["created"] = settings["created"] if settings else 0
        return _read(Stamp if job_id.startswith(_CANCEL) else KINDS[job_id.partition("/")[0]], item) if item else None

    def unfinished(self, group: str | None = None) -> Iterator[StoredJob]:
        between = None if group is None else _under(group)
        for item in self._table.all(Partition.JOBS, between=between, only=("touched", "queued", "audience")):
            yield StoredJob(item["sk"], item["touched"], _queued_ms(item), item.get("audience"))

    def fan_outs(self) -> Iterator[FanOut]:
        return (_read(FanOut, item) for item in self._table.all(Partition.JOBS, between=_under(FanOut.kind)))

    def next_fan_outs(self, audience: str, most: int) -> list[FanOut]:
        """Returns some of the audience's first fan-outs, in order and with none left out."""
        pages = self._table.pages(Partition.JOBS, between=_under(f"{FanOut.kind}/{digest(audience)}"), size=most)
        jobs = [_read(FanOut, item) for item in next(pages, [])]
        if not (jobs and jobs[0].position):
            return [job for job in jobs if not job.position]
        # A job may have landed before an earlier one. If the one just before it is gone, all before it are finished.
        before = replace(jobs[0], position=jobs[0].position - 1, stored_as="")
        if before.position and self._table.get_landed([(Partition.JOBS, before.id)], only=("v",)):
            return self.next_fan_outs(audience, most)
        return [job for position, job in enumerate(jobs, jobs[0].position) if job.position == position]

    def fan_outs_to_come(self, audience: str, member: str) -> list[tuple[str, str, int]]:
        """Returns the key, type and time of queueing of each event that has yet to reach a member."""
        only = ("key", "type", "after", "touched", "queued")
        pages = self._table.pages(Partition.JOBS, between=_under(f"{FanOut.kind}/{digest(audience)}"), only=only)
        items = (item for page in islice(pages, _MAX_PAGES) for item in page if item["key"])
        return [(item["key"], item["type"], _queued_ms(item)) for item in items if item.get("after", "") < member]

    def waiting_audiences(self) -> set[str]:
        pages = self._table.pages(Partition.JOBS, between=_under(FanOut.kind), only=("audience",))
        return {item["audience"] for page in islice(pages, _MAX_PAGES) for item in page}

    def stamping(self, integration: str) -> bool:
        return self._any_in(f"{Stamp.kind}/{integration}") or self._any_in(_CANCEL + integration)

    def start(self, job: Job, now_ms: int, expect: Expect | None = None) -> Write:
        return Put((Partition.JOBS, job.id), _values(job, now_ms) | {"signal": _signal(job.id)}, expect or {})

    def leave_to_sweeper(self, job: Job, from_ms: int) -> Write:
        """Returns a write of a job with no signal. The sweeper starts it, as stalled, two minutes after `from_ms`."""
        return Put((Partition.JOBS, job.id), _values(job, from_ms))

    def save_progress(self, job: Job, now_ms: int, *, signal: bool) -> Write:
        values = {
            "touched": now_ms,
            "signal": _signal(job.id) if signal else None,
            "after": getattr(job, "after", None),
        }
        return Update((Partition.JOBS, job.id), values, _still(job))

    def note_failure(self, job: FanOut, now_ms: int) -> Write:
        return Update((Partition.JOBS, job.id), {"failing": now_ms, "signal": None}, _still(job))

    def erase(self, job: FanOut) -> Write:
        """Returns a write that empties a fan-out. The job itself stays, since a gap would hide the jobs before it."""
        return Update((Partition.JOBS, job.id), BLANK | {"key": "", "signal": None}, _still(job))

    def signal(self, job: StoredJob, now_ms: int) -> Write:
        values = {"touched": now_ms, "signal": _signal(job.id)}
        return Update((Partition.JOBS, job.id), values, {"touched": job.touched_ms})

    def finish(self, job: Repair) -> Write:
        return Delete((Partition.JOBS, job.id))

    def drop(self, job: Job) -> bool:
        """Deletes the job. Returns False if it was gone already, or has been stored afresh."""
        try:
            self._table.write(Delete((Partition.JOBS, job.id), _still(job)))
        except Refused:
            return False
        return True

    def signal_again(self, token: str, signals: str, now_ms: int) -> Write:
        """Returns a write that puts signals which the relay gave up on back into the stream."""
        return Put((f"{Partition.SIGNAL}{token}", "-"), {"signal": signals, "ttl": ttl(now_ms + DAY_MS)})

    def _any_in(self, group: str) -> bool:
        return any(self._table.pages(Partition.JOBS, between=_under(group), size=1, only=("v",)))


def _under(prefix: str) -> tuple[str, str]:
    return f"{prefix}/", f"{prefix}0"


def _still(job: Job) -> Expect:
    """Returns the condition that the stored job is this one, and no later one under the same id."""
    return {"pk": Partition.JOBS, "queued": job.queued_ms}


def _signal(job_id: str) -> str:
    return dump_signals([Work(job_id, job_group(job_id))])


def _queued_ms(item: Item) -> int:
    return int(item.get("queued") or item["touched"])


def _attributes(kind: type[Job]) -> dict[str, str]:
    """Returns the attribute that holds each of a kind's plain fields. It is the field's name without its unit."""
    names = (each.name for each in fields(kind) if each.name not in ("stored_as", "content"))
    return {name: name.removesuffix("_ms") for name in names}


def _values(job: Job, now_ms: int) -> Item:
    values = {attribute: getattr(job, name) for name, attribute in _attributes(type(job)).items()}
    content = content_values(job.content) if isinstance(job, FanOut) else {}
    return values | content | {"queued": now_ms, "touched": now_ms}


def _read(kind: type[Kind], item: Item) -> Kind:
    values = {name: item[attribute] for name, attribute in _attributes(kind).items() if attribute in item}
    if kind is FanOut:
        values["content"] = read_content(item)
    return kind(stored_as=item["sk"], **values)
