"""Gets a feed's OAuth token: from the sender's memory, from the table, or from the token endpoint."""

from dataclasses import replace

from botocore.exceptions import BotoCoreError, ClientError

from hookline.model.errors import Unavailable
from hookline.model.event import Attempt, Outcome
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.oauth import SealedToken, Token, read_token, terms_of, token_request
from hookline.model.partner.integration import OAuthClient
from hookline.model.partner.request import user_agent
from hookline.model.times import DAY_MS
from hookline.runtime import Runtime
from hookline.store.dynamo import DynamoError, Refused

_MAX_KEPT = 1024
_PART = 4096
"""The most that KMS encrypts in one call. A token may be four times as long."""


def kept(rt: Runtime, snapshot: Snapshot) -> Token | None:
    terms, token = rt.tokens.get(snapshot.integration.id, (None, None))
    return token if token and terms == _terms(snapshot) and rt.clock.now_ms() < token.good_until_ms else None


def obtain(rt: Runtime, snapshot: Snapshot, client: OAuthClient) -> Token | Attempt:
    """Returns the stored token or a new one, or the failure to get one as the attempt that it counts as."""
    token = _stored(rt, snapshot) or _fetch(rt, snapshot, client)
    if isinstance(token, Token):
        rt.tokens.pop(snapshot.integration.id, None)
        rt.tokens[snapshot.integration.id] = _terms(snapshot), token
        if len(rt.tokens) > _MAX_KEPT:
            del rt.tokens[next(iter(rt.tokens))]
    return token


def _stored(rt: Runtime, snapshot: Snapshot) -> Token | None:
    integration = snapshot.integration.id
    sealed = rt.notes.token(integration)
    if sealed and sealed.terms == _terms(snapshot) and rt.clock.now_ms() < sealed.good_until_ms:
        return Token("".join(rt.vault.open(integration, part) for part in sealed.parts), sealed.good_until_ms)
    return None


def _fetch(rt: Runtime, snapshot: Snapshot, client: OAuthClient) -> Token | Attempt:
    integration, unseal = snapshot.integration, rt.vault.open
    request = token_request(
        client,
        unseal(integration.id, client.sealed_secret),
        integration.user_agent or user_agent(rt.settings),
        integration.trust(unseal, client.token_url),
    )
    started_ms = rt.clock.now_ms()
    token = read_token(rt.courier.send(request), started_ms)
    if isinstance(token, Outcome):
        return Attempt(started_ms, rt.clock.now_ms() - started_ms, request.endpoint.host, replace(token, no_token=True))
    try:
        _store(rt, snapshot, token)
    except Refused:
        pass  # The integration is being deleted, which the claim will show.
    except (Unavailable, DynamoError, BotoCoreError, ClientError) as error:  # The token is good all the same.
        rt.telemetry.error(error, integration=integration.id)
    return token


def _store(rt: Runtime, snapshot: Snapshot, token: Token) -> None:
    integration, text = snapshot.integration, token.text
    parts = tuple(rt.vault.seal(integration.id, text[at : at + _PART]) for at in range(0, len(text), _PART))
    sealed = SealedToken(_terms(snapshot), parts, token.good_until_ms)
    expires_ms = min(token.good_until_ms, rt.clock.now_ms() + DAY_MS)
    rt.table.write(rt.notes.save_token(integration.id, sealed, expires_ms), rt.integrations.undeleted(integration))


def _terms(snapshot: Snapshot) -> str:
    return terms_of(snapshot.integration, snapshot.feed.renewal.generation)
