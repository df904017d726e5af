"""Events that ingest refused, kept whole in S3 because they can outgrow a table item."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from botocore.exceptions import ClientError

from hookline.platform.aws import Aws

_PREFIX = "rejected/"


@dataclass(frozen=True, slots=True)
class Rejected:
    event: str
    """The bus event's text, as it arrived."""
    reason: str
    rejected_ms: int
    received_ms: int

    @property
    def id(self) -> str:
        """From the text, so that a message that SQS repeats is kept once."""
        return hashlib.sha256(self.event.encode(errors="surrogatepass")).hexdigest()[:32]


class RejectedStore:
    def __init__(self, aws: Aws, bucket: str) -> None:
        self._aws = aws
        self._bucket = bucket

    def keep(self, rejected: Rejected) -> None:
        body = json.dumps({"v": 1, **asdict(rejected)}).encode()
        self._aws.s3.put_object(Bucket=self._bucket, Key=_PREFIX + rejected.id, Body=body)

    def drop(self, rejected_id: str) -> None:
        self._aws.s3.delete_object(Bucket=self._bucket, Key=_PREFIX + rejected_id)

    def each(self, after: str | None) -> Iterator[Rejected]:
        """In order of id, fetched one at a time."""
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
                    at_ms = stored["rejected_ms"]
                    yield Rejected(stored["event"], stored["reason"], at_ms, stored.get("received_ms", at_ms))
