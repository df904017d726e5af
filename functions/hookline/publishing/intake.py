"""Takes events from the bus. One that cannot be recorded is kept with its reason, and holds up no other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hookline.log import tombstones
from hookline.platform.errors import Invalid, NotFound, TooNew
from hookline.platform.observability import LogMessage, Metric
from hookline.publishing import recording
from hookline.publishing.publication import Publication, from_bus
from hookline.publishing.recorder import Result
from hookline.publishing.rejection import as_bus_event
from hookline.runtime import Runtime
from hookline.store.rejected import Rejected


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    text: str
    received_ms: int


def ingest(rt: Runtime, messages: Iterable[Message]) -> list[str]:
    """Returns the ids of the messages to be offered again."""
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
    """Tries a kept event again, and drops it if that works. Otherwise returns today's reason."""
    try:
        recording.record_request(rt, [from_bus(rejected.event, rejected.received_ms)])
    except (Invalid, NotFound, TooNew) as error:
        return str(error)
    rt.rejected.drop(rejected.id)
    return None


def set_aside(rt: Runtime, publication: Publication, reason: str) -> None:
    """Keeps one feed's copy as a rejected event, so that the rest of its audience need not wait."""
    _reject(rt, Message("", as_bus_event(publication), publication.content.received_ms or rt.clock.now_ms()), reason)


def _admit(rt: Runtime, message: Message) -> Publication | None:
    """The publication, if it is for one feed. Anything else is dealt with here."""
    try:
        publication = from_bus(message.text, message.received_ms)
    except Invalid as error:
        _reject(rt, message, str(error))
        return None
    if publication.to_audience:
        recording.queue_for_audience(rt, publication)
        return None
    return publication


def _record(rt: Runtime, integration: str, batch: Mapping[Message, Publication]) -> None:
    try:
        recording.record(rt, integration, sorted(batch.values(), key=lambda each: each.order_us))
    except (NotFound, TooNew) as error:
        for message in batch:
            _reject(rt, message, str(error))


def _reject(rt: Runtime, message: Message, reason: str) -> None:
    rejected = Rejected(message.text, reason, rt.clock.now_ms(), message.received_ms)
    # S3 cannot make the write depend on the tombstone. So look before it, and again after.
    if not tombstones.erased_rejected(rt.erasures, rejected):
        rt.rejected.keep(rejected)
    if tombstones.erased_rejected(rt.erasures, rejected):
        rt.rejected.drop(rejected.id)
        recording.report_ignored(rt, Result.ERASED.value)
        return
    rt.telemetry.count(Metric.REJECTED)
    rt.telemetry.log(LogMessage.REJECTED, rejected_id=rejected.id, reason=reason)
