"""Sets an integration's URL and its credentials for that URL. No credential follows the URL to another host."""

import json
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from hookline.integrations import certificates
from hookline.integrations.specs import Changes, OAuth
from hookline.model.errors import Conflict, Invalid, quoted
from hookline.model.http.addresses import HIDDEN, parse_url, password_of, with_password
from hookline.model.http.dialects import built_in_header_names
from hookline.model.http.headers import check_headers
from hookline.model.http.templates import Template
from hookline.model.partner.integration import Authorities, ClientCertificate, Integration, OAuthClient
from hookline.runtime import Runtime

_DNS_SECONDS = 5
_MAX_SUBJECT = 200
_MAX_SEALED_BYTES = 4096
"""The most that KMS encrypts in one call."""


def with_access(rt: Runtime, old: Integration, changes: Changes) -> Integration:
    present = old.whole_url(rt.vault.open)
    url = _with_kept_password(changes.url, present) if changes.gives("url") else present
    stays_partners = old.url_by_partner and url == present and changes.url_set_by is None
    new = replace(old, url_by_partner=stays_partners or changes.url_set_by == "partner")
    if url != present:
        new = _moved(rt, new, url)
    new = _with_password_sealed(rt, new)
    if changes.headers is not None:
        new = _with_headers(rt, new, changes.headers)
    if changes.gives("oauth"):
        new = replace(new, oauth=_oauth(rt, new, changes.oauth) if changes.oauth else None)
    if changes.gives("ca"):
        new = replace(new, authorities=None if changes.ca is None else _authorities(changes.ca))
    if changes.gives("client_cert") or changes.client_key is not None:
        new = replace(new, certificate=_certificate(rt, new, changes.client_cert, changes.client_key))
    _check_one_source_for_each_header(new)
    _check_tls_is_used(new)
    return new


def with_partners_url(rt: Runtime, old: Integration, url: str) -> Integration:
    """Returns the settings with a partner's new URL. It must not decrypt, since the partners' function may not."""
    if url == old.shown_url:
        return old
    if old.locks_url:
        raise Conflict(f"{rt.settings.company} has set credentials for this URL, so only they can change it")
    new = replace(old, url=url, url_by_partner=True, sealed_password=None)
    endpoint = new.endpoint_at(url)
    if password_of(url) == HIDDEN:
        raise Invalid(f"the URL has {HIDDEN} for its password; give it whole")
    rt.guard.addresses(endpoint, _DNS_SECONDS)
    _check_tls_is_used(new)
    return _with_password_sealed(rt, new)


def _with_password_sealed(rt: Runtime, old: Integration) -> Integration:
    if old.url and not old.sealed_password and (password := password_of(old.url)):
        if len(password.encode()) > _MAX_SEALED_BYTES:
            raise Invalid(f"the URL's password is longer than {_MAX_SEALED_BYTES:,} bytes")
        return replace(old, url=old.shown_url, sealed_password=rt.vault.seal(old.id, password))
    return old


def _check_one_source_for_each_header(integration: Integration) -> None:
    template = integration.dialect.headers if isinstance(integration.dialect, Template) else {}
    by_staff = {name.lower() for name in integration.header_names}
    if twice := [name for name in template if name.lower() in by_staff]:
        raise Invalid(f"the header {quoted(twice[0])} is both in the dialect and among the added headers")
    in_url = integration.url and parse_url(integration.url).basic_auth
    if integration.oauth and (in_url or "authorization" in by_staff | {name.lower() for name in template}):
        raise Invalid("oauth sets the Authorization header, and so does the URL's user, an added header or the dialect")


def _check_tls_is_used(integration: Integration) -> None:
    urls = [url for url in (integration.url, integration.oauth and integration.oauth.token_url) if url]
    if (integration.authorities or integration.certificate) and urls and not any(parse_url(url).tls for url in urls):
        raise Invalid("ca and client_cert need an https URL, and would have no effect on this one")


def _with_kept_password(url: str | None, present: str | None) -> str | None:
    """Returns the URL with a hidden password replaced by the stored one, which must be for the same user and host."""
    if url is None or url == present:
        return url
    host = parse_url(url).host
    if password_of(url) != HIDDEN:
        return url
    password = present and parse_url(present).host == host and password_of(present)
    if not password or urlsplit(url).username != urlsplit(present).username:
        raise Invalid(
            f"the URL has {HIDDEN} for its password, and none is stored for that user and host; give it whole"
        )
    return with_password(url, password)


def _moved(rt: Runtime, old: Integration, url: str | None) -> Integration:
    endpoint = None if url is None else old.endpoint_at(url)
    if endpoint:
        rt.guard.addresses(endpoint, _DNS_SECONDS)
    same_host = endpoint and old.url and parse_url(old.url).host == endpoint.host
    # Staff headers often hold credentials, so they go too. The authorities stay, since dropping them would trust more.
    kept = old if same_host else replace(_with_headers(rt, old, {}), oauth=None, certificate=None)
    return replace(kept, url=url, sealed_password=None)


def _oauth(rt: Runtime, integration: Integration, given: OAuth) -> OAuthClient:
    old = integration.oauth
    try:
        endpoint = parse_url(given.token_url)
        if endpoint.basic_auth:
            raise Invalid("it holds a user or a password, which belong in client_id and client_secret")
        if not (old and old.token_url == given.token_url):
            rt.guard.addresses(endpoint, _DNS_SECONDS)
    except Invalid as error:
        raise Invalid(f"oauth: token_url: {error}") from None
    same_client = old and (parse_url(old.token_url).host, old.client_id) == (endpoint.host, given.client_id)
    if old and same_client and given.client_secret in (None, rt.vault.open(integration.id, old.sealed_secret)):
        sealed = old.sealed_secret
    elif given.client_secret:
        sealed = rt.vault.seal(integration.id, given.client_secret)
    else:
        raise Invalid("oauth: client_secret is missing, and none is stored for that client and those hosts")
    form = tuple(sorted(given.form.items()))
    return OAuthClient(given.token_url, given.client_id, given.scope, given.audience, given.client_auth, sealed, form)


def _authorities(given: str) -> Authorities:
    pem = certificates.read_authorities(given)
    return Authorities(pem, tuple(each.subject[:_MAX_SUBJECT] for each in certificates.describe(pem)))


def _certificate(rt: Runtime, integration: Integration, pem: str | None, key: str | None) -> ClientCertificate | None:
    if pem is None:
        if key is not None:
            raise Invalid("client_key needs client_cert")
        return None
    chain, old = certificates.read_chain(pem), integration.certificate
    unchanged = old is not None and old.chain == chain
    if key is None:
        if not unchanged:
            raise Invalid("client_key is missing, and none is stored for that certificate and host")
        return old
    passphrase = rt.clock.random(32).hex()
    locked = certificates.lock_key(chain, key, passphrase, rt.clock.now_ms())
    if unchanged:  # A certificate has only one key, so the stored key is the same.
        return old
    leaf, sealed = certificates.describe(chain)[0], rt.vault.seal(integration.id, passphrase)
    return ClientCertificate(chain, leaf.subject[:_MAX_SUBJECT], leaf.expires_ms, locked, sealed)


def _with_headers(rt: Runtime, old: Integration, headers: dict[str, str]) -> Integration:
    if not headers:
        return replace(old, sealed_headers=None, header_names=(), user_agent=None)
    text = encode_staff_headers(headers, rt.settings.brand)
    if old.sealed_headers and json.loads(rt.vault.open(old.id, old.sealed_headers)) == headers:
        return old
    user_agent = next((value for name, value in headers.items() if name.lower() == "user-agent"), None)
    return replace(old, sealed_headers=rt.vault.seal(old.id, text), header_names=tuple(headers), user_agent=user_agent)


def encode_staff_headers(headers: Mapping[str, str], brand: str) -> str:
    """Checks the headers that staff add, and returns the text to encrypt."""
    check_headers(headers, built_in_header_names(brand))
    text = json.dumps(headers, separators=(",", ":"))
    if len(text) > _MAX_SEALED_BYTES:
        raise Invalid(f"the headers are larger than {_MAX_SEALED_BYTES} bytes together")
    return text
