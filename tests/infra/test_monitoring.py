"""Whatever the dashboard, the saved queries and the alarms name, the handlers really emit."""

import json
import re
from pathlib import Path

import pytest

from hookline.aws.telemetry import Telemetry
from hookline.cli.main import build_app
from hookline.model.observability import Metric
from tests.support import cost, every_line
from tests.support.world import World

pytestmark = pytest.mark.xdist_group("infra")

QUERY_WORDS = {"filter", "fields", "stats", "sort", "limit", "by", "as", "and", "or", "in", "like", "asc", "desc"}


fresh_logger, written = every_line.fresh_logger, every_line.written


@pytest.fixture
def emitted(written):
    return [json.loads(line) for line in written]


def flatten(value):
    if isinstance(value, dict):
        return "".join(map(flatten, value["Fn::Join"][1])) if "Fn::Join" in value else "TOKEN"
    return value


def test_every_metric_and_log_field_in_use_is_emitted(default, emitted):
    (dashboard,) = default.of_type("CloudWatch::Dashboard").values()
    widgets = [widget["properties"] for widget in json.loads(flatten(dashboard["DashboardBody"]))["widgets"]]
    watched = {
        tuple(part for part in metric if isinstance(part, str)) for w in widgets for metric in w.get("metrics", [])
    }
    for metric in default.alarmed_metrics():
        dimensions = [flatten(part) for each in metric["Dimensions"] for part in (each["Name"], each["Value"])]
        watched.add((metric["Namespace"], metric["MetricName"], *dimensions))
    reported = {
        (directive["Namespace"], metric["Name"], *(part for name in names for part in (name, line[name])))
        for line in emitted
        for directive in line.get("_aws", {}).get("CloudWatchMetrics", [])
        for names in directive["Dimensions"]
        for metric in directive["Metrics"]
        if metric["Name"] in line
    }
    assert {metric for metric in watched if not metric[0].startswith("AWS/")} == reported
    assert len(reported) == len(Metric)

    queries = [widget["query"].partition(" | ")[2] for widget in widgets if "query" in widget]
    queries += [query["QueryString"] for query in default.of_type("Logs::QueryDefinition").values()]
    assert len(queries) == 16
    for query in queries:
        kinds = set(re.findall(r'"(\w+)"', " ".join(re.findall(r'\bmessage (?:= "\w+"|in \[.*?\])', query))))
        statuses = set(re.findall(r'status !?= "(\w+)"', query))
        assert kinds <= {line.get("message") for line in emitted}
        assert statuses <= {line.get("status") for line in emitted}
        lines = [
            line
            for line in emitted
            if not kinds or line.get("message") in kinds or f'or status = "{line.get("status")}"' in query
        ]
        bare = re.sub(r'".*?"|/.*?/|@\w+|bin\(\w+|\w+\(', " ", query)
        fields = set(re.findall(r"[a-z_][a-z_0-9]*", bare)) - QUERY_WORDS - set(re.findall(r" as (\w+)", bare))
        assert fields <= {field for line in lines for field in line}, query

    attempt = next(line for line in emitted if line.get("message") == "attempt" and line["integration"] == "acme")
    assert {"integration", "event_id", "sequence", "attempt", "outcome", "duration_ms"} <= attempt.keys()
    assert "Confidential" not in json.dumps(emitted)


def test_the_choice_of_partner_reaches_its_four_widgets_and_no_other(default):
    (dashboard,) = default.of_type("CloudWatch::Dashboard").values()
    body = json.loads(flatten(dashboard["DashboardBody"]))
    (variable,) = body["variables"]
    chosen = [w["properties"]["query"] for w in body["widgets"] if re.search(variable["pattern"], json.dumps(w))]
    assert [f'integration = "{variable["pattern"]}"' in query for query in chosen] == [True] * 4


def test_no_line_names_a_resource_or_a_subject(written):
    assert [line for line in written if "room-1" in line or "guest-7" in line] == []


def test_a_quiet_minute_reports_zero_errors_and_only_the_sweeper_pays_for_it(fresh_logger, capsys):
    def reported():
        world.telemetry.flush()
        lines = map(json.loads, capsys.readouterr().out.splitlines())
        return [line[Metric.ERRORS] for line in lines if Metric.ERRORS in line]

    with World(Telemetry("Hookline")) as world:
        world.create()
        world.publish()
        world.settle()
        assert reported() == []
        world.sweep()
        assert reported() == [[0]]


def test_every_alarm_notifies_names_a_real_command_and_has_a_runbook_entry(default):
    import typer

    runbook = (Path(__file__).parents[2] / "docs/runbook.md").read_text()
    alarms = default.of_type("CloudWatch::Alarm").values()
    assert len(alarms) == 21
    for alarm in alarms:
        command = typer.main.get_command(build_app())
        words = re.search(r"Next: hookline (.*)$", alarm["AlarmDescription"])[1].split()
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert words[-2:] == ["--stack", "Hookline"]
        command.make_context("hookline", words)  # An unknown option or choice fails it.
        assert "AlertsTopic" in json.dumps(alarm["AlarmActions"])
        assert f"`{alarm['AlarmName'].removeprefix('Hookline-')}`" in runbook


def test_the_cost_model_pays_for_every_metric_that_an_alarm_reads(default):
    assert len(list(default.alarmed_metrics())) == cost.ALARMED_METRICS
