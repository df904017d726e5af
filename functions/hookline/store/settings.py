"""The attributes of an integration's settings."""

import json
from dataclasses import astuple
from itertools import zip_longest

from hookline.model import rawjson
from hookline.model.http.dialects import Dialect
from hookline.model.http.templates import CUSTOM, Template
from hookline.model.partner.integration import (
    Authorities,
    ClientCertificate,
    Further,
    Integration,
    OAuthClient,
    OldSecret,
)
from hookline.model.partner.policy import Policy, usual_check
from hookline.model.partner.shape import Body, IdFormat, Shape
from hookline.model.partner.subscription import EVERY_TYPE, Subscription
from hookline.store.fields import Field, Fields
from hookline.store.table import Item

_OLD_SECRETS = ("old_secret", "older_secret")


def settings_values(integration: Integration) -> Item:
    dialect, oauth = integration.dialect, integration.oauth
    values = _FIELDS.dump(integration) | {
        "dialect": CUSTOM if isinstance(dialect, Template) else dialect.value,
        "template": json.dumps(dialect.as_document()) if isinstance(dialect, Template) else None,
        "oauth": oauth and json.dumps(oauth.as_document()),
        "oauth_secret": oauth and oauth.sealed_secret,
    }
    for name, old in zip_longest(_OLD_SECRETS, integration.old_secrets):
        values |= {name: old and old.sealed, f"{name}_until": old and old.until_ms}
    return values


def read_settings(integration: str, item: Item) -> Integration:
    return Integration(
        id=integration,
        dialect=Template(**json.loads(item["template"])) if "template" in item else Dialect(item["dialect"]),
        oauth=_read_oauth(json.loads(item["oauth"]), item["oauth_secret"]) if "oauth" in item else None,
        old_secrets=tuple(OldSecret(item[name], item[f"{name}_until"]) for name in _OLD_SECRETS if name in item),
        **_FIELDS.read(item),
    )


def _read_oauth(document: Item, sealed_secret: bytes) -> OAuthClient:
    values: Item = {"scope": None, "audience": None, **document, "form": tuple(document.get("form", {}).items())}
    return OAuthClient(**values, sealed_secret=sealed_secret)


def _read_policy(text: str) -> Policy:
    """Formats 1 and 2 had no checks, so a policy of theirs gets the usual ones."""
    document = json.loads(text)
    return Policy.from_document({"check_after_refusals": usual_check(document["retry_statuses"])} | document)


_FIELDS = Fields(
    {
        "name": Field("name"),
        "contact": Field("contact"),
        "created": Field("created_ms"),
        "deleting": Field("deleting"),
        "policy": Field("policy", lambda policy: rawjson.dump(policy.as_document()), _read_policy),
        "url": Field("url"),
        "password": Field("sealed_password"),
        "partners_url": Field("url_by_partner", absent=False),
        "secret": Field("sealed_secret"),
        "api_key": Field("api_key_hash"),
        "link_generation": Field("link_generation", absent=0),
        "headers": Field("sealed_headers"),
        "header_names": Field("header_names"),
        "user_agent": Field("user_agent"),
        "authorities": Field("authorities", astuple, lambda row: Authorities(*row)),
        "certificate": Field("certificate", astuple, lambda row: ClientCertificate(*row)),
        "event_types": Field("subscription.given", absent=EVERY_TYPE),
        "allowed_types": Field("subscription.limit"),
        "chosen_types": Field("subscription.chosen"),
        "filter": Field("subscription.filter"),
        "id_format": Field("shape.id_format", str, IdFormat, absent=IdFormat.ULID),
        "body": Field("shape.body", str, Body, absent=Body.ENVELOPE),
        "extra": Field("shape.extra"),
        "bare_through": Field("bare_through", absent=0),
        "endpoints": Field("endpoints", read=lambda rows: tuple(Further(*row) for row in rows), absent=()),
    },
    {"subscription": Subscription, "shape": Shape},
)
"""Every field that is one attribute. The dialect, the OAuth client and the old secrets are several each."""
