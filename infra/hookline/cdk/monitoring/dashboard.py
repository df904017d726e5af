"""The dashboard, from "is everything flowing?" at the top to Hookline's own health, and the saved queries."""

from collections.abc import Sequence

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_logs as logs
from constructs import Construct

from hookline.cdk.api import Api
from hookline.cdk.functions import Functions
from hookline.cdk.messaging import Messaging
from hookline.cdk.monitoring.metrics import emitted
from hookline.model.observability import LogMessage, Metric

_FAILED = f'message = "{LogMessage.ATTEMPT}" and status != "delivered"'
_BEHIND = [
    f'filter message = "{LogMessage.BEHIND}"',
    "stats latest(status) as feed, max(age_seconds) as behind_seconds, latest(last_error) as error"
    " by integration, audience",
    "sort behind_seconds desc",
]
_REFUSING = [
    f'filter message = "{LogMessage.REFUSING}"',
    "stats latest(events) as events_in_a_row, latest(last_error) as error, latest(@timestamp) as seen by integration",
    "sort seen desc",
]
_FAILING = [
    f"filter {_FAILED}",
    "stats count(*) as failures, latest(outcome) as last by integration",
    "sort failures desc",
]
_WHY = [f"filter {_FAILED}", "stats count(*) as failures by integration, outcome", "sort failures desc"]
_CHANGES = [
    f'filter message in ["{LogMessage.STATUS}", "{LogMessage.REJECTED}", "{LogMessage.FINDING}"] or status = "dead"',
    "fields @timestamp, message, integration, sequence, status, outcome, reason",
    "sort @timestamp desc",
]
_ERRORS = [
    f'filter message = "{LogMessage.ERROR}" or @message like /\\[ERROR\\]|Status: (timeout|error)|Task timed out/',
    "fields @timestamp, integration, error, @message",
    "sort @timestamp desc",
]
_IGNORED = [f'filter message = "{LogMessage.IGNORED}"', "stats count(*) as events by reason", "sort events desc"]

_CHOSEN = "CHOOSE-A-PARTNER"
"""The dashboard's variable replaces this text, wherever it stands."""
_TRIES = f'filter message in ["{LogMessage.ATTEMPT}", "{LogMessage.BATCHED}"]'
_OF_CHOSEN = f'{_TRIES} and integration = "{_CHOSEN}"'
# Only a 2xx has a latency, so counting that field counts the deliveries.
_SUCCESS = "count(latency_ms) * 100 / count(*) as success_percent"
_P95 = "pct(latency_ms, 95) as p95_ms"
_RESULTS = f"stats count(latency_ms) as delivered, {_SUCCESS}, pct(latency_ms, 50) as p50_ms, {_P95} by integration"
_CHOSEN_GRAPHS = {
    "Deliveries": "count(latency_ms) as delivered",
    "Share of tries that succeed": _SUCCESS,
    "Receipt to delivery": f"pct(latency_ms, 50) as p50_ms, {_P95}",
}
_CHOSEN_ERRORS = [
    f'filter {_FAILED} and integration = "{_CHOSEN}"',
    "stats count(*) as failures, latest(@timestamp) as last by outcome",
    "sort failures desc",
]
_SAVED = {
    "One event's history": [
        'filter event_id = "PUT THE EVENT ID HERE"',
        "fields @timestamp, message, integration, sequence, attempt, outcome, status, duration_ms, latency_ms",
        "sort @timestamp asc",
    ],
    "One partner's failures": [
        'filter integration = "PUT THE INTEGRATION ID HERE"',
        f'filter ({_FAILED}) or message in ["{LogMessage.PING}", "{LogMessage.STATUS}"]',
        "fields @timestamp, message, event_id, sequence, attempt, outcome, status, duration_ms, reason",
        "sort @timestamp desc",
    ],
    "One trace": [
        'filter trace_id = "PUT THE TRACE ID HERE"',
        "fields @timestamp, message, integration, type, event_id, sequence, attempt, outcome, status, latency_ms",
        "sort @timestamp asc",
    ],
}


class Dashboard(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        functions: Functions,
        messaging: Messaging,
        api: Api,
        alarms: Sequence[cloudwatch.Alarm],
    ) -> None:
        super().__init__(scope, id)
        self._log_group = functions.log_group.log_group_name
        stack = Stack.of(self)
        name = f"{stack.stack_name}-{stack.region}"  # Dashboard names are global within an account.
        self.url = f"https://console.aws.amazon.com/cloudwatch/home?region={stack.region}#dashboards/dashboard/{name}"
        self._board = cloudwatch.Dashboard(self, "Board", dashboard_name=name, default_interval=Duration.hours(3))
        self._section("Is everything flowing?", cloudwatch.AlarmStatusWidget(alarms=alarms, width=24, height=4))
        self._board.add_widgets(*self._flow())
        self._section(
            "Which partners are failing or behind?",
            self._table("Behind", _BEHIND, width=8),
            self._table("Failing", _FAILING, width=8),
            self._table("Refusing: their events are dying", _REFUSING, width=8),
        )
        self._section(
            "Why?",
            self._table("Failures by cause", _WHY, width=8),
            self._table("Pauses, dead and rejected events", _CHANGES, width=10),
            self._table("Ignored events by reason", _IGNORED, width=6),
        )
        self._section(
            "How is each partner doing?",
            self._table("By success rate, worst first", [_TRIES, _RESULTS, "sort success_percent asc"], rows=1000),
            self._table("By p95, slowest first", [_TRIES, _RESULTS, "sort p95_ms desc"], rows=1000),
        )
        self._section("One partner: type its integration id into the field at the top", *self._chosen_partner())
        self._section("Is Hookline itself healthy?", *self._health(functions, messaging, api))
        self._board.add_widgets(self._table("Hookline's own errors", _ERRORS, width=24))

    def save_queries(self) -> None:
        for number, (name, lines) in enumerate(_SAVED.items(), 1):
            logs.CfnQueryDefinition(
                self,
                f"Query{number}",
                name=f"{Stack.of(self).stack_name}/{name}",
                query_string="\n| ".join(lines),
                log_group_names=[self._log_group],
            )

    def _flow(self) -> list[cloudwatch.IWidget]:
        moving = (Metric.RECORDED, Metric.DELIVERED, Metric.SUPERSEDED, Metric.IGNORED)
        failing = (Metric.RETRIED, Metric.DEAD, Metric.REJECTED, Metric.OVERDUE)
        return [
            _graph("Events", [emitted(self, metric) for metric in moving]),
            _graph(
                "Failures, and rejected events that are kept",
                [emitted(self, metric) for metric in failing],
                [emitted(self, Metric.KEPT_REJECTED, "Maximum")],
            ),
            _graph(
                "Oldest backlog, and paused or refusing feeds",
                [emitted(self, Metric.BACKLOG_AGE, "Maximum")],
                [emitted(self, metric, "Maximum") for metric in (Metric.PAUSED_FEEDS, Metric.REFUSING_FEEDS)],
            ),
            _graph(
                "Receipt to delivery, and one attempt",
                [emitted(self, Metric.DELIVERY_LATENCY, p, f"to delivery {p}") for p in ("p50", "p99")],
                [emitted(self, Metric.ATTEMPT_DURATION, p, f"attempt {p}") for p in ("p50", "p99")],
            ),
        ]

    def _chosen_partner(self) -> list[cloudwatch.IWidget]:
        choice = cloudwatch.DashboardVariable(
            id="partner",
            label="Partner",
            type=cloudwatch.VariableType.PATTERN,
            input_type=cloudwatch.VariableInputType.INPUT,
            value=_CHOSEN,
            visible=True,
        )
        self._board.add_variable(choice)
        graphs = [
            cloudwatch.LogQueryWidget(
                title=title,
                log_group_names=[self._log_group],
                query_lines=[_OF_CHOSEN, f"stats {figures} by bin(5m)"],
                view=cloudwatch.LogQueryVisualizationType.LINE,
                width=6,
            )
            for title, figures in _CHOSEN_GRAPHS.items()
        ]
        return [*graphs, self._table("Errors", _CHOSEN_ERRORS, width=6)]

    def _health(self, functions: Functions, messaging: Messaging, api: Api) -> list[cloudwatch.IWidget]:
        errors = [function.metric_errors(label=function.node.id) for function in functions.all]
        refused = api.http_api.metric_server_error(statistic="Sum", label="API 5xx")
        wakeups = messaging.wakeups, messaging.bulk_wakeups, messaging.slow_wakeups
        queues = filter(None, (messaging.lanes, *wakeups, messaging.jobs))
        dead = messaging.dead_letter_queues.items()
        return [
            _graph("Errors", [*errors, emitted(self, Metric.ERRORS), emitted(self, Metric.FINDINGS), refused]),
            _graph(
                "Throttles, and senders at work",
                [function.metric_throttles(label=function.node.id) for function in functions.all],
                [functions.sender.metric("ConcurrentExecutions", statistic="Maximum")],
            ),
            _graph(
                "Queue wait, and stream lag",
                [queue.metric_approximate_age_of_oldest_message(label=queue.node.id) for queue in queues],
                [functions.relay.metric("IteratorAge", statistic="Maximum")],
            ),
            _graph("Dead letters", [q.metric_approximate_number_of_messages_visible(label=name) for name, q in dead]),
        ]

    def _section(self, question: str, *widgets: cloudwatch.IWidget) -> None:
        self._board.add_widgets(cloudwatch.TextWidget(markdown=f"## {question}", width=24, height=1))
        self._board.add_widgets(*widgets)

    def _table(self, title: str, lines: list[str], width: int = 12, rows: int = 50) -> cloudwatch.IWidget:
        return cloudwatch.LogQueryWidget(
            title=title, log_group_names=[self._log_group], query_lines=[*lines, f"limit {rows}"], width=width
        )


def _graph(
    title: str, left: Sequence[cloudwatch.IMetric], right: Sequence[cloudwatch.IMetric] = ()
) -> cloudwatch.IWidget:
    return cloudwatch.GraphWidget(title=title, left=list(left), right=list(right), width=6)
