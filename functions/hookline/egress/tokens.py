"""The tokens that a warm sender has fetched. They are stored nowhere else."""

from collections.abc import Callable, Hashable

from hookline.aws.clock import Clock
from hookline.aws.vault import Vault
from hookline.model.event import Attempt, Outcome
from hookline.model.feed.feed import Snapshot
from hookline.model.feed.oauth import Token, read_token, token_request
from hookline.model.partner.integration import OAuthClient
from hookline.model.partner.request import Request, user_agent
from hookline.model.settings import Settings

_MAX_KEPT = 1024


class Tokens:
    def __init__(self, send: Callable[[Request], Outcome], vault: Vault, clock: Clock, settings: Settings) -> None:
        self._send = send
        self._vault = vault
        self._clock = clock
        self._settings = settings
        self._oldest_first: dict[str, tuple[Hashable, Token]] = {}

    def kept(self, snapshot: Snapshot) -> Token | None:
        terms, token = self._oldest_first.get(snapshot.integration.id, (None, None))
        return token if token and terms == _terms(snapshot) and self._clock.now_ms() < token.good_until_ms else None

    def fetch(self, snapshot: Snapshot, client: OAuthClient) -> Token | Attempt:
        """Returns a new token, or the failure as the attempt that it counts as."""
        integration, unseal = snapshot.integration, self._vault.open
        request = token_request(
            client,
            unseal(integration.id, client.sealed_secret),
            integration.user_agent or user_agent(self._settings),
            integration.trust(unseal, client.token_url),
        )
        started_ms = self._clock.now_ms()
        token = read_token(self._send(request), started_ms)
        if isinstance(token, Outcome):
            return Attempt(started_ms, self._clock.now_ms() - started_ms, request.endpoint.host, token)
        self._oldest_first.pop(integration.id, None)
        self._oldest_first[integration.id] = _terms(snapshot), token
        if len(self._oldest_first) > _MAX_KEPT:
            del self._oldest_first[next(iter(self._oldest_first))]
        return token


def _terms(snapshot: Snapshot) -> Hashable:
    """Returns what a token is valid for. That includes the certificate, to which an endpoint may bind it."""
    integration = snapshot.integration
    return integration.created_ms, integration.oauth, integration.certificate, snapshot.feed.renewal.generation
