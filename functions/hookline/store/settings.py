"""The attributes of an integration's settings."""

import json
from dataclasses import astuple
from itertools import zip_longest

from hookline.model.http.dialects import Dialect
from hookline.model.http.templates import CUSTOM, Template
from hookline.model.partner.integration import Authorities, ClientCertificate, Further, Integration, OldSecret
from hookline.model.partner.oauth_client import OAuthClient
from hookline.model.partner.policy import Policy, usual_check
from hookline.model.partner.shape import Body, IdFormat, Shape
from hookline.model.partner.subscription import EVERY_TYPE, Subscription
from hookline.store.table import Item

_OLD_SECRETS = ("old_secret", "older_secret")


def settings_values(integration: Integration) -> Item:
    shape, dialect, oauth, given = (
        integration.shape,
        integration.dialect,
        integration.oauth,
        integration.subscription.given,
    )
    return {
        "name": integration.name,
        "contact": integration.contact,
        "created": integration.created_ms,
        "policy": json.dumps(integration.policy.as_document(), separators=(",", ":")),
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
        "deleting": integration.deleting,
        "bare_through": integration.bare_through or None,
        "id_format": None if shape.id_format is IdFormat.ULID else shape.id_format.value,
        "body": None if shape.body is Body.ENVELOPE else shape.body.value,
        "extra": shape.extra,
        "template": json.dumps(dialect.as_document()) if isinstance(dialect, Template) else None,
        "filter": integration.subscription.filter,
        "allowed_types": integration.subscription.limit,
        "chosen_types": integration.subscription.chosen,
        "partners_url": integration.url_by_partner or None,
        "endpoints": integration.endpoints or None,
        "user_agent": integration.user_agent,
        "oauth": oauth and json.dumps(oauth.as_document()),
        "oauth_secret": oauth and oauth.sealed_secret,
        "authorities": integration.authorities and astuple(integration.authorities),
        "certificate": integration.certificate and astuple(integration.certificate),
    }


def _old_secret_values(integration: Integration) -> Item:
    values: Item = {}
    for name, old in zip_longest(_OLD_SECRETS, integration.old_secrets):
        values |= {name: old and old.sealed, f"{name}_until": old and old.until_ms}
    return values


def read_settings(integration: str, item: Item) -> Integration:
    return Integration(
        id=integration,
        name=item["name"],
        contact=item.get("contact"),
        created_ms=item["created"],
        policy=_read_policy(item["policy"]),
        dialect=Template(**json.loads(item["template"])) if "template" in item else Dialect(item["dialect"]),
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
    id_format = IdFormat(item["id_format"]) if "id_format" in item else IdFormat.ULID
    return Shape(id_format, Body(item["body"]) if "body" in item else Body.ENVELOPE, item.get("extra"))


def _read_policy(text: str) -> Policy:
    document = json.loads(text)
    return Policy.from_document({"check_after_refusals": usual_check(document["retry_statuses"])} | document)
