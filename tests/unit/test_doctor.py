"""What `doctor` makes of a function that reads two queues, and of a topic that nobody reads."""

from types import SimpleNamespace

import pytest

from hookline.cli import doctor
from hookline.client import HooklineError
from hookline.model.outputs import Output


def check(*mappings):
    listed = [{"UUID": f"id-{n}", "EventSourceArn": arn, "State": state} for n, (arn, state) in enumerate(mappings)]
    client = SimpleNamespace(list_event_source_mappings=lambda FunctionName: {"EventSourceMappings": listed})
    session = SimpleNamespace(client=lambda service: client)
    return doctor._mappings(SimpleNamespace(session=session, outputs={Output.CONSUMERS: "sender"}))


def test_each_queue_needs_an_enabled_mapping():
    assert check(("usual", "Disabled"), ("usual", "Enabled"), ("slow", "Enabled")) == "all 2 are enabled"
    with pytest.raises(HooklineError, match=r"nothing feeds sender from slow; .* --uuid id-1`"):
        check(("usual", "Enabled"), ("slow", "Disabled"))


@pytest.mark.parametrize(
    ("subscriptions", "declined", "result"),
    [([], True, "warning"), ([], False, "failed"), (["PendingConfirmation"], True, "failed"), (["arn:1"], True, "ok")],
)
def test_having_no_subscriber_is_only_a_warning_if_it_was_chosen(subscriptions, declined, result):
    listed = {"Subscriptions": [{"SubscriptionArn": each} for each in subscriptions]}
    client = SimpleNamespace(list_subscriptions_by_topic=lambda TopicArn: listed)
    outputs = {Output.ALERT_TOPIC: "topic"} | ({Output.ALERTS_DECLINED: "true"} if declined else {})
    deployment = SimpleNamespace(session=SimpleNamespace(client=lambda service: client), outputs=outputs)
    assert doctor._run(lambda: doctor._subscribers(deployment))["result"] == result


def test_unhealthy_partners_are_a_warning_that_names_them_worst_first():
    healths = {"a": "behind", "b": "ok", "c": "held", "d": "refusing", "e": "paused", "f": "disconnected"}
    listed = [{"id": id, "health": health} for id, health in healths.items()]
    found = doctor._run(lambda: doctor.partners(listed))
    assert (found["result"], found["detail"].partition(";")[0]) == (
        "warning",
        "d is refusing, e is paused, a is behind",
    )
    assert doctor._run(lambda: doctor.partners(listed[1:3]))["result"] == "ok"
