"""Hookline's rules, each with a way to take it out. The simulation must then fail, or it proves nothing.

The rules that only rare runs notice are in test_situations.py, each with a script.
"""

from tests.simulation.mutation import Rule

MOVING_AND_IN_ORDER = {
    "own deduplication ids": Rule("Dispatcher._wake", "-{cause}", "", "endings"),
    "sleep when woken early": Rule("serve", " + EARLY_MS", "", "endings"),
    "each timer has a name of its own": Rule("Dispatcher.start_timer", "-{due.name}", "", "endings"),
    "yielding signals": Rule("release", "due_ms is None or", "due_ms is None or due_ms <= now_ms or", "endings"),
    "resuming signals": Rule("resume", "_wake(_activate(feed, now_ms), now_ms)", "_activate(feed, now_ms)", "endings"),
    "read again after a refused claim": Rule("_Turn._send", "leased.reload()", "raise NotFound", "endings"),
    "no acknowledging under a lease": Rule("handle", "busy.lease.queue != queue", "True", "endings"),
    "the lease is respected": Rule("LeasedFeed._check_lease", "if feed.lease and", "if False and", "order"),
    "staff never clear the lease": Rule("_clear_waits", "due_ms=now_ms", "due_ms=now_ms, lease=None", "order"),
    "conditional claims": Rule(
        "IntegrationStore.save_feed", '{"version": old.version}', '{"sk": "FEED"}', "order waits stops"
    ),
    "a superseded failure waits": Rule(
        "fail", "attempt, wait_ms, gone", "attempt, wait_ms * (status is EventStatus.PENDING), gone", "waits"
    ),
    "pause only from active": Rule("_after_failure", "if feed.status is not FeedStatus.ACTIVE:", "if False:", "stops"),
    "a ping resumes only from paused": Rule("pinged", "is not FeedStatus.PAUSED", "is FeedStatus.ACTIVE", "stops"),
    "read again after the release": Rule("serve", ".run():", ".run() or True:", "endings"),
    "new events wake only an idle feed": Rule(
        "_wake_for_new_events",
        "snapshot.new_events_need_wakeup(rt.clock.now_ms()):",
        "rt.dispatcher.wake(integration, rt.clock.token()):",
        "bounds",
    ),
    "a wake-up that is passed on is sent": Rule(
        "_pass_on", "rt.dispatcher.wake_slow(snapshot.feed)", "pass", "endings"
    ),
    "a slow wake-up is spare only after a turn": Rule(
        "is_spare", "feed.streak.failures > failures_when_passed_on and ", "", "endings"
    ),
    "a lease left behind is work": Rule("Snapshot.has_work", "feed.lease is not None or ", "", "endings"),
    "an error drops no outcome": Rule("_Turn._abandon", "self._flights.answered", "[]", "waits endings"),
    "an old URL's failure counts for nothing": Rule(
        "Outcomes._close_failure", "if not self._has_url_of(flight):", "if False:", "endings"
    ),
    "a policy in the same order ends no wait": Rule(
        "plan_update",
        "if after.policy.batches and",
        "if after.policy != before.policy:\n"
        "        new = replace(new, feed=transitions.unblocked(new.feed, now_ms))\n"
        "    if after.policy.batches and",
        "waits",
    ),
    "no switch of order under a lease": Rule(
        "_require_rest", "if old.feed.lease:", "if False:", "endings order false_alarm"
    ),
}
TORN_READS = {
    "a missing event is waited for": Rule(
        "LogStore._with_latecomers", "self._table.get_landed(keys, only)", "{}", "endings"
    ),
    "a missing entry is waited for": Rule(
        "StateStore.covered", "get_landed", "get_many", "endings truth catching_up false_alarm"
    ),
    "a key is written on a condition": Rule(
        "_save", '("id", "passed", "awaited")', '("passed", "awaited")', "accounting"
    ),
    "an event that changed with its feed is waited for": Rule(
        "LogStore.await_touched", "feed.touches", "[]", "endings order stops erasure waits"
    ),
    "a job waits for its change": Rule("_own", "landed_snapshot", "snapshot", "endings false_alarm"),
    "a short page is not the last": Rule(
        "Table._query",
        'if "LastEvaluatedKey" not in answer:',
        'if "LastEvaluatedKey" not in answer or len(answer["Items"]) < (size or 0):',
        "accounting",
    ),
}
DISCARDING = {
    "an append looks for tombstones": Rule("erased_for_feed", "if each.labels and", "if False and", "erasure"),
    "an erasure fences each feed": Rule("IntegrationStore.fence", "Plus(1)", "Plus(0)", "erasure"),
    "an erasure reads recent events from the log": Rule("_FeedErasure.steps", "self._recent(counter)", "()", "erasure"),
    "the current secret again changes nothing": Rule(
        "rotate_secret", "if fresh == rt.vault", "if False and rt.vault", "signatures"
    ),
}
BATCHES = {
    "a failed statement is made good": Rule("deliver_each", "not in delivered", "< 0", "endings false_alarm"),
    "only a lone event dies": Rule("Outcomes._close_undelivered", "len(flight.events) > 1", "False", "endings"),
    "a 413 or a timeout caps the size": Rule("Batching.after_success", "now_ms < self", "0 > self", "batches"),
    "a failed batch goes singly": Rule("Batching.limit", " or first.sequence <= self.singly_through", "", "batches"),
}
BY_RESOURCE = {
    "one event of a line at a time": Rule(
        "ByResource._idle", "name not in self._busy", "True", "order", asserted_in="ByResource.take"
    ),
    "a follower is parked": Rule("Picker._park", "len(parks)", "0", "endings false_alarm"),
    "a line's wait is waited for": Rule(
        "LogStore.await_touched", ", due_key(feed, retry)", "", "order waits endings false_alarm"
    ),
    "a superseded failure holds its line": Rule("fail", ", EventStatus.SUPERSEDED)", ",)", "waits"),
    "a dead endpoint brakes the feed": Rule("Braking.after_failure", "len(failing) < policy.parallel", "True", "brake"),
    "a disconnect stamps the lines": Rule(
        "_waiting", "return rt.lines.cancelled(", "return ([], []) or (", "endings false_alarm"
    ),
}
RATE_AND_SIZE = {
    "the last start outlasts a turn": Rule("LeasedFeed._check_lease", "heed(feed.last_start_ms)", "heed(0)", "rate"),
    "a lost sender may just have sent": Rule("LeasedFeed._check_lease", "heed(feed.lease.until_ms)", "heed(0)", "rate"),
    "what is skimmed is left to a job": Rule("Skimmer.skim_if_it_pays", "rt.table.write(", "(", "endings false_alarm"),
}
PUBLISHING = {
    "a ledger's part is written on a condition": Rule(
        "KeyStore.save_part", '{"ttl": ttl(lapsed.until_ms)} if lapsed else ABSENT', "{}", "accounting"
    ),
    "a ledger knows its keys": Rule("KnownKeys.first_use", "self._listed.get(_entry(key)) or ", "", "accounting"),
    "a request keeps its order": Rule(
        "_Request.__init__", "target, []).append(", "target, []).insert(0, ", "accounting"
    ),
    "a fan-out stops at a member that fails": Rule(
        "_serve",
        "rt.telemetry.error(outcome, integration=member)\n            return served",
        "continue",
        "accounting",
    ),
}
REPAIR = {
    "late state is repaired": Rule("for_dates", "if owner is not shown and", "if False and", "truth"),
    "long windows are looked at too": Rule(
        "TopicView.overlapping", "if dates.overlaps(Window(*name[:2]))", "if False", "truth"
    ),
    "a feed that was once disconnected is repaired": Rule(
        "TopicRepair._step",
        "snapshot.feed.status is not FeedStatus.DISCONNECTED",
        "not snapshot.feed.cancelled_through",
        "truth",
    ),
    "what a copy overwrites is copied": Rule("for_dates", "if fresh.overlaps(run)", "if False", "truth"),
}
FITTING = {
    "what is not subscribed to takes no sequence": Rule(
        "Subscription.takes", " and self.passes(content)", "", "fitting"
    ),
    "a token belongs to its client": Rule(
        "terms_of", "integration.created_ms, client and astuple(client), ", "", "tokens"
    ),
    "a refused token is dropped": Rule("_terms", "snapshot.feed.renewal.generation", "0", "tokens"),
    "a first 401 is not counted": Rule("Flights._attempt", " and claim.snapshot.repeats(events[0])", "", "tokens"),
    "a 403 gets a new token": Rule("Flight.needs_a_new_token", ", HTTPStatus.FORBIDDEN", ",", "tokens"),
    "a repeat is earned once": Rule("Outcomes.end_repeats", "if each.was_a_repeat and", "if False and", "tokens"),
    "a request needs time after its token": Rule(
        "_Turn._claim", " or not self._can_finish(claim.granted_ms)", "", "leases"
    ),
}
ENDPOINTS = {
    "an endpoint gets nothing from before it": Rule("_is_owed", "further.after", "0", "newness"),
    "a repeat is passed on too": Rule(
        "_is_owed", "in_main.sequence > further.after", "in_main.result is Result.RECORDED", "accounting"
    ),
    "an endpoint gets only what its main one admits": Rule(
        "Subscription.takes", " and (main is None or main.passes(content))", "", "fitting"
    ),
    "a status is passed on only while it holds": Rule("pass_on", ", (current, current)", "", "following"),
    "an endpoint keeps its own status": Rule("follow", "None if wanted is own else own", "None", "following"),
    "endpoints are removed first": Rule("purge", " or _awaits_endpoints(rt, job)", "", "following"),
    "a change depends on its link": Rule(
        "_commit",
        "[(main, change.main), *further]",
        "further if further and main == change.main else [(main, change.main), *further]",
        "links",
    ),
}
FLEET = {
    "a replay's progress is fenced": Rule("ReplayStore.save", ', {"token": token}', "", "replays"),
    "a replay goes on where it stopped": Rule(
        "_Step.commit", "after=reached, ", "after=max(reached - 1, before.after + 1), ", "replays"
    ),
    "a copy looks for tombstones": Rule("Gate.bars", "if content in erased", "if False", "erasure"),
    "an erasure follows a subject's pointers": Rule(
        "_FeedErasure.steps", "rt.subjects.events(integration, label.text)", "()", "erasure"
    ),
    "answers are erased with the payload": Rule(
        "LogStore.revise", "_ERASED if", '{*_ERASED} - {"responses"} if', "erasure"
    ),
    "an ended event keeps no new answer": Rule(
        "_with_response", "event.status is not EventStatus.PENDING", "False", "erasure"
    ),
    "audiences share a key": Rule(
        "_Append.add", "self._audience, key,", "self._audience, key + self._audience,", "accounting"
    ),
    "refusals pause a feed": Rule(
        "_after_failure", "if policy.pauses_for(streak.recent_refusals)", "if False", "refusals"
    ),
    "an erased event is not counted as dead": Rule("_listing", "erased or ", "", "dead_count"),
}
CHECKS = {
    "refusals call for a check": Rule("_count_death", "and every and", "and False and", "mistakes"),
    "a new URL calls for a check": Rule("url_changed", "owe_check(resumed, policy)", "resumed", "checks"),
    "a secret with no overlap calls for a check": Rule(
        "Integration.has_credentials_of", "return same and ", "return same or ", "checks"
    ),
    "a refused check pauses": Rule("pinged", "if is_current and refused and", "if False and", "mistakes"),
    "a ping answers only the check that it was sent for": Rule(
        "pinged", "feed.pings.check == claimed.pings.check", "True", "checks"
    ),
    "a second rotation ends no overlap": Rule("_still_signing", ", *overlapping)", ",)", "signatures"),
    "deaths that were not told are told later": Rule(
        "_alert_staff", "alerts.of_untold_deaths(snapshot.feed, now_ms)", "snapshot.feed", "dead_alerts"
    ),
}
COPIES = {
    "a copy obeys the types and the filter": Rule(
        "Gate.bar", "if not self._own.takes(content, self._main):", "if False:", "widening"
    ),
    "a state from before a disconnection is not copied": Rule("Gate.bar", "origin is not None", "False", "old_states"),
}
SLIPS = {
    "a reused key is no repeat": Rule(
        "Recorder._commit", " and item.first.is_of(publication.content)", "", "accounting"
    ),
    "an audience's reused key is no repeat": Rule(
        "AudienceRecorder.record_some", "if f.sequence else f", "if f.sequence else Fate(Result.QUEUED)", "accounting"
    ),
    "a dead letter is kept": Rule(
        "keep_dead_letters", "keep(rt, text, received_ms, _DEAD_LETTER)", "pass", "accounting"
    ),
    "a retry judges a time by its receipt": Rule(
        "retry_rejected", "rejected.received_ms", "rt.clock.now_ms()", "accounting"
    ),
    "every try of a request has the same times": Rule("read", "untimed < 2", "True", "accounting"),
    "an import leaves what the partner set": Rule("_plan", "[] if force else", "[] if True else", "imports"),
    "a deleted id continues its sequence": Rule("plan_creation", "if retired else", "if False else", "accounting"),
    "a cursor is told of a disconnection": Rule(
        "catch_up", " or snapshot.feed.has_gap_after(start, since_ms)", "", "catching_up"
    ),
}
ON_THE_WAY_IN = {
    "a target's messages fail together": Rule(
        "ingest", "shares[target].messages)", "shares[target].messages[:1])", "accounting arrival"
    ),
    "a default time reorders nothing": Rule("by_stated_time", "each.publication.is_timed", "True", "arrival"),
    "an event waits for its predecessor": Rule("arrange", "return each.is_overdue or", "return True or", "succession"),
    "those behind an event go before later ones": Rule(
        "arrange", "if first.key not in keys:", "if keys.add(first.key):", "arrival"
    ),
    "an awaited key is noted": Rule("await_key", "awaited=True", "awaited=False", "release arrival"),
    "an ignored event leaves a note": Rule(
        "awaited_keys", " or fate.result not in _LEAVE_A_KEY", "", "release arrival"
    ),
    "a predecessor has reached the endpoints": Rule(
        "FeedRecorder.is_done", "item.first.sequence <= each.after", "True", "succession"
    ),
    "an erasure reaches an audience's states": Rule(
        "topics_naming", "rt.subjects.audiences_topics(label)", "()", "erasure"
    ),
    "a synced state loses a tie to a later one": Rule("place", " - ties", "", "adoption"),
    "a sync reads every page": Rule("StateStore.page", "if len(items) == size else", "if False else", "syncs"),
    "a sync sends no state from before a disconnection": Rule(
        "Sync._barred", "stale.get(s.source, 0)", "0", "old_states"
    ),
}
TOTALS = {
    "an event that is left pending stays open": Rule("Tally.judge", "self.open.add(event.sequence)", "pass", "totals"),
    "an erased copy is still a copy": Rule("Event.is_copy", " or self.erased_copy", "", "totals"),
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
    | ON_THE_WAY_IN
    | TOTALS
)
