"""The alarms. Each description says what happened and what to run next; docs/runbook.md has an entry for each."""

from collections.abc import Sequence

from aws_cdk import Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from hookline.cdk.api import Api
from hookline.cdk.functions import Functions
from hookline.cdk.messaging import Messaging
from hookline.cdk.monitoring.metrics import PERIOD, emitted
from hookline.model.observability import Metric

_SEE_ERRORS = "The dashboard's last table shows why."
_DEAD_LETTERS = {
    "Lanes": "Bus events could not be recorded, and the sweeper is to move them to the rejected events.",
    "Intake": "Bus events could not be queued, and the sweeper is to move them to the rejected events.",
    "Wakeups": "A sender kept failing on a feed. No event is lost, and the sweeper keeps waking the feed.",
    "Jobs": "A fan-out, repair or clean-up kept failing. It is still stored, and the sweeper keeps starting it.",
    "Relay": "The relay gave up on some changes. The sweeper covers their wake-ups; alerts can be had for 24 hours.",
}
_STALLED = {
    "Lanes": "Bus events have waited to be recorded",
    "Intake": "Redriven bus events have waited to be recorded",
    "Wakeups": "A feed has waited for a sender",
    "Jobs": "A fan-out, repair or clean-up has waited for a worker",
}
_STALLED_MINUTES = 15  # This outlasts a lease and two visibility timeouts, so a crash or two is no stall.


class Alarms(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        functions: Functions,
        messaging: Messaging,
        topic: sns.ITopic,
        api: Api,
        backlog_minutes: int,
        metric_math: bool,
    ) -> None:
        super().__init__(scope, id)
        self._topic = topic
        self._metric_math = metric_math
        self.all: list[cloudwatch.Alarm] = []
        self._watch_events(backlog_minutes)
        self._watch_queues(messaging)
        self._watch_errors(functions, api)
        self._watch_progress(functions)

    def _watch_events(self, backlog_minutes: int) -> None:
        behind = f"A feed has had an event pending for {backlog_minutes} minutes or more."
        age = emitted(self, Metric.BACKLOG_AGE, "Maximum")
        self._alarm("BacklogAge", age, behind, "integration list", threshold=backlog_minutes * 60)
        refusing = "A partner keeps refusing events with a 4xx, and each one is given up."
        feeds = emitted(self, Metric.REFUSING_FEEDS, "Maximum")
        self._alarm("RefusingFeeds", feeds, refusing, "integration list --health refusing")
        rejected = "Events could not be recorded. They are kept whole until they are retried, discarded or expire."
        self._alarm("RejectedEvents", emitted(self, Metric.KEPT_REJECTED, "Maximum"), rejected, "rejected")
        found = "The audit found a hole in a log, or an event or a retry that nothing would have served."
        self._alarm("AuditFindings", emitted(self, Metric.FINDINGS), found, "doctor")

    def _watch_queues(self, messaging: Messaging) -> None:
        for name, queue in messaging.dead_letter_queues.items():
            waiting = queue.metric_approximate_number_of_messages_visible(period=PERIOD)
            command = "rejected" if queue in (messaging.lanes_dead, messaging.intake_dead) else "redrive"
            self._alarm(f"{name}DeadLetters", waiting, f"{_DEAD_LETTERS[name]} Mend the cause first.", command)
        for queue in (messaging.lanes, messaging.intake, messaging.wakeups, messaging.jobs):
            # A message that is put off grows old too, but unseen. So age counts only while something is on offer.
            age = self._math(
                "IF(offered > 0, age, 0)",
                age=queue.metric_approximate_age_of_oldest_message(period=PERIOD),
                offered=queue.metric_approximate_number_of_messages_visible(period=PERIOD, statistic="Minimum"),
            )
            stalled = f"{_STALLED[queue.node.id]} for {_STALLED_MINUTES} minutes or more."
            self._alarm(f"{queue.node.id}Stalled", age, stalled, "doctor", threshold=_STALLED_MINUTES * 60)
        for patient in filter(None, (messaging.slow_wakeups, messaging.bulk_wakeups)):
            self._watch_patient_queue(patient)

    def _watch_patient_queue(self, queue: sqs.Queue) -> None:
        """Adds the alarm of a queue whose wake-ups are meant to wait, so that age counts only while none is taken."""
        age = self._math(
            "IF(FILL(taken, 0) > 0, 0, age)",
            age=queue.metric_approximate_age_of_oldest_message(period=PERIOD),
            taken=queue.metric_number_of_messages_received(period=PERIOD),
        )
        stalled = f"A feed has waited for {_STALLED_MINUTES} minutes or more, and no sender is taking any."
        self._alarm(f"{queue.node.id}Stalled", age, stalled, "doctor", threshold=_STALLED_MINUTES * 60)

    def _watch_errors(self, functions: Functions, api: Api) -> None:
        crashing = f"Hookline's functions keep crashing or timing out. {_SEE_ERRORS}"
        self._keeps_happening("FunctionErrors", [function.metric_errors() for function in functions.all], crashing)
        failing = f"Hookline's functions keep meeting errors, and putting work off. {_SEE_ERRORS}"
        self._keeps_happening("HandledErrors", [emitted(self, Metric.ERRORS)], failing)
        # Lambda counts a throttled invocation as no error.
        throttled = "Lambda keeps refusing to run Hookline's functions. Raise the account's concurrency quota."
        self._keeps_happening("Throttles", [function.metric_throttles() for function in functions.all], throttled)
        refusing = "The API keeps answering partners or staff with a 5xx."
        self._keeps_happening("ApiServerErrors", [api.http_api.metric_server_error(statistic="Sum")], refusing)

    def _watch_progress(self, functions: Functions) -> None:
        lag = functions.relay.metric("IteratorAge", statistic="Maximum", period=PERIOD)
        self._alarm("StreamLag", lag, "The relay is a minute or more behind the table.", "doctor", threshold=60_000)
        # The sweeper reports this metric at the end of every run, so its absence is the signal.
        runs = self._total([emitted(self, Metric.BACKLOG_AGE, "SampleCount")])
        silent = "The sweeper has not finished a run for 15 minutes, so backlog age is not being watched."
        self._alarm("SweeperSilent", runs, silent, "doctor", periods=3, on_silence=True)

    def _keeps_happening(self, name: str, counts: Sequence[cloudwatch.Metric], what: str) -> None:
        """Adds an alarm that needs two bad periods in a row. Work is retried, so one error should wake nobody."""
        self._alarm(name, self._total(counts), what, "doctor", periods=2)

    def _total(self, counts: Sequence[cloudwatch.Metric]) -> cloudwatch.IMetric:
        """Returns the sum, with zero for missing data. An alarm would otherwise fill the gaps from older periods."""
        named = {f"count{number}": count for number, count in enumerate(counts, 1)}
        return self._math(" + ".join(f"FILL({name}, 0)" for name in named), **named)

    def _math(self, expression: str, **metrics: cloudwatch.Metric) -> cloudwatch.IMetric:
        if not self._metric_math:
            return next(iter(metrics.values()))
        return cloudwatch.MathExpression(expression=expression, using_metrics=metrics, period=PERIOD)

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
        comparison = compare.LESS_THAN_THRESHOLD if on_silence else compare.GREATER_THAN_OR_EQUAL_TO_THRESHOLD
        alarm = cloudwatch.Alarm(
            self,
            name,
            alarm_name=f"{stack}-{name}",
            alarm_description=f"{what} Next: hookline {command} --stack {stack}",
            metric=metric,
            threshold=threshold,
            evaluation_periods=periods,
            comparison_operator=comparison,
            treat_missing_data=missing.BREACHING if on_silence else missing.NOT_BREACHING,
        )
        alarm.add_alarm_action(actions.SnsAction(self._topic))
        self.all.append(alarm)
