"""Seeds that must hold, and the proof that the checker bites: with any one rule removed, some seed fails."""

import inspect
import textwrap

import pytest

from hookline.adapters.outbox import Outbox
from hookline.adapters.store.integrations import IntegrationStore
from hookline.core import state_index, transitions
from hookline.core.feed import Snapshot
from hookline.handlers import sender as sender_handler
from hookline.service import relay, sender
from hookline.service.ledger import Ledger
from tests.simulation.checker import violations
from tests.simulation.scenario import simulate

# Each rule: the function that keeps it, the text to replace there, the check that must notice, and a seed where it
# does. A change to Hookline can move the seed; the test then searches on from it.
REMOVED_RULES = {
    "own deduplication ids": (Outbox.wake, "-{cause}", "", "endings", 0),
    "sleep when woken early": (sender.serve, " + EARLY_MS", "", "endings", 0),
    "timers named by generation": (Outbox.start_timer, "-{due.generation}", "", "endings", 0),
    "yielding signals": (
        transitions.release,
        "due_ms is None or",
        "due_ms is None or due_ms <= now_ms or",
        "endings",
        0,
    ),
    "resuming signals": (
        transitions.resume,
        "_wake(_activate(feed, now_ms), now_ms)",
        "_activate(feed, now_ms)",
        "endings",
        0,
    ),
    "read again after a refused claim": (sender._Turn._send, "self._ledger.reload()", "raise NotFound", "endings", 24),
    "no acknowledging under a lease": (
        sender_handler.handle,
        "[put_off(rt, rt.resources.wakeups_url, record, seconds)]",
        "[]",
        "endings",
        12,
    ),
    "the lease is respected": (Ledger._check_lease, "if lease and", "if False and", "order", 1),
    "staff never clear the lease": (
        transitions._clear_waits,
        "due_ms=now_ms",
        "due_ms=now_ms, lease=None",
        "order",
        55,
    ),
    "conditional claims": (
        IntegrationStore.save_feed,
        '{"version": old.version}',
        '{"sk": "FEED"}',
        "order|waits|stops",
        12,
    ),
    "later claims check the version": (
        Ledger.claim,
        "self._rt.integrations.feed_version(self.feed.id) == self.feed.version",
        "True",
        "stops",
        86,
    ),
    "a superseded failure waits": (
        transitions.fail,
        "and wait_ms:",
        "and wait_ms and status is EventStatus.PENDING:",
        "waits",
        196,
    ),
    "pause only from active": (transitions.fail, "if feed.status is not FeedStatus.ACTIVE:", "if False:", "stops", 54),
    "a ping resumes only from paused": (
        transitions.pinged,
        "is not FeedStatus.PAUSED",
        "is FeedStatus.ACTIVE",
        "stops",
        255,
    ),
    "read again after the release": (sender.serve, ".run():", ".run() or True:", "endings", 13),
    "new events wake only an idle feed": (
        relay._wake_for_new_events,
        "snapshot.new_events_need_wakeup(rt.clock.now_ms()):",
        "rt.outbox.wake(integration, rt.clock.token()):",
        "bounds",
        26,
    ),
    "a lease left behind is work": (Snapshot.has_work, "feed.lease is not None or ", "", "endings", 155),
}


def remove(monkeypatch, function, old, new):
    source = textwrap.dedent(inspect.getsource(function))
    assert old in source, "the rule has moved"
    scope = {}
    exec(source.replace(old, new), function.__globals__, scope)
    monkeypatch.setattr(function, "__code__", scope[function.__name__].__code__)


def first_seed_failing(checks, seeds, **options):
    for seed in seeds:
        if any(
            f", {check}:" in found for found in violations(simulate(seed, **options)) for check in checks.split("|")
        ):
            return seed
    return None


@pytest.mark.parametrize("first", range(0, 200, 25))
def test_nothing_is_lost_reordered_or_stuck(first):
    assert {seed: found for seed in range(first, first + 25) if (found := violations(simulate(seed)))} == {}


def test_a_seed_replays_exactly():
    first, again = (
        [[(s.start_ms, s.body) for s in feed.seen] for feed in simulate(7).feeds.values()] for _ in range(2)
    )
    assert first == again != [[]]


@pytest.mark.parametrize("rule", REMOVED_RULES)
def test_the_simulation_fails_without_the_rule(monkeypatch, rule):
    function, old, new, checks, seed = REMOVED_RULES[rule]
    remove(monkeypatch, function, old, new)
    assert first_seed_failing(checks, range(seed, seed + 1000)) is not None


def test_the_partner_ends_with_the_latest_truth():
    assert {seed: found for seed in range(50) if (found := violations(simulate(seed, states_only=True)))} == {}


def test_without_repair_the_partner_is_left_with_stale_data(monkeypatch):
    monkeypatch.setattr(state_index, "next_copy", lambda entries: None)
    assert first_seed_failing("truth", range(50), states_only=True) is not None
