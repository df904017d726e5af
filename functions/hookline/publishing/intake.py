"""Records events from the bus. An event that is refused is kept with its reason, and delays no other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hookline.model.errors import Invalid, NotFound
from hookline.model.intake.publication import Publication, from_bus
from hookline.publishing import recording, rejecting
from hookline.publishing.recorder import Fate, Result
from hookline.runtime import Runtime
from hookline.store.rejected import Rejected


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    text: str
    received_ms: int


def ingest(rt: Runtime, messages: Iterable[Message]) -> list[str]:
    """Records the messages' events, and returns the ids of the messages that SQS must offer again."""
    failed: list[str] = []
    by_target: dict[tuple[str, str], dict[Message, Publication]] = {}
    for message in messages:
        try:
            if read := _read(rt, message):
                by_target.setdefault(("audience" if read.to_audience else "integration", read.target), {})[message] = (
                    read
                )
        except Exception as error:
            rt.telemetry.error(error)
            failed.append(message.id)
    for (kind, target), batch in by_target.items():
        try:
            _record(rt, batch)
        except Exception as error:
            rt.telemetry.error(error, **{kind: target})
            failed += [message.id for message in batch]
    return failed


def retry_rejected(rt: Runtime, rejected: Rejected) -> str | None:
    """Tries a rejected event again, and drops the kept copy if that works. Otherwise returns why it still fails."""
    try:
        publication = from_bus(rejected.event, rejected.received_ms)
        (fate,) = recording.record(rt, [publication])
    except (Invalid, NotFound) as error:
        return str(error)
    if not fate.reason:
        rejecting.keep_refused(rt, [publication], [fate])
        rt.rejected.drop(rejected.id)
    return fate.reason


def _read(rt: Runtime, message: Message) -> Publication | None:
    """Returns the message's publication. A malformed one is kept as rejected instead."""
    try:
        return from_bus(message.text, message.received_ms)
    except Invalid as error:
        rejecting.keep(rt, message.text, message.received_ms, str(error))
        return None


def _record(rt: Runtime, batch: Mapping[Message, Publication]) -> None:
    messages = sorted(batch, key=lambda m: batch[m].content.occurred_us if batch[m].is_timed else m.received_ms * 1000)
    try:
        fates = recording.record(rt, [batch[message] for message in messages])
    except NotFound as error:
        fates = [Fate(Result.REJECTED, reason=str(error))] * len(messages)
    for message, fate in zip(messages, fates, strict=True):
        if fate.reason:
            rejecting.keep(rt, message.text, message.received_ms, fate.reason)
        else:
            rejecting.keep_refused(rt, [batch[message]], [fate])
