"""Takes a batch of bus events from their queue. One that is refused is kept with its reason, and delays no other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hookline.aws.clock import Budget
from hookline.model.errors import Invalid, NotFound
from hookline.model.intake import lanes
from hookline.model.intake.arrivals import Arrival, Reminder, by_stated_time
from hookline.model.intake.publication import Publication, Target, from_bus
from hookline.publishing import predecessors, recording, rejecting
from hookline.publishing.admission import Admission
from hookline.publishing.recorder import Fate
from hookline.runtime import Runtime
from hookline.store.rejected import Rejected

_BATCH_MS = 20_000
"""How long a batch may go on starting rounds. A round may take 15 more seconds, and the function has 45."""
_LAST_TRY = 6
"""The try at which a failing event is set aside. The delays before it add up to about a minute."""


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    text: str
    received_ms: int
    tries: int
    """How often SQS has offered it, counting this time."""
    lane: str | None
    position: int


@dataclass(slots=True)
class _Share:
    """What a batch holds for one target."""

    messages: list[Message] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    reminders: list[Reminder] = field(default_factory=list)
    has_freed: bool = False
    """Whether it rejected an event for which others are deferred."""


def ingest(rt: Runtime, messages: Sequence[Message]) -> list[Message]:
    """Records the messages' events, and returns the messages that SQS must offer again.

    If anything fails for a target, all of that target's messages are returned, so none can pass an earlier one.
    """
    budget, failed = Budget(rt.clock, _BATCH_MS), set()
    shares: defaultdict[Target, _Share] = defaultdict(_Share)
    for message in messages:
        try:
            _sort(rt, message, shares)
        except Exception as error:
            rt.telemetry.error(error)
            failed.add(message)

    def serve(target: Target) -> None:
        try:
            _serve(rt, target, shares[target], budget)
        except Exception as error:
            rt.telemetry.error(error, **target.for_log)
            failed.update(shares[target].messages)

    rt.threads.each(serve, shares)
    return [message for message in messages if message in failed]


def retry_rejected(rt: Runtime, rejected: Rejected) -> str | None:
    """Tries a rejected event again, and drops the kept copy if that works. Otherwise returns why it still fails."""
    try:
        publication = from_bus(rt.routes.translate(rejected.event), rejected.received_ms)
        (fate,) = recording.record(rt, [publication])
    except (Invalid, NotFound) as error:
        return str(error)
    if not fate.reason:
        rejecting.keep_refused(rt, [publication], [fate])
        predecessors.after_request(rt, [publication], [fate])
        rt.rejected.drop(rejected.id)
    return fate.reason


def _sort(rt: Runtime, message: Message, shares: defaultdict[Target, _Share]) -> None:
    """Adds the message to the share of each of its targets. A malformed event is kept as rejected instead."""
    if reminder := Reminder.load(message.text):
        shares[reminder.target].messages.append(message)
        shares[reminder.target].reminders.append(reminder)
        return
    try:
        publication = from_bus(rt.routes.translate(message.text), message.received_ms)
    except Exception as error:  # Reading is pure, so whatever stops it would do so at every try.
        reason = str(error) if isinstance(error, Invalid) else str(Fate.failing(error).reason)
        rejecting.keep(rt, message.text, message.received_ms, reason)
        for target in predecessors.after_rejection(rt, message.text):
            shares[target].messages.append(message)
            shares[target].has_freed = True
        return
    recording.report_lost_trace(rt, publication)
    for target in publication.targets:
        shares[target].messages.append(message)
        shares[target].arrivals.append(_arrival(message, publication, target))


def _arrival(message: Message, publication: Publication, target: Target) -> Arrival:
    alone = replace(publication, target=target.name, other_audiences=())
    lane = message.lane or lanes.lane_of(target.name)
    return Arrival(alone, message.id, lane, message.position, message.text)


def _serve(rt: Runtime, target: Target, share: _Share, budget: Budget) -> None:
    tries = max(message.tries for message in share.messages)
    admission = Admission(rt, target, budget, last_try=tries >= _LAST_TRY)
    if tries > 1 or share.has_freed:  # An earlier try may have stopped between an event and those deferred behind it.
        admission.look_over(deferred_by_ms=0)
    admission.admit(by_stated_time(share.arrivals))
    if share.reminders:
        admission.look_over(max(each.deferred_by_ms for each in share.reminders))
