"""Makes sign-in links, and finds whom a bearer token stands for. A token is an API key or a link's."""

from dataclasses import dataclass

from hookline.integrations import revisions
from hookline.model.errors import Forbidden, Unauthorized
from hookline.model.feed.feed import Snapshot
from hookline.model.partner import credentials
from hookline.model.partner.credentials import Link
from hookline.runtime import Runtime


@dataclass(frozen=True, slots=True)
class Caller:
    main: Snapshot
    link: Link | None = None
    link_id: str | None = None
    """The name of the link in logs."""

    @property
    def can_manage(self) -> bool:
        return self.link is not None and self.link.manages


def make_link(rt: Runtime, integration: str, *, manages: bool, lifetime_ms: int) -> tuple[str, Link]:
    """Stores a new sign-in link, and returns its token and the link. Only the token's hash is stored."""
    credentials.require_main(integration)
    main = revisions.undeleted(rt.existing(integration)).integration
    token = credentials.make_link_token(rt.clock.random(32))
    link = Link(main.id, main.created_ms, main.link_generation, manages, rt.clock.now_ms() + lifetime_ms)
    rt.table.write(rt.partners.save_link(credentials.hash_api_key(token), link))
    return token, link


def revoke_links(rt: Runtime, integration: str) -> Snapshot:
    credentials.require_main(integration)
    return revisions.revise(rt, integration, revisions.without_links)


def link_id(token: str) -> str:
    return credentials.hash_api_key(token)[:12]


def identify(rt: Runtime, token: str) -> Caller:
    token_hash = credentials.hash_api_key(token)
    # An imported API key may begin like a link's token.
    if token.startswith(credentials.LINK_PREFIX) and (link := rt.partners.link(token_hash)):
        return Caller(_opened_by(rt, link), link, link_id(token))
    owner = rt.integrations.owner_of_key(token_hash)
    snapshot = rt.integrations.snapshot(owner) if owner else None
    if snapshot and snapshot.integration.api_key_hash == token_hash:
        return Caller(snapshot)
    if token.startswith(credentials.LINK_PREFIX):
        raise Unauthorized("this link is not known; check that all of it was copied, or ask for a new one")
    raise Unauthorized("send a valid API key, or a sign-in link's token, as `Authorization: Bearer <token>`")


def manager(rt: Runtime, token: str) -> Caller:
    caller = identify(rt, token)
    if not caller.can_manage:
        raise Forbidden(f"that needs a managing link; ask {rt.settings.company} for one")
    return caller


def _opened_by(rt: Runtime, link: Link) -> Snapshot:
    if rt.clock.now_ms() >= link.expires_ms:
        raise Unauthorized("this link has expired")
    snapshot = rt.integrations.snapshot(link.integration)
    if snapshot and link.opens(snapshot.integration):
        return snapshot
    raise Unauthorized("this link has been revoked")
