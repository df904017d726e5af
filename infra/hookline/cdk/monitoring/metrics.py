"""The metrics that both the alarms and the dashboard show."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from constructs import Construct

from hookline.model.observability import DIMENSION, NAMESPACE, Metric

PERIOD = Duration.minutes(5)


def emitted(scope: Construct, metric: Metric, statistic: str = "Sum", label: str | None = None) -> cloudwatch.Metric:
    return cloudwatch.Metric(
        namespace=NAMESPACE,
        metric_name=metric.value,
        dimensions_map={DIMENSION: Stack.of(scope).stack_name},
        statistic=statistic,
        period=PERIOD,
        label=label,
    )
