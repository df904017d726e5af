"""The form of an integration's ids and bodies. An event takes it on when it is recorded, and keeps it."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from uuid import UUID

from ulid import ULID

from hookline.model import rawjson
from hookline.model.errors import Invalid, quoted
from hookline.model.event import OUR_MEMBERS, PING, REDELIVERY_OF, Content, Event

ID_RANDOM_BYTES = 10
MAX_EXTRA_BYTES = 4096


class IdFormat(StrEnum):
    ULID = "ulid"
    UUID = "uuid"

    @classmethod
    def of(cls, event_id: str) -> "IdFormat":
        return cls.UUID if "-" in event_id else cls.ULID

    @classmethod
    def time_in(cls, event_id: str) -> int | None:
        """Returns the time of recording that an event id holds, or None if the id is neither a ULID nor a UUID."""
        try:
            raw = UUID(event_id).bytes if cls.of(event_id) is cls.UUID else ULID.from_str(event_id).bytes
        except ValueError:
            return None
        return int.from_bytes(raw[:6])

    def make(self, at_ms: int, random: bytes) -> str:
        """Returns a ULID or a version 7 UUID (RFC 9562). Both begin with the time in 48 bits."""
        raw = bytearray(at_ms.to_bytes(6) + random[:ID_RANDOM_BYTES])
        if self is IdFormat.ULID:
            return str(ULID.from_bytes(bytes(raw)))
        raw[6], raw[8] = 0x70 | raw[6] & 0x0F, 0x80 | raw[8] & 0x3F
        return str(UUID(bytes=bytes(raw)))


class Body(StrEnum):
    ENVELOPE = "envelope"
    DATA = "data"


@dataclass(frozen=True, slots=True)
class Shape:
    id_format: IdFormat = IdFormat.ULID
    body: Body = Body.ENVELOPE
    extra: str | None = None
    """The members to add to each envelope, as the JSON object that `read_extra` returns."""

    def event(self, integration: str, sequence: int, content: Content, now_ms: int, random: bytes) -> Event:
        event_id, bare = self.id_format.make(now_ms, random), self.body is Body.DATA
        return Event(integration, sequence, event_id, now_ms, content, extra=self._extra_for(content), bare=bare)

    def test(self, integration: str, example: Content | None, now_ms: int, random: bytes) -> Event:
        """Returns an example, or else a ping."""
        content = replace(example or Content(PING, 0, b'{"data":{}}'), occurred_us=now_ms * 1000)
        return self.event(integration, 0, content, now_ms, random)

    def _extra_for(self, content: Content) -> str | None:
        if self.extra is None or not content.has_envelope:
            return self.extra
        own = content.envelope
        left = [(name, value) for name, value in _members(self.extra).items() if name not in own]
        return rawjson.join(left) if left else None


def in_usual_case(event_id: str) -> str:
    return event_id.lower() if IdFormat.of(event_id) is IdFormat.UUID else event_id.upper()


def read_extra(text: str) -> str | None:
    """Returns a checked JSON object in compact form, with its values' spelling kept, or None if it is empty."""
    if len(text.encode(errors="replace")) > MAX_EXTRA_BYTES:
        raise Invalid(f"extra is larger than {MAX_EXTRA_BYTES:,} bytes")
    members = rawjson.members(text, "extra")
    rawjson.load(text, "extra")  # The API shows it as Python values, so it must load.
    if ours := sorted(members.keys() & {*OUR_MEMBERS, REDELIVERY_OF}):
        raise Invalid(f"extra cannot replace {quoted(ours[0])}")
    return rawjson.compact(rawjson.join(members.items())) if members else None


@lru_cache(maxsize=256)
def _members(extra: str) -> dict[str, str]:
    return rawjson.members(extra, "extra")
