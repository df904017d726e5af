"""Situations that only a rare seed meets, set up on purpose. A seed would drift away from them with the next change."""

import json
from dataclasses import replace
from functools import partial
from math import inf
from types import MappingProxyType
from unittest.mock import patch

import pytest

from hookline.model.times import format_us
from hookline.operations import replay
from hookline.publishing import admission
from tests.simulation.checker import violations
from tests.simulation.commands import Commands
from tests.simulation.fittings import STATE_TYPE, oauth_client
from tests.simulation.history import START_MS, Erasing, Mistake, Published, Refit, Request, Resending, Row, Stretch
from tests.simulation.mutation import Rule
from tests.simulation.partners import Partners
from tests.simulation.portal import Portal
from tests.simulation.scenario import Run
from tests.simulation.store import key_of
from tests.support.doubles import Crash, bus_event


class Scripted(Run):
    """A run of one partner, with no random faults. Only what its `script` plans happens."""

    policy = "ordered"

    def _begin(self):
        self.span_ms, self.theme = 120_000, replace(self.theme, bad_answers=(500,), failure_rates=(0,))
        self.partners = self.rt.courier = Partners(self)
        self._senders = [self._warm_sender()]
        self.history.actions |= {"p0": [], "p0.a": [], "p0.b": []}
        options = {"policy": self.policy, "dialect": "full", "allowed_types": ["*"]}
        Commands(self, Portal(self)).create("p0", Row(0, options, force=False))
        self.script()

    def act(self, second, *command):
        self.clock.at(START_MS + 1000 * second, partial(self.staff.act, *command))

    def answer_with(self, status):
        self.partners._mistakes.refusing = lambda *_: self.clock.now_ms() < START_MS + 100_000 and Mistake(status, inf)

    def delay_entry_of(self, sequence, delay_ms):
        """The event's entry in the state index lands this long after the rest of its transaction."""

        def is_entry(item):
            return item and key_of(item)[0].startswith("STATE#") and item.get("sequence") == {"N": str(sequence)}

        self.cloud.store._delays_ms = lambda items: [delay_ms if is_entry(item) else 0 for item in items]

    def queue_three_with_one_late(self, position):
        """Three events for an audience share a transaction, and one's job lands long after the rest."""

        def is_late(item):
            return item and item.get("position") == {"N": str(position)}

        self.cloud.store._delays_ms = lambda items: [3000 if is_late(item) else 0 for item in items]
        self.act(1, "p0", "move", (["all"], []))
        for _ in range(3):
            self.publish([10], "bill.paid", to="all")

    def _play(self):
        with patch.object(admission, "_PER_ROUND", 25):
            return super()._play()

    def stall_after(self, *words):
        """The first call to the table that has all these words gets its answer 9 seconds late."""
        answer = self.cloud.store.answer

        def stalling(operation, request):
            if all(word in f"{operation} {request}" for word in words):
                self.cloud.store.answer, self.clock.task.held_back_ms = answer, 9000
            return answer(operation, request)

        self.cloud.store.answer = stalling

    def publish(self, seconds, event_type, resource=None, days=None, subjects=(), age_seconds=0, to="p0", after=None):
        """The bus hands the event over at each of these times. `to` is an integration, or the audience `all`."""
        number, times_ms = len(self.history.published), [START_MS + 1000 * second for second in seconds]
        occurred_us = (times_ms[0] - 1000 * age_seconds) * 1000
        window = days and {"from": f"2027-01-0{days[0]}", "to": f"2027-01-0{days[-1]}"}
        audiences = [to] * (to == "all")
        detail = {
            "audience" if audiences else "integration": to,
            "key": f"key-{number}",
            "data": number,
            "occurred_at": format_us(occurred_us),
        }
        detail |= {"resource": resource, "window": window, "subjects": subjects, "after": after}
        text = bus_event(f"id-{number}", event_type, detail, times_ms[0])
        about = event_type, occurred_us, resource, days, subjects, audiences
        published = Published(
            detail["key"], ["p0" if audiences else to], times_ms[0], number, *about, True, text, times_ms[-1]
        )
        published.source, published.after = "test", after
        self.history.published.append(published)
        for at_ms in times_ms:
            self.producers.hand_over(published, at_ms)


class RepeatWhileItsKeyLands(Scripted):
    """An endpoint is added and the main feed stops taking the type, all before the first recording's key shows."""

    rule = Rule("FeedRecorder._append", "if any(further.after", "if False and any(further.after", "newness")

    def script(self):
        self.cloud.store._delays_ms = lambda items: [60_000 * key_of(item)[0].startswith("KEY#") for item in items]
        self.publish([1, 20], "bill.paid")
        self.act(10, "p0.a", "add_endpoint", Row(1, {}, force=False))
        self.act(15, "p0", "refit", Refit({"event_types": ["room.*"]}, force=True))


class ErasureWhileARequestFails(Scripted):
    """The erased event has lost its resource, and must still count as the second resource that failed."""

    policy = MappingProxyType({"extends": "per-resource", "parallel": 2})
    rule = Rule("Outcomes._write_failure", "line_of(flight.events[0])", "line_of(event)", "brake")

    def script(self):
        self.partners.outages["p0"] = range(START_MS, START_MS + 30_000)
        self.partners.draw_duration_ms = lambda: 8000
        self.publish([1], "bill.paid")
        self.publish([1], STATE_TYPE, "a", range(1, 9))
        self.act(4, "p0", "erase", Erasing("a", is_subject=False, integration="p0"))
        self.publish([20], "bill.paid", "b")


class NoteOfA401ThatCommitsLate(Scripted):
    """A write that was reported as failed commits after the repeat, and must not cost a later 401 its own."""

    rule = Rule("IntegrationStore.save_turn", ', "saves": old.saves or None', "", "tokens")

    def script(self):
        self._answer, self._is_first = self.cloud.store.answer, True
        self.cloud.store.answer = self._with_a_late_note
        self.partners.draw_duration_ms = lambda: 1000
        refusals = iter([False, True, False, False, False, True])  # The first request is the check.
        self.partners._logins.refuses = lambda token: next(refusals, False)
        self.act(1, "p0", "refit", Refit({"oauth": oauth_client(1)}, force=True))
        for second in (10, 10, 10, 60):
            self.publish([second], "bill.paid")

    def _with_a_late_note(self, operation, request):
        if self._is_first and "#repeating = " in request.get("UpdateExpression", ""):
            self._is_first = False
            self.clock.at(self.clock.now_ms() + 2200, partial(self._answer, operation, request))
            raise ConnectionError("timed out")
        return self._answer(operation, request)


class RedeliveryBehindAnErasedEvent(Scripted):
    """The later event was delivered, and then erased for its subject."""

    rule = Rule("Later.overtaken", "for trace in traces", "for trace in ()", "overtaking")

    def script(self):
        self.publish([1], "bill.paid", "a")
        self.publish([5], "room.cleaned", "a", subjects=["guest"])
        self.act(30, "p0", "erase", Erasing("guest", is_subject=True, integration="p0"))
        self.act(60, "p0", "redeliver", Resending(1, same_data=True, force=False))


class RedeliveryBeforeTheIndexKnows(Scripted):
    """The later event is in the log, and not yet in the index by resource."""

    rule = Rule("Later._latest_about", "self._recent.pop(resource, set())", "set()", "overtaking")

    def script(self):
        update = self.cloud.store._update_index
        self.cloud.store._update_index = lambda *entry: self.clock.at(
            self.clock.now_ms() + 60_000, partial(update, *entry)
        )
        self.publish([1], "bill.paid", "a")
        self.publish([5], "room.cleaned", "a")
        self.act(30, "p0", "redeliver", Resending(1, same_data=True, force=False))


class RepairDuringAReplay(Scripted):
    """Repair sends the newer state behind the older one's copy, and then the event between them is copied."""

    rule = Rule("_Step._is_due", "self.run.may_have_undone(", "False and (", "overtaking")

    def script(self):
        self.publish([1], STATE_TYPE, "a", range(1, 9))
        self.publish([15], "bill.paid", "a")
        self.publish([30], STATE_TYPE, "a", range(3, 5))
        self.act(60, "p0", "replay", Stretch("all", 0, None, None, None, skip_overtaking=False, force=False))

    def _play(self):
        commit = replay._Step.commit

        def one_slowly(step, page, *place):
            self.clock.sleep_ms(3000)
            return commit(step, 1, *place)

        with patch.object(replay._Step, "commit", one_slowly):
            return super()._play()


class RetryOfSeveralDeadLetters(Scripted):
    """They are recorded in the order of their receipt, which their texts' hashes do not have."""

    rule = Rule("Rejected.of", "{received_ms:013d}-{max(stated_time_us(routed or event), 0):016d}", "", "accounting")

    def script(self):
        self.faults.rates = {"message that is dead-lettered": 1}
        for second in range(1, 7):
            self.publish([second], "bill.paid")
        self.clock.at(START_MS + 20_000, self._keep_dead_letters)
        self.act(30, "p0", "retry_rejected")


class ReplayOfOneType(Scripted):
    """A later event about the same resource has another type, so the replay would not send it again."""

    rule = Rule("_Step.__init__", "not self._scope.is_narrowed and ", "", "overtaking")

    def script(self):
        self.publish([1], "bill.paid", "a")
        self.publish([5], "room.cleaned", "a")
        self.act(60, "p0", "replay", Stretch("paid", 0, None, "bill.paid", None, skip_overtaking=False, force=False))


class HoldWhileAClaimIsAnswered(Scripted):
    """The table grants the sender's claim, and staff hold the feed while that answer is on its way."""

    rule = Rule("Claim.holds", "CLAIM_MS", "45_000", "stops")

    def script(self):
        self.stall_after("#lease = ")
        self.publish([1], "bill.paid")
        self.act(6, "p0", "hold")


class SendingWhileAnEntryLands(Scripted):
    """The topic's head has landed and the second event's entry has not, which must not pass for superseding."""

    policy = MappingProxyType({"batch_size": 2})
    rule = Rule("StateStore._landed_before", " and sequence < topics[head].landed_below", "", "endings")

    def script(self):
        self.delay_entry_of(2, 20_000)
        self.act(1, "p0", "hold")
        self.publish([2], STATE_TYPE, "a", range(1, 3))
        self.publish([10], STATE_TYPE, "a", range(5, 7))
        self.act(15, "p0", "resume")


class LateStateWhileAnEntryLands(Scripted):
    """An older state is recorded while the newer one's entry is still landing, and must be repaired all the same."""

    rule = Rule("StateStore.entries", "if topic.latest and", "if False and", "truth")

    def script(self):
        self.delay_entry_of(1, 30_000)
        self.publish([10], STATE_TYPE, "a", range(3, 5))
        self.publish([15], STATE_TYPE, "a", range(1, 9), age_seconds=10)


class ErasureWhileARequestIsInDoubt(Scripted):
    """The request's event goes back to the schedule as it was read, and staff have erased it since."""

    policy = MappingProxyType({"ordered": False, "parallel": 2, "rate_per_second": 50})
    rule = Rule("Outcomes._put_back", "if any(", "if False and any(", "erasure")

    def script(self):
        self.faults.rates = {"kept connection in doubt": 1}
        self.partners.draw_duration_ms = lambda: 7000
        self.publish([1], "bill.paid", "a")
        self.act(3, "p0", "erase", Erasing("a", is_subject=False, integration="p0"))


class ErasureWhileAnEndpointsEventIsQueued(Scripted):
    """The erasure names the main integration, and the event names its endpoint."""

    rule = Rule("ErasureStore.erased_at", ", _scope(integration and main_of(integration))", "", "erasure")

    def script(self):
        intake = self.cloud.queues["lanes"]
        intake.free = 0
        self.act(1, "p0.a", "add_endpoint", Row(1, {}, force=False))
        self.publish([5], "bill.paid", "a", to="p0.a")
        self.act(10, "p0", "erase", Erasing("a", is_subject=False, integration="p0"))
        self.clock.at(START_MS + 30_000, partial(setattr, intake, "free", 1))
        self.publish([31], "bill.paid", "b")


class ResumeInTheMiddleOfADisconnect(Scripted):
    """The disconnect has reached the main feed, and not yet the endpoint whose event is waiting for a retry."""

    rule = Rule("resume", "if not old.is_connected", "if False", "stops")

    def script(self):
        self.partners.outages["p0.a"] = range(START_MS, START_MS + 30_000)
        self.stall_after("TransactWriteItems", "staff disconnected it")
        self.act(1, "p0.a", "add_endpoint", Row(1, {}, force=False))
        self.publish([5], "bill.paid")
        self.act(10, "p0", "disconnect")
        self.act(13, "p0", "resume")


class PublishingDuringAReplay(Scripted):
    """The new event is recorded before the old one's copy, and so must be copied too."""

    rule = Rule("Run.takes", "self.may_have_undone(", "False and (", "replays")

    def script(self):
        self.stall_after("REPLAY#")
        self.publish([1], "bill.paid", "a")
        self.act(60, "p0", "replay", Stretch("all", 0, None, None, None, skip_overtaking=False, force=False))
        self.publish([63], "bill.paid", "a")


class RequestWhoseWriteGoesUnanswered(Scripted):
    """The second event's transaction commits, and its answers are lost. It must not be reported as not reached."""

    rule = Rule("_Request._record", "self._note(positions, owner, Result.IN_DOUBT)", "pass", "accounting")

    def script(self):
        self._answer, self.cloud.store.answer = self.cloud.store.answer, self._losing_answers
        request = Request("request")
        for number, to in enumerate(["p0", "p0.a"]):
            text = json.dumps({"type": "bill.paid", "integration": to, "key": f"key-{number}", "data": number})
            about = "bill.paid", None, None, None, (), []
            request.events.append(Published(f"key-{number}", [to], START_MS + 5000, number, *about, True, text, 0))
            request.texts.append(text)
        self.history.requests.append(request)
        self.history.published += request.events
        self.act(1, "p0.a", "add_endpoint", Row(1, {}, force=False))
        self.clock.at(START_MS + 5000, partial(self.producers._send, request))

    def _losing_answers(self, operation, request):
        answer = self._answer(operation, request)
        is_first_try = len(self.history.requests[0].tries) == 1
        if is_first_try and operation == "TransactWriteItems" and "LOG#p0.a" in str(request):
            raise ConnectionError("timed out")
        return answer


class ErasureWhileAnEventIsADeadLetter(Scripted):
    """No erasure reaches the dead-letter queue, so the event must be dropped on its way to the rejected events."""

    rule = Rule("erased_rejected", "return any(", "return False and any(", "erasure")

    def script(self):
        self.faults.rates = {"message that is dead-lettered": 1}
        self.publish([1], "bill.paid", "a")
        self.act(10, "p0", "erase", Erasing("a", is_subject=False, integration="p0"))
        self.clock.at(START_MS + 20_000, self._keep_dead_letters)


class HoldInTheMiddleOfATurn(Scripted):
    """The sender has the lease already, so only a look at the feed's version can tell it to stop."""

    rule = Rule("LeasedFeed.confirm", "self.is_current()", "True", "stops")

    def script(self):
        self.partners.draw_duration_ms = lambda: 2500
        for _ in range(4):
            self.publish([1], "bill.paid")
        self.act(3, "p0", "hold")


class CrashInTheMiddleOfALongChain(Scripted):
    """The first round's deferred events are deleted, so the event that is tried again no longer leads to the rest."""

    rule = Rule("_serve", "tries > 1 or ", "", "release")

    def script(self):
        self._answer, self.cloud.store.answer = self.cloud.store.answer, self._dying_once
        self.publish([20], "bill.paid")
        for number in range(30):
            self.publish([1], "bill.paid", after=f"key-{number}")

    def _play(self):
        with patch.object(admission, "_MAX_UNDELETED", 1):
            return super()._play()

    def _dying_once(self, operation, request):
        if operation == "TransactWriteItems" and "key-30" in str(request):
            self.cloud.store.answer = self._answer
            raise Crash
        return self._answer(operation, request)


class OverdueBehindOneThatIsNot(Scripted):
    """The first event to arrive has waited its 5 minutes. Its predecessor came later, and is waiting too."""

    rule = Rule("overdue", "by_key.get(link.after)", "None", "succession")

    def script(self):
        self.publish([1], "bill.paid", after="key-1")
        self.publish([100], "bill.paid", after="never")


class ErasureWhileAnEventIsDeferred(Scripted):
    """The event would be dropped at its turn in any case, but its payload must not stay until then."""

    rule = Rule("Erasure._erase_queued", "self._deferred(place)", "()", "erasure")

    def script(self):
        self.publish([1], "bill.paid", "a", after="never")
        self.act(10, "p0", "erase", Erasing("a", is_subject=False, integration="p0"))


class FanOutWhileTheFirstJobLands(Scripted):
    """The worker sees only the second and the third."""

    rule = Rule("JobStore.next_fan_outs", "if before.position and", "if False and", "arrival endings")

    def script(self):
        self.queue_three_with_one_late(position=1)


class FanOutWhileAMiddleJobLands(Scripted):
    """The worker sees only the first and the third."""

    rule = Rule("JobStore.next_fan_outs", "if job.position == position", "", "arrival endings")

    def script(self):
        self.queue_three_with_one_late(position=2)


class RedeliveryBehindALaterEvent(Scripted):
    rule = Rule("_Redelivery._write", "if result.instead", "if False", "overtaking")

    def script(self):
        self.publish([1], "bill.paid", "a")
        self.publish([15], "room.cleaned", "a")
        self.act(60, "p0", "redeliver", Resending(1, same_data=True, force=False))


class CrashBeforeABatchIsStamped(Scripted):
    """The next sender finds the receipt, and has none of its events in memory."""

    policy = MappingProxyType({"batch_size": 4})
    rule = Rule(
        "Receipts.stamp", "while self.unstamped", "while self._events and self.unstamped", "endings false_alarm"
    )

    def script(self):
        answer = self.cloud.store.answer

        def crashing(operation, request):
            if operation != "BatchExecuteStatement":
                return answer(operation, request)
            self.cloud.store.answer = answer
            raise Crash

        self.cloud.store.answer = crashing
        self.act(1, "p0", "hold")
        for _ in range(3):
            self.publish([2], "bill.paid")
        self.act(10, "p0", "resume")


class DeadEndpointWithManyResources(Scripted):
    """The brake's pings fail too, and so must free no probe."""

    policy = MappingProxyType({"extends": "per-resource", "parallel": 1})
    rule = Rule("pinged", "if outcome.ok: is_the_brakes", "if True:\n        is_the_brakes", "brake")

    def script(self):
        self.partners.outages["p0"] = range(START_MS, START_MS + 100_000)
        self.partners.draw_duration_ms = lambda: 3000
        for resource in "abcd":
            self.publish([1], "bill.paid", resource)


class HoldWhileACheckIsRefused(Scripted):
    """The refusal cannot pause a held feed, so the check is still owed after the resume."""

    rule = Rule("pinged", "stops if refused", "is_check if refused", "checks")

    def script(self):
        self.answer_with(404)
        self.partners.draw_duration_ms = lambda: 8000
        self.act(1, "p0", "change_url", 1)
        self.publish([10], "bill.paid")
        self.act(14, "p0", "hold")
        self.act(40, "p0", "resume")


class ExampleWhileACheckIsOwed(Scripted):
    """An endpoint may accept an example and nothing else, so its 2xx settles nothing."""

    rule = Rule("Outcomes._close_ping", "flight.purpose is Purpose.EXAMPLE", "False", "checks")

    def script(self):
        self.act(1, "p0", "change_url", 1)
        self.act(10, "p0", "example")
        self.publish([30], "bill.paid")


class RetryAfterInAnUnorderedFeed(Scripted):
    policy = MappingProxyType({"extends": "unordered", "parallel": 1, "retry_after_seconds": [60, 300]})
    rule = Rule("quietened", "if not wait_ms or", "if True or", "quiet")

    def script(self):
        self.theme = replace(self.theme, bad_answers=(429,))
        self.partners._theme, self.partners.outages["p0"] = self.theme, range(START_MS, START_MS + 100_000)
        for second in range(1, 7):
            self.publish([second], "bill.paid")


class TokenEndpointThatStaysDown(Scripted):
    policy = MappingProxyType({"extends": "unordered", "parallel": 1})
    rule = Rule("Policy.quiet_ms", "if outcome.no_token", "if False", "quiet")

    def script(self):
        self.faults.rates = {"failing token endpoint": 1}
        self.act(1, "p0", "refit", Refit({"oauth": oauth_client(1)}, force=True))
        for second in (10, 11, 12):
            self.publish([second], "bill.paid")


class CountingWhileACancelledEventIsInFlight(Scripted):
    """The event is stamped as cancelled, and its 2xx then makes it delivered."""

    rule = Rule("may_yet_be_delivered", "return ended_otherwise and", "return False and", "totals")

    def script(self):
        self.partners.draw_duration_ms = lambda: 9000
        self.publish([1], "bill.paid", "a")
        self.act(3, "p0", "disconnect")
        for second in (6, 7, 8):
            self.clock.at(START_MS + 1000 * second, self._add_up)


@pytest.mark.parametrize("situation", Scripted.__subclasses__())
def test_a_situation_holds_and_the_checker_would_not_excuse_its_fault(situation, monkeypatch):
    assert violations(situation(seed=0).play()) == []
    situation.rule.remove(monkeypatch)
    found = violations(situation(seed=0).play())
    assert situation.rule.is_missed_in(found), found
