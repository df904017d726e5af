"""Replaces an integration's secret or API key."""

from dataclasses import replace

from hookline.integrations.revisions import revise, with_credentials, with_settings
from hookline.model.errors import Conflict
from hookline.model.feed.feed import Snapshot
from hookline.model.http.dialects import signing_key
from hookline.model.http.templates import Template
from hookline.model.partner import credentials
from hookline.model.partner.integration import Integration, OldSecret
from hookline.model.times import SECOND_MS, format_ms
from hookline.runtime import Runtime

_MAX_SIGNING = 3


def rotate_secret(rt: Runtime, integration: str, secret: str | None, overlap_seconds: int) -> tuple[str, int | None]:
    """Replaces the secret. Returns the new one and, for a custom dialect, the time from which it signs."""
    fresh = credentials.make_secret(rt.clock.random(32)) if secret is None else secret

    def change(old: Snapshot) -> Snapshot:
        before = old.integration
        signing_key(fresh, before.dialect)
        # Giving the current secret again is a repeat of the rotation that made it, and begins no further overlap.
        if fresh == rt.vault.open(before.id, before.sealed_secret):
            return old if overlap_seconds else with_credentials(old, replace(before, old_secrets=()), rt.clock.now_ms())
        signs_already = fresh == rt.vault.open(before.id, before.signing_secrets(rt.clock.now_ms())[0])
        return with_secret(rt, old, fresh, 0 if signs_already else overlap_seconds)

    rotated, now_ms = revise(rt, integration, change).integration, rt.clock.now_ms()
    return fresh, (rotated.signs_from_ms(now_ms) or now_ms) if isinstance(rotated.dialect, Template) else None


def with_secret(rt: Runtime, old: Snapshot, fresh: str, overlap_seconds: int) -> Snapshot:
    before, now_ms = old.integration, rt.clock.now_ms()
    kept = _still_signing(before, now_ms, now_ms + overlap_seconds * SECOND_MS) if overlap_seconds else ()
    after = replace(before, sealed_secret=rt.vault.seal(before.id, fresh), old_secrets=kept)
    return with_credentials(old, after, now_ms)


def _still_signing(before: Integration, now_ms: int, until_ms: int) -> tuple[OldSecret, ...]:
    """Returns the old secrets after a rotation with an overlap. A custom dialect keeps only the one that signs."""
    if isinstance(before.dialect, Template):
        return (OldSecret(before.signing_secrets(now_ms)[0], until_ms),)
    if len(overlapping := before.overlapping(now_ms)) + 1 >= _MAX_SIGNING:
        raise Conflict(
            f"{_MAX_SIGNING} secrets sign already, which is the most; wait until "
            f"{format_ms(min(old.until_ms for old in overlapping))}, or end them all now with an overlap of 0"
        )
    return (OldSecret(before.sealed_secret, until_ms), *overlapping)


def rotate_key(rt: Runtime, integration: str, api_key: str | None = None) -> str:
    fresh = credentials.make_api_key(rt.clock.random(32)) if api_key is None else api_key

    def change(old: Snapshot) -> Snapshot:
        return with_settings(old, replace(old.integration, api_key_hash=free_key_hash(rt, fresh, integration)))

    revise(rt, integration, change)
    return fresh


def free_key_hash(rt: Runtime, api_key: str, integration: str) -> str:
    credentials.require_main(integration)
    credentials.check_api_key(api_key)
    key_hash = credentials.hash_api_key(api_key)
    if (owner := rt.integrations.owner_of_key(key_hash)) not in (None, integration):
        raise Conflict(f"this API key belongs to {owner}")
    return key_hash
