"""Hookline's rules, each with a way to take it out. The simulation must then fail, or it proves nothing."""

import inspect
import textwrap
from typing import NamedTuple

from hookline.aws.dispatch import Dispatcher
from hookline.background import relay, sweeper
from hookline.delivery import sender
from hookline.delivery.flights import Flights
from hookline.delivery.lease import Claim, LeasedFeed
from hookline.delivery.outcomes import Outcomes
from hookline.delivery.picker import Picker
from hookline.delivery.receipts import Receipts
from hookline.delivery.skimming import Skimmer
from hookline.egress import tokens
from hookline.events import endings, tombstones
from hookline.events.gate import Gate
from hookline.events.state.repair import TopicRepair
from hookline.events.state.view import TopicView
from hookline.handlers import sender as sender_handler
from hookline.integrations import endpoints, importing, lifecycle, registry, rotation
from hookline.integrations.self_service import changes
from hookline.model.feed import slow_feeds, transitions
from hookline.model.feed.batching import Batching
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.replays import Run
from hookline.model.partner.integration import Integration
from hookline.model.partner.subscription import Subscription
from hookline.model.schedules.by_resource import ByResource
from hookline.model.state import plan
from hookline.operations import erasure, history, purge, redelivery, replay, stamping
from hookline.publishing import fan_out, intake, listing, recorder, recording, rejecting
from hookline.store import log
from hookline.store.erasures import ErasureStore
from hookline.store.integrations import IntegrationStore
from hookline.store.keys import KeyStore, KnownKeys
from hookline.store.log import LogStore
from hookline.store.replays import ReplayStore
from hookline.store.states import StateStore
from hookline.store.table import Table


class Rule(NamedTuple):
    function: object
    text: str
    replacement: str
    checks: str
    """Those of the checker's that must notice."""

    def remove(self, monkeypatch):
        source = textwrap.dedent(inspect.getsource(self.function))
        assert self.text in source, "the rule has moved"
        scope = {}
        exec(source.replace(self.text, self.replacement), self.function.__globals__, scope)
        monkeypatch.setattr(self.function, "__code__", inspect.unwrap(scope[self.function.__name__]).__code__)


MOVING_AND_IN_ORDER = {
    "own deduplication ids": Rule(Dispatcher._send_wakeup, "-{cause}", "", "endings"),
    "sleep when woken early": Rule(sender.serve, " + EARLY_MS", "", "endings"),
    "timers named by generation": Rule(Dispatcher.start_timer, "-{due.generation}", "", "endings"),
    "yielding signals": Rule(
        transitions.release, "due_ms is None or", "due_ms is None or due_ms <= now_ms or", "endings"
    ),
    "resuming signals": Rule(
        transitions.resume, "_wake(_activate(feed, now_ms), now_ms)", "_activate(feed, now_ms)", "endings"
    ),
    "read again after a refused claim": Rule(sender._Turn._send, "leased.reload()", "raise NotFound", "endings"),
    "no acknowledging under a lease": Rule(
        sender_handler.handle, "busy.lease.owner.startswith(slow_feeds.OWNER_PREFIX) != slow", "True", "endings"
    ),
    "the lease is respected": Rule(LeasedFeed._check_lease, "if feed.lease and", "if False and", "order"),
    "staff never clear the lease": Rule(
        transitions._clear_waits, "due_ms=now_ms", "due_ms=now_ms, lease=None", "order"
    ),
    "conditional claims": Rule(
        IntegrationStore.save_feed, '{"version": old.version}', '{"sk": "FEED"}', "order waits stops"
    ),
    "later claims check the version": Rule(LeasedFeed.confirm, "self.is_current()", "True", "stops"),
    "a claim is good for two seconds": Rule(Claim.holds, "CLAIM_MS", "45_000", "stops erasure requests"),
    "a superseded failure waits": Rule(
        transitions.fail, "attempt, wait_ms, gone", "attempt, wait_ms * (status is EventStatus.PENDING), gone", "waits"
    ),
    "pause only from active": Rule(
        transitions._after_failure, "if feed.status is not FeedStatus.ACTIVE:", "if False:", "stops"
    ),
    "a ping resumes only from paused": Rule(
        transitions.pinged, "is not FeedStatus.PAUSED", "is FeedStatus.ACTIVE", "stops"
    ),
    "read again after the release": Rule(sender.serve, ".run():", ".run() or True:", "endings"),
    "new events wake only an idle feed": Rule(
        relay._wake_for_new_events,
        "snapshot.new_events_need_wakeup(rt.clock.now_ms()):",
        "rt.dispatcher.wake(integration, rt.clock.token()):",
        "bounds",
    ),
    "a wake-up that is passed on is sent": Rule(
        sender_handler._pass_on, "rt.dispatcher.wake_slow(snapshot.feed)", "pass", "endings"
    ),
    "a slow wake-up is spare only after a turn": Rule(
        slow_feeds.is_spare, "feed.failures > failures_when_passed_on and ", "", "endings"
    ),
    "a lease left behind is work": Rule(Snapshot.has_work, "feed.lease is not None or ", "", "endings"),
    "an error drops no outcome": Rule(sender._Turn._abandon, "self._flights.answered", "[]", "waits endings"),
    "an old URL's failure counts for nothing": Rule(
        Outcomes._close_failure, "if not self._has_url_of(flight):", "if False:", "endings"
    ),
    "a policy in the same order ends no wait": Rule(
        registry.plan_update,
        "    if after.policy.batches and",
        "    if after.policy != before.policy:\n"
        "        new = replace(new, feed=transitions.unblocked(new.feed, now_ms))\n"
        "    if after.policy.batches and",
        "waits",
    ),
    "no switch of order under a lease": Rule(
        registry._require_rest, "if old.feed.lease:", "if False:", "endings order false_alarm"
    ),
}
TORN_READS = {
    "a missing event is waited for": Rule(
        LogStore._with_latecomers, "self._table.get_landed(keys, only)", "{}", "endings"
    ),
    "a missing entry is waited for": Rule(
        StateStore.covered, "get_landed", "get_many", "endings truth catching_up false_alarm"
    ),
    "a topic's latest entry is waited for": Rule(StateStore.entries, "if topic.latest and", "if False and", "truth"),
    "a head proves only what is below its latest": Rule(
        StateStore._landed_before, " and sequence < topics[head].landed_below", "", "endings false_alarm"
    ),
    "a key is written on a condition": Rule(
        KeyStore.remember, '{"id": lapsed.id} if lapsed else ABSENT', "{}", "accounting"
    ),
    "an event that changed with its feed is waited for": Rule(
        LogStore.await_touched, "feed.touches", "[]", "endings order stops erasure waits"
    ),
    "a job waits for its change": Rule(stamping._own, "landed_snapshot", "snapshot", "endings false_alarm"),
    "a short page is not the last": Rule(
        Table._query,
        'if "LastEvaluatedKey" not in answer:',
        'if "LastEvaluatedKey" not in answer or len(answer["Items"]) < (size or 0):',
        "accounting",
    ),
}
DISCARDING = {
    "an append looks for tombstones": Rule(tombstones.erased_for_feed, "if each.labels and", "if False and", "erasure"),
    "an erasure fences each feed": Rule(IntegrationStore.fence, "Plus(1)", "Plus(0)", "erasure"),
    "an erasure reads recent events from the log": Rule(
        erasure._FeedErasure.steps, "self._recent(counter)", "()", "erasure"
    ),
    "a rejected event meets its tombstone": Rule(
        tombstones.erased_rejected, "return any(", "return False and any(", "erasure"
    ),
    "the current secret again changes nothing": Rule(
        rotation.rotate_secret, "if fresh == rt.vault", "if False and rt.vault", "signatures"
    ),
}
BATCHES = {
    "a receipt is stamped before it is dropped": Rule(
        Receipts.stamp, "while self.unstamped", "while self._events and self.unstamped", "endings false_alarm"
    ),
    "a failed statement is made good": Rule(endings.deliver_each, "not in delivered", "< 0", "endings false_alarm"),
    "only a lone event dies": Rule(Outcomes.close, "len(flight.events) > 1", "False", "endings"),
    "a 413 or a timeout caps the size": Rule(Batching.after_success, "now_ms < self", "0 > self", "batches"),
    "a failed batch goes singly": Rule(Batching.limit, " or first.sequence <= self.singly_through", "", "batches"),
}
BY_RESOURCE = {
    "one event of a line at a time": Rule(ByResource._idle, "name not in self._busy", "True", "order"),
    "a follower is parked": Rule(Picker._park, "len(parks)", "0", "endings false_alarm"),
    "a line's wait is waited for": Rule(
        LogStore.await_touched, ", due_key(feed, retry)", "", "order waits endings false_alarm"
    ),
    "a superseded failure holds its line": Rule(transitions.fail, ", EventStatus.SUPERSEDED)", ",)", "waits"),
    "a dead endpoint brakes the feed": Rule(
        transitions._count_failure, "len(failing) < policy.parallel", "True", "brake"
    ),
    "a disconnect stamps the lines": Rule(
        stamping._waiting, "return rt.lines.cancelled(", "return ([], []) or (", "endings false_alarm"
    ),
}
RATE_AND_SIZE = {
    "the last start outlasts a turn": Rule(LeasedFeed._check_lease, "heed(feed.last_start_ms)", "heed(0)", "rate"),
    "a lost sender may just have sent": Rule(LeasedFeed._check_lease, "heed(feed.lease.until_ms)", "heed(0)", "rate"),
    "what is skimmed is left to a job": Rule(Skimmer.skim_if_it_pays, "rt.table.write(", "(", "endings false_alarm"),
}
PUBLISHING = {
    "a ledger's part is written on a condition": Rule(
        KeyStore.save_part, '{"ttl": ttl(lapsed.until_ms)} if lapsed else ABSENT', "{}", "accounting"
    ),
    "a ledger knows its keys": Rule(KnownKeys.first_use, "self._listed.get(_entry(key)) or ", "", "accounting"),
    "a request keeps its order": Rule(
        recording._lanes, "each.target, []).append(", "each.target, []).insert(0, ", "accounting"
    ),
    "a write that may have been made is in doubt": Rule(
        recording._Request._record, "self._note(positions, feed, Result.IN_DOUBT)", "pass", "accounting"
    ),
    "a fan-out stops at a member that fails": Rule(
        fan_out._serve,
        "rt.telemetry.error(outcome, integration=member)\n            return served",
        "continue",
        "accounting",
    ),
}
REPAIR = {
    "late state is repaired": Rule(plan.for_dates, "if owner is not shown and", "if False and", "truth"),
    "long windows are looked at too": Rule(
        TopicView.overlapping, "if dates.overlaps(Window(*name[:2]))", "if False", "truth"
    ),
    "a feed that was once disconnected is repaired": Rule(
        TopicRepair._step,
        "snapshot.feed.status is not FeedStatus.DISCONNECTED",
        "not snapshot.feed.cancelled_through",
        "truth",
    ),
    "what a copy overwrites is copied": Rule(plan.for_dates, "if fresh.overlaps(run)", "if False", "truth"),
}
FITTING = {
    "what is not subscribed to takes no sequence": Rule(Subscription.takes, " and self.passes(content)", "", "fitting"),
    "a token belongs to its client": Rule(tokens._terms, "integration.created_ms, integration.oauth, ", "", "tokens"),
    "a refused token is dropped": Rule(tokens._terms, ", snapshot.feed.renewal.generation", "", "tokens"),
    "a first 401 is not counted": Rule(Flights._attempt, " and claim.snapshot.repeats(events[0])", "", "tokens"),
    "what went out before a change is read again": Rule(
        Outcomes._put_back, "if any(", "if False and any(", "stops erasure"
    ),
    "a repeat is earned once": Rule(Outcomes.end_repeats, "if each.was_a_repeat and", "if False and", "tokens"),
    "a request needs time after its token": Rule(
        sender._Turn._claim, " and self._can_finish(claim.granted_ms)", "", "leases"
    ),
}
ENDPOINTS = {
    "an endpoint gets nothing from before it": Rule(recording._is_owed, "further.after", "0", "newness"),
    "a repeat is passed on too": Rule(
        recording._is_owed, "in_main.sequence > further.after", "in_main.result is Result.RECORDED", "accounting"
    ),
    "an endpoint gets only what its main one admits": Rule(
        Subscription.takes, " and (main is None or main.passes(content))", "", "fitting"
    ),
    "a tombstone reaches the endpoints": Rule(
        ErasureStore.erased_at, ", _scope(integration and main_of(integration))", "", "erasure"
    ),
    "a status is passed on only while it holds": Rule(endpoints.pass_on, ", (current, current)", "", "following"),
    "an endpoint keeps its own status": Rule(transitions.follow, "None if wanted is own else own", "None", "following"),
    "a resume first finishes a disconnect": Rule(lifecycle.resume, "if not old.is_connected", "if False", "stops"),
    "endpoints are removed first": Rule(purge.purge, " or _awaits_endpoints(rt, job)", "", "following"),
    "a change depends on its link": Rule(
        changes._commit,
        "[(main, change.main), *further]",
        "further if further and main == change.main else [(main, change.main), *further]",
        "links",
    ),
}
FLEET = {
    "a replay's progress is fenced": Rule(ReplayStore.save, ', {"token": token}', "", "replays"),
    "a replay goes on where it stopped": Rule(
        replay._Step.commit, "after=reached, ", "after=max(reached - 1, before.after + 1), ", "replays"
    ),
    "a replay takes what its copies would undo": Rule(Run.takes, "self.may_have_undone(", "False and (", "replays"),
    "a copy looks for tombstones": Rule(Gate.bars, "if content in erased", "if False", "erasure"),
    "an erasure follows a subject's pointers": Rule(
        erasure._FeedErasure.steps, "rt.subjects.events(integration, label.text)", "()", "erasure"
    ),
    "answers are erased with the payload": Rule(
        LogStore.revise, "_ERASED if", '{*_ERASED} - {"responses"} if', "erasure"
    ),
    "an ended event keeps no new answer": Rule(
        transitions._with_response, "event.status is not EventStatus.PENDING", "False", "erasure"
    ),
    "audiences share a key": Rule(recording._queue, "publication.key", "publication.key + audience", "accounting"),
    "refusals pause a feed": Rule(
        transitions._after_failure, "if policy.pauses_for(feed.recent_refusals)", "if False", "refusals"
    ),
    "an erased event is not counted as dead": Rule(log._listing, "erased or ", "", "dead_count"),
}
CHECKS = {
    "refusals call for a check": Rule(transitions._count_death, "if every and", "if False and", "mistakes"),
    "a new URL calls for a check": Rule(transitions.url_changed, "owe_check(resumed, policy)", "resumed", "checks"),
    "a secret with no overlap calls for a check": Rule(
        Integration.has_credentials_of, "return same and ", "return same or ", "checks"
    ),
    "a refused check pauses": Rule(transitions.pinged, "if is_current and refused and", "if False and", "mistakes"),
    "a ping answers only the check that it was sent for": Rule(
        transitions.pinged, "feed.check == claimed.check", "True", "checks"
    ),
    "a check that a held feed fails is still owed": Rule(
        transitions.pinged, "stops if refused", "is_check if refused", "checks"
    ),
    "a second rotation ends no overlap": Rule(rotation._still_signing, ", *overlapping)", ",)", "signatures"),
    "deaths that were not told are told later": Rule(
        sweeper._alert_staff, "alerts.of_untold_deaths(snapshot.feed, now_ms)", "snapshot.feed", "dead_alerts"
    ),
}
COPIES = {
    "a copy obeys the types and the filter": Rule(
        Gate.bar, "if not self._own.takes(content, self._main):", "if False:", "widening"
    ),
    "a state from before a disconnection is not copied": Rule(Gate.bar, "origin is not None", "False", "old_states"),
    "a redelivery does not overtake": Rule(
        redelivery._Redelivery._write, "if result.instead", "if False", "overtaking"
    ),
    "a narrowed replay does not overtake": Rule(
        replay._Step.__init__, "not self._scope.is_narrowed and ", "", "overtaking"
    ),
}
SLIPS = {
    "a reused key is no repeat": Rule(
        recorder.Recorder._append, " and first.is_of(publication.content)", "", "accounting"
    ),
    "an audience's reused key is no repeat": Rule(
        recording._queue, "Fate.key_conflict(audience)", "Fate(Result.QUEUED)", "accounting"
    ),
    "a dead letter is kept": Rule(
        rejecting.keep_dead_letters, "keep(rt, text, received_ms, _DEAD_LETTER)", "pass", "accounting"
    ),
    "a retry judges a time by its receipt": Rule(
        intake.retry_rejected, "rejected.received_ms", "rt.clock.now_ms()", "accounting"
    ),
    "every try of a request has the same times": Rule(listing.read, "untimed < 2", "True", "accounting"),
    "an import leaves what the partner set": Rule(importing._plan, "[] if force else", "[] if True else", "imports"),
    "a deleted id continues its sequence": Rule(
        registry.plan_creation, "if retired else", "if False else", "accounting"
    ),
    "a cursor is told of a disconnection": Rule(
        history.catch_up, " or snapshot.feed.has_gap_after(reached, since_ms)", "", "catching_up"
    ),
}
RULES = (
    MOVING_AND_IN_ORDER
    | TORN_READS
    | DISCARDING
    | BATCHES
    | BY_RESOURCE
    | RATE_AND_SIZE
    | PUBLISHING
    | REPAIR
    | FITTING
    | ENDPOINTS
    | FLEET
    | CHECKS
    | COPIES
    | SLIPS
)
