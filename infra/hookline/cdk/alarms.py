"""The alarms. Each description says what happened and what to run next; docs/runbook.md has an entry for each."""

from aws_cdk import Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_sns as sns
from constructs import Construct

from hookline.cdk.functions import Functions
from hookline.cdk.messaging import Messaging
from hookline.cdk.metrics import PERIOD, emitted
from hookline.core.observability import Metric

_SEE_ERRORS = "The dashboard's last table shows why."
_DEAD_LETTERS = {
    "Intake": "Bus events could not be recorded, and wait in a dead-letter queue for 14 days.",
    "Wakeups": "A sender kept failing on a feed. No event is lost, and the sweeper keeps waking the feed.",
    "Jobs": "A fan-out, repair or clean-up kept failing. It is still stored, and the sweeper keeps starting it.",
    "Relay": "The relay gave up on some changes. The sweeper covers their wake-ups; alerts can be had for 24 hours.",
}


class Alarms(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        functions: Functions,
        messaging: Messaging,
        topic: sns.ITopic,
        backlog_minutes: int,
    ) -> None:
        super().__init__(scope, id)
        self._topic = topic
        self.all: list[cloudwatch.Alarm] = []
        behind = f"A feed has had an event pending for {backlog_minutes} minutes or more."
        age = emitted(self, Metric.BACKLOG_AGE, "Maximum")
        self._alarm("BacklogAge", age, behind, "integration list", threshold=backlog_minutes * 60)
        rejected = "Bus events were malformed, too large or for an unknown integration. They are kept whole."
        self._alarm("RejectedEvents", emitted(self, Metric.REJECTED), rejected, "rejected")
        for name, queue in messaging.dead_letter_queues.items():
            waiting = queue.metric_approximate_number_of_messages_visible(period=PERIOD)
            self._alarm(f"{name}DeadLetters", waiting, f"{_DEAD_LETTERS[name]} Mend the cause first.", "redrive")
        # Two periods in a row: everything is retried, so one stray error should wake nobody.
        for function in functions.all:
            crashing = f"The {function.node.id} function keeps crashing or timing out. {_SEE_ERRORS}"
            self._alarm(f"{function.node.id}Errors", function.metric_errors(), crashing, "doctor", periods=2)
        failing = f"Hookline's functions keep meeting errors, and putting work off. {_SEE_ERRORS}"
        self._alarm("HandledErrors", emitted(self, Metric.ERRORS), failing, "doctor", periods=2)
        lag = functions.relay.metric("IteratorAge", statistic="Maximum", period=PERIOD)
        self._alarm("StreamLag", lag, "The relay is a minute or more behind the table.", "doctor", threshold=60_000)
        # The sweeper reports this metric at the end of every run, so its absence is the signal.
        runs = emitted(self, Metric.BACKLOG_AGE, "SampleCount")
        silent = "The sweeper has not finished a run for 15 minutes, so backlog age is not being watched."
        self._alarm("SweeperSilent", runs, silent, "doctor", periods=3, on_silence=True)

    def _alarm(
        self,
        name: str,
        metric: cloudwatch.IMetric,
        what: str,
        command: str,
        *,
        threshold: int = 1,
        periods: int = 1,
        on_silence: bool = False,
    ) -> None:
        stack, compare, missing = Stack.of(self).stack_name, cloudwatch.ComparisonOperator, cloudwatch.TreatMissingData
        alarm = cloudwatch.Alarm(
            self,
            name,
            alarm_name=f"{stack}-{name}",
            alarm_description=f"{what} Next: hookline {command} --stack {stack}",
            metric=metric,
            threshold=threshold,
            evaluation_periods=periods,
            comparison_operator=compare.LESS_THAN_THRESHOLD
            if on_silence
            else compare.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
            treat_missing_data=missing.BREACHING if on_silence else missing.NOT_BREACHING,
        )
        alarm.add_alarm_action(actions.SnsAction(self._topic))
        self.all.append(alarm)
