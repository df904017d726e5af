"""A feed's item and its signals, as they are stored now and as earlier formats stored them."""

from dataclasses import replace

import pytest

from hookline.model.event import Timeout
from hookline.model.feed import transitions
from hookline.model.feed.slow_feeds import is_slow
from hookline.model.feed.streak import Failure, Streak
from hookline.model.signals import Due, load_signals
from hookline.store.feeds import feed_values, read_feed
from hookline.store.schema import signal_of

FEED = transitions.new_feed("acme", 1, 1000, held=False)


def stored(feed):
    return {name: value for name, value in feed_values(feed).items() if value is not None}


@pytest.mark.parametrize("timeout", [None, *Timeout])
def test_a_failure_is_known_by_its_stored_kind_whatever_its_text(timeout):
    feed = replace(FEED, streak=Streak(0, failures=1, last_failure=Failure("timeout", timeout)))
    read = read_feed("acme", stored(feed))
    assert (read, is_slow(read)) == (feed, timeout is not None)


@pytest.mark.parametrize(
    ("text", "timeout"),
    [
        ("timeout: no answer within 10 s", Timeout.ENDPOINT),
        ("DNS error: no answer for a.test within 10 s", Timeout.DNS),
        ("token endpoint: timeout: no answer within 10 s", Timeout.TOKEN),
        ("token endpoint: DNS error: no answer for a.test within 10 s", Timeout.TOKEN),
        ("DNS error: a.test does not resolve", None),
        ("HTTP 500", None),
    ],
)
def test_a_failure_that_was_stored_as_text_gets_its_kind(text, timeout):
    assert read_feed("acme", stored(FEED) | {"last_error": text}).streak.last_failure == Failure(text, timeout)


def test_a_wakeup_that_was_named_by_generation_keeps_a_name_that_no_version_takes():
    resumed = transitions.resume(FEED, 2000)
    text = f'[{{"kind":"due","integration":"acme","generation":{resumed.version},"at_ms":2000}}]'
    earlier = load_signals(signal_of({"dynamodb": {"NewImage": {"signal": {"S": text}}}}))
    assert earlier == [Due("acme", str(resumed.version), 2000)]
    assert resumed.signals == (Due("acme", f"v{resumed.version}", 2000),)
