"""The two routes that need no key: the portal, and the description of the API."""

import hashlib
import json
import re
from base64 import b64encode
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

from aws_lambda_powertools.event_handler import Response

from hookline.api.resolver import Routes, raw_json

router = Routes()


@router.get("/portal", include_in_schema=False)
def portal() -> Response[Any]:
    page = _portal_page(router.rt.settings.brand)
    policy = (
        f"default-src 'none'; script-src {_hash_of('script', page)}; style-src {_hash_of('style', page)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    )
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
    return Response(200, "text/html; charset=utf-8", page, headers)


@router.get("/openapi.json", include_in_schema=False)
def openapi() -> Response[Any]:
    from hookline.api.openapi import describe  # Loads the staff routes, which nothing else here needs.

    settings = router.rt.settings
    return raw_json(json.dumps(describe(settings.brand, settings.api_version)))


@cache
def _portal_page(brand: str) -> str:
    def read(name: str) -> str:
        return files(__package__).joinpath("portal", name).read_text(encoding="utf-8")

    page = read("index.html").replace("{{brand}}", escape(brand))
    return page.replace("/* portal.css */", read("portal.css")).replace("/* portal.js */", read("portal.js"))


def _hash_of(tag: str, page: str) -> str:
    (inline,) = re.findall(f"<{tag}>(.*?)</{tag}>", page, re.DOTALL)
    return f"'sha256-{b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
