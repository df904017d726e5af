"""Reads the list that is given to `POST /admin/events`, and gives each event its default key and time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hookline.model.errors import Invalid
from hookline.model.intake.publication import Publication, from_request
from hookline.model.jobs import digest
from hookline.runtime import Runtime
from hookline.store.keys import in_ledger


def read(rt: Runtime, texts: Sequence[str], idempotency_key: str | None) -> list[Publication]:
    """Returns the publications. Default times rise with position, and retries reuse them if they rank states."""
    now_ms, first_us = rt.clock.now_ms(), rt.clock.rising_us(len(texts))
    read_from = partial(_read_all, texts, idempotency_key or rt.clock.token(), now_ms)
    publications = read_from(first_us)
    untimed = sum(each.content.is_state and not each.is_timed for each in publications)
    if not idempotency_key or untimed < 2:
        return publications
    name = f"request {digest(idempotency_key, *texts)}"
    agreed_us = int(rt.optimistically(partial(rt.keys.first_value, name, str(first_us), now_ms)))
    return publications if agreed_us == first_us else read_from(agreed_us)


def _read_all(texts: Sequence[str], request_key: str, now_ms: int, first_us: int) -> list[Publication]:
    publications = []
    for position, text in enumerate(texts, 1):
        default_key = digest(request_key, str(position), text)
        try:
            each = from_request(text, default_key, now_ms, first_us + position - 1)
        except Invalid as error:
            raise Invalid(f"event {position}: {error}") from None
        # Events with default keys share the request's ledger, except an audience's, which reach each feed one by one.
        shares = each.key == default_key and not each.to_audience
        publications.append(replace(each, key=in_ledger(request_key, default_key)) if shares else each)
    return publications
