"""The template's alarms, on a model of how CloudWatch documents their evaluation."""

import json
import operator

import pytest

pytestmark = pytest.mark.xdist_group("infra")

LOOK_BACK = 2
"""In the documents' example, an alarm of three periods looks at five for datapoints to use in place of missing ones."""
STATISTICS = {"Sum": sum, "Minimum": min, "Maximum": max, "SampleCount": len}
COMPARISONS = {"GreaterThanOrEqualToThreshold": operator.ge, "LessThanThreshold": operator.lt}
FUNCTIONS = {
    "FILL": lambda value, filler: filler if value is None else value,
    "IF": lambda test, a, b: a if test else b,
}


def datapoint(alarm, samples, end):
    """`samples` maps a metric's name and part of its dimension to the value of each minute that has one."""

    def statistic(metric, name, period):
        values = [
            value
            for (metric_name, about), series in samples.items()
            if metric_name == metric["MetricName"] and about in json.dumps(metric["Dimensions"])
            for minute, value in series.items()
            if end - period / 60 < minute <= end
        ]
        return STATISTICS[name](values) if values else None

    if "Metrics" not in alarm:
        return statistic(alarm, alarm["Statistic"], alarm["Period"])
    (expression,) = (each["Expression"] for each in alarm["Metrics"] if "Expression" in each)
    stats = {each["Id"]: each["MetricStat"] for each in alarm["Metrics"] if "MetricStat" in each}
    values = {name: statistic(stat["Metric"], stat["Stat"], stat["Period"]) for name, stat in stats.items()}
    return None if None in values.values() and "FILL" not in expression else eval(expression, FUNCTIONS | values)


def firing(alarm, samples, minute):
    periods, breaches = alarm["EvaluationPeriods"], COMPARISONS[alarm["ComparisonOperator"]]
    points = [datapoint(alarm, samples, minute - 5 * back) for back in range(periods + LOOK_BACK)]
    found = [breaches(point, alarm["Threshold"]) for point in points if point is not None]
    return all([*found, *[alarm["TreatMissingData"] == "breaching"] * periods][:periods])


@pytest.fixture
def fires_at(default):
    """The first minute of an hour at which the alarm fires, if any."""
    alarms = {alarm["AlarmName"]: alarm for alarm in default.of_type("CloudWatch::Alarm").values()}
    return lambda name, samples: next((m for m in range(60) if firing(alarms[f"Hookline-{name}"], samples, m)), None)


def test_the_sweepers_silence_is_noticed_when_the_alarm_says(fires_at):
    assert fires_at("SweeperSilent", {("OldestBacklogAge", ""): dict.fromkeys(range(-30, 1), 0)}) == 15
    assert fires_at("SweeperSilent", {("OldestBacklogAge", ""): dict.fromkeys(range(-30, 60, 5), 0)}) is None


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("HandledErrors", ("HandledErrors", "")),
        *(("FunctionErrors", ("Errors", function)) for function in ("Relay", "Worker", "StaffApi")),
        ("ApiServerErrors", ("5xx", "ApiHttp")),
        *(("Throttles", ("Throttles", function)) for function in ("Ingest", "Sender", "Sweeper", "PartnerApi")),
    ],
)
def test_faults_alarm_only_in_two_periods_in_a_row(fires_at, name, metric):
    assert fires_at(name, {metric: {1: 1, 6: 1}}) == 6
    assert fires_at(name, {metric: {1: 1, 14: 1}}) is None


@pytest.mark.parametrize("queue", ["Lanes", "Intake", "Wakeups", "Jobs"])
def test_a_queue_alarms_when_nothing_takes_its_messages_and_not_when_one_is_put_off(fires_at, queue):
    def with_visible(count_at, minutes=60):
        return {
            ("ApproximateAgeOfOldestMessage", queue): {minute: minute * 60 for minute in range(minutes)},
            ("ApproximateNumberOfMessagesVisible", queue): {minute: count_at(minute) for minute in range(60)},
        }

    assert fires_at(f"{queue}Stalled", with_visible(lambda minute: 1)) == 15
    # Put off again and again, and seen only as it comes back.
    assert fires_at(f"{queue}Stalled", with_visible(lambda minute: minute in (1, 2, 4, 8, 17, 32, 47))) is None
    # Others wait behind one whose function crashed twice, and which then waits out a lease.
    assert fires_at(f"{queue}Stalled", with_visible(lambda minute: 5, minutes=12)) is None


def test_the_slow_queue_alarms_only_when_nothing_takes_its_messages(fires_at):
    age = {("ApproximateAgeOfOldestMessage", "SlowWakeups"): {minute: minute * 60 for minute in range(60)}}
    taken = {("NumberOfMessagesReceived", "SlowWakeups"): dict.fromkeys(range(60), 4)}
    assert fires_at("SlowWakeupsStalled", age) == 15
    assert fires_at("SlowWakeupsStalled", age | taken) is None


@pytest.mark.parametrize(
    ("name", "gauge"), [("RejectedEvents", "RejectedEventsKept"), ("RefusingFeeds", "RefusingFeeds")]
)
def test_an_alarm_stays_on_for_as_long_as_its_cause_lasts(default, name, gauge):
    (alarm,) = (a for a in default.of_type("CloudWatch::Alarm").values() if a["AlarmName"] == f"Hookline-{name}")
    samples = {(gauge, ""): {minute: int(10 <= minute < 600) for minute in range(700)}}
    assert [minute for minute in range(700) if firing(alarm, samples, minute)] == list(range(10, 604))
