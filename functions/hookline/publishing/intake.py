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
    feeds: dict[str, dict[Message, Publication]] = {}
    for message in messages:
        try:
            if publication := _admit(rt, message):
                feeds.setdefault(publication.target, {})[message] = publication
        except Exception as error:
            rt.telemetry.error(error)
            failed.append(message.id)
    for integration, batch in feeds.items():
        try:
            _record(rt, integration, batch)
        except Exception as error:
            rt.telemetry.error(error, integration=integration)
            failed += [message.id for message in batch]
    return failed


def retry_rejected(rt: Runtime, rejected: Rejected) -> str | None:
    """Tries a rejected event again, and drops the kept copy if that works. Otherwise returns why it still fails."""
    try:
        publication = from_bus(rejected.event, rejected.received_ms)
        (fate,) = recording.record_request(rt, [publication])
    except (Invalid, NotFound) as error:
        return str(error)
    if not fate.reason:
        rejecting.keep_refused(rt, [publication], [fate])
        rt.rejected.drop(rejected.id)
    return fate.reason


def _admit(rt: Runtime, message: Message) -> Publication | None:
    """Returns the publication if it is for one feed. It queues an audience's event, and keeps a malformed one."""
    try:
        publication = from_bus(message.text, message.received_ms)
    except Invalid as error:
        rejecting.keep(rt, message.text, message.received_ms, str(error))
        return None
    if publication.to_audience:
        _keep_if_refused(rt, message, publication, recording.queue_for_audience(rt, publication))
        return None
    return publication


def _record(rt: Runtime, integration: str, batch: Mapping[Message, Publication]) -> None:
    messages = sorted(batch, key=lambda message: batch[message].order_us)
    try:
        fates = recording.record(rt, integration, [batch[message] for message in messages])
    except NotFound as error:
        fates = [Fate(Result.REJECTED, reason=str(error))] * len(messages)
    for message, fate in zip(messages, fates, strict=True):
        _keep_if_refused(rt, message, batch[message], fate)


def _keep_if_refused(rt: Runtime, message: Message, publication: Publication, fate: Fate) -> None:
    if fate.reason:
        rejecting.keep(rt, message.text, message.received_ms, fate.reason)
    else:
        rejecting.keep_refused(rt, [publication], [fate])
