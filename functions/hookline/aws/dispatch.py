"""Sends wake-ups, timers, jobs, reminders and alerts."""

import hashlib
import json

from botocore.exceptions import ClientError

from hookline.aws.clients import Aws
from hookline.model.feed.feed import Feed
from hookline.model.infrastructure import Infrastructure
from hookline.model.intake.arrivals import Reminder
from hookline.model.names import is_endpoint, main_of
from hookline.model.signals import Alert, Due
from hookline.model.times import format_second_after


class Dispatcher:
    def __init__(self, aws: Aws, infrastructure: Infrastructure, stack: str) -> None:
        self._aws = aws
        self._infrastructure = infrastructure
        self._stack = stack

    def wake(self, integration: str, cause: str, *, in_bulk: bool = False) -> None:
        """Queues a wake-up. SQS drops it if it saw the same `cause` in the last five minutes, served or not."""
        at = self._infrastructure
        self._wake(at.bulk_wakeups_url if in_bulk else at.wakeups_url, integration, cause)

    def wake_slow(self, feed: Feed) -> None:
        """Queues a wake-up on the slow queue. SQS drops repeats until a sender changes the feed's version."""
        url = self._infrastructure.slow_wakeups_url
        self._wake(url, feed.id, f"slow-{feed.version}", failures=feed.streak.failures)

    def start_timer(self, due: Due) -> None:
        name = f"{_short(due.integration)}-{due.name}"
        # Step Functions' Wait state drops fractions of a second, so the time is rounded up.
        timer = {"at": format_second_after(due.at_ms), "id": name, "wakeup": {"integration": due.integration}}
        try:
            self._aws.stepfunctions.start_execution(
                stateMachineArn=self._infrastructure.timer_arn, name=name, input=json.dumps(timer)
            )
        except ClientError as error:
            if error.response["Error"]["Code"] != "ExecutionAlreadyExists":
                raise

    def run_job(self, job: str, group: str, cause: str, stalled_before_ms: int | None = None) -> None:
        stalled = {} if stalled_before_ms is None else {"stalled_before": stalled_before_ms}
        name = hashlib.sha256(f"{job}-{cause}".encode()).hexdigest()
        self._send(self._infrastructure.jobs_url, {"job": job} | stalled, group, name)

    def remind(self, reminder: Reminder, lane: str, name: str) -> None:
        self._send(self._infrastructure.lanes_url, reminder.dump(), lane, name)

    def alert(self, alert: Alert, contact: str | None = None) -> None:
        about = {"integration": alert.integration, "kind": alert.about, "contact": contact}
        self._aws.sns.publish(
            TopicArn=self._infrastructure.alerts_arn,
            Subject=f"Hookline: {alert.headline}"[:99],
            Message=f"{alert.headline}.\n\n{alert.detail}\n\nNext: hookline {alert.command} --stack {self._stack}\n",
            MessageAttributes={
                name: {"DataType": "String", "StringValue": text} for name, text in about.items() if text
            },
        )

    def _wake(self, queue_url: str, integration: str, cause: str, **more: int) -> None:
        """A partner's endpoints share one message group, so together they never have more than one of its senders."""
        self._send(queue_url, {"integration": integration, **more}, main_of(integration), f"{integration}-{cause}")

    def _send(self, queue_url: str, body: object, group: str, name: str) -> None:
        """Sends a message to a FIFO queue, which drops it if it has lately seen one of the same `name`."""
        self._aws.sqs.send_message(
            QueueUrl=queue_url, MessageBody=json.dumps(body), MessageGroupId=group, MessageDeduplicationId=name
        )


def _short(integration: str) -> str:
    """Returns the id, or for an endpoint a hash that fits an execution's 80-character name. No id begins with `_`."""
    return f"_{hashlib.sha256(integration.encode()).hexdigest()[:40]}" if is_endpoint(integration) else integration
