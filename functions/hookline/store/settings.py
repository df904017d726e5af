"""The attributes of an integration's settings."""

import json
from dataclasses import astuple, replace
from itertools import zip_longest

from hookline.model.errors import TooNew
from hookline.model.http.dialects import Dialect
from hookline.model.http.templates import CUSTOM, Template
from hookline.model.partner.integration import Authorities, ClientCertificate, Further, Integration, OldSecret
from hookline.model.partner.oauth_client import OAuthClient
from hookline.model.partner.policy import MAX_PARALLEL, Policy
from hookline.model.partner.shape import Body, IdFormat, Shape
from hookline.model.partner.subscription import EVERY_TYPE, Subscription
from hookline.store.codec import read_choice
from hookline.store.table import FITTED_FORMAT, FORMAT, Item

_OLD_SECRETS = ("old_secret", "older_secret")


def settings_values(integration: Integration) -> Item:
    options, dialect, given = _option_values(integration), integration.dialect, integration.subscription.given
    uses_options = any(value is not None for value in options.values())
    return {
        "v": FITTED_FORMAT if uses_options or integration.subscription.has_wildcard else FORMAT,
        **options,
        "name": integration.name,
        "contact": integration.contact,
        "created": integration.created_ms,
        "policy": json.dumps(integration.policy.as_stored(), separators=(",", ":")),
        "dialect": CUSTOM if isinstance(dialect, Template) else dialect.value,
        "url": integration.url,
        "password": integration.sealed_password,
        "api_key": integration.api_key_hash,
        "link_generation": integration.link_generation or None,
        "secret": integration.sealed_secret,
        **_old_secret_values(integration),
        "headers": integration.sealed_headers,
        "header_names": integration.header_names,
        "event_types": None if given == EVERY_TYPE else given,
        "audiences": integration.audiences,
        "deleting": integration.deleting,
        "bare_through": integration.bare_through or None,
    }


def _old_secret_values(integration: Integration) -> Item:
    values: Item = {}
    for name, old in zip_longest(_OLD_SECRETS, integration.old_secrets):
        values |= {name: old and old.sealed, f"{name}_until": old.until_ms if old else 0}
    return values


def _option_values(integration: Integration) -> Item:
    """Each is None unless it is in use."""
    shape, dialect, oauth = integration.shape, integration.dialect, integration.oauth
    return {
        "id_format": None if shape.id_format is IdFormat.ULID else shape.id_format.value,
        "body": None if shape.body is Body.ENVELOPE else shape.body.value,
        "extra": shape.extra,
        "template": json.dumps(dialect.as_document()) if isinstance(dialect, Template) else None,
        "filter": integration.subscription.filter,
        "allowed_types": integration.subscription.limit,
        "chosen_types": integration.subscription.chosen,
        "partners_url": integration.url_by_partner or None,
        "endpoints": integration.endpoints or None,
        "itemised": integration.itemises_audiences or None,
        "user_agent": integration.user_agent,
        "oauth": oauth and json.dumps(oauth.as_document()),
        "oauth_secret": oauth and oauth.sealed_secret,
        "authorities": integration.authorities and astuple(integration.authorities),
        "certificate": integration.certificate and astuple(integration.certificate),
    }


def read_settings(integration: str, item: Item) -> Integration:
    return Integration(
        id=integration,
        name=item["name"],
        contact=item.get("contact"),
        created_ms=item["created"],
        policy=_read_policy(integration, item["policy"]),
        dialect=Template(**json.loads(item["template"]))
        if "template" in item
        else read_choice(Dialect, item, "dialect"),
        url=item.get("url"),
        url_by_partner=item.get("partners_url", False),
        sealed_password=item.get("password"),
        api_key_hash=item.get("api_key"),
        link_generation=item.get("link_generation", 0),
        sealed_secret=item["secret"],
        old_secrets=tuple(OldSecret(item[name], item[f"{name}_until"]) for name in _OLD_SECRETS if name in item),
        sealed_headers=item.get("headers"),
        header_names=item["header_names"],
        subscription=_read_subscription(item),
        audiences=item["audiences"],
        itemises_audiences=item.get("itemised", False),
        deleting=item["deleting"],
        user_agent=item.get("user_agent"),
        oauth=_read_oauth(json.loads(item["oauth"]), item["oauth_secret"]) if "oauth" in item else None,
        authorities=Authorities(*item["authorities"]) if "authorities" in item else None,
        certificate=ClientCertificate(*item["certificate"]) if "certificate" in item else None,
        shape=_read_shape(item),
        endpoints=tuple(Further(*each) for each in item.get("endpoints", ())),
        bare_through=item.get("bare_through", 0),
    )


def _read_subscription(item: Item) -> Subscription:
    given = item.get("event_types", EVERY_TYPE)
    return Subscription(given, item.get("filter"), item.get("allowed_types"), item.get("chosen_types"))


def _read_oauth(document: Item, sealed_secret: bytes) -> OAuthClient:
    optional = document.get("scope"), document.get("audience")
    return OAuthClient(document["token_url"], document["client_id"], *optional, document["client_auth"], sealed_secret)


def _read_shape(item: Item) -> Shape:
    id_format = read_choice(IdFormat, item, "id_format") if "id_format" in item else IdFormat.ULID
    return Shape(id_format, read_choice(Body, item, "body") if "body" in item else Body.ENVELOPE, item.get("extra"))


def _read_policy(integration: str, text: str) -> Policy:
    policy = Policy.from_document(json.loads(text))
    # Only a key that is unknown here can have made this safe, so passing over it would break the feed's order.
    if policy.contradiction:
        raise TooNew(f"the policy of {integration}")
    return replace(policy, parallel=min(policy.parallel, MAX_PARALLEL))
