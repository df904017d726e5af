"""What Hookline does with queue messages besides sending them: putting them off, and bringing dead ones back."""

import json
from collections.abc import Iterator
from typing import Any

from botocore.exceptions import ClientError

from hookline.aws.clients import Aws

_RECEIVED = "received"


class Queues:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws

    def offer_again(self, queue_url: str, receipt: str, after_seconds: int) -> None:
        self._aws.sqs.change_message_visibility(
            QueueUrl=queue_url, ReceiptHandle=receipt, VisibilityTimeout=after_seconds
        )

    def holds_any(self, queue_url: str) -> bool:
        """Returns whether SQS counts any visible message in the queue. Unlike `drain`, this does not wait."""
        answer = self._aws.sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=["ApproximateNumberOfMessages"])
        return answer["Attributes"]["ApproximateNumberOfMessages"] != "0"

    def drain_events(self, queue_url: str) -> Iterator[tuple[str, int]]:
        """Drains one batch, and yields each message's text with the time when it first reached a queue."""
        return ((message["Body"], int(_first_arrival(message))) for message in self.drain(queue_url))

    def drain(self, queue_url: str) -> Iterator[Any]:
        """Yields one batch of messages, and deletes each once the caller has dealt with it."""
        answer = self._aws.sqs.receive_message(
            QueueUrl=queue_url,
            MaxNumberOfMessages=10,
            WaitTimeSeconds=1,  # A short poll asks only some of SQS's servers, and may miss messages.
            MessageSystemAttributeNames=["MessageGroupId", "SentTimestamp"],
            MessageAttributeNames=[_RECEIVED],
        )
        for message in answer.get("Messages", []):
            yield message
            self._aws.sqs.delete_message(QueueUrl=queue_url, ReceiptHandle=message["ReceiptHandle"])

    def send_back(self, queue_url: str, message: Any) -> None:
        group = message.get("Attributes", {}).get("MessageGroupId")
        fifo = {"MessageGroupId": group, "MessageDeduplicationId": message["MessageId"]} if group else {}
        # The message keeps its first time of arrival, which decides whether an erasure covers it.
        kept: Any = {_RECEIVED: {"DataType": "Number", "StringValue": _first_arrival(message)}}
        self._aws.sqs.send_message(QueueUrl=queue_url, MessageBody=message["Body"], MessageAttributes=kept, **fifo)

    def records_given_up(self, failure: str) -> list[Any] | None:
        """Returns the stream records that a failure notice points to, or None if the stream has dropped them."""
        batch = json.loads(failure)["DDBStreamBatchInfo"]
        try:
            return list(self._records(batch))
        except ClientError as error:
            if error.response["Error"]["Code"] not in ("TrimmedDataAccessException", "ResourceNotFoundException"):
                raise
            return None

    def _records(self, batch: dict[str, Any]) -> Iterator[Any]:
        last = int(batch["endSequenceNumber"])
        position = self._aws.streams.get_shard_iterator(
            StreamArn=batch["streamArn"],
            ShardId=batch["shardId"],
            ShardIteratorType="AT_SEQUENCE_NUMBER",
            SequenceNumber=batch["startSequenceNumber"],
        )["ShardIterator"]
        while position:
            answer = self._aws.streams.get_records(ShardIterator=position)
            for record in answer["Records"]:
                yield record
                if int(record["dynamodb"]["SequenceNumber"]) >= last:
                    return
            position = answer.get("NextShardIterator")


def received_ms(record: Any) -> int:
    """Returns when the message in a Lambda record first reached the queue, even if it was redriven since."""
    first = record.get("messageAttributes", {}).get(_RECEIVED)
    return int(first["stringValue"] if first else record["attributes"]["SentTimestamp"])


def _first_arrival(message: Any) -> str:
    first = message.get("MessageAttributes", {}).get(_RECEIVED)
    return str(first["StringValue"] if first else message["Attributes"]["SentTimestamp"])
