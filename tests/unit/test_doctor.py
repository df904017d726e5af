"""What `doctor` makes of a function that reads two queues."""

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
