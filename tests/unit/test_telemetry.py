"""Metrics, as the lines that CloudWatch reads."""

import json

from hookline.aws.telemetry import Telemetry
from hookline.model.observability import Metric


def test_every_value_is_written_once_and_no_line_holds_over_100_of_a_metric(capsys):
    telemetry = Telemetry("Hookline")
    for value in range(250):
        telemetry.measure(Metric.ATTEMPT_DURATION, value)
        telemetry.count(Metric.DELIVERED)
    telemetry.flush()
    telemetry.flush()
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line[Metric.ATTEMPT_DURATION] for line in lines] == [
        list(range(250))[at : at + 100] for at in (0, 100, 200)
    ]
    assert [(line["Stack"], line.get(Metric.DELIVERED)) for line in lines] == [
        *[("Hookline", None)] * 2,
        ("Hookline", [250]),
    ]
    assert lines[-1]["_aws"]["CloudWatchMetrics"][0]["Metrics"] == [
        {"Name": "AttemptDuration", "Unit": "Milliseconds"},
        {"Name": "EventsDelivered", "Unit": "Count"},
    ]
