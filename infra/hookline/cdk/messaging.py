"""The queues and the timer. Queued messages and running timers survive upgrades, so these ids must not change."""

from typing import Any

from aws_cdk import Duration
from aws_cdk import aws_sqs as sqs
from aws_cdk import aws_stepfunctions as sfn
from aws_cdk import aws_stepfunctions_tasks as tasks
from constructs import Construct

from hookline.cdk.findings import X_RAY, accept_role_dependency, acknowledge, acknowledge_wildcard
from hookline.model.infrastructure import (
    LANE_MAX_RECEIVES,
    LANE_VISIBILITY_SECONDS,
    WAKEUP_MAX_RECEIVES,
    WAKEUP_VISIBILITY_SECONDS,
)

CONSUMER_TIMEOUT = Duration.seconds(45)
"""The timeout covers a sender's 10-second slice, one more attempt of up to 30 seconds, and its writes."""

# With the handlers' doubling delays, a fault must last about half an hour before a message is dead-lettered.
_MAX_RECEIVES = 12
_VISIBILITY_SECONDS = 6 * CONSUMER_TIMEOUT.to_seconds()


class Messaging(Construct):
    def __init__(self, scope: Construct, id: str, *, tls_only: bool, slow_queue: bool, tracing: bool) -> None:
        super().__init__(scope, id)
        self._tls_only = tls_only
        self.intake_dead = self._queue("IntakeDead")
        self.wakeups_dead = self._queue("WakeupsDead", fifo=True)
        self.jobs_dead = self._queue("JobsDead", fifo=True)
        self.relay_dead = self._queue("RelayDead")
        acknowledge(self.relay_dead, "SQS3", "This is the relay's failure destination, itself a dead-letter queue.")
        self.lanes_dead = self._queue("LanesDead", fifo=True)
        for_ingest: dict[str, Any] = {"hidden_seconds": LANE_VISIBILITY_SECONDS, "receives": LANE_MAX_RECEIVES}
        # A bus rule gives no deduplication id, so the lanes must take it from the content.
        self.lanes = self._queue("Lanes", fifo=True, by_content=True, dead=self.lanes_dead, **for_ingest)
        self.intake = self._queue("Intake", dead=self.intake_dead, **for_ingest)
        self.wakeups = self._wakeup_queue("Wakeups")
        # These two queues' dead letters are redriven to the usual queue, which passes a slow feed's on again.
        self.bulk_wakeups = self._wakeup_queue("BulkWakeups")
        self.slow_wakeups = self._wakeup_queue("SlowWakeups") if slow_queue else None
        self.jobs = self._queue("Jobs", fifo=True, dead=self.jobs_dead)
        self.timer = self._timer(tracing=tracing)

    @property
    def dead_letter_queues(self) -> dict[str, sqs.Queue]:
        return {
            "Lanes": self.lanes_dead,
            "Intake": self.intake_dead,
            "Wakeups": self.wakeups_dead,
            "Jobs": self.jobs_dead,
            "Relay": self.relay_dead,
        }

    def _wakeup_queue(self, id: str) -> sqs.Queue:
        return self._queue(
            id,
            fifo=True,
            dead=self.wakeups_dead,
            hidden_seconds=WAKEUP_VISIBILITY_SECONDS,
            receives=WAKEUP_MAX_RECEIVES,
        )

    def _queue(
        self,
        id: str,
        *,
        fifo: bool = False,
        by_content: bool = False,
        dead: sqs.Queue | None = None,
        hidden_seconds: float = _VISIBILITY_SECONDS,
        receives: int = _MAX_RECEIVES,
    ) -> sqs.Queue:
        return sqs.Queue(
            self,
            id,
            fifo=fifo or None,
            content_based_deduplication=by_content or None,
            deduplication_scope=sqs.DeduplicationScope.MESSAGE_GROUP if fifo else None,
            fifo_throughput_limit=sqs.FifoThroughputLimit.PER_MESSAGE_GROUP_ID if fifo else None,
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=self._tls_only,
            retention_period=Duration.days(14),
            visibility_timeout=Duration.seconds(hidden_seconds) if dead else None,
            dead_letter_queue=sqs.DeadLetterQueue(queue=dead, max_receive_count=receives) if dead else None,
        )

    def _timer(self, *, tracing: bool) -> sfn.StateMachine:
        wait = sfn.Wait(self, "Wait", time=sfn.WaitTime.timestamp_path("$.at"))
        # The group is the partner's id, which ends at the dot if the feed is a further endpoint's.
        partner = sfn.JsonPath.array_get_item(
            sfn.JsonPath.string_split(sfn.JsonPath.string_at("$.wakeup.integration"), "."), 0
        )
        wake = tasks.SqsSendMessage(
            self,
            "Wake",
            queue=self.wakeups,
            message_body=sfn.TaskInput.from_json_path_at("$.wakeup"),
            message_group_id=partner,
            message_deduplication_id=sfn.JsonPath.string_at("$.id"),
        )
        wake.add_retry(max_attempts=6)
        definition = sfn.DefinitionBody.from_chainable(wait.next(wake))
        timer = sfn.StateMachine(self, "Timer", definition_body=definition, tracing_enabled=tracing or None)
        acknowledge(timer, "SF1", "A timer is two states with a 90-day history, and the sweeper covers one that fails.")
        if tracing:
            acknowledge_wildcard(timer.role, "*", X_RAY)
        else:
            acknowledge(timer, "SF2", "The setting `tracing` turns X-Ray on.")
        accept_role_dependency(timer)
        return timer
