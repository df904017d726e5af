"""The request for a token, and what its answer means (RFC 6749, sections 4.4 and 5)."""

import json
import re
from base64 import b64encode
from dataclasses import astuple, dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from hookline.model.event import Outcome, Timeout
from hookline.model.http.addresses import parse_url
from hookline.model.http.trust import Trust
from hookline.model.jobs import digest
from hookline.model.partner.integration import Integration, OAuthClient
from hookline.model.partner.request import Request
from hookline.model.times import SECOND_MS

FETCH_SECONDS = 10
REFUSED_AGAIN = "HTTP 401, also with a new token"

_FAILED = "token endpoint: "
_MAX_ANSWER_BYTES = 64 * 1024
_TOKEN = re.compile(r"[!-~]{1,16384}")
_SECONDS = re.compile(r"[0-9]{1,12}(\.[0-9]{1,20})?")
_UNSTATED_SECONDS = 300
"""The lifetime of a token that states none."""
_MARGIN_SECONDS = 60
"""A token is dropped this early, which is longer than any attempt, so that it cannot expire on its way."""
_ERROR_CODES = (
    *("invalid_request", "invalid_client", "invalid_grant", "invalid_scope", "invalid_target", "unauthorized_client"),
    *("unsupported_grant_type", "access_denied", "server_error", "temporarily_unavailable"),
)
"""Only these codes are ever quoted from an answer, because other text may echo the client's secret."""


@dataclass(frozen=True, slots=True)
class Token:
    text: str = field(repr=False)
    good_until_ms: int


@dataclass(frozen=True, slots=True)
class SealedToken:
    terms: str
    """A digest of what the token is valid for."""
    parts: tuple[bytes, ...] = field(repr=False)
    good_until_ms: int


def terms_of(integration: Integration, generation: int) -> str:
    """Returns what a token is valid for. That includes the certificate, to which an endpoint may bind it."""
    client, certificate = integration.oauth, integration.certificate
    facts = integration.created_ms, client and astuple(client), certificate and certificate.chain, generation
    return digest(repr(facts))


def token_request(client: OAuthClient, secret: str, user_agent: str, trust: Trust | None) -> Request:
    # Scopes must be separated by plain spaces, and text that was copied from a web page may have no-break spaces.
    scope = client.scope and " ".join(client.scope.split())
    form = {"grant_type": "client_credentials", "scope": scope, "audience": client.audience, **dict(client.form)}
    headers = {
        "Content-Type": "application/x-www-form-urlencoded",
        "Accept": "application/json",
        "User-Agent": user_agent,
    }
    if client.client_auth == "post":
        form |= {"client_id": client.client_id, "client_secret": secret}
    else:  # Unlike plain HTTP, OAuth encodes both parts first.
        pair = f"{quote(client.client_id, safe='')}:{quote(secret, safe='')}"
        headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    body = urlencode({name: value for name, value in form.items() if value is not None}).encode()
    return Request(parse_url(client.token_url), FETCH_SECONDS, headers, body, trust=trust, read_bytes=_MAX_ANSWER_BYTES)


def read_token(outcome: Outcome, asked_ms: int) -> Token | Outcome:
    """Returns the token, or the failure to get one.

    The failure has no status, so that no policy takes the token endpoint's 4xx for a refusal of the event.
    """
    answer = _as_object(outcome.body)
    token, kind, code = answer.get("access_token"), answer.get("token_type") or "bearer", answer.get("error")
    if not outcome.ok or (code and not token):
        error = f"{_FAILED}{outcome}" + (f" ({code})" if code in _ERROR_CODES else "")
        return Outcome(error=error, timeout=Timeout.TOKEN if outcome.timeout else None)
    if not answer:
        return Outcome(error=f"{_FAILED}{outcome}, but the answer is not a whole JSON object")
    if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
        return Outcome(error=f"{_FAILED}{outcome}, but the answer has no access_token that a header can hold")
    if not str(kind).lower().startswith("bearer"):  # Apigee says BearerToken.
        return Outcome(error=f"{_FAILED}{outcome}, but the token_type is not Bearer")
    lifetime = str(answer.get("expires_in")).strip()
    seconds = float(lifetime) if _SECONDS.fullmatch(lifetime) else _UNSTATED_SECONDS
    return Token(token, asked_ms + int((seconds - min(_MARGIN_SECONDS, seconds / 2)) * SECOND_MS))


def _as_object(body: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}
