"""Takes events from the bus. One that cannot be recorded is kept with its reason, and holds up no other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hookline.adapters.rejected import Rejected
from hookline.core.errors import Invalid, NotFound
from hookline.core.observability import Line, Metric
from hookline.core.publication import Publication, from_bus
from hookline.service import recording
from hookline.service.runtime import Runtime


@dataclass(frozen=True, slots=True)
class _Message:
    id: str
    text: str
    publication: Publication


def ingest(rt: Runtime, messages: Mapping[str, str]) -> list[str]:
    """Takes each message's text by its id, and returns the ids of those to be offered again."""
    failed: list[str] = []
    feeds: dict[str, list[_Message]] = {}
    for message_id, text in messages.items():
        try:
            if publication := _admit(rt, text):
                feeds.setdefault(publication.target, []).append(_Message(message_id, text, publication))
        except Exception as error:
            rt.telemetry.error(error)
            failed.append(message_id)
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
        recording.record_request(rt, [from_bus(rejected.event, rt.clock.now_ms())])
    except (Invalid, NotFound) as error:
        return str(error)
    rt.rejected.drop(rejected.id)
    return None


def _admit(rt: Runtime, text: str) -> Publication | None:
    """The publication, if it is for one feed. Anything else is dealt with here."""
    try:
        publication = from_bus(text, rt.clock.now_ms())
    except Invalid as error:
        _reject(rt, text, str(error))
        return None
    if publication.to_audience:
        recording.queue_for_audience(rt, publication)
        return None
    return publication


def _record(rt: Runtime, integration: str, batch: Sequence[_Message]) -> None:
    publications = sorted((message.publication for message in batch), key=lambda each: each.content.occurred_us)
    try:
        recording.record(rt, integration, publications)
    except NotFound as error:
        for message in batch:
            _reject(rt, message.text, str(error))


def _reject(rt: Runtime, text: str, reason: str) -> None:
    rejected = Rejected(text, reason, rt.clock.now_ms())
    rt.rejected.keep(rejected)
    rt.telemetry.count(Metric.REJECTED)
    rt.telemetry.log(Line.REJECTED, rejected_id=rejected.id, reason=reason)
