"""Tells a repeat of an event from another event that was given the same idempotency key."""

import hashlib
import json
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import lru_cache

from hookline.model.event import Content
from hookline.model.partner.patterns import decode

_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])


@lru_cache(maxsize=64)  # A fan-out asks about the same few events for each member.
def fingerprint(content: Content) -> str:
    """Returns a hash of the type, resource, window and data.

    The spelling of the data does not count, because the bus or a producer's second try may space it, order its members
    or write its numbers differently.
    """
    window = content.window and content.window.as_json()
    said = [content.type, content.resource, window, decode(content.payload.decode())["data"]]
    return hashlib.sha256(json.dumps(said, sort_keys=True, default=_number).encode()).hexdigest()[:12]


def _number(value: Decimal) -> dict[str, str]:
    return {"\0": str(value.normalize(_EXACT))}
