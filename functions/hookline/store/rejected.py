"""Events that ingest refused, kept whole in S3 because they can outgrow a table item."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import takewhile

from botocore.exceptions import ClientError

from hookline.aws.clients import Aws
from hookline.aws.clock import Budget
from hookline.model.event import Label
from hookline.model.intake.rejection import stated, stated_labels, stated_time_us

_PREFIX = "rejected/"
_TIMED = "t"
"""The prefix of an id that holds a time. It sorts after the bare hashes that were the ids of formats 1 and 2."""


@dataclass(frozen=True, slots=True)
class Rejected:
    id: str
    event: str
    """The bus event's text, as it arrived."""
    reason: str
    rejected_ms: int
    received_ms: int
    routed: str | None = None
    """What its route made of its target and labels. It is stored because the route may change before an erasure."""

    @classmethod
    def of(cls, event: str, reason: str, rejected_ms: int, received_ms: int, routed: str | None = None) -> "Rejected":
        """Returns the event under an id that sorts by receipt, then stated time. A repeat by SQS gets the same id."""
        digest = hashlib.sha256(event.encode(errors="surrogatepass")).hexdigest()[:16]
        name = f"{_TIMED}{received_ms:013d}-{max(stated_time_us(routed or event), 0):016d}-{digest}"
        return cls(name, event, reason, rejected_ms, received_ms, routed)

    @property
    def integrations(self) -> set[str]:
        return stated(self.routed or self.event, "integration")

    @property
    def labels(self) -> set[Label]:
        return stated_labels(self.routed or self.event)


class RejectedStore:
    def __init__(self, aws: Aws, bucket: str) -> None:
        self._aws = aws
        self._bucket = bucket

    def count(self) -> int:
        """Counts up to 1,000, which is one page of a listing."""
        return self._aws.s3.list_objects_v2(Bucket=self._bucket, Prefix=_PREFIX, MaxKeys=1000)["KeyCount"]

    def keep(self, rejected: Rejected) -> None:
        body = json.dumps({"v": 1, **asdict(rejected)}).encode()
        self._aws.s3.put_object(Bucket=self._bucket, Key=_PREFIX + rejected.id, Body=body)

    def put_in_order(self, keep: Callable[[Rejected], object], budget: Budget) -> bool:
        """Has `keep` store each event of an earlier format under today's id. Returns False if time ran out first."""
        for old in takewhile(lambda each: not each.id.startswith(_TIMED), self.each(None)):
            keep(Rejected.of(old.event, old.reason, old.rejected_ms, old.received_ms))
            self.drop(old.id)
            if budget.spent:
                return False
        return True

    def drop(self, rejected_id: str) -> None:
        self._aws.s3.delete_object(Bucket=self._bucket, Key=_PREFIX + rejected_id)

    def each(self, after: str | None) -> Iterator[Rejected]:
        """Yields the rejected events in order of id, fetching one at a time."""
        pages = self._aws.s3.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=_PREFIX, StartAfter=_PREFIX + (after or "")
        )
        for page in pages:
            for listed in page.get("Contents", []):
                try:
                    stored = json.load(self._aws.s3.get_object(Bucket=self._bucket, Key=listed["Key"])["Body"])
                except ClientError as error:
                    if error.response["Error"]["Code"] != "NoSuchKey":
                        raise
                else:
                    name, at_ms = listed["Key"].removeprefix(_PREFIX), stored["rejected_ms"]
                    times = at_ms, stored.get("received_ms", at_ms)
                    yield Rejected(name, stored["event"], stored["reason"], *times, stored.get("routed"))
