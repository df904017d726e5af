"""Structured log lines and EMF metrics, both on standard output."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from traceback import format_tb

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics

from hookline.model.observability import DIMENSION, NAMESPACE, UNITS, LogMessage, Metric

_MAX_VALUES = 100
"""The most values that EMF allows for one metric in one line."""


class Telemetry:
    def __init__(self, stack: str) -> None:
        # Every byte of a line is billed, and the message already says where the line comes from.
        self._logger = Logger(service="hookline", level="INFO", location=None, utc=True)
        self._metrics = EphemeralMetrics(namespace=NAMESPACE)
        self._metrics.set_default_dimensions(**{DIMENSION: stack})
        self._counts: Counter[Metric] = Counter()
        self._values: defaultdict[Metric, list[float]] = defaultdict(list)
        self._lock = Lock()

    def log(self, message: LogMessage, **fields: object) -> None:
        self._logger.info(message.value, extra=fields)

    def error(self, error: Exception, **fields: object) -> None:
        """Reports a fault that was survived, and that Lambda's own error metric therefore does not see."""
        self.count(Metric.ERRORS)
        fault = {"error": f"{type(error).__name__}: {error}", "trace": "".join(format_tb(error.__traceback__))}
        self._logger.error(LogMessage.ERROR.value, extra=fields | fault)

    @contextmanager
    def surviving(self, **fields: object) -> Iterator[None]:
        """Reports any error of the block and goes on, so that one feed's fault stops no work for the others."""
        try:
            yield
        except Exception as error:
            self.error(error, **fields)

    def count(self, metric: Metric, amount: int = 1) -> None:
        with self._lock:
            self._counts[metric] += amount

    def measure(self, metric: Metric, value: float) -> None:
        with self._lock:
            self._values[metric].append(float(value))
            if len(self._values[metric]) == _MAX_VALUES:
                self._publish()

    def flush(self) -> None:
        for metric, amount in self._counts.items():
            self.measure(metric, amount)
        self._counts.clear()
        with self._lock:
            if self._values:
                self._publish()

    def _publish(self) -> None:
        # `add_metric` is avoided because it formats all of a metric's values for a debug line each time it gets one.
        metrics = {
            metric.value: {"Unit": UNITS.get(metric, "Count"), "Value": values}
            for metric, values in self._values.items()
        }
        self._values.clear()
        print(json.dumps(self._metrics.serialize_metric_set(metrics), separators=(",", ":")))
